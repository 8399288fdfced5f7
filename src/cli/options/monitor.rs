//! The flags for what is written and served while a guest runs.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::run_files::RunFiles;
use crate::cli::{output, paths};
use crate::files::Destination;
use crate::monitor::{Checkpoints, Monitor, Server};
use crate::quantity::parse_duration;

const USUAL_INTERVAL: Duration = Duration::from_secs(10);
const NEVER: Duration = Duration::MAX;

#[derive(Args)]
#[command(next_help_heading = "While it runs")]
pub struct MonitorOptions {
    /// Rewrite the profile this often, so that a killed run leaves one [default: 10s]
    #[arg(long, value_name = "TIME|off", value_parser = parse_interval)]
    checkpoint: Option<Duration>,
    /// Serve /debug/pprof/heap and /debug/pprof/allocs. A port alone is on loopback
    #[arg(long, value_name = "[HOST:]PORT", num_args = 0..=1)]
    #[arg(default_missing_value = "6060", value_parser = parse_address)]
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
    let addresses = text.to_socket_addrs().unwrap_or_default();
    let ipv4_if_any = addresses.min_by_key(SocketAddr::is_ipv6);
    ipv4_if_any.context("expected a port, or an address such as 127.0.0.1:6060")
}

impl MonitorOptions {
    /// Fails if any of the flags was given, for a command that does not record the allocations of
    /// one run.
    pub fn refuse(&self, command: &str) -> Result<()> {
        let is_used = self.checkpoint.is_some() || self.serve.is_some() || self.trace_out.is_some();
        ensure!(
            !is_used,
            "--checkpoint, --serve and --trace-out do not work with {command}; leave them out"
        );
        Ok(())
    }

    /// Checks the run's files and starts its server. `profile` is where the profile is saved.
    pub fn prepare(
        &self,
        profile: Option<Destination>,
        inputs: &[&Path],
    ) -> Result<(Monitor, RunFiles)> {
        let checkpoints = self.checkpoints(profile.as_ref())?;
        let trace = paths::optional_destination(self.trace_out.as_deref(), inputs)?;
        let server = self.serve.map(Server::start).transpose()?;
        if let Some(server) = &server {
            output::note(format!("serving {}", server.heap_url()));
        }
        let monitor = Monitor {
            checkpoints,
            server,
        };
        Ok((monitor, RunFiles { profile, trace }))
    }

    fn checkpoints(&self, profile: Option<&Destination>) -> Result<Option<Checkpoints>> {
        let Some(destination) = profile else {
            ensure!(
                self.checkpoint.is_none_or(|interval| interval == NEVER),
                "--checkpoint rewrites the profile, and none is saved; add --save FILE"
            );
            return Ok(None);
        };
        // A pipe or a terminal cannot be written again.
        if destination.is_stream() {
            return Ok(None);
        }
        let interval = self.checkpoint.unwrap_or(USUAL_INTERVAL);
        Ok(Some(Checkpoints::new(destination.clone(), interval)))
    }
}
