//! What checkpoints, the server, the warning about memory and `top` see of a run in progress.

use std::time::Duration;

use crate::diagnostic::LowMemory;
use crate::profile::Profile;

/// A run in progress, under any host.
pub trait LiveSource {
    /// False on the last tick, when only [`Self::take_alarms`] has anything more to give.
    fn is_running(&self) -> bool;

    /// The time since the guest started.
    fn elapsed(&self) -> Duration;

    /// The figures so far, as a checkpoint. Gives nothing if they cannot be had.
    fn profile(&self) -> Option<Profile>;

    /// The alarms that were raised since the last call.
    fn take_alarms(&self) -> Vec<MemoryAlarm>;

    /// Holds the guest until [`Self::resume`]. The profile has a leak scan, if the allocator allows
    /// one. Gives nothing where the guest cannot be paused.
    fn pause(&self) -> Option<Profile> {
        None
    }

    fn resume(&self) {}
}

/// Is called many times a second while a guest runs, and once after it has ended.
pub type OnTick<'a> = &'a mut dyn FnMut(&dyn LiveSource);

/// A guest is close to the most memory that it can have.
pub struct MemoryAlarm {
    /// Has no culprit yet, since finding one takes an analysis of `growth`.
    pub facts: LowMemory,
    /// Its allocated bytes are what each stack has gained of late.
    pub growth: Profile,
}
