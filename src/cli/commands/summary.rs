//! `memprofile summary`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::analysis::memory::MemoryMap;
use crate::analysis::overview::Overview;
use crate::analysis::summary::Summary;
use crate::analysis::{Grouping, advice};
use crate::cli::comparison::compare;
use crate::cli::input::naming;
use crate::cli::loader::Loader;
use crate::cli::options::summary::SummaryOptions;
use crate::cli::output;
use crate::cli::report_writer::Format;
use crate::render;

#[derive(Args)]
pub struct Arguments {
    /// A pprof file, or a module to run first
    #[arg(required_unless_present = "guest_arguments")]
    input: Option<PathBuf>,
    /// With --diff, what to compare it with
    #[arg(requires = "diff")]
    after: Option<PathBuf>,
    /// Show what changed between two inputs, as `memprofile diff` does
    #[arg(short, long, requires = "input")]
    diff: bool,
    /// Show where linear memory has gone, in place of the ranking
    #[arg(long, conflicts_with = "diff")]
    memory: bool,
    #[command(flatten)]
    options: SummaryOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let options = &arguments.options;
    if let Some(before) = arguments.input.as_deref().filter(|_| arguments.diff) {
        return compare(before, arguments.after.as_deref(), options);
    }
    let subject = options.inputs.subject(arguments.input.as_deref())?;
    let path = subject.path();
    let writer = options.report.writer(&[path])?;
    let mut loader = Loader::new(&options.inputs, &subject, &[path])?;
    let profile = loader.load(&subject)?;
    let profile = naming(path, || options.mark.apply(profile))?;
    let settings = options.ranking.settings(Grouping::Line);
    naming(path, || settings.rules.check_labels(&[&profile]))?;
    let summary = naming(path, || Summary::new(&profile, &settings))?;

    // JSON has no use for the overview, which can take further walks over the profile.
    if writer.format == Format::Json {
        output::warnings(profile.doubts());
        let advice = advice::for_samples_of(&summary);
        let memory = MemoryMap::new(&summary.attribution).ok();
        writer.write_json(|top| render::summary::json(&summary, &advice, memory.as_ref(), top))?;
    } else if arguments.memory {
        let map = naming(path, || MemoryMap::new(&summary.attribution))?;
        writer.write_document(|top| {
            render::summary::memory_document(&Overview::new(&summary, top), &map)
        })?;
    } else {
        writer.write_document(|top| render::summary::document(&Overview::new(&summary, top)))?;
    }
    Ok(0)
}
