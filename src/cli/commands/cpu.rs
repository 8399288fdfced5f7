//! `memprofile cpu`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, value_parser};

use crate::cli::options::profiling::ProfilingOptions;
use crate::cli::paths;
use crate::cli::profiling::run_module;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Microseconds between samples
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    interval_us: u64,
    /// Also write the samples for the Firefox Profiler
    #[arg(long, value_name = "FILE")]
    json_out: Option<PathBuf>,
    #[command(flatten)]
    options: ProfilingOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let options = &arguments.options;
    let module = options.module()?;
    ensure!(
        !options.run.leaks,
        "a CPU profile has no leak scan; run `memprofile leaks` for one"
    );
    ensure!(
        !options.run.module.verify,
        "a CPU profile has no blocks to check stores against; use `memprofile run --verify`"
    );
    options.run.monitor.refuse("cpu")?;
    let json_out = paths::optional_destination(arguments.json_out.as_deref(), &[module])?;
    run_module(options, "cpu.pb.gz", |session, _| {
        let cpu = session.profile_cpu(Duration::from_micros(arguments.interval_us))?;
        if let Some(destination) = json_out {
            destination.write(|file| file.write_all(&cpu.firefox_json))?;
        }
        Ok(cpu.finished)
    })
}
