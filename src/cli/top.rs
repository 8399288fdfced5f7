//! `memprofile top`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};

use super::input::{Input, InputOptions, naming, save};
use super::remote::{Remote, Update};
use super::run::SUMMARY_ROWS;
use super::view_options::{MarkOptions, SourceOptions, ViewOptions};
use super::{output, signals};
use crate::analysis::summary::{Grouping, Summary, ViewSettings};
use crate::files::Destination;
use crate::profile::EndingKind;
use crate::render::top::{Activity, Command, Top};
use crate::render::{self, printable};

const POLL_EVERY: Duration = Duration::from_millis(50);

#[derive(Args)]
pub struct Arguments {
    /// A module to run, or a pprof file
    input: PathBuf,
    #[command(flatten)]
    sources: SourceOptions,
    #[command(flatten)]
    view: ViewOptions,
    #[command(flatten)]
    mark: MarkOptions,
    #[command(flatten)]
    inputs: InputOptions,
}

/// The terminal in the state that the view needs. Dropping this restores it, and so does a panic.
struct FullScreen(DefaultTerminal);

impl Drop for FullScreen {
    fn drop(&mut self) {
        _ = ratatui::try_restore();
    }
}

struct Viewer {
    top: Top,
    /// Present until the guest has ended.
    remote: Option<Remote>,
    /// Where the key for writing puts the profile. Absent for one that came from a file.
    file: Option<PathBuf>,
    /// For the log, once the screen is gone.
    warnings: Vec<String>,
    written: Result<()>,
    is_leaving: bool,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let path = &arguments.input;
    ensure!(
        io::stdout().is_terminal(),
        "top needs a terminal; for a file or a pipe, use memprofile summary"
    );
    let (settings, mut loader) = (
        arguments.view.settings(Grouping::Line),
        arguments.inputs.loader(&[path])?,
    );
    let mut top = Top::new(
        Activity::Starting("Starting".to_owned()),
        settings.clone(),
        arguments.sources.sources(path)?,
    );
    let (mut remote, mut file) = (None, None);
    match Input::read(path)? {
        Input::Module(wasm) if arguments.mark.at.is_none() => {
            let usual_name = output::chosen_or_named_after(None, path, "pb.gz");
            file = Some(
                loader
                    .monitor
                    .destination
                    .as_ref()
                    .map_or(usual_name, |saved| saved.path().to_owned()),
            );
            remote = Some(Remote::start(wasm, loader.settings, loader.monitor)?);
        }
        input => {
            let profile = loader.subject(input)?;
            let profile = naming(path, || arguments.mark.apply(profile))?;
            naming(path, || {
                settings
                    .rules
                    .check_labels(&[&profile])
                    .and_then(|()| Summary::new(&profile, &settings))
            })?;
            top.show(profile, Activity::Ended);
        }
    }

    let mut viewer = Viewer {
        top,
        remote,
        file,
        warnings: Vec::new(),
        written: Ok(()),
        is_leaving: false,
    };
    signals::hold();
    signals::hold_others();
    let shown = ratatui::try_init()
        .context("the terminal cannot be used")
        .and_then(|screen| viewer.run(FullScreen(screen)));
    signals::release();
    viewer.sum_up(&settings)?;
    shown.and(viewer.written).map(|()| 0)
}

impl Viewer {
    fn run(&mut self, mut screen: FullScreen) -> Result<()> {
        let mut is_open = true;
        loop {
            self.take_updates()?;
            // A guest that is still being compiled has nothing to save.
            if self.is_leaving
                && (self.remote.is_none() || matches!(self.top.activity, Activity::Starting(_)))
            {
                return Ok(());
            }
            if let Some(kind) = signals::hold() {
                signals::forget();
                self.leave(kind);
            }
            if !is_open {
                std::thread::sleep(POLL_EVERY);
            } else if self.attend(&mut screen.0).is_err() {
                // The terminal has gone, and the profile is still to be saved.
                is_open = false;
                self.leave(EndingKind::Terminated);
            }
        }
    }

    fn attend(&mut self, terminal: &mut DefaultTerminal) -> io::Result<()> {
        terminal.draw(|frame| self.top.draw(frame))?;
        let key = if event::poll(POLL_EVERY)? {
            event::read()?
        } else {
            return Ok(());
        };
        let Event::Key(key) = key else { return Ok(()) };
        match (
            Some(key)
                .filter(|key| !key.is_release())
                .and_then(|key| self.top.press(key)),
            &self.remote,
        ) {
            (Some(Command::Quit), _) => self.leave(EndingKind::Interrupted),
            (Some(Command::Write), _) => match self.write() {
                Ok(message) => self.top.tell(&message, false),
                Err(error) => self.top.tell(&format!("{error:#}"), true),
            },
            (Some(Command::Stop), Some(remote)) => remote.stop(EndingKind::Interrupted),
            (Some(command), Some(remote)) => remote.set_paused(command == Command::Pause),
            _ => {}
        }
        Ok(())
    }

    fn leave(&mut self, kind: EndingKind) {
        self.is_leaving = true;
        self.remote.iter().for_each(|remote| remote.stop(kind));
    }

    fn write(&self) -> Result<String> {
        let file = self
            .file
            .as_ref()
            .context("This profile is already in a file")?;
        save(
            self.top
                .profile()
                .context("There is nothing to write yet")?,
            &Destination::new(file)?,
        )?;
        Ok(format!("Wrote {}", file.display()))
    }

    fn take_updates(&mut self) -> Result<()> {
        let Some(remote) = &self.remote else {
            return Ok(());
        };
        let updates = remote.updates()?;
        self.top.add_output(&remote.take_output());
        for update in updates {
            match (update, &self.top.activity) {
                (Update::Step(step), Activity::Starting(_)) => {
                    self.top.activity = Activity::Starting(step)
                }
                (Update::Warning(warning), _) => {
                    self.top.tell(&warning, true);
                    self.warnings.push(warning);
                }
                // These were on their way when the user pressed the key.
                (Update::Figures(_, Activity::Running), Activity::Pausing)
                | (Update::Step(_), _) => {}
                (Update::Figures(profile, activity), _) => self.top.show(*profile, activity),
                (Update::Ended(ended), _) => {
                    let (profile, written) = ended?;
                    self.top.show(*profile, Activity::Ended);
                    (self.remote, self.written) = (None, written);
                }
            }
        }
        Ok(())
    }

    /// Leaves what a run gave in the terminal's scrollback.
    fn sum_up(&mut self, settings: &ViewSettings) -> Result<()> {
        if io::stderr().is_terminal() {
            let text = anstream::adapter::strip_str(&String::from_utf8_lossy(self.top.output()))
                .to_string();
            text.lines().for_each(|line| {
                output::plain_aside(&format!("{}\n", printable(&line.replace('\t', "    "))))
            });
        }
        self.warnings
            .iter()
            .for_each(|warning| output::warning(warning));
        let Some(profile) = self.top.profile().filter(|_| self.file.is_some()) else {
            return Ok(());
        };
        let document = render::summary::document(&Summary::new(profile, settings)?, SUMMARY_ROWS);
        document
            .warning_texts()
            .for_each(|warning| output::warning(warning));
        output::report(&output::report_as_text(&document, true), None)
    }
}
