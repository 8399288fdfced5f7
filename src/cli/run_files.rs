//! The files that a run leaves when it has ended.

use anyhow::Result;

use crate::analysis::timeline::Timeline;
use crate::files::Destination;
use crate::profile::Profile;
use crate::render::{json, trace};

/// Each is present if the user asked for it.
#[derive(Default)]
pub struct RunFiles {
    pub profile: Option<Destination>,
    pub trace: Option<Destination>,
}

impl RunFiles {
    pub fn write(&self, profile: &Profile) -> Result<()> {
        if let Some(destination) = &self.profile {
            profile.save(destination)?;
        }
        if let Some(destination) = &self.trace {
            let trace = trace::chrome(&Timeline::new(profile));
            destination.write(|file| json::write_compact(&trace, file))?;
        }
        Ok(())
    }
}
