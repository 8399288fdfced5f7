//! How much memory the machine, or the cgroup of this process, has left.

use std::time::{Duration, Instant};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// A guest that is smaller than this is not what fills a machine, so its run is spared the question.
const SMALLEST_GUEST: u64 = 32 << 20;
const ASK_EVERY: Duration = Duration::from_millis(250);
/// The system is asked sooner when the guest has taken this part of what was left.
const ASK_EVERY_PART: u64 = 16;

#[derive(Default)]
pub struct Machine {
    system: Option<System>,
    /// When it was asked, the guest's memory then, and the answer.
    last: Option<(Instant, u64, u64)>,
}

impl Machine {
    /// The most that a guest of this size can grow to.
    pub fn limit(&mut self, guest_bytes: u64) -> Option<u64> {
        let is_fresh = |&(asked, bytes, left): &(Instant, u64, u64)| {
            asked.elapsed() < ASK_EVERY
                && guest_bytes.saturating_sub(bytes) <= left / ASK_EVERY_PART
        };
        if guest_bytes >= SMALLEST_GUEST && !self.last.as_ref().is_some_and(is_fresh) {
            self.last = Some((Instant::now(), guest_bytes, self.ask().unwrap_or(u64::MAX)));
        }
        self.last.map(|(_, bytes, left)| bytes.saturating_add(left))
    }

    fn ask(&mut self) -> Option<u64> {
        let own = sysinfo::get_current_pid().ok();
        if self.system.is_none() {
            let (system, nothing) = (
                self.system.insert(System::new().ok()?),
                ProcessRefreshKind::nothing().without_tasks(),
            );
            system.refresh_processes_specifics(
                ProcessesToUpdate::Some(own.as_slice()),
                false,
                nothing,
            );
        }
        let system = self.system.as_mut()?;
        system.refresh_memory();
        let cgroup = own.and_then(|own| system.process(own)?.cgroup_limits());
        // A cgroup's own figure for what is free counts cached files, which the kernel gives up first.
        let in_cgroup = cgroup.map_or(u64::MAX, |limits| {
            limits.total_memory.saturating_sub(limits.rss)
        });
        Some(
            system
                .available_memory()
                .saturating_add(system.free_swap())
                .min(in_cgroup),
        )
    }
}
