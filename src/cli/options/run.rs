//! The flags of every command that can run a module.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::cache;
use super::calls::CallOptions;
use super::module::{ModuleOptions, OnlyOption, names};
use super::monitor::MonitorOptions;
use crate::cargo::{Action, Request};
use crate::cli::foreign_words::CARGO_COMMAND;
use crate::cli::output;
use crate::hosts::CommandLine;
use crate::hosts::wasmtime::{GuestSettings, Stubs};
use crate::quantity::{parse_duration, parse_size};
use crate::session::wasmtime::Settings;

const USUAL_ARGV0: &str = "guest";

#[derive(Args)]
#[command(next_help_heading = "Running a module")]
pub struct RunOptions {
    /// Let the guest use a folder, under the name GUEST if given
    #[arg(long = "dir", value_name = "HOST[::GUEST]")]
    folders: Vec<String>,
    /// Give the guest a variable; without a value, yours is passed on
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    environment: Vec<String>,
    /// The guest's argv[0]
    #[arg(long, value_name = "NAME", default_value = USUAL_ARGV0)]
    argv0: String,
    /// Seed the guest's randomness
    #[arg(long, value_name = "N|random", default_value = "0", value_parser = parse_seed)]
    seed: u64,
    #[command(flatten)]
    calls: CallOptions,
    /// Make those calls, or call _start, N times in one instance
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    iterations: u64,
    /// Do so N times first, and start the figures after that
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: u64,
    /// Stop the guest after this long, as in 30s
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Make memory.grow fail past this size, as in 512MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<u64>,
    #[command(flatten)]
    pub module: ModuleOptions,
    #[command(flatten)]
    only: OnlyOption,
    /// Also count instructions, in a second run of the unmodified module
    #[arg(long)]
    fuel: bool,
    /// Also scan memory for leaks when the run ends
    #[arg(long, conflicts_with = "memory_grow")]
    pub leaks: bool,
    /// Keep function names as the module has them
    #[arg(long)]
    no_demangle: bool,
    /// Rewrite and compile the module afresh
    #[arg(long)]
    no_cache: bool,
    /// Print no summary after a run, and no progress
    #[arg(short, long)]
    pub quiet: bool,
    // Accepted, and ignored with a note.
    #[arg(long, hide = true, value_name = "N")]
    sample_rate: Option<u64>,
    /// Arguments for the guest. For a view with no input, a command that runs Node
    #[arg(last = true, value_name = "GUEST_ARGS")]
    guest_arguments: Vec<String>,
    #[command(flatten)]
    pub monitor: MonitorOptions,
}

impl RunOptions {
    /// Fails for a folder that does not exist, or a cache size that cannot be read.
    pub fn settings(&self) -> Result<Settings> {
        if self.sample_rate.is_some() {
            output::note("--sample-rate has no effect: every allocation is recorded");
        }
        let guest = self.guest_settings()?;
        let preparation = self.module.preparation(cache::unless(self.no_cache)?);
        let preparation = self.only.apply_to(preparation);
        let mut settings = Settings::new(guest, preparation, names(self.no_demangle));
        if self.leaks {
            settings.scan_for_leaks();
        }
        if self.fuel {
            settings.count_fuel();
        }
        Ok(settings)
    }

    /// Whether anything follows `--`.
    pub fn has_trailing_words(&self) -> bool {
        !self.guest_arguments.is_empty()
    }

    pub fn calls_an_export(&self) -> bool {
        self.calls.are_given()
    }

    /// What follows `-- cargo memprofile`, if that is there.
    pub fn cargo_words(&self) -> Option<&[String]> {
        let (start, rest) = self.guest_arguments.split_first_chunk::<2>()?;
        (*start == CARGO_COMMAND).then_some(rest)
    }

    /// `words` start with the action.
    pub fn cargo_request(&self, words: &[String]) -> Result<Request> {
        let mut request = Request::parse(words)?;
        ensure!(
            request.action != Action::Build,
            "cargo memprofile build runs nothing; use run, test or bench"
        );
        request.is_quiet = self.quiet;
        Ok(request)
    }

    /// What follows `--`, as a command. Fails for a flag that only a module can take.
    pub fn command_line(&self) -> Result<CommandLine> {
        ensure!(
            self.has_trailing_words(),
            "name a profile or a module, or put a command after --"
        );
        let flags = [
            ("--dir", !self.folders.is_empty()),
            ("--argv0", self.argv0 != USUAL_ARGV0),
            ("--seed", self.seed != 0),
            ("--iterations", self.iterations != 1),
            ("--warmup", self.warmup != 0),
            ("--max-memory", self.max_memory.is_some()),
            ("--fuel", self.fuel),
        ];
        let mut flags = self.calls.flags().into_iter().chain(flags);
        if let Some((flag, _)) = flags.find(|(_, is_given)| *is_given) {
            bail!("{flag} is for a module that memprofile runs, not for a command; leave it out");
        }
        Ok(CommandLine {
            words: self.guest_arguments.iter().map(Into::into).collect(),
            environment: self.variables(),
            timeout: self.timeout,
        })
    }

    fn variables(&self) -> Vec<(String, String)> {
        let given = self.environment.iter();
        given.filter_map(|text| variable(text)).collect()
    }

    fn guest_settings(&self) -> Result<GuestSettings> {
        let mut arguments = vec![self.argv0.clone()];
        arguments.extend_from_slice(&self.guest_arguments);
        Ok(GuestSettings {
            arguments,
            environment: self.variables(),
            folders: self
                .folders
                .iter()
                .map(|text| folder(text))
                .collect::<Result<_>>()?,
            stdin: None,
            has_no_stdin: false,
            seed: self.seed,
            invocations: self.calls.invocations.clone(),
            requests: self.calls.requests()?,
            stubs: Stubs(self.calls.stubs.clone()),
            iterations: self.iterations,
            warmup: self.warmup,
            timeout: self.timeout,
            max_memory: self.max_memory,
        })
    }
}

/// The folder that a `--dir` names, and its name in the guest.
fn folder(text: &str) -> Result<(PathBuf, String)> {
    let (host, guest) = text.split_once("::").unwrap_or((text, text));
    let path = PathBuf::from(host);
    ensure!(
        path.is_dir(),
        "--dir {host}: there is no such folder; name one that exists"
    );
    Ok((path, guest.to_owned()))
}

/// The name and the value that an `--env` gives. A name alone is left out if we do not have it.
fn variable(text: &str) -> Option<(String, String)> {
    match text.split_once('=') {
        Some((name, value)) => Some((name.to_owned(), value.to_owned())),
        None => Some((text.to_owned(), std::env::var(text).ok()?)),
    }
}

fn parse_seed(text: &str) -> Result<u64> {
    if text == "random" {
        return Ok(rand::random());
    }
    text.parse().ok().context("expected a number or \"random\"")
}
