//! A profile of what a page has recorded.

use std::path::Path;

use anyhow::Result;

use crate::collect::{Collector, CollectorSettings};
use crate::hosts::page::{self, Originals};
use crate::profile::{Names, Profile};

pub fn import(recording: &Path, originals: Originals, names: Names) -> Result<Profile> {
    let collector = Collector::new(CollectorSettings::with_names(names));
    let diagnostics = page::read_recording(recording, originals, collector.clone())?;
    let mut profile = collector.merged_profile()?;
    profile.run_mut().add_diagnostics(&diagnostics);
    // A profile of several modules has no name of its own.
    if profile.program.name.is_empty() {
        let file_name = recording.file_name().unwrap_or_default();
        profile.program.name = file_name.to_string_lossy().into_owned();
    }
    Ok(profile)
}
