//! Leads a module through every stage: rewrite, compile, run, record, symbolise.

mod assemble;
mod cpu;
mod findings;
mod frames;
mod fuel;
mod inspect;
mod leaks;
mod lookup;
mod roots;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use bytesize::ByteSize;

use crate::instrument::{self, Embedding, Manifest, OffsetMap};
use crate::module::{Layout, Wasm, embed};
use crate::profile::{CUT_FRAME, FORMAT_VERSION, Profile, Program, Run, TrapFrame};
use crate::record::{Recorder, event};
use crate::runtime::{
    self, Cache, Code, Compiled, Console, Feed, GuestSettings, HostMemories, Mode, Outcome, Probe, WasmFrame,
};
use crate::symbols::{Symbolizer, demangle};
pub use inspect::{AllocatorFunction, Inspection, inspect};
pub use lookup::{Visibility, visibility};

#[derive(Clone, Debug)]
pub struct Settings {
    pub guest: GuestSettings,
    pub instrument: instrument::Options,
    pub debug_files: Vec<PathBuf>,
    pub demangle: bool,
    /// Set by [`Self::count_fuel`].
    pub counts_fuel: bool,
    pub cache: Option<Cache>,
}

impl Settings {
    pub fn count_fuel(&mut self) {
        self.counts_fuel = true;
        self.guest.stdin.get_or_insert_default();
    }
}

/// What a run gave, and what its entry point last returned.
pub struct Finished<T> {
    pub result: T,
    pub returned: Vec<String>,
}

pub struct Session<'a> {
    wasm: &'a Wasm,
    layout: Layout<'a>,
    hash: blake3::Hash,
    settings: &'a Settings,
    console: Arc<dyn Console>,
}

impl<'a> Session<'a> {
    pub fn new(wasm: &'a Wasm, settings: &'a Settings, console: Arc<dyn Console>) -> Result<Self> {
        let layout = wasm.layout(&settings.debug_files)?;
        runtime::check_imports(&layout)?;
        if !wasm.is_component() {
            runtime::check_entry(&settings.guest, &layout)?;
        }
        Ok(Self { wasm, layout, hash: blake3::hash(&wasm.bytes), settings, console })
    }

    /// Runs the module as it is.
    pub fn run_plain(&self) -> Result<Finished<Run>> {
        let outcome = self.run(&self.compile(Mode::Plain, None)?, Probe::None, &|| "Running".to_owned())?;
        Ok(Finished { result: self.describe(&outcome, None, &self.symbolizer())?, returned: outcome.returned })
    }

    pub fn profile_allocations(&self) -> Result<Finished<Profile>> {
        let watches_leaks = self.settings.instrument.watches_leaks;
        let memories = self.wasm.is_component().then(Arc::<HostMemories>::default);
        let compiled = self.compile(if watches_leaks { Mode::Haltable } else { Mode::Profiled }, memories.clone())?;
        let feed = Arc::new(Feed::new(Recorder::new(compiled.manifest.sites.len(), watches_leaks))?);
        let outcome = self.run(&compiled, Probe::Events(Arc::clone(&feed), memories), &|| {
            let (objects, bytes) = feed.inspect(Recorder::allocated).unwrap_or_default();
            format!("Running: {objects} allocations, {}", ByteSize(bytes))
        })?;
        let mut recorder = feed.finish()?;
        let ended_in_warmup = outcome.calls_returned < self.settings.guest.warmup;
        if ended_in_warmup {
            recorder.replay(&event::notice(event::WARMUP_ENDED, 0))?;
        }

        self.console.step("Naming the call sites");
        let recording = recorder.recording();
        let mut symbolizer = self.symbolizer();
        symbolizer.wrappers = &compiled.manifest.wrappers;
        let (profile, samples) =
            assemble::allocations(&recording, &compiled.manifest, &symbolizer, self.settings.demangle);
        let mut run = self.describe(&outcome, Some(&compiled), &symbolizer)?;
        run.doubts.extend(self.wasm.doubts());
        findings::add(&mut run, &recording, &compiled.manifest, &self.layout, ended_in_warmup);
        if let (Some(halted), Some(retention), Some(heap_layout)) =
            (&outcome.halted, &recording.retention, &compiled.manifest.heap)
        {
            run.leaks = Some(feed.examine(halted, heap_layout.globals.len(), |state| {
                self.scan(leaks::Remains { state, recorder, retention, heap_layout, samples: &samples }, &profile, &run)
            }));
        }
        self.complete(profile, run, outcome)
    }

    fn run(&self, compiled: &Compiled, probe: Probe, progress: &dyn Fn() -> String) -> Result<Outcome> {
        runtime::run(&compiled.code, &self.settings.guest, &self.console, probe, &mut || self.console.running(progress))
    }

    /// Adds what every kind of profile says of its run.
    fn complete(&self, mut profile: Profile, mut run: Run, outcome: Outcome) -> Result<Finished<Profile>> {
        drop(outcome.halted);
        let start = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(outcome.duration);
        (profile.time_nanos, profile.duration_nanos) = (start.as_nanos() as i64, outcome.duration.as_nanos() as i64);
        profile.program = Program { name: self.wasm.file_name(), build_id: self.hash.to_hex()[..32].to_owned() };
        run.dependencies = findings::dependencies(&profile, &self.layout);
        if self.settings.counts_fuel {
            self.count_fuel(&mut run, &profile)?;
        }
        profile.run = Some(run);
        Ok(Finished { result: profile, returned: outcome.returned })
    }

    fn symbolizer(&self) -> Symbolizer<'_> {
        Symbolizer::new(self.wasm, &self.layout)
    }

    fn compile(&self, mode: Mode, memories: Option<Arc<HostMemories>>) -> Result<Compiled> {
        let engine = runtime::engine(mode, memories)?;
        let (wasm, options) =
            (self.wasm, matches!(mode, Mode::Profiled | Mode::Haltable).then_some(&self.settings.instrument));
        let compile = |core: Vec<u8>| {
            self.console.step(&format!("Compiling {}", wasm.file_name()));
            let whole = embed::replace_core(&wasm.bytes, wasm.core.clone(), core)?;
            Code::compile(&engine, if wasm.is_component() { whole } else { embed::export_memory(whole, &self.layout) })
        };
        let build = || {
            let Some(options) = options else {
                return Ok(Compiled::new(
                    compile(self.layout.bytes.to_vec())?,
                    Manifest::default(),
                    OffsetMap::default(),
                ));
            };
            self.console.step(&format!("Rewriting {}", wasm.file_name()));
            runtime::validate(&engine, self.layout.bytes)?;
            let symbolizer = self.symbolizer();
            let embedding = if wasm.is_component() {
                Embedding::Component { has_adapter: wasm.has_adapter }
            } else {
                Embedding::Alone
            };
            let rewritten =
                instrument::instrument(&self.layout, embedding, options, &|offset| symbolizer.is_inlined(offset))?;
            Ok(Compiled::new(
                compile(rewritten.bytes).context("after it was rewritten")?,
                rewritten.manifest,
                rewritten.offsets,
            ))
        };
        let Some(cache) = &self.settings.cache else { return build() };
        let debug_hash =
            wasm.debug_file().and_then(|file| file.module.as_deref()).map(|bytes| *blake3::hash(bytes).as_bytes());
        cache.get_or_build(&engine, &postcard::to_stdvec(&(self.hash.as_bytes(), debug_hash, options))?, build)
    }

    /// For a frame of a run of the original module.
    fn offset_in_original(&self, frame: &WasmFrame) -> Option<u32> {
        let body = self.layout.body(frame.function)?;
        Some(frame.offset.filter(|offset| body.contains(offset)).unwrap_or(body.start))
    }

    /// `rewritten` is the module that was run, unless that was the original.
    fn describe(&self, outcome: &Outcome, rewritten: Option<&Compiled>, symbolizer: &Symbolizer) -> Result<Run> {
        let mut ending = outcome.ending.clone();
        let offsets = rewritten.filter(|_| !outcome.trap_frames.is_empty()).map(Compiled::offsets).transpose()?;
        let original = |frame: &WasmFrame| match &offsets {
            Some(offsets) => offsets.original(&self.layout, frame.function, frame.offset),
            None => self.offset_in_original(frame),
        };
        for frame in outcome.trap_frames.iter().filter_map(original).flat_map(|offset| symbolizer.frames(offset)) {
            let function =
                if self.settings.demangle { demangle(&frame.symbol).into() } else { frame.symbol.to_string() };
            ending.stack.push(TrapFrame { function, file: frame.file.to_owned(), line: frame.line });
        }
        if outcome.trap_frames.len() >= runtime::TRAP_FRAMES {
            ending.stack.push(TrapFrame { function: CUT_FRAME.to_owned(), ..TrapFrame::default() });
        }
        let never_called = outcome.ended_at_start && ending.is_orderly() && self.settings.guest.invocation.is_some();
        Ok(Run {
            format_version: FORMAT_VERSION,
            ending: Some(ending),
            notes: symbolizer.notes(),
            doubts: Vec::from_iter(
                never_called
                    .then(|| "the guest exited as it was initialised, so the export was never called".to_owned()),
            ),
            counts_growth: self.settings.instrument.counts_growth,
            hit_memory_limit: outcome.hit_memory_limit,
            calls_planned: self.settings.guest.iterations,
            calls_returned: outcome.calls_returned.saturating_sub(self.settings.guest.warmup),
            ..Run::default()
        })
    }
}
