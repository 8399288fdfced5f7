//! A profile of the page that a development server has shown last.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::collect::{Collector, CollectorSettings};
use crate::hosts::page::{PageMessage, RelayedPage};
use crate::instrument::Preparation;
use crate::profile::{Names, Profile};

/// Names a profile of several modules.
const PAGE_NAME: &str = "The page";

pub struct RelaySession {
    preparation: Preparation,
    names: Names,
    /// The modules' files that the server has sent, in any load of the page.
    served: Vec<PathBuf>,
    page: RelayedPage,
    collector: Arc<Collector>,
}

impl RelaySession {
    pub fn new(preparation: Preparation, names: Names) -> Self {
        let collector = Collector::new(CollectorSettings::with_names(names));
        Self {
            page: RelayedPage::new(preparation.clone(), collector.clone()),
            collector,
            preparation,
            names,
            served: Vec::new(),
        }
    }

    pub fn note_served(&mut self, file: PathBuf) {
        if !self.served.contains(&file) {
            self.served.push(file);
        }
    }

    /// Takes a message from a page, and gives the answer. A new page starts the figures afresh.
    pub fn handle(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        let message = PageMessage::parse(bytes)?;
        if message.starts_page() {
            *self = Self {
                served: std::mem::take(&mut self.served),
                ..Self::new(self.preparation.clone(), self.names)
            };
        }
        Ok(self.page.handle(&message, &self.served))
    }

    pub fn profile(&self) -> Result<Profile> {
        let diagnostics = self.page.diagnostics();
        ensure!(
            self.page.has_instances() || !diagnostics.is_empty(),
            "the page has run no module yet; open it, use it, and then load this again"
        );
        let mut profile = self.collector.merged_profile()?;
        profile.run_mut().add_diagnostics(&diagnostics);
        if profile.program.name.is_empty() {
            PAGE_NAME.clone_into(&mut profile.program.name);
        }
        Ok(profile)
    }
}
