//! The user's say in which samples count, and which code is their own.

use anyhow::{Result, ensure};
use regex::Regex;

use crate::profile::{CHOICES_TO_LIST, Labels, Profile};

/// A pattern matches a frame by its function's name or by its file.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Keeps only the stacks that have a matching frame.
    pub focus: Option<Regex>,
    /// Drops the stacks that have a matching frame.
    pub ignore: Option<Regex>,
    /// Matching frames are the site in preference to all others.
    pub own: Option<Regex>,
    /// Counts library code as the user's.
    pub all_frames: bool,
    /// Keeps only the samples that have all of these labels.
    pub labels: Labels,
}

impl Rules {
    /// Whether any sample can be left out.
    pub fn has_filters(&self) -> bool {
        self.focus.is_some() || self.ignore.is_some() || !self.labels.is_empty()
    }

    /// Rules that choose the same sites, but leave no sample out.
    pub fn without_filters(&self) -> Self {
        Self {
            own: self.own.clone(),
            all_frames: self.all_frames,
            ..Self::default()
        }
    }

    /// Refuses a label that no sample has, which would silently leave nothing.
    pub fn check_labels(&self, profiles: &[&Profile]) -> Result<()> {
        for (key, value) in &self.labels {
            let known: Vec<_> = profiles
                .iter()
                .flat_map(|profile| profile.label_values(key))
                .collect();
            ensure!(
                !known.is_empty(),
                "no allocation has a label \"{key}\"; leave out --{key}"
            );
            ensure!(
                known.contains(&value.as_str()),
                "no allocation has the {key} \"{value}\"; choose one such as {}",
                known[..known.len().min(CHOICES_TO_LIST)].join(", ")
            );
        }
        Ok(())
    }

    pub(super) fn accepts_labels(&self, labels: &Labels) -> bool {
        self.labels.iter().all(|wanted| labels.contains(wanted))
    }
}
