//! The loop of `top`: takes in the run's news, draws the view, and carries out the keys.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};

use super::background::{BackgroundRun, Update, Wish};
use super::view::{Activity, Command, Top};
use crate::diagnostic::Diagnostic;
use crate::files::Destination;
use crate::hosts::StopRequest;

const POLL_EVERY: Duration = Duration::from_millis(50);

pub struct Viewer {
    pub top: Top,
    /// All that were shown during the run, to be printed again once the screen is gone.
    pub warnings: Vec<Diagnostic>,
    /// Whether the files of the run could be written.
    pub saved: Result<()>,
    /// Present until the guest has ended.
    run: Option<BackgroundRun>,
    /// Where the key for writing puts the profile. Absent for a profile that came from a file.
    file: Option<PathBuf>,
    is_leaving: bool,
}

/// The terminal in the state that the view needs. Dropping this restores it, and so does a panic.
struct FullScreen(DefaultTerminal);

impl Drop for FullScreen {
    fn drop(&mut self) {
        _ = ratatui::try_restore();
    }
}

impl Viewer {
    /// For a view that already has its profile.
    pub fn of_profile(top: Top) -> Self {
        Self {
            top,
            warnings: Vec::new(),
            saved: Ok(()),
            run: None,
            file: None,
            is_leaving: false,
        }
    }

    /// `file` is where the key for writing puts the profile.
    pub fn of_run(top: Top, run: BackgroundRun, file: PathBuf) -> Self {
        Self {
            run: Some(run),
            file: Some(file),
            ..Self::of_profile(top)
        }
    }

    /// Whether the profile comes from a run that the view has followed.
    pub fn is_of_run(&self) -> bool {
        self.file.is_some()
    }

    /// Takes over the terminal until the user leaves, or `take_stop_request` gives something.
    pub fn show(&mut self, take_stop_request: fn() -> Option<StopRequest>) -> Result<()> {
        let mut screen = FullScreen(ratatui::try_init().context("the terminal cannot be used")?);
        let events = read_events_in_background()?;
        let mut has_terminal = true;
        loop {
            self.take_updates()?;
            if self.is_leaving && !self.has_profile_to_wait_for() {
                return Ok(());
            }
            if let Some(request) = take_stop_request() {
                self.leave(request);
            }
            if !has_terminal {
                thread::sleep(POLL_EVERY);
            } else if self.draw_and_read_key(&mut screen.0, &events).is_err() {
                // The terminal has gone, and the profile is still to be saved.
                has_terminal = false;
                self.leave(StopRequest::Terminate);
            }
        }
    }

    /// A guest that is still being compiled has nothing to save.
    fn has_profile_to_wait_for(&self) -> bool {
        self.run.is_some() && !matches!(self.top.activity, Activity::Starting(_))
    }

    fn draw_and_read_key(
        &mut self,
        terminal: &mut DefaultTerminal,
        events: &Receiver<Event>,
    ) -> io::Result<()> {
        terminal.draw(|frame| self.top.draw(frame))?;
        let event = match events.recv_timeout(POLL_EVERY) {
            Ok(event) => event,
            Err(RecvTimeoutError::Timeout) => return Ok(()),
            Err(RecvTimeoutError::Disconnected) => return Err(io::ErrorKind::BrokenPipe.into()),
        };
        if let Event::Key(key) = event
            && !key.is_release()
            && let Some(command) = self.top.press(key)
        {
            self.carry_out(command);
        }
        Ok(())
    }

    fn carry_out(&mut self, command: Command) {
        match (command, &self.run) {
            (Command::Quit, _) => self.leave(StopRequest::Interrupt),
            (Command::Write, _) => match self.write_profile() {
                Ok(message) => self.top.tell(&message),
                Err(error) => self.top.warn(&format!("{error:#}")),
            },
            (Command::Stop, Some(run)) => run.stop(StopRequest::Interrupt),
            (Command::Pause, Some(run)) => run.ask(Wish::Pause),
            (Command::Resume, Some(run)) => run.ask(Wish::Resume),
            (Command::Stop | Command::Pause | Command::Resume, None) => {}
        }
    }

    fn leave(&mut self, request: StopRequest) {
        self.is_leaving = true;
        if let Some(run) = &self.run {
            run.stop(request);
        }
    }

    /// Returns what to tell the user.
    fn write_profile(&self) -> Result<String> {
        let file = self
            .file
            .as_ref()
            .context("This profile is already in a file")?;
        let profile = self
            .top
            .profile()
            .context("There is nothing to write yet")?;
        profile.save(&Destination::new(file)?)?;
        Ok(format!("Wrote {}", file.display()))
    }

    fn take_updates(&mut self) -> Result<()> {
        let Some(run) = &self.run else {
            return Ok(());
        };
        let updates = run.take_updates()?;
        self.top.add_output(&run.take_output());
        for update in updates {
            self.apply(update)?;
        }
        Ok(())
    }

    fn apply(&mut self, update: Update) -> Result<()> {
        match update {
            Update::Step(step) => {
                if let Activity::Starting(shown) = &mut self.top.activity {
                    *shown = step;
                }
            }
            Update::Warning(warning) => {
                self.top.warn(&warning.to_string());
                self.warnings.push(warning);
            }
            // These were on their way when the user pressed the key.
            Update::Figures(_, Activity::Running)
                if matches!(self.top.activity, Activity::Pausing) => {}
            Update::Figures(profile, activity) => self.top.show(*profile, activity),
            Update::Ended(result) => {
                let result = result?;
                self.top.show(result.profile, Activity::Ended);
                self.saved = result.saved;
                self.run = None;
            }
        }
        Ok(())
    }
}

/// crossterm never returns from reading a terminal that has been closed. On a thread of its own,
/// that does not keep the view from saving the profile and leaving.
fn read_events_in_background() -> io::Result<Receiver<Event>> {
    let (sender, events) = mpsc::channel();
    thread::Builder::new()
        .name("keys".to_owned())
        .spawn(move || {
            while let Ok(event) = event::read() {
                if sender.send(event).is_err() {
                    return;
                }
            }
        })?;
    Ok(events)
}
