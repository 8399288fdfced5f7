//! The names of the files that a command writes.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, ensure};

use crate::files::Destination;
use crate::sync::lock;

/// The absolute path of every output of this process.
static OUTPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Checks that `path` can be written, and that this would destroy no input and no other output.
pub fn destination(path: &Path, inputs: &[&Path]) -> Result<Destination> {
    let destination = Destination::new(path)?;
    ensure!(
        !inputs.iter().any(|input| destination.is_same_file(input)),
        "{}: writing here would replace the input; choose another name",
        path.display()
    );
    let absolute = std::path::absolute(path)?;
    let mut outputs = lock(&OUTPUTS);
    ensure!(
        destination.is_stream() || !outputs.contains(&absolute),
        "{}: two outputs would be written here; give each its own name",
        path.display()
    );
    outputs.push(absolute);
    Ok(destination)
}

/// The checked [`destination`] for a flag that may be left out.
pub fn optional_destination(path: Option<&Path>, inputs: &[&Path]) -> Result<Option<Destination>> {
    path.map(|path| destination(path, inputs)).transpose()
}

/// A file in the current folder that is named after the input: `out/app.wasm` gives `app.html`.
pub fn named_after(input: &Path, extension: &str) -> PathBuf {
    let name = input.file_name().unwrap_or_default().to_string_lossy();
    let stem = match name.strip_suffix(".pb.gz") {
        Some(stem) => Path::new(stem),
        None => Path::new(input.file_stem().unwrap_or_default()),
    };
    stem.with_added_extension(extension)
}

/// The path that the user chose, or else one that is [`named_after`] the input.
pub fn chosen_or_named_after(chosen: Option<&Path>, input: &Path, extension: &str) -> PathBuf {
    match chosen {
        Some(chosen) => chosen.to_owned(),
        None => named_after(input, extension),
    }
}

/// A path as it is typed in a shell.
pub fn quoted(path: &Path) -> String {
    let mut text = path.to_string_lossy().into_owned();
    // It would be taken for a flag.
    if text.starts_with('-') {
        text.insert_str(0, "./");
    }
    match shlex::try_quote(&text) {
        Ok(quoted) => quoted.into_owned(),
        Err(_) => text,
    }
}
