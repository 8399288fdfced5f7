//! Joins a host to a collector, and adds to the profile what only that host knows.
//!
//! There is one session for each host that a command can use. The library's is `api::Profiler`.

#[cfg(unix)]
pub mod node;
pub mod page;
pub mod relay;
pub mod wasmtime;

use crate::hosts::{Exit, StopRequest};
use crate::profile::{Ending, EndingKind};

impl From<&Exit> for Ending {
    fn from(exit: &Exit) -> Self {
        match exit {
            Exit::Returned => Self::of_kind(EndingKind::Returned),
            Exit::Exited { status } => Self {
                status: *status,
                ..Self::of_kind(EndingKind::Exited)
            },
            Exit::Trapped { cause } => Self {
                detail: cause.clone(),
                ..Self::of_kind(EndingKind::Trapped)
            },
            Exit::TimedOut { after } => Self {
                detail: humantime::format_duration(*after).to_string(),
                ..Self::of_kind(EndingKind::TimedOut)
            },
            Exit::Stopped(StopRequest::Interrupt) => Self::of_kind(EndingKind::Interrupted),
            Exit::Stopped(StopRequest::Terminate) => Self::of_kind(EndingKind::Terminated),
            Exit::Stopped(request @ StopRequest::HangUp) => Self {
                status: request.signal(),
                ..Self::of_kind(EndingKind::Killed)
            },
            Exit::Killed { signal } => Self {
                status: *signal,
                ..Self::of_kind(EndingKind::Killed)
            },
        }
    }
}
