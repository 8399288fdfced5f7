//! Rewrites a module for a wasmtime host, and records its instances.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wasmtime::{AsContextMut, Instance, Linker};

use super::{Error, Options, Profile};
use crate::collect::{Collector, CollectorSettings, SnapshotContent};
use crate::files;
use crate::hosts::embedded::EmbeddedHost;
use crate::instrument::{Host, prepare_for_host};
use crate::module::{MAX_MODULE_BYTES, Wasm};
use crate::profile::Names;

/// A rewritten core module, and the record of each of its instances.
///
/// The rewritten module has one more memory, of 9 MiB, which a limit on a store's memories must
/// allow for. Clones share their records, and any number of stores and threads may use one
/// profiler. A component takes a [`ComponentProfiler`](super::ComponentProfiler).
#[derive(Clone)]
pub struct Profiler(Arc<Shared>);

struct Shared {
    path: PathBuf,
    rewritten: Vec<u8>,
    host: Arc<EmbeddedHost>,
    collector: Arc<Collector>,
}

impl Profiler {
    /// Rewrites a module, given in binary or text form.
    ///
    /// # Errors
    ///
    /// If the module is not valid, is a component, shares its memory, or has no allocator that can
    /// be found.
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
        let preparation = options.preparation()?;
        let wasm = Wasm::new(path, content)?;
        ensure!(
            !wasm.is_component(),
            "this is a component; pass it to ComponentProfiler"
        );
        let module = prepare_for_host(wasm, Host::Rust, &preparation)?;
        let collector = Collector::new(CollectorSettings::with_names(Names::Demangled));
        Ok(Self(Arc::new(Shared {
            path: path.to_owned(),
            rewritten: module.rewritten,
            host: Arc::new(EmbeddedHost::new(module.prepared, collector.clone())),
            collector,
        })))
    }

    /// The module to compile in place of the original. It has the same imports and exports, and a
    /// few of its own.
    pub fn wasm(&self) -> &[u8] {
        &self.0.rewritten
    }

    /// Defines the imports that the rewriting added. One linker can have the hooks of several
    /// modules.
    ///
    /// # Errors
    ///
    /// If the linker already has a hook for this module.
    pub fn add_to_linker<T: 'static>(&self, linker: &mut Linker<T>) -> Result<(), Error> {
        self.0.host.add_to_linker(linker).map_err(Error)
    }

    /// All that the instance has allocated so far. This also works after a trap, and inside a host
    /// function.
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
        let Shared {
            host, collector, ..
        } = &*self.0;
        let handle = host.catch_up(&mut store, instance).map_err(Error)?;
        let snapshot = collector
            .snapshot(handle, SnapshotContent::Figures)
            .map_err(Error)?;
        snapshot.hosted_profile().map(Profile).map_err(Error)
    }

    /// Runs `work`, and returns its result with a profile of what the instance allocated meanwhile.
    /// Live and peak bytes start from zero, and blocks from before do not count when they are
    /// freed. [`Self::profile`] is not affected.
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
        let Shared {
            host, collector, ..
        } = &*self.0;
        let handle = host.catch_up(&mut *store, instance).map_err(Error)?;
        let measurement = collector.start_measurement(handle).map_err(Error)?;
        let result = work(store);
        host.catch_up(store, instance).map_err(Error)?;
        let snapshot = collector.finish_measurement(measurement).map_err(Error)?;
        let profile = snapshot.hosted_profile().map_err(Error)?;
        Ok((result, Profile(profile)))
    }

    /// Frees the record of an instance, which is otherwise kept as long as the profiler. The
    /// instance can still be called.
    ///
    /// # Panics
    ///
    /// If the instance belongs to another store.
    pub fn release(&self, mut store: impl AsContextMut, instance: Instance) {
        if let Some(handle) = self.0.host.release(&mut store, instance) {
            self.0.collector.remove_instance(handle);
        }
    }
}

impl std::fmt::Debug for Profiler {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Profiler")
            .field("module", &self.0.path)
            .finish_non_exhaustive()
    }
}
