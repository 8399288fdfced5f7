//! How much memory the machine, or the cgroup of this process, has left.

use std::time::{Duration, Instant};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// A guest that is smaller than this is not what fills a machine, so the system is not asked.
const SMALLEST_GUEST_BYTES: u64 = 32 << 20;
const ASK_EVERY: Duration = Duration::from_millis(250);
/// The system is asked sooner once the guest has taken one part in this many of what was left.
const ASK_EVERY_PART: u64 = 16;

#[derive(Default)]
pub struct Machine {
    /// Made when it is first needed.
    system: Option<System>,
    last_reading: Option<Reading>,
}

#[derive(Clone, Copy)]
struct Reading {
    taken_at: Instant,
    guest_bytes: u64,
    available_bytes: u64,
}

impl Reading {
    fn still_holds(&self, guest_bytes: u64) -> bool {
        let growth = guest_bytes.saturating_sub(self.guest_bytes);
        self.taken_at.elapsed() < ASK_EVERY && growth <= self.available_bytes / ASK_EVERY_PART
    }
}

impl Machine {
    /// The most that a guest of this size can grow to. Gives nothing for a small guest.
    pub fn limit(&mut self, guest_bytes: u64) -> Option<u64> {
        let is_fresh = self
            .last_reading
            .is_some_and(|reading| reading.still_holds(guest_bytes));
        if guest_bytes >= SMALLEST_GUEST_BYTES && !is_fresh {
            self.last_reading = Some(Reading {
                taken_at: Instant::now(),
                guest_bytes,
                available_bytes: self.available_bytes().unwrap_or(u64::MAX),
            });
        }
        let reading = self.last_reading?;
        Some(reading.guest_bytes.saturating_add(reading.available_bytes))
    }

    fn available_bytes(&mut self) -> Option<u64> {
        let own_pid = sysinfo::get_current_pid().ok();
        if self.system.is_none() {
            self.system = system_that_knows(own_pid);
        }
        let system = self.system.as_mut()?;
        system.refresh_memory();
        let on_machine = system.available_memory().saturating_add(system.free_swap());
        let Some(cgroup) = own_pid.and_then(|pid| system.process(pid)?.cgroup_limits()) else {
            return Some(on_machine);
        };
        // A cgroup's own figure for what is free counts cached files, which the kernel gives up.
        Some(on_machine.min(cgroup.total_memory.saturating_sub(cgroup.rss)))
    }
}

fn system_that_knows(process: Option<Pid>) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(process.as_slice()),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    Some(system)
}
