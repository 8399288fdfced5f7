//! The flags of every command that can run a module.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::monitor::MonitorOptions;
use super::output;
use crate::instrument::{self, NamedAllocator};
use crate::quantity::{parse_duration, parse_size};
use crate::runtime::{Cache, GuestSettings, Invocation};
use crate::session::Settings;

const CACHE_FOLDER_VARIABLE: &str = "MEMPROFILE_CACHE_DIR";
const CACHE_SIZE_VARIABLE: &str = "MEMPROFILE_CACHE_SIZE";
const DEFAULT_CACHE_BYTES: u64 = 2 << 30;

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
    #[arg(long, value_name = "NAME", default_value = "guest")]
    argv0: String,
    /// Seed the guest's randomness
    #[arg(long, value_name = "N|random", default_value = "0", value_parser = parse_seed)]
    seed: u64,
    /// Call this export in place of _start
    #[arg(long, value_name = "NAME[(ARGS)]")]
    invoke: Option<Invocation>,
    /// Call the entry point N times in one instance
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    iterations: u64,
    /// Call it N times first, and start the figures after that
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: u64,
    /// Stop the guest after this long, as in 30s
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Make memory.grow fail past this size, as in 512MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<u64>,
    #[command(flatten)]
    module: ModuleOptions,
    /// Also count instructions, in a second run of the unmodified module
    #[arg(long)]
    fuel: bool,
    /// Also scan memory for leaks when the run ends
    #[arg(long, conflicts_with = "memory_grow")]
    pub leaks: bool,
    /// Keep function names as the module has them
    #[arg(long)]
    pub no_demangle: bool,
    /// Rewrite and compile the module afresh
    #[arg(long)]
    no_cache: bool,
    /// Print no summary after a run, and no progress
    #[arg(short, long)]
    pub quiet: bool,
    #[arg(long, hide = true, value_name = "N")]
    sample_rate: Option<u64>,
    /// Arguments for the guest
    #[arg(last = true, value_name = "GUEST_ARGS")]
    guest_arguments: Vec<String>,
    #[command(flatten)]
    pub monitor: MonitorOptions,
}

/// What memprofile is told about the module itself.
#[derive(Args)]
pub struct ModuleOptions {
    /// Name an allocator function, as in malloc=take or 'free=give(_, ptr)'. ROLE is malloc, calloc, realloc or free
    #[arg(long = "allocator", value_name = "ROLE=FUNCTION")]
    allocators: Vec<NamedAllocator>,
    /// Count memory.grow by call stack in place of allocations, which works on any module
    #[arg(long, conflicts_with = "allocators")]
    memory_grow: bool,
    /// Take names and lines from this unstripped build, DWARF file or source map
    #[arg(long = "debug-file", value_name = "FILE")]
    pub debug_files: Vec<PathBuf>,
}

impl ModuleOptions {
    pub fn instrument(&self) -> instrument::Options {
        instrument::Options {
            allocators: self.allocators.clone(),
            counts_growth: self.memory_grow,
            ..instrument::Options::default()
        }
    }
}

impl RunOptions {
    pub fn settings(&self) -> Result<Settings> {
        if self.sample_rate.is_some() {
            output::note("--sample-rate has no effect: every allocation is recorded");
        }
        let folder = |text: &String| {
            let (host, guest) = text.split_once("::").unwrap_or((text, text));
            ensure!(
                PathBuf::from(host).is_dir(),
                "--dir {host}: there is no such folder; name one that exists"
            );
            Ok((host.into(), guest.to_owned()))
        };
        let variable = |text: &String| match text.split_once('=') {
            Some((name, value)) => Some((name.to_owned(), value.to_owned())),
            None => std::env::var(text).ok().map(|value| (text.clone(), value)),
        };
        let guest = GuestSettings {
            arguments: std::iter::once(&self.argv0)
                .chain(&self.guest_arguments)
                .cloned()
                .collect(),
            environment: self.environment.iter().filter_map(variable).collect(),
            folders: self.folders.iter().map(folder).collect::<Result<_>>()?,
            stdin: None,
            has_no_stdin: false,
            seed: self.seed,
            invocation: self.invoke.clone(),
            iterations: self.iterations,
            warmup: self.warmup,
            timeout: self.timeout,
            max_memory: self.max_memory,
        };
        let mut settings = Settings {
            guest,
            instrument: instrument::Options {
                watches_leaks: self.leaks,
                ..self.module.instrument()
            },
            debug_files: self.module.debug_files.clone(),
            counts_fuel: false,
            demangle: !self.no_demangle,
            cache: if self.no_cache { None } else { cache()? },
        };
        if self.fuel {
            settings.count_fuel();
        }
        Ok(settings)
    }
}

fn cache() -> Result<Option<Cache>> {
    let max_bytes = match std::env::var(CACHE_SIZE_VARIABLE) {
        Ok(text) => parse_size(&text).context(CACHE_SIZE_VARIABLE)?,
        Err(_) => DEFAULT_CACHE_BYTES,
    };
    Ok(cache_folder().map(|folder| Cache { folder, max_bytes }))
}

pub fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os(CACHE_FOLDER_VARIABLE)
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("memprofile")))
}

fn parse_seed(text: &str) -> Result<u64> {
    if text == "random" {
        Ok(rand::random())
    } else {
        text.parse().ok().context("expected a number or \"random\"")
    }
}
