//! The user's command as a child process: starting it, passing on a stop, and learning its end.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};

use crate::hosts::{CommandLine, CommandOutput, Console, Exit, StopRequest, Stream};

/// Time for the program to hand over its last events before it is sent a signal, or to end from a
/// signal that it got too.
const DELAY_BEFORE_SIGNAL: Duration = Duration::from_millis(150);
const OUTPUT_BUFFER_BYTES: usize = 8 << 10;

/// Dropping it kills the command, if that still runs.
pub struct Process {
    child: Child,
    /// Whether Ctrl-C reaches the command from the terminal.
    hears_terminal: bool,
    pending_stop: Option<PendingStop>,
    kill_at: Option<Instant>,
}

struct PendingStop {
    request: StopRequest,
    due: Instant,
}

impl Process {
    /// `variables` are set in addition to the command's own.
    pub(super) fn start(
        command: &CommandLine,
        variables: Vec<(&str, OsString)>,
        output: &CommandOutput,
    ) -> Result<Self> {
        let mut builder = Command::new(command.program());
        builder.args(command.arguments());
        builder.envs(command.environment.clone()).envs(variables);
        match output {
            CommandOutput::Own => {}
            CommandOutput::Aside => _ = builder.stdout(io::stderr()),
            CommandOutput::Console(_) => {
                builder.stdout(Stdio::piped()).stderr(Stdio::piped());
                if io::stdin().is_terminal() {
                    builder.stdin(Stdio::null());
                }
            }
        }
        let mut child = builder.spawn().map_err(|error| {
            anyhow!(
                "{}: cannot be started: {error}; check the name and your PATH",
                command.program().display()
            )
        })?;
        if let CommandOutput::Console(console) = output {
            forward(child.stdout.take(), Stream::Stdout, Arc::clone(console));
            forward(child.stderr.take(), Stream::Stderr, Arc::clone(console));
        }
        let is_on_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
        Ok(Self {
            child,
            hears_terminal: is_on_terminal && !matches!(output, CommandOutput::Console(_)),
            pending_stop: None,
            kill_at: None,
        })
    }

    /// Gives nothing while the command runs.
    pub fn try_wait(&mut self) -> Result<Option<Exit>> {
        Ok(self.child.try_wait()?.map(exit_of))
    }

    /// Has [`Self::pass_on_stop`] stop the command in a moment.
    pub fn request_stop(&mut self, request: StopRequest) {
        // A terminal sends Ctrl-C to the program too, and a second often means "do not clean up".
        if request == StopRequest::Interrupt && self.hears_terminal {
            return;
        }
        let due = Instant::now() + DELAY_BEFORE_SIGNAL;
        self.pending_stop
            .get_or_insert(PendingStop { request, due });
    }

    /// Has [`Self::pass_on_stop`] kill the command, if it has not ended by then.
    pub fn kill_after(&mut self, patience: Duration) {
        self.kill_at.get_or_insert(Instant::now() + patience);
    }

    /// Sends the signal that was requested, once it is due.
    pub fn pass_on_stop(&mut self) {
        // Either call fails only if the command has just ended, which the next wait shows.
        if let Some(stop) = self.pending_stop.take_if(|stop| Instant::now() >= stop.due)
            && let Some(signal) = Signal::from_named_raw(stop.request.signal())
        {
            _ = kill_process(Pid::from_child(&self.child), signal);
        }
        if self.kill_at.is_some_and(|due| Instant::now() >= due) {
            _ = self.child.kill();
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

/// The thread ends when the last process has closed the pipe, which may be after the run.
fn forward(pipe: Option<impl Read + Send + 'static>, stream: Stream, console: Arc<dyn Console>) {
    let Some(mut pipe) = pipe else {
        return;
    };
    thread::spawn(move || {
        let mut buffer = [0; OUTPUT_BUFFER_BYTES];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            // The command must not be held up by a console that has failed.
            _ = console.write(stream, &buffer[..length]);
        }
    });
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
