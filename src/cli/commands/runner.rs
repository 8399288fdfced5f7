//! `memprofile runner`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::cli::options::run::RunOptions;
use crate::cli::paths;
use crate::cli::profiling::profile_module;

/// What rustdoc calls the program of every doctest.
const DOCTEST: &str = "rust_out";
/// How many digits of a hash tell programs of one name apart.
const HASH_DIGITS: usize = 8;

#[derive(Args)]
pub struct Arguments {
    /// A .wasm file. All that follows it is for the guest
    module: PathBuf,
    /// Write the profile to this file, or into this folder [default: <module name>.pb.gz]
    #[arg(short, long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    run: RunOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let module = &arguments.module;
    let out = match &arguments.out {
        Some(folder) if is_folder(folder) => {
            std::fs::create_dir_all(folder)?;
            folder.join(own_name(module, true)?)
        }
        Some(file) => file.clone(),
        None => own_name(module, false)?,
    };
    let destination = || paths::destination(&out, &[module]);
    profile_module(module, &arguments.run, destination, |session, on_tick| {
        session.profile_as_one(on_tick)
    })
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

/// A name that no other program of the same test run gets. Cargo's have a hash already.
fn own_name(module: &Path, shares_folder: bool) -> Result<PathBuf> {
    let name = paths::named_after(module, "");
    let difference = if name == Path::new(DOCTEST) {
        std::fs::read(module)?
    } else if shares_folder && module.extension().is_some_and(|it| it == "test") {
        // Go names a program after the last part of its package's path, and runs it in that folder.
        std::env::current_dir()?
            .into_os_string()
            .into_encoded_bytes()
    } else {
        return Ok(name.with_added_extension("pb.gz"));
    };
    let hash = blake3::hash(&difference).to_hex();
    Ok(format!("{}-{}.pb.gz", name.display(), &hash[..HASH_DIGITS]).into())
}
