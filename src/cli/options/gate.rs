//! The flags of a command that can fail a build.

use std::path::Path;

use anyhow::Result;
use clap::Args;

use crate::analysis::budget::Gate;
use crate::cli::input::naming;
use crate::profile::Profile;

/// The exit status for a run that passed one of the user's limits.
pub const EXCEEDED: u8 = 1;

/// Which runs a gate goes by.
#[derive(Args)]
pub struct GateOptions {
    /// The status that the guest must end with
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(allow_negative_numbers = true)]
    expect_status: i32,
    /// Go by figures that are known to be incomplete
    #[arg(long)]
    accept_incomplete: bool,
}

impl GateOptions {
    /// Refuses a run whose figures prove nothing. `path` is the input that the profile came from.
    pub fn admit(&self, profile: &Profile, path: &Path) -> Result<()> {
        let gate = Gate {
            expected_status: self.expect_status,
            accepts_incomplete: self.accept_incomplete,
        };
        naming(path, || gate.admit(profile))
    }
}
