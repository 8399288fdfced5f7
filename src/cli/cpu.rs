//! `memprofile cpu`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;

use super::{output, run};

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
    let json_out = arguments
        .json_out
        .as_deref()
        .map(|path| output::destination(path, &[module]))
        .transpose()?;
    run::execute_with(&arguments.run, "cpu.pb.gz", |session, _| {
        let (finished, firefox_json) =
            session.profile_cpu(Duration::from_micros(arguments.interval_us))?;
        json_out.map_or(Ok(()), |destination| {
            destination.write(|file| file.write_all(&firefox_json))
        })?;
        Ok(finished)
    })
}
