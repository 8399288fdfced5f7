//! `memprofile instrument`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::input::{naming, read_module};
use super::output;
use super::run_options::ModuleOptions;
use crate::hosts::{Prepared, page_script};
use crate::instrument::Host;

#[derive(Args)]
pub struct Arguments {
    /// A .wasm or .wat file
    module: PathBuf,
    /// Write the rewritten module here, and its script beside it as <name>.memprofile.js
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    options: ModuleOptions,
}

pub fn execute(
    Arguments {
        module: path,
        out,
        options,
    }: &Arguments,
) -> Result<u8> {
    let script_path = out.with_extension("memprofile.js");
    let (module, script) = (
        output::destination(out, &[path])?,
        output::destination(&script_path, &[path])?,
    );
    let wasm = read_module(path)?;
    let (prepared, rewritten) = naming(path, || {
        Prepared::new(
            wasm,
            Host::Page,
            &options.instrument(),
            &options.debug_files,
        )
    })?;
    module.write(|file| file.write_all(&rewritten))?;
    script.write(|file| file.write_all(page_script().as_bytes()))?;
    prepared
        .manifest
        .doubts
        .iter()
        .for_each(|doubt| output::warning(doubt));
    output::note(&format!(
        "wrote {} and {}. Import the script before the module is instantiated, call its download(), and pass that file to \
         memprofile import. Keep {}, which that needs",
        out.display(),
        script_path.display(),
        path.display()
    ));
    Ok(0)
}
