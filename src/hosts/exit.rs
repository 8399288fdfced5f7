//! How a guest's run can end, under any host.

use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

// Windows has no names for these.
const SIGHUP: i32 = 1;
const SIGPIPE: i32 = 13;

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

impl Exit {
    /// How a native program ends when it prints into a pipe that nobody reads.
    pub const CLOSED_PIPE: Self = Self::Killed { signal: SIGPIPE };
}

/// The user's wish that the run should end now, and still leave its profile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopRequest {
    /// Ctrl-C.
    Interrupt,
    Terminate,
    /// The terminal has closed.
    HangUp,
}

impl StopRequest {
    pub const ALL: [Self; 3] = [Self::Interrupt, Self::Terminate, Self::HangUp];

    pub fn signal(self) -> i32 {
        match self {
            Self::Interrupt => SIGINT,
            Self::Terminate => SIGTERM,
            Self::HangUp => SIGHUP,
        }
    }

    pub fn of_signal(signal: i32) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|request| request.signal() == signal)
    }
}
