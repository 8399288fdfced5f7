//! `memprofile instrument`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::input::{naming, read_wasm};
use crate::cli::options::cache;
use crate::cli::options::module::ModuleOptions;
use crate::cli::{output, paths};
use crate::diagnostic::Severity;
use crate::hosts::page;
use crate::instrument::{Host, prepare_for_host};

#[derive(Args)]
pub struct Arguments {
    /// A .wasm or .wat file
    module: PathBuf,
    /// Write the rewritten module here, and its script beside it as <name>.memprofile.js
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    options: ModuleOptions,
    /// Rewrite the module afresh
    #[arg(long)]
    no_cache: bool,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let path = &arguments.module;
    let script_path = arguments.out.with_extension("memprofile.js");
    let module_out = paths::destination(&arguments.out, &[path])?;
    let script_out = paths::destination(&script_path, &[path])?;
    let preparation = arguments
        .options
        .preparation(cache::unless(arguments.no_cache)?);
    let wasm = read_wasm(path)?;
    let module = naming(path, || prepare_for_host(wasm, Host::Page, &preparation))?;
    module_out.write(|file| file.write_all(&module.rewritten))?;
    script_out.write(|file| file.write_all(page::script().as_bytes()))?;

    for diagnostic in &module.prepared.manifest.diagnostics {
        if diagnostic.severity() == Severity::Incomplete {
            output::warning(diagnostic);
        }
    }
    output::note(format!(
        "wrote {} and {}. Import the script before the module is instantiated, call its \
         download(), and pass that file to memprofile import. Keep {}, which that needs",
        arguments.out.display(),
        script_path.display(),
        path.display()
    ));
    Ok(0)
}
