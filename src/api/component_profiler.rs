//! Rewrites a component for a wasmtime host, and records its instances.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use wasmtime::component::Component;
use wasmtime::{Config, Engine};

use super::{Error, Options, Profile};
use crate::collect::{Collector, CollectorSettings, MeasurementOfAll};
use crate::files;
use crate::hosts::MeasurementId;
use crate::hosts::wasmtime::RecordedEngine;
use crate::module::{MAX_MODULE_BYTES, Original, Wasm};
use crate::profile::Names;

/// A rewritten component, the engine that runs it, and the record of all its instances.
///
/// ```
/// use memprofile::wasmtime::component::Linker;
/// use memprofile::wasmtime::{Config, Store};
/// use memprofile::{ComponentProfiler, Options};
///
/// # let guest = r#"(component (core module $m (memory 1) (global $top (mut i32) (i32.const 8))
/// #   (func $malloc (param i32) (result i32)
/// #     (global.get $top) (global.set $top (i32.add (global.get $top) (local.get 0))))
/// #   (func $free (param i32))
/// #   (func $render (export "render") (param $rows i32)
/// #     (loop (call $free (call $malloc (i32.const 80)))
/// #       (br_if 0 (local.tee $rows (i32.sub (local.get $rows) (i32.const 1)))))))
/// #   (core instance $i (instantiate $m))
/// #   (func (export "render") (param "rows" u32) (canon lift (core func $i "render"))))"#;
/// let profiler = ComponentProfiler::new(guest, &Options::default(), &Config::new())?;
/// let linker = Linker::new(profiler.engine()); // Your own imports go here.
/// let mut store = Store::new(profiler.engine(), ());
/// let instance = linker.instantiate(&mut store, profiler.component())?;
/// let render = instance.get_typed_func::<(u32,), ()>(&mut store, "render")?;
///
/// let (result, profile) = profiler.measure(|| render.call(&mut store, (100,)))?;
/// result?;
///
/// assert!(profile.warnings().is_empty(), "{profile}");
/// assert_eq!((profile.total().count, profile.total().peak), (100, Some(80)), "{profile}");
/// # Ok::<(), memprofile::wasmtime::Error>(())
/// ```
///
/// wasmtime lets a host reach a component's memories only if it makes them itself, so the profiler
/// makes the engine. That has all of your [`Config`] but for how memories are made: on demand, with
/// no pool and no copy-on-write.
///
/// Each core module that has a heap gets one more memory, of 9 MiB. A store's limiter must allow for
/// it, and for requests to grow it by one page, which then fail. If it refuses those, the guest
/// traps once that memory is full.
///
/// Clones share their record, and any number of stores and threads may use one profiler.
#[derive(Clone)]
pub struct ComponentProfiler(Arc<Shared>);

struct Shared {
    path: PathBuf,
    host: RecordedEngine,
    collector: Arc<Collector>,
    measurements_begun: AtomicU64,
}

impl ComponentProfiler {
    /// Rewrites and compiles a component, given in binary or text form.
    ///
    /// # Errors
    ///
    /// If it is no valid component for an engine with that `config`, or has no allocator that can be
    /// found.
    pub fn new(
        component: impl AsRef<[u8]>,
        options: &Options,
        config: &Config,
    ) -> Result<Self, Error> {
        let path = Path::new("component.wasm");
        Self::rewrite(path, component.as_ref().to_vec(), options, config).map_err(Error)
    }

    /// As [`Self::new`], and also finds a source map or a debug file beside the component.
    ///
    /// # Errors
    ///
    /// Also if the file cannot be read.
    pub fn from_file(
        path: impl AsRef<Path>,
        options: &Options,
        config: &Config,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        files::read(path, MAX_MODULE_BYTES)
            .and_then(|content| Self::rewrite(path, content, options, config))
            .with_context(|| path.display().to_string())
            .map_err(Error)
    }

    fn rewrite(path: &Path, content: Vec<u8>, options: &Options, config: &Config) -> Result<Self> {
        let preparation = options.preparation()?;
        let wasm = Wasm::new(path, content)?;
        ensure!(
            wasm.is_component(),
            "this is a core module; pass it to Profiler"
        );
        let original = Arc::new(Original::new(wasm, &preparation.debug_files)?);
        let collector = Collector::new(CollectorSettings::with_names(Names::Demangled));
        Ok(Self(Arc::new(Shared {
            path: path.to_owned(),
            host: RecordedEngine::new(&original, &preparation, config, collector.clone())?,
            collector,
            measurements_begun: AtomicU64::new(0),
        })))
    }

    /// The engine for the component's linker and stores.
    pub fn engine(&self) -> &Engine {
        self.component().engine()
    }

    /// What to instantiate in place of the original. It has the same imports and exports.
    pub fn component(&self) -> &Component {
        &self.0.host.component
    }

    /// All that the component's instances have allocated so far, also those that have trapped or
    /// have been dropped. Where there are several heaps, the peak is the sum of theirs.
    ///
    /// # Errors
    ///
    /// If what an instance has logged is damaged.
    pub fn profile(&self) -> Result<Profile, Error> {
        self.ask(Collector::merged_profile).map(Profile)
    }

    /// Runs `work`, and returns its result with a profile of what any instance allocated meanwhile.
    /// `work` may make and drop instances of its own. Live and peak bytes start from zero, and
    /// blocks from before do not count when they are freed. [`Self::profile`] is not affected.
    ///
    /// # Errors
    ///
    /// As for [`Self::profile`].
    pub fn measure<R>(&self, work: impl FnOnce() -> R) -> Result<(R, Profile), Error> {
        let mut measuring = Measuring::start(self)?;
        let result = work();
        Ok((result, measuring.finish()?))
    }

    /// As [`Self::measure`], for a host whose calls are async. It blocks briefly before and after.
    ///
    /// # Errors
    ///
    /// As for [`Self::profile`].
    pub async fn measure_async<R>(
        &self,
        work: impl Future<Output = R>,
    ) -> Result<(R, Profile), Error> {
        let mut measuring = Measuring::start(self)?;
        let result = work.await;
        Ok((result, measuring.finish()?))
    }

    fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Collector) -> Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let collector = Arc::clone(&self.0.collector);
        let answer = self.0.host.when_caught_up(move || question(&collector));
        answer.flatten().map_err(Error)
    }
}

/// A measurement that ends even if its work panics or is cancelled.
struct Measuring<'a> {
    profiler: &'a ComponentProfiler,
    /// Absent once it has ended.
    open: Option<MeasurementOfAll>,
}

impl<'a> Measuring<'a> {
    fn start(profiler: &'a ComponentProfiler) -> Result<Self, Error> {
        let id = MeasurementId(
            profiler
                .0
                .measurements_begun
                .fetch_add(1, Ordering::Relaxed),
        );
        let open = profiler.ask(move |collector| collector.start_measuring_all(id))?;
        Ok(Self {
            profiler,
            open: Some(open),
        })
    }

    fn finish(&mut self) -> Result<Profile, Error> {
        let open = self
            .open
            .take()
            .context("the measurement has ended")
            .map_err(Error)?;
        self.profiler
            .ask(|collector| collector.finish_measuring_all(open))
            .map(Profile)
    }
}

impl Drop for Measuring<'_> {
    fn drop(&mut self) {
        if self.open.is_some() {
            _ = self.finish();
        }
    }
}

impl std::fmt::Debug for ComponentProfiler {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("ComponentProfiler")
            .field("component", &self.0.path)
            .finish_non_exhaustive()
    }
}
