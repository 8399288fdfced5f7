//! `memprofile exec`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use regex::Regex;

use crate::cli::conclusion::conclude;
use crate::cli::options::cache;
use crate::cli::options::module::{ModuleOptions, names};
use crate::cli::options::monitor::MonitorOptions;
use crate::cli::{output, paths, signals};
use crate::files;
#[cfg(unix)]
use crate::{hosts::Exit, hosts::node::NodeSettings, session::node::NodeSession};

#[derive(Args)]
pub struct Arguments {
    /// Write the profile here [default: <script name>.pb.gz]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Profile only the modules whose path matches
    #[arg(long, value_name = "REGEX")]
    only: Option<Regex>,
    #[command(flatten)]
    module: ModuleOptions,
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
    monitor: MonitorOptions,
}

#[cfg(not(unix))]
pub fn execute(_: &Arguments) -> Result<u8> {
    anyhow::bail!("exec needs the named pipes of Linux or macOS; run it in WSL")
}

#[cfg(unix)]
pub fn execute(arguments: &Arguments) -> Result<u8> {
    let words: Vec<_> = arguments.command.iter().map(PathBuf::from).collect();
    let (program, rest) = words.split_first().context("name a command to run")?;
    // The profile is named after the first argument that is a file.
    let script = rest.iter().find(|word| word.is_file()).unwrap_or(program);
    let out = paths::chosen_or_named_after(arguments.out.as_deref(), script, "pb.gz");
    let destination = paths::destination(&out, &[script])?;
    let (mut monitor, files) = arguments
        .monitor
        .prepare(Some(destination.clone()), &[script])?;
    let script_name = script.file_name().unwrap_or_default().to_string_lossy();
    let mut session = NodeSession::new(
        arguments.node_settings()?,
        names(arguments.no_demangle),
        script_name.into_owned(),
    )?;

    signals::hold();
    let exit = session.run(program, rest, signals::take, &mut |live| {
        monitor.tick(live, &|warning| output::warning(warning));
    })?;
    let profile = session.finish(&exit)?;
    files.write(&profile)?;
    signals::release();
    let status = conclude(&profile, &destination, &[], arguments.quiet);
    // The profile of a command that stopped when asked says so, but the status is the command's own.
    Ok(if exit == Exit::Returned { 0 } else { status })
}

#[cfg(unix)]
impl Arguments {
    fn node_settings(&self) -> Result<NodeSettings> {
        let preparation = self.module.preparation(cache::unless(self.no_cache)?);
        // They are read only when a module is loaded, and by then the old profile would be lost.
        for path in &preparation.debug_files {
            files::open(path).with_context(|| format!("--debug-file {}", path.display()))?;
        }
        Ok(NodeSettings {
            preparation,
            only: self.only.clone(),
            lasting_folder: cache::folder(),
        })
    }
}
