//! `memprofile instrument`

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use crate::cli::input::{naming, read_wasm};
use crate::cli::options::cache;
use crate::cli::options::javascript::StackOptions;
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
    #[command(flatten)]
    stacks: StackOptions,
    /// Rewrite the module afresh
    #[arg(long)]
    no_cache: bool,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let path = &arguments.module;
    let module_out = paths::destination(&arguments.out, &[path])?;
    let scripts = page::scripts(&arguments.out);
    let mut script_outs = Vec::new();
    for script in &scripts {
        script_outs.push(paths::destination(&script.path, &[path])?);
    }
    let preparation = arguments
        .options
        .preparation(cache::unless(arguments.no_cache)?);
    let preparation = arguments.stacks.apply_to(preparation);
    let wasm = read_wasm(path)?;
    let module = naming(path, || prepare_for_host(wasm, Host::Page, &preparation))?;
    module_out.write(|file| file.write_all(&module.rewritten))?;
    for (script, out) in scripts.iter().zip(script_outs) {
        out.write(|file| file.write_all(script.content.as_bytes()))?;
    }
    let has_package = write_package_if_imported(arguments)?;

    for diagnostic in &module.prepared.manifest.diagnostics {
        if diagnostic.severity() == Severity::Incomplete {
            output::warning(diagnostic);
        }
    }
    let steps = if has_package {
        "The module loads its script by itself, from node_modules beside it. Call \
         memprofile.download() in the page"
    } else {
        "Import the script before the module is instantiated, call its download()"
    };
    output::note(format!(
        "wrote {} and {}, and {} for classic scripts. {steps}, and pass that file to memprofile import. Keep {}, which that \
         needs",
        arguments.out.display(),
        scripts[0].path.display(),
        scripts[1].path.display(),
        path.display()
    ));
    Ok(0)
}

/// Says whether the module needs the package.
fn write_package_if_imported(arguments: &Arguments) -> Result<bool> {
    let package = page::package_for_importer(&arguments.module, &arguments.out);
    for script in &package {
        let folder = script.path.with_file_name("");
        fs::create_dir_all(&folder)
            .with_context(|| format!("{}: cannot be made", folder.display()))?;
        let out = paths::destination(&script.path, &[])?;
        out.write(|file| file.write_all(script.content.as_bytes()))?;
    }
    Ok(!package.is_empty())
}
