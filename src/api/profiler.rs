//! Rewrites a module for a wasmtime host, and records its instances.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use wasmtime::{AsContextMut, Caller, Instance, Linker, Memory, Module, WasmBacktrace, format_err};

use super::{Error, Profile};
use crate::files;
use crate::hosts::Prepared;
use crate::instrument::log_memory::{
    self, CURSOR, HOOK_NAME, HOST_BYTES, LOG_START, MEMORY_EXPORT, REENTERED_NAME,
};
use crate::instrument::{self, Host};
use crate::module::{MAX_MODULE_BYTES, Wasm};
use crate::record::Recorder;

const NOT_OURS: &str = "the instance is not being recorded by this profiler; instantiate Profiler::wasm through a \
                        linker that has its hook, and do not release it";

/// No two instances in a process get one number, so a profiler cannot mistake another's for its own.
static INSTANCES_SEEN: AtomicU64 = AtomicU64::new(0);

/// What a [`Profiler`] is told about the module. Most modules need none of it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    allocators: Vec<String>,
    debug_files: Vec<PathBuf>,
}

impl Options {
    /// Names one function of an allocator that is not found by itself, as `--allocator` does: `malloc=take`, or
    /// `free=give(_, ptr)`.
    #[must_use]
    pub fn allocator(mut self, role_and_function: &str) -> Self {
        self.allocators.push(role_and_function.to_owned());
        self
    }

    /// Takes names and lines from an unstripped build, a DWARF file or a source map.
    #[must_use]
    pub fn debug_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.debug_files.push(path.into());
        self
    }
}

/// A rewritten core module, and the record of each of its instances.
///
/// The rewritten module has one more memory, of 9 MiB, which a limit on a store's memories must allow for. Clones share
/// their records, and any number of stores and threads may use one profiler.
#[derive(Clone)]
pub struct Profiler(Arc<Shared>);

struct Shared {
    module: Prepared,
    rewritten: Vec<u8>,
    hook_module: String,
    tracks: Mutex<FxHashMap<u64, Arc<Mutex<Track>>>>,
}

struct Track {
    started: Instant,
    collected_at: u64,
    /// That of the instance's whole life, then one for each measurement that is under way.
    recorders: Vec<Recorder>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Profiler {
    /// Rewrites a module, given in binary or text form.
    ///
    /// # Errors
    ///
    /// If the module is not valid, is a component, shares its memory, or has no allocator that can be found.
    pub fn new(module: impl AsRef<[u8]>, options: &Options) -> Result<Self, Error> {
        Self::rewrite(Path::new("module.wasm"), module.as_ref().to_vec(), options).map_err(Error)
    }

    /// As [`Self::new`], and also finds a source map or a debug file beside the module.
    ///
    /// # Errors
    ///
    /// Also if the file cannot be read.
    pub fn from_file(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let path = path.as_ref();
        let profiler = files::read(path, MAX_MODULE_BYTES)
            .and_then(|content| Self::rewrite(path, content, options));
        profiler
            .with_context(|| path.display().to_string())
            .map_err(Error)
    }

    fn rewrite(path: &Path, content: Vec<u8>, options: &Options) -> Result<Self> {
        let allocators = options.allocators.iter().map(|text| {
            text.parse()
                .with_context(|| format!("the allocator {text}"))
        });
        let choices = instrument::Options {
            allocators: allocators.collect::<Result<_>>()?,
            ..Default::default()
        };
        let (module, rewritten) = Prepared::new(
            Wasm::new(path, content)?,
            Host::Rust,
            &choices,
            &options.debug_files,
        )?;
        let hook_module = log_memory::own_hook_module(&module.wasm.bytes);
        Ok(Self(Arc::new(Shared {
            module,
            rewritten,
            hook_module,
            tracks: Mutex::default(),
        })))
    }

    /// The module to compile in place of the original. It has the same imports and exports, and a few of its own.
    pub fn wasm(&self) -> &[u8] {
        &self.0.rewritten
    }

    /// Defines the imports that the rewriting added. One linker can have the hooks of several modules.
    ///
    /// # Errors
    ///
    /// If the linker already has a hook for this module.
    pub fn add_to_linker<T: 'static>(&self, linker: &mut Linker<T>) -> Result<(), Error> {
        let shared = Arc::clone(&self.0);
        let flush = move |mut caller: Caller<T>| {
            let log = caller
                .get_export(MEMORY_EXPORT)
                .and_then(|export| export.into_memory());
            let log = log.ok_or_else(|| format_err!("the module has no event log"))?;
            shared
                .collect(log.data_mut(&mut caller))
                .map(drop)
                .map_err(wasmtime::Error::from_anyhow)
        };
        // The first frame is the entry that asks.
        let is_reentered = |caller: Caller<T>| match WasmBacktrace::force_capture(&caller).frames()
        {
            [entry, outer @ ..] => i32::from(
                outer
                    .iter()
                    .any(|frame| Module::same(frame.module(), entry.module())),
            ),
            [] => 0,
        };
        let module = &self.0.hook_module;
        let added = linker
            .func_wrap(module, HOOK_NAME, flush)
            .and_then(|linker| linker.func_wrap(module, REENTERED_NAME, is_reentered));
        added.map(drop).map_err(|error| Error(error.into()))
    }

    /// All that the instance has allocated so far. This also works after a trap, and inside a host function.
    ///
    /// # Errors
    ///
    /// If the instance is not one of this profiler's.
    ///
    /// # Panics
    ///
    /// If the instance belongs to another store.
    pub fn profile(
        &self,
        mut store: impl AsContextMut,
        instance: Instance,
    ) -> Result<Profile, Error> {
        self.track(&mut store, instance)
            .and_then(|track| self.profile_of(&lock(&track).recorders[0]))
            .map_err(Error)
    }

    /// Runs `work`, and returns its result with a profile of what the instance allocated meanwhile. Live and peak
    /// bytes start from zero, and blocks from before do not count when they are freed. [`Self::profile`] is not affected.
    ///
    /// # Errors
    ///
    /// If the instance is not one of this profiler's.
    ///
    /// # Panics
    ///
    /// If the instance belongs to another store.
    pub fn measure<S: AsContextMut, R>(
        &self,
        store: &mut S,
        instance: Instance,
        work: impl FnOnce(&mut S) -> R,
    ) -> Result<(R, Profile), Error> {
        let track = self.track(store, instance).map_err(Error)?;
        let recorder = lock(&track).recorders[0].fork().map_err(Error)?;
        let position = lock(&track).recorders.len();
        lock(&track).recorders.push(recorder);

        let result = work(store);
        self.track(store, instance).map_err(Error)?;
        let recorder = lock(&track).recorders.split_off(position).swap_remove(0);
        Ok((result, self.profile_of(&recorder).map_err(Error)?))
    }

    /// Frees the record of an instance, which is otherwise kept as long as the profiler. The instance can still be called.
    ///
    /// # Panics
    ///
    /// If the instance belongs to another store.
    pub fn release(&self, mut store: impl AsContextMut, instance: Instance) {
        if let Some(log) = instance.get_memory(&mut store, MEMORY_EXPORT) {
            lock(&self.0.tracks).remove(&instance_number(log.data(&store)));
        }
    }

    /// Up to date with the log.
    fn track(
        &self,
        store: &mut impl AsContextMut,
        instance: Instance,
    ) -> Result<Arc<Mutex<Track>>> {
        let log: Memory = instance
            .get_memory(&mut *store, MEMORY_EXPORT)
            .context(NOT_OURS)?;
        let is_ours = lock(&self.0.tracks).contains_key(&instance_number(log.data(&*store)));
        is_ours
            .then(|| self.0.collect(log.data_mut(store)))
            .transpose()?
            .flatten()
            .context(NOT_OURS)
    }

    fn profile_of(&self, recorder: &Recorder) -> Result<Profile> {
        Ok(Profile(
            self.0
                .module
                .profiles([recorder].into_iter(), true)?
                .swap_remove(0),
        ))
    }
}

impl std::fmt::Debug for Profiler {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Profiler")
            .field("module", &self.0.module.wasm.path)
            .finish_non_exhaustive()
    }
}

/// Zero until the instance first calls the hook.
fn instance_number(log: &[u8]) -> u64 {
    log.get(HOST_BYTES as usize..)
        .and_then(<[u8]>::first_chunk)
        .map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

impl Shared {
    /// Empties a log into its instance's recorders. Gives nothing for an instance that was released.
    fn collect(&self, log: &mut [u8]) -> Result<Option<Arc<Mutex<Track>>>> {
        if instance_number(log) == 0 {
            let number = INSTANCES_SEEN.fetch_add(1, Ordering::Relaxed) + 1;
            log[HOST_BYTES as usize..][..size_of::<u64>()].copy_from_slice(&number.to_le_bytes());
            let track = Track {
                started: Instant::now(),
                collected_at: 0,
                recorders: vec![self.module.recorder()],
            };
            lock(&self.tracks).insert(number, Arc::new(Mutex::new(track)));
        }
        let track = lock(&self.tracks).get(&instance_number(log)).cloned();
        let words = log.as_chunks_mut::<4>().0;
        let cursor = u32::from_le_bytes(std::mem::replace(
            &mut words[CURSOR as usize / 4],
            LOG_START.to_le_bytes(),
        ));
        if let Some(mut track) = track.as_deref().map(lock) {
            let events = words
                .get(LOG_START as usize / 4..cursor as usize / 4)
                .context("the event log is damaged")?;
            let events: Vec<_> = events
                .iter()
                .map(|word| u32::from_le_bytes(*word))
                .collect();
            let micros = track.collected_at..track.started.elapsed().as_micros() as u64;
            track.collected_at = micros.end;
            track.recorders.iter_mut().try_for_each(|recorder| {
                recorder.replay_batch(&events, micros.clone(), &mut |_| {})
            })?;
        }
        Ok(track)
    }
}
