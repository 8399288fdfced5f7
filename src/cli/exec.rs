//! `memprofile exec`

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use regex::Regex;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, Signal, System};

use super::monitor::{Monitor, MonitorOptions};
use super::run_options::{ModuleOptions, cache_folder};
use super::{output, run, signals};
use crate::hosts::{NodeSession, NodeSettings};
use crate::profile::{Ending, EndingKind};

const POLL_EVERY: Duration = Duration::from_millis(2);
/// Time for the program to hand over its last events before it is sent a signal, or to end from one that it got too.
const BEFORE_SIGNAL: Duration = Duration::from_millis(150);
const NODE_OPTIONS: &str = "NODE_OPTIONS";

#[derive(Args)]
pub struct Arguments {
    /// Write the profile here [default: <script name>.pb.gz]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Profile only the modules whose path matches
    #[arg(long, value_name = "REGEX")]
    only: Option<Regex>,
    #[command(flatten)]
    module: ModuleOptions,
    /// Keep function names as the modules have them
    #[arg(long)]
    no_demangle: bool,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    /// A command that runs Node 22 or later, such as `node app.mjs` or `npm test`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    monitor: MonitorOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let words: Vec<_> = arguments.command.iter().map(PathBuf::from).collect();
    let (program, rest) = words.split_first().context("name a command to run")?;
    let script = rest.iter().find(|word| word.is_file()).unwrap_or(program);
    let out = output::chosen_or_named_after(arguments.out.as_ref(), script, "pb.gz");
    let destination = output::destination(&out, &[script])?;
    let mut monitor = arguments
        .monitor
        .monitor(Some(destination.clone()), &[script])?;
    let mut session = NodeSession::new(NodeSettings {
        options: arguments.module.instrument(),
        debug_files: arguments.module.debug_files.clone(),
        only: arguments.only.clone(),
        demangles: !arguments.no_demangle,
        // The summary has the notes too.
        note: if arguments.quiet {
            output::note
        } else {
            |_| {}
        },
        warn: output::warning,
    })?;

    let mut options = OsString::from(session.node_options(cache_folder().as_deref()) + " ");
    options.push(std::env::var_os(NODE_OPTIONS).unwrap_or_default());
    signals::hold();
    let started = Instant::now();
    let mut child = Command::new(program)
        .args(rest)
        .env(NODE_OPTIONS, options)
        .spawn()
        .map_err(|error| {
            anyhow!(
                "{}: cannot be started: {error}; check the name and your PATH",
                program.display()
            )
        })?;
    let name = script.file_name().unwrap_or_default().to_string_lossy();
    let watched = watch(&mut child, &mut session, &mut monitor, &name, started);
    let status = watched.inspect_err(|_| _ = child.kill().and_then(|()| child.wait()))?;
    signals::release();

    let profile = session.profile(&name, ending(status), started.elapsed())?;
    monitor.finish(&profile)?;
    run::conclude(&profile, &destination, &[], arguments.quiet)
}

fn watch(
    child: &mut Child,
    session: &mut NodeSession,
    monitor: &mut Monitor,
    name: &str,
    started: Instant,
) -> Result<ExitStatus> {
    let mut signal = None;
    loop {
        // In this order, so that nothing that the program wrote before it ended is missed.
        let (status, was_busy) = (child.try_wait()?, session.poll()?);
        match status {
            // A process that the program left behind may write for ever.
            Some(status) => return session.poll().map(|_| status),
            None if !was_busy => std::thread::sleep(POLL_EVERY),
            None => {}
        }
        let so_far = || {
            session
                .profile(
                    name,
                    Ending::checkpoint(started.elapsed()),
                    started.elapsed(),
                )
                .ok()
        };
        monitor.tick(started.elapsed(), &so_far, &output::warning);

        if let Some(kind) = signals::hold() {
            signals::forget();
            // A terminal sends Ctrl-C to the program too, and a second one often means "do not clean up".
            let has_it = kind == EndingKind::Interrupted
                && (io::stdin().is_terminal() || io::stderr().is_terminal());
            signal = signal.or((!has_it).then(|| (kind, Instant::now())));
        }
        if let Some((kind, _)) = signal.take_if(|(_, received)| received.elapsed() >= BEFORE_SIGNAL)
        {
            pass_on(child, kind).map_or_else(|| child.kill(), Ok)?;
        }
    }
}

/// Gives nothing on a system that has no such signals.
fn pass_on(child: &Child, kind: EndingKind) -> Option<()> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(child.id()));
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing(),
    );
    system
        .process(pid)?
        .kill_with(if kind == EndingKind::Interrupted {
            Signal::Interrupt
        } else {
            Signal::Term
        })
        .map(drop)
}

fn ending(status: ExitStatus) -> Ending {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return signals::kind_of(signal).map_or(
            Ending {
                status: signal,
                ..Ending::of_kind(EndingKind::Killed)
            },
            Ending::of_kind,
        );
    }
    match status.code().unwrap_or_default() {
        0 => Ending::of_kind(EndingKind::Returned),
        status => Ending {
            status,
            ..Ending::of_kind(EndingKind::Exited)
        },
    }
}
