//! `memprofile import`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::input::{naming, save};
use super::{output, run};
use crate::hosts;

#[derive(Args)]
pub struct Arguments {
    /// What a page recorded, with a module from `memprofile instrument`
    recording: PathBuf,
    /// Write the profile here [default: <recording name>.pb.gz]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The original module, if it has moved since. Repeat it for several
    #[arg(long = "module", value_name = "FILE")]
    modules: Vec<PathBuf>,
    /// Take names and lines from this unstripped build, DWARF file or source map
    #[arg(long = "debug-file", value_name = "FILE")]
    debug_files: Vec<PathBuf>,
    /// Keep function names as the module has them
    #[arg(long)]
    no_demangle: bool,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let Arguments {
        recording: path,
        modules,
        debug_files,
        ..
    } = arguments;
    let out = output::chosen_or_named_after(arguments.out.as_ref(), path, "pb.gz");
    let inputs: Vec<_> = modules.iter().chain([path]).collect();
    let destination = output::destination(&out, &inputs)?;
    let mut profile = naming(path, || {
        hosts::import(path, modules, debug_files, !arguments.no_demangle)
    })?;
    if profile.program.name.is_empty() {
        profile.program.name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
    }
    save(&profile, &destination)?;
    run::conclude(&profile, &destination, &[], arguments.quiet)
}
