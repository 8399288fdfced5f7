//! Compares two inputs, for `diff` and for `summary --diff`.

use std::path::Path;

use anyhow::{Context, Result};

use super::input::{Input, naming};
use super::loader::Loader;
use super::options::summary::SummaryOptions;
use super::report_writer::{Format, ReportWriter};
use crate::analysis::diff::Diff;
use crate::analysis::{Grouping, ViewSettings};
use crate::profile::Profile;
use crate::render;

/// Writes what changed, and returns the exit status. With no `after`, a command is run.
pub fn compare(before: &Path, after: Option<&Path>, options: &SummaryOptions) -> Result<u8> {
    let subject = options.inputs.subject(after)?;
    let after = subject.path();
    let writer = options.report.writer(&[before, after])?.for_comment();
    let mut loader = Loader::new(&options.inputs, &subject, &[before, after])?;
    let settings = &loader.settings;
    let (earlier_input, later_input) = rayon::join(
        || Input::read(before, &settings.preparation.debug_files),
        || Input::of(&subject, settings),
    );
    // Both must be readable before either is run.
    let earlier_input = earlier_input?;
    let later_input = later_input?;
    let before = Side {
        name: before,
        profile: loader.baseline(earlier_input)?,
    };
    let after = Side {
        name: after,
        profile: loader.subject(later_input)?,
    };
    write_diff(before, after, options, &writer)
}

pub struct Side<'a> {
    /// What an error calls it.
    pub name: &'a Path,
    pub profile: Profile,
}

pub fn write_diff(
    before: Side,
    after: Side,
    options: &SummaryOptions,
    writer: &ReportWriter,
) -> Result<u8> {
    let earlier = naming(before.name, || options.mark.apply(before.profile))?;
    let later = naming(after.name, || options.mark.apply(after.profile))?;
    let settings = options.ranking.settings(Grouping::Function);
    let diff = checked_diff(&earlier, &later, &settings)
        .with_context(|| format!("{} and {}", before.name.display(), after.name.display()))?;
    let document = match writer.format {
        Format::Markdown => render::diff::folded_document,
        Format::Text | Format::Json => render::diff::document,
    };
    writer.write(
        |top| document(&diff, top),
        |top| render::diff::json(&diff, top),
    )?;
    Ok(0)
}

fn checked_diff<'a>(
    before: &'a Profile,
    after: &'a Profile,
    settings: &ViewSettings,
) -> Result<Diff<'a>> {
    settings.rules.check_labels(&[before, after])?;
    Diff::new(before, after, settings)
}
