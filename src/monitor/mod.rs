//! What happens beside a run in progress, under any host: checkpoints, the server and the warning
//! about memory. All of it works through a [`LiveSource`].

mod checkpoints;
mod headroom;
mod listener;
mod scrapes;
mod server;

use std::time::{Duration, Instant};

use crate::collect::LiveSource;
use crate::diagnostic::Diagnostic;
pub use checkpoints::Checkpoints;
pub use server::Server;

/// Work that is repeated rests for at least this many times as long as it took.
const REST_FACTOR: u32 = 4;

/// The default one only warns about memory.
#[derive(Default)]
pub struct Monitor {
    pub checkpoints: Option<Checkpoints>,
    pub server: Option<Server>,
}

impl Monitor {
    /// Does whatever is due.
    pub fn tick(&mut self, live: &dyn LiveSource, warn: &dyn Fn(&Diagnostic)) {
        for alarm in live.take_alarms() {
            warn(&headroom::explain(alarm));
        }
        if !live.is_running() {
            // Its port is free again while the profile is made.
            self.server = None;
            return;
        }
        if let Some(server) = &self.server {
            server.answer_waiting_requests(live);
        }
        if let Some(checkpoints) = &mut self.checkpoints {
            checkpoints.write_if_due(live, warn);
        }
    }
}

/// How long to wait before work that began at `started` is done again. It is longer than `interval`
/// for slow work, which must leave the guest most of the time.
pub fn rest_after(started: Instant, interval: Duration) -> Duration {
    interval.max(started.elapsed() * REST_FACTOR)
}
