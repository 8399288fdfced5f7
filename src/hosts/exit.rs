//! How a guest's run can end, under any host.

use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exit {
    #[default]
    Returned,
    Exited {
        status: i32,
    },
    Trapped {
        cause: String,
    },
    TimedOut {
        after: Duration,
    },
    Stopped(StopRequest),
    /// By a signal that is no [`StopRequest`].
    Killed {
        signal: i32,
    },
}

/// The user's wish that the run should end now, and still leave its profile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopRequest {
    /// Ctrl-C.
    Interrupt,
    Terminate,
}

impl StopRequest {
    pub const ALL: [Self; 2] = [Self::Interrupt, Self::Terminate];

    pub fn signal(self) -> i32 {
        match self {
            Self::Interrupt => SIGINT,
            Self::Terminate => SIGTERM,
        }
    }

    pub fn of_signal(signal: i32) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|request| request.signal() == signal)
    }
}
