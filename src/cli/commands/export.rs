//! `memprofile export`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use crate::analysis::metric;
use crate::cli::input::naming;
use crate::cli::options::input::InputOptions;
use crate::cli::options::view::{FilterOptions, MarkOptions};
use crate::cli::output;
use crate::profile::attribution::Attribution;
use crate::render::{export, json};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// One line for each stack, for flamegraph.pl and inferno
    Folded,
    Speedscope,
    /// For the Firefox Profiler and valgrind's dh_view
    Dhat,
}

#[derive(Args)]
pub struct Arguments {
    /// A pprof file, or a module to run first
    input: PathBuf,
    #[arg(long, value_enum, value_name = "folded|speedscope|dhat")]
    format: Format,
    /// The value to write: bytes, count, live, peak, temp or any pprof type
    #[arg(long, value_name = "METRIC")]
    metric: Option<String>,
    /// Write it here, not to standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    filters: FilterOptions,
    #[command(flatten)]
    mark: MarkOptions,
    #[command(flatten)]
    inputs: InputOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let Arguments {
        input: path,
        format,
        metric,
        ..
    } = arguments;
    ensure!(
        *format != Format::Dhat || metric.is_none(),
        "DHAT holds all its figures at once; leave out --metric"
    );
    let destination = arguments
        .out
        .as_deref()
        .map(|out| output::destination(out, &[path]))
        .transpose()?;
    let mut loader = arguments.inputs.loader(&[path])?;
    let profile = loader.subject(loader.read(path)?)?;
    output::reservations(&profile);
    let text = naming(path, || {
        let (profile, rules) = (arguments.mark.apply(profile)?, arguments.filters.rules());
        rules.check_labels(&[&profile])?;
        let chosen = metric
            .as_ref()
            .map(|word| metric::find(&profile.sample_types, word))
            .transpose()?;
        let (attribution, first) = (
            Attribution::new(&profile, &rules),
            chosen.unwrap_or(profile.default_type),
        );
        let others =
            (0..profile.sample_types.len()).filter(|&other| chosen.is_none() && other != first);
        Ok(match format {
            Format::Folded => export::folded(&attribution, first),
            Format::Dhat => json::write_compact(&export::dhat(&attribution)?),
            Format::Speedscope => json::write_compact(&export::speedscope(
                &attribution,
                &[first].into_iter().chain(others).collect::<Vec<_>>(),
            )?),
        })
    })?;
    output::report(&text, destination.as_ref())?;
    Ok(0)
}
