//! Logs of any number of instances in; a profile out, at any moment and under any host.
//!
//! A host feeds the [`Collector`], which keeps a recorder for each instance. A profile is made in
//! two steps, so that the guest is held up only for the first: a [`Snapshot`] copies an instance's
//! figures, and then turns them into a profile with names, lines and diagnostics.

mod classifier;
mod collector;
mod findings;
mod frames_class;
mod garbage;
mod headroom;
mod holdings;
mod instance;
mod leaks;
mod live;
mod machine;
mod measurement;
mod metadata;
mod module;
mod parts;
mod run_snapshot;
mod samples;
mod scripts;
mod site_frames;
mod snapshot;
mod thread_roots;
mod type_labels;
mod verification;

pub use collector::{Collector, CollectorSettings, MeasurementOfAll, SnapshotContent};
pub use headroom::HeadroomSettings;
pub use live::{LiveSource, MemoryAlarm, OnTick};
pub use measurement::Measurement;
pub use metadata::{add_source_stamps, set_metadata};
pub use run_snapshot::RunSnapshot;
pub use snapshot::Snapshot;

use crate::profile::Blocks;
use crate::record::Amount;

impl From<Amount> for Blocks {
    fn from(Amount { objects, bytes }: Amount) -> Self {
        Self { objects, bytes }
    }
}
