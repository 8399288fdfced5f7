//! The flag that turns a view to the moment of a mark.

use anyhow::Result;
use clap::Args;

use crate::profile::Profile;

#[derive(Args)]
#[command(next_help_heading = "Choosing sites")]
pub struct MarkOptions {
    /// Show what was live at the first mark of this name, or at a later one as in 'frame#3'
    #[arg(long, value_name = "MARK")]
    pub at: Option<String>,
}

impl MarkOptions {
    /// What was live at the chosen mark, or the whole profile if none was chosen.
    pub fn apply(&self, profile: Profile) -> Result<Profile> {
        match &self.at {
            Some(title) => profile.at_mark(title),
            None => Ok(profile),
        }
    }
}
