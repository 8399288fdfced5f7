//! What is written and served while a guest runs, and the files that it leaves.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::input::save;
use super::output;
use super::serve::Server;
use crate::files::Destination;
use crate::profile::Profile;
use crate::quantity::parse_duration;
use crate::render::{json, trace};
use crate::runtime::Console;
use crate::session::Live;

const USUAL_INTERVAL: Duration = Duration::from_secs(10);
const NEVER: Duration = Duration::MAX;

/// How long to wait before work that began at `started` is done again. Slow work must leave the guest most of the time.
pub fn rest(interval: Duration, started: Instant) -> Duration {
    interval.max(started.elapsed() * 4)
}

#[derive(Args)]
#[command(next_help_heading = "While it runs")]
pub struct MonitorOptions {
    /// Rewrite the profile this often, so that a killed run leaves one [default: 10s]
    #[arg(long, value_name = "TIME|off", value_parser = parse_interval)]
    checkpoint: Option<Duration>,
    /// Serve /debug/pprof/heap and /debug/pprof/allocs. A port alone is on loopback
    #[arg(long, value_name = "[HOST:]PORT", num_args = 0..=1, default_missing_value = "6060", value_parser = parse_address)]
    serve: Option<SocketAddr>,
    /// Also write memory over time as a Chrome trace, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace_out: Option<PathBuf>,
}

fn parse_interval(text: &str) -> Result<Duration> {
    if ["off", "0"].contains(&text) {
        Ok(NEVER)
    } else {
        parse_duration(text)
    }
}

fn parse_address(text: &str) -> Result<SocketAddr> {
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let address = text
        .to_socket_addrs()
        .ok()
        .and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    address.context("expected a port, or an address such as 127.0.0.1:6060")
}

impl MonitorOptions {
    /// For a command that records no allocations, or that of several runs.
    pub fn refuse(&self, command: &str) -> Result<()> {
        let is_used = self.checkpoint.is_some() || self.serve.is_some() || self.trace_out.is_some();
        ensure!(
            !is_used,
            "--checkpoint, --serve and --trace-out do not work with {command}; leave them out"
        );
        Ok(())
    }

    /// `destination` is where the profile is saved, if it is.
    pub fn monitor(
        &self,
        destination: Option<Destination>,
        inputs: &[&PathBuf],
    ) -> Result<Monitor> {
        ensure!(
            destination.is_some() || self.checkpoint.is_none_or(|interval| interval == NEVER),
            "--checkpoint rewrites the profile, and none is saved; add --save FILE"
        );
        let is_file = destination
            .as_ref()
            .is_some_and(|destination| !destination.is_stream());
        let interval = if is_file {
            self.checkpoint.unwrap_or(USUAL_INTERVAL)
        } else {
            NEVER
        };
        let trace = self
            .trace_out
            .as_deref()
            .map(|path| output::destination(path, inputs))
            .transpose()?;
        let server = self.serve.map(Server::start).transpose()?;
        Ok(Monitor {
            destination,
            trace,
            server,
            interval,
            next_checkpoint: interval,
            has_failed: false,
        })
    }
}

pub struct Monitor {
    pub destination: Option<Destination>,
    trace: Option<Destination>,
    server: Option<Server>,
    interval: Duration,
    /// After the guest's start.
    next_checkpoint: Duration,
    has_failed: bool,
}

impl Monitor {
    pub fn attend(&mut self, live: &Live, console: &dyn Console) {
        self.tick(live.elapsed(), &|| live.profile(), &|message| {
            console.warn(message)
        });
    }

    /// `elapsed` counts from the guest's start.
    pub fn tick(
        &mut self,
        elapsed: Duration,
        so_far: &dyn Fn() -> Option<Profile>,
        warn: &dyn Fn(&str),
    ) {
        self.server.iter().for_each(|server| server.answer(so_far));
        let Some(destination) = self
            .destination
            .as_ref()
            .filter(|_| elapsed >= self.next_checkpoint)
        else {
            return;
        };
        let started = Instant::now();
        if let Some(Err(error)) = so_far().map(|profile| save(&profile, destination))
            && !std::mem::replace(&mut self.has_failed, true)
        {
            warn(&format!("a checkpoint is lost: {error:#}"));
        }
        self.next_checkpoint =
            (elapsed + started.elapsed()).saturating_add(rest(self.interval, started));
    }

    /// Writes the files of a run that has ended.
    pub fn finish(&mut self, profile: &Profile) -> Result<()> {
        self.server = None;
        self.destination
            .iter()
            .try_for_each(|destination| save(profile, destination))?;
        let text = || json::write_compact(&trace::chrome(profile));
        self.trace
            .iter()
            .try_for_each(|destination| destination.write(|file| file.write_all(text().as_bytes())))
    }
}
