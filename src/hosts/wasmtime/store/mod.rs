//! What a guest's store holds beside the guest itself.

mod memory_limiter;
mod no_network;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::measurement::Measurement;
use super::settings::GuestSettings;
use super::stdio::{ConsoleOutput, ConsolePrinter};
use super::traffic::SharedTraffic;
use crate::hosts::{Console, Stream};
use crate::toolchain::{GuestProcess, ImportHost};
use memory_limiter::MemoryLimiter;
use no_network::NoNetwork;

/// The host's state for one guest, which its imports work on.
pub struct StoreData {
    /// Serves WASI 0.1 to a core module, and its later versions to a component.
    pub wasi: WasiP1Ctx,
    http: WasiHttpCtx,
    network: NoNetwork,
    pub traffic: SharedTraffic,
    /// Serves the imports that are particular to a toolchain.
    pub process: GuestProcess,
    pub limiter: MemoryLimiter,
    is_pipe_closed: Arc<AtomicBool>,
}

impl StoreData {
    pub fn new(
        settings: &GuestSettings,
        console: &Arc<dyn Console>,
        measurement: &Measurement,
        traffic: SharedTraffic,
    ) -> Result<Self> {
        let is_pipe_closed = Arc::default();
        let printer = ConsolePrinter {
            console: Arc::clone(console),
            is_pipe_closed: Arc::clone(&is_pipe_closed),
        };
        Ok(Self {
            wasi: build_wasi(settings, console)?,
            http: WasiHttpCtx::new(),
            network: NoNetwork(Arc::clone(&traffic)),
            traffic,
            process: GuestProcess::new(
                settings.arguments.clone(),
                settings.environment.clone(),
                settings.seed,
                Box::new(printer),
            ),
            limiter: MemoryLimiter::new(settings.max_memory, measurement.tracing().cloned()),
            is_pipe_closed,
        })
    }

    /// Whether the guest has printed without WASI, into a pipe that nobody reads.
    pub fn is_pipe_closed(&self) -> bool {
        self.is_pipe_closed.load(Ordering::Relaxed)
    }
}

impl WasiView for StoreData {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.ctx()
    }
}

impl WasiHttpView for StoreData {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            hooks: &mut self.network,
            table: self.wasi.ctx().table,
            ctx: &mut self.http,
        }
    }
}

impl ImportHost for StoreData {
    fn process(&mut self) -> &mut GuestProcess {
        &mut self.process
    }
}

fn build_wasi(settings: &GuestSettings, console: &Arc<dyn Console>) -> Result<WasiP1Ctx> {
    let mut wasi = WasiCtxBuilder::new();
    wasi.args(&settings.arguments)
        .envs(&settings.environment)
        .allow_blocking_current_thread(true);

    // All randomness comes from the seed, so that a run can be repeated.
    wasi.secure_random(StdRng::seed_from_u64(settings.seed))
        .insecure_random(StdRng::seed_from_u64(!settings.seed))
        .insecure_random_seed(settings.seed.into());

    wasi.inherit_stdin()
        .stdout(ConsoleOutput::new(console, Stream::Stdout))
        .stderr(ConsoleOutput::new(console, Stream::Stderr));
    if settings.has_no_stdin {
        wasi.stdin(std::io::empty());
    } else if let Some(stdin) = &settings.stdin {
        wasi.stdin(stdin.clone());
    }

    for (folder, name_in_guest) in &settings.folders {
        if let Err(error) = wasi.preopened_dir(folder, name_in_guest, FsPerms::ReadWrite) {
            bail!(
                "--dir {}: {}; name a folder that exists",
                folder.display(),
                error.root_cause()
            );
        }
    }
    Ok(wasi.build_p1())
}
