//! `memprofile exec`

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::cli::command::ProfiledCommand;
use crate::cli::options::cache;
use crate::cli::options::javascript::LoadOptions;
use crate::cli::options::module::{ModuleOptions, OnlyOption, names};
use crate::cli::options::monitor::MonitorOptions;
use crate::cli::paths;
use crate::cli::profiling::profile_command;
use crate::hosts::CommandLine;
use crate::quantity::parse_duration;

#[derive(Args)]
pub struct Arguments {
    /// Write the profile here [default: <script name>.pb.gz]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    module: ModuleOptions,
    #[command(flatten)]
    only: OnlyOption,
    /// Also scan each instance's memory for leaks when it ends
    #[arg(long, conflicts_with = "memory_grow")]
    leaks: bool,
    /// Stop the command after this long, as in 30s
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Keep function names as the modules have them
    #[arg(long)]
    no_demangle: bool,
    /// Rewrite the modules afresh
    #[arg(long)]
    no_cache: bool,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    /// A command that runs Node 22 or later, such as `node app.mjs` or `npm test`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    loading: LoadOptions,
    #[command(flatten)]
    monitor: MonitorOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let command = arguments.command()?;
    let script = command.line.script();
    let out = paths::chosen_or_named_after(arguments.out.as_deref(), script, "pb.gz");
    let destination = paths::destination(&out, &[script])?;
    profile_command(&command, &arguments.monitor, &destination, arguments.quiet)
}

impl Arguments {
    fn command(&self) -> Result<ProfiledCommand> {
        let mut preparation = self.module.preparation(cache::unless(self.no_cache)?);
        preparation.options.watches_leaks = self.leaks;
        Ok(ProfiledCommand {
            patterns: Vec::new(),
            line: CommandLine {
                words: self.command.clone(),
                environment: Vec::new(),
                timeout: self.timeout,
            },
            preparation: self.loading.apply_to(self.only.apply_to(preparation)),
            names: names(self.no_demangle),
        })
    }
}
