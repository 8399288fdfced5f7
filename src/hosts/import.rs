//! Makes a profile of a page's recording, with the module that it came from.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::header::Header;
use super::recording::{NewerFormat, START};
use super::replay::{Numbering, Replay, Unusable};
use crate::files;
use crate::module::{MAX_MODULE_BYTES, Wasm};
use crate::profile::Profile;

/// Reads a page's recording. `modules` are the originals, if they are no longer where they were.
pub fn import(
    path: &Path,
    modules: &[PathBuf],
    debug_files: &[PathBuf],
    demangles: bool,
) -> Result<Profile> {
    let mut input = BufReader::new(files::open(path)?);
    ensure!(
        input
            .fill_buf()
            .context("cannot be read")?
            .starts_with(START),
        "this is not a recording; pass the bytes that recording() or download() gave, saved as they are"
    );
    let finder = Finder {
        candidates: modules.to_vec(),
        debug_files: debug_files.to_vec(),
        folder: path.with_file_name(""),
    };
    let mut replay = Replay::default();
    replay.find_original = Some(Box::new(move |header| finder.find_original(header)));
    let is_whole = replay.read(&mut input, &mut Numbering::default()).map_err(|error| {
        match error.is::<Unusable>() || error.is::<NewerFormat>() {
            true => error,
            false => anyhow!("the recording is damaged ({error:#}); record it again, and save it as binary data"),
        }
    })?;
    ensure!(
        !replay.is_empty(),
        "the recording holds no instance; import the script before the instrumented module is instantiated"
    );
    let mut profile = replay.profile(demangles)?;
    if !is_whole || replay.unfinished() > 0 {
        let doubt = "the recording is cut short, so the figures end where it does".to_owned();
        profile.run.get_or_insert_default().doubts.push(doubt);
    }
    Ok(profile)
}

struct Finder {
    /// Named by the user. Without any, the usual places are tried.
    candidates: Vec<PathBuf>,
    /// That of the recording.
    folder: PathBuf,
    debug_files: Vec<PathBuf>,
}

impl Finder {
    fn find_original(&self, header: &Header) -> Result<Wasm> {
        let name = header
            .path
            .to_string_lossy()
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or_default()
            .to_owned();
        let usual = [
            self.folder.join(&name),
            PathBuf::from(&name),
            header.path.clone(),
        ]
        .into_iter()
        .filter(|path| path.is_file());
        let places = if self.candidates.is_empty() {
            usual.collect()
        } else {
            self.candidates.clone()
        };
        for path in &places {
            let wasm =
                files::read(path, MAX_MODULE_BYTES).and_then(|content| Wasm::new(path, content));
            let wasm = wasm.with_context(|| path.display().to_string())?;
            if blake3::hash(&wasm.bytes).as_bytes()[..] == header.hash {
                let recorded: Vec<_> = header
                    .debug_files
                    .iter()
                    .filter(|path| path.is_file())
                    .cloned()
                    .collect();
                wasm.layout(if self.debug_files.is_empty() {
                    &recorded
                } else {
                    &self.debug_files
                })?;
                return Ok(wasm);
            }
        }
        let way_out =
            format!("pass the {name} that was given to memprofile instrument with --module");
        match places.last() {
            Some(path) => bail!(
                "it was made by another module than {}; {way_out}",
                path.display()
            ),
            None => bail!(
                "its module is no longer at {}; {way_out}",
                header.path.display()
            ),
        }
    }
}
