//! `memprofile cpu`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;

use super::run;
use crate::cli::output;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Microseconds between samples
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
    interval_us: u64,
    /// Also write the samples for the Firefox Profiler
    #[arg(long, value_name = "FILE")]
    json_out: Option<PathBuf>,
    #[command(flatten)]
    run: run::Arguments,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let module = arguments.run.module()?;
    ensure!(
        !arguments.run.options.leaks,
        "a CPU profile has no leak scan; run `memprofile leaks` for one"
    );
    arguments.run.options.monitor.refuse("cpu")?;
    let json_out = match &arguments.json_out {
        Some(path) => Some(output::destination(path, &[module])?),
        None => None,
    };
    run::execute_with(&arguments.run, "cpu.pb.gz", |session, _| {
        let cpu = session.profile_cpu(Duration::from_micros(arguments.interval_us))?;
        if let Some(destination) = json_out {
            destination.write(|file| file.write_all(&cpu.firefox_json))?;
        }
        Ok(cpu.finished)
    })
}
