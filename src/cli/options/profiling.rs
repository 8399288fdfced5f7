//! The arguments that `run` and `cpu` share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::run::RunOptions;
use crate::cli::paths;
use crate::files::Destination;

#[derive(Args)]
#[group(skip)]
pub struct ProfilingOptions {
    /// A .wasm or .wat file
    #[arg(required = true)]
    module: Option<PathBuf>,
    /// Write the profile here [default: <module name>.pb.gz, or .cpu.pb.gz]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Run the module as it is and write nothing, as a baseline for timing
    #[arg(long)]
    pub no_profile: bool,
    #[command(flatten)]
    pub run: RunOptions,
}

impl ProfilingOptions {
    /// The module is optional only because these arguments also stand in place of a command.
    pub fn module(&self) -> Result<&Path> {
        self.module.as_deref().context("name a module to run")
    }

    /// Where the profile goes. `extension` ends its usual name.
    pub fn destination(&self, extension: &str) -> Result<Destination> {
        let module = self.module()?;
        let out = paths::chosen_or_named_after(self.out.as_deref(), module, extension);
        ensure!(
            out.extension().is_none_or(|extension| extension != "html"),
            "{}: this would be a pprof file; for a page, use memprofile report",
            out.display()
        );
        paths::destination(&out, &[module])
    }
}
