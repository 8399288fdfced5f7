//! What a guest's store holds: WASI, the state of the toolchains' imports, and the limit on memory.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime::ResourceLimiter;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder, WasiCtxView, WasiView};

use super::stdout::{ConsolePrinter, Output};
use super::{Console, Events, GuestSettings, Probe, Stream};
use crate::toolchain::{GuestProcess, ImportHost};
use crate::wire::event;
use crate::wire::log_memory;

/// wasmtime moves a memory only when it grows past this.
const RESERVED_BYTES: u64 = 1 << 32;

pub struct Host {
    pub wasi: WasiP1Ctx,
    pub process: GuestProcess,
    pub limit: MemoryLimit,
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.ctx()
    }
}

impl ImportHost for Host {
    fn process(&mut self) -> &mut GuestProcess {
        &mut self.process
    }
}

impl Host {
    pub fn new(
        settings: &GuestSettings,
        console: &Arc<dyn Console>,
        probe: &Probe,
    ) -> Result<Self> {
        let output = |stream| Output {
            console: Arc::clone(console),
            stream,
        };
        let mut wasi = WasiCtxBuilder::new();
        wasi.args(&settings.arguments)
            .envs(&settings.environment)
            .inherit_stdin()
            .stdout(output(Stream::Stdout))
            .stderr(output(Stream::Stderr))
            .secure_random(StdRng::seed_from_u64(settings.seed))
            .insecure_random(StdRng::seed_from_u64(!settings.seed))
            .insecure_random_seed(settings.seed.into())
            .allow_blocking_current_thread(true);
        if settings.has_no_stdin {
            wasi.stdin(std::io::empty());
        } else if let Some(stdin) = &settings.stdin {
            wasi.stdin(stdin.clone());
        }
        for (folder, name) in &settings.folders {
            wasi.preopened_dir(folder, name, FsPerms::ReadWrite)
                .map_err(|error| {
                    anyhow!(
                        "--dir {}: {}; name a folder that exists",
                        folder.display(),
                        error.root_cause()
                    )
                })?;
        }
        Ok(Self {
            wasi: wasi.build_p1(),
            process: GuestProcess::new(
                settings.arguments.clone(),
                settings.environment.clone(),
                settings.seed,
                Box::new(ConsolePrinter(Arc::clone(console))),
            ),
            limit: MemoryLimit {
                bytes: settings.max_memory,
                log_is_due: probe.feed().is_some(),
                events: probe.events().cloned(),
                refused: None,
            },
        })
    }
}

/// Applies `--max-memory` to each of the guest's memories, and is the host hook of a component.
pub struct MemoryLimit {
    bytes: Option<u64>,
    log_is_due: bool,
    events: Option<Events>,
    /// The last size that was asked for in vain.
    pub refused: Option<u64>,
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        // wasmtime does not say which memory it is, so ours is known by its fixed size.
        let log_bytes = log_memory::BYTES as usize;
        if (current, desired, maximum) == (0, log_bytes, Some(log_bytes))
            && std::mem::take(&mut self.log_is_due)
        {
            return Ok(true);
        }
        if let Some(Events {
            feed,
            memories: Some(memories),
            ..
        }) = &self.events
            && (current, maximum) == (log_bytes, Some(log_bytes))
        {
            // SAFETY: these are the log memory and its module's. They never move, and the guest's thread detaches the feed before it
            // drops the store.
            unsafe { feed.attach(memories.log(), memories.heap()) };
            feed.flush();
            return Ok(false);
        }
        let allowed = self.bytes.is_none_or(|limit| desired as u64 <= limit);
        if !allowed {
            self.refused = Some(desired as u64);
        }
        if let Some(Events { feed, .. }) = &self.events {
            if !allowed || maximum.is_some_and(|maximum| desired > maximum) {
                feed.add(&event::notice(event::MEMORY_REFUSED, desired as u64));
            } else if desired as u64 > RESERVED_BYTES {
                feed.forget_heap();
            }
        }
        Ok(allowed)
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(true)
    }
}
