//! `memprofile import`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::conclusion::conclude;
use crate::cli::input::naming;
use crate::cli::options::module::names;
use crate::cli::paths;
use crate::hosts::page::Originals;
use crate::session;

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
    let path = &arguments.recording;
    let out = paths::chosen_or_named_after(arguments.out.as_deref(), path, "pb.gz");
    let mut inputs = vec![path.as_path()];
    inputs.extend(arguments.modules.iter().map(PathBuf::as_path));
    let destination = paths::destination(&out, &inputs)?;
    let originals = Originals {
        modules: arguments.modules.clone(),
        debug_files: arguments.debug_files.clone(),
    };
    let profile = naming(path, || {
        session::page::import(path, originals, names(arguments.no_demangle))
    })?;
    profile.save(&destination)?;
    Ok(conclude(&profile, &destination, &[], arguments.quiet))
}
