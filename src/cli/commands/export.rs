//! `memprofile export`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use crate::analysis::metric;
use crate::analysis::stacks::{FrameDetail, MergedStacks};
use crate::cli::input::naming;
use crate::cli::loader::Loader;
use crate::cli::options::input::InputOptions;
use crate::cli::options::mark::MarkOptions;
use crate::cli::options::sites::FilterOptions;
use crate::cli::{output, paths};
use crate::profile::Profile;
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
    #[arg(required_unless_present = "guest_arguments")]
    input: Option<PathBuf>,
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
    let subject = arguments.inputs.subject(arguments.input.as_deref())?;
    let path = subject.path();
    ensure!(
        arguments.format != Format::Dhat || arguments.metric.is_none(),
        "DHAT holds all its figures at once; leave out --metric"
    );
    let destination = paths::optional_destination(arguments.out.as_deref(), &[path])?;
    let mut loader = Loader::new(&arguments.inputs, &subject, &[path])?;
    let profile = loader.load(&subject)?;
    output::warn_about_run(&profile);
    let profile = naming(path, || arguments.mark.apply(profile))?;
    let rules = arguments.filters.rules();
    naming(path, || rules.check_labels(&[&profile]))?;
    let metrics = naming(path, || {
        chosen_metrics(&profile, arguments.metric.as_deref())
    })?;
    let detail = match arguments.format {
        Format::Folded => FrameDetail::Function,
        Format::Speedscope | Format::Dhat => FrameDetail::Line,
    };
    let stacks = MergedStacks::new(&profile, &rules, detail);
    let destination = destination.as_ref();
    match arguments.format {
        Format::Folded => {
            output::stream(destination, |out| export::folded(&stacks, metrics[0], out))
        }
        Format::Speedscope => {
            let file = naming(path, || export::speedscope(&stacks, &metrics))?;
            output::stream(destination, |out| json::write_compact(&file, out))
        }
        Format::Dhat => {
            let file = naming(path, || export::dhat(&stacks))?;
            output::stream(destination, |out| json::write_compact(&file, out))
        }
    }?;
    Ok(0)
}

/// The position of the sample type that was asked for, or else of all with the default one first.
fn chosen_metrics(profile: &Profile, word: Option<&str>) -> Result<Vec<usize>> {
    if let Some(word) = word {
        return Ok(vec![metric::find(&profile.sample_types, word)?]);
    }
    let mut metrics = vec![profile.default_type];
    let all = 0..profile.sample_types.len();
    metrics.extend(all.filter(|&other| other != profile.default_type));
    Ok(metrics)
}
