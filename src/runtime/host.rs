//! What a guest's store holds: WASI, the MoonBit host's state, and the limit on memory.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime::ResourceLimiter;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::moonbit::MoonBit;
use super::stdout::Output;
use super::{Console, GuestSettings, Stream};
use crate::instrument::log_memory;

pub struct Host {
    pub wasi: WasiP1Ctx,
    pub moonbit: MoonBit,
    pub limit: MemoryLimit,
}

impl Host {
    pub fn new(settings: &GuestSettings, console: &Arc<dyn Console>, has_log: bool) -> Result<Self> {
        let output = |stream| Output { console: Arc::clone(console), stream };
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
        if let Some(stdin) = &settings.stdin {
            wasi.stdin(stdin.clone());
        }
        for (folder, name) in &settings.folders {
            wasi.preopened_dir(folder, name, FsPerms::ReadWrite).map_err(|error| {
                anyhow!("--dir {}: {}; name a folder that exists", folder.display(), error.root_cause())
            })?;
        }
        Ok(Self {
            wasi: wasi.build_p1(),
            moonbit: MoonBit::new(settings, Arc::clone(console)),
            limit: MemoryLimit { bytes: settings.max_memory, log_is_due: has_log, refused: None },
        })
    }
}

/// Applies `--max-memory` to each of the guest's memories.
pub struct MemoryLimit {
    bytes: Option<u64>,
    log_is_due: bool,
    /// The last size that was asked for in vain.
    pub refused: Option<u64>,
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        // wasmtime does not say which memory it is, so ours is known by its fixed size.
        let log_bytes = log_memory::BYTES as usize;
        if (current, desired, maximum) == (0, log_bytes, Some(log_bytes)) && std::mem::take(&mut self.log_is_due) {
            return Ok(true);
        }
        let allowed = self.bytes.is_none_or(|limit| desired as u64 <= limit);
        if !allowed {
            self.refused = Some(desired as u64);
        }
        Ok(allowed)
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(true)
    }
}
