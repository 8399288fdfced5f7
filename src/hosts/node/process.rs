//! The user's command as a child process: starting it, passing on a stop, and learning its end.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};

use crate::hosts::{Exit, StopRequest};

const NODE_OPTIONS: &str = "NODE_OPTIONS";
/// Time for the program to hand over its last events before it is sent a signal, or to end from a
/// signal that it got too.
const DELAY_BEFORE_SIGNAL: Duration = Duration::from_millis(150);

/// Dropping it kills the command, if that still runs.
pub struct Process {
    child: Child,
    pending_stop: Option<PendingStop>,
}

struct PendingStop {
    request: StopRequest,
    due: Instant,
}

impl Process {
    /// `node_options` goes before the user's own.
    pub(super) fn start(program: &Path, arguments: &[PathBuf], node_options: &str) -> Result<Self> {
        let mut options = OsString::from(format!("{node_options} "));
        options.push(std::env::var_os(NODE_OPTIONS).unwrap_or_default());
        let started = Command::new(program)
            .args(arguments)
            .env(NODE_OPTIONS, options)
            .spawn();
        let child = started.map_err(|error| {
            anyhow!(
                "{}: cannot be started: {error}; check the name and your PATH",
                program.display()
            )
        })?;
        Ok(Self {
            child,
            pending_stop: None,
        })
    }

    /// Gives nothing while the command runs.
    pub fn try_wait(&mut self) -> Result<Option<Exit>> {
        Ok(self.child.try_wait()?.map(exit_of))
    }

    /// Has [`Self::pass_on_stop`] stop the command in a moment.
    pub fn request_stop(&mut self, request: StopRequest) {
        // A terminal sends Ctrl-C to the program too, and a second often means "do not clean up".
        let is_on_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
        if request == StopRequest::Interrupt && is_on_terminal {
            return;
        }
        let due = Instant::now() + DELAY_BEFORE_SIGNAL;
        self.pending_stop
            .get_or_insert(PendingStop { request, due });
    }

    /// Sends the signal that was requested, once it is due.
    pub fn pass_on_stop(&mut self) {
        if let Some(stop) = self.pending_stop.take_if(|stop| Instant::now() >= stop.due)
            && let Some(signal) = Signal::from_named_raw(stop.request.signal())
        {
            // It fails only if the command has just ended, which the next wait shows.
            _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Neither call does anything to a child that has been waited for.
        if self.child.kill().is_ok() {
            _ = self.child.wait();
        }
    }
}

fn exit_of(status: ExitStatus) -> Exit {
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return StopRequest::of_signal(signal).map_or(Exit::Killed { signal }, Exit::Stopped);
    }
    match status.code().unwrap_or_default() {
        0 => Exit::Returned,
        status => Exit::Exited { status },
    }
}
