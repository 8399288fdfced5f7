//! Leads a module through every stage: rewrite, compile, run, record, symbolise.

mod assemble;
mod findings;
mod frames;

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use bytesize::ByteSize;

use crate::instrument::{self, Manifest, OffsetMap};
use crate::module::{Layout, Wasm};
use crate::profile::{CUT_FRAME, FORMAT_VERSION, Profile, Program, Run, TrapFrame};
use crate::record::{Recorder, event};
use crate::runtime::{self, Cache, Compiled, Console, Feed, GuestSettings, Mode, Outcome};
use crate::symbols::{Symbolizer, demangle};

#[derive(Clone, Debug)]
pub struct Settings {
    pub guest: GuestSettings,
    pub instrument: instrument::Options,
    pub demangle: bool,
    pub cache: Option<Cache>,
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
        let layout = Layout::read(&wasm.bytes)?;
        runtime::check_entry(&settings.guest, layout.exported_functions.iter().map(|export| export.0))?;
        Ok(Self { wasm, layout, hash: blake3::hash(&wasm.bytes), settings, console })
    }

    /// Runs the module as it is.
    pub fn run_plain(&self) -> Result<Finished<Run>> {
        let compiled = self.compile(Mode::Plain)?;
        let outcome = runtime::run(&compiled.module, &self.settings.guest, &self.console, None, &mut || {
            self.console.running(&|| "Running".to_owned());
        })?;
        let run = self.describe(&outcome, None, &self.symbolizer())?;
        Ok(Finished { result: run, returned: outcome.returned })
    }

    pub fn profile_allocations(&self) -> Result<Finished<Profile>> {
        let compiled = self.compile(Mode::Profiled)?;
        let feed = Arc::new(Feed::new(Recorder::new(compiled.manifest.sites.len()))?);
        let (start_time, started) = (SystemTime::now(), Instant::now());
        let outcome = runtime::run(&compiled.module, &self.settings.guest, &self.console, Some(&feed), &mut || {
            self.console.running(&|| {
                let (objects, bytes) = feed.inspect(Recorder::allocated).unwrap_or_default();
                format!("Running: {objects} allocations, {}", ByteSize(bytes))
            });
        })?;
        let duration = started.elapsed();
        let mut recorder = feed.finish()?;
        let ended_in_warmup = outcome.calls_returned < self.settings.guest.warmup;
        if ended_in_warmup {
            recorder.replay(&event::notice(event::WARMUP_ENDED, 0))?;
        }

        self.console.step("Naming the call sites");
        let recording = recorder.recording();
        let symbolizer = self.symbolizer();
        let mut profile = assemble::allocations(&recording, &compiled.manifest, &symbolizer, self.settings.demangle);
        let mut run = self.describe(&outcome, Some(&compiled), &symbolizer)?;
        findings::add(&mut run, &recording, &compiled.manifest, ended_in_warmup);
        run.dependencies = findings::dependencies(&profile, &self.layout);
        profile.run = Some(run);
        profile.program = Program { name: self.wasm.file_name(), build_id: self.hash.to_hex()[..32].to_owned() };
        profile.time_nanos = start_time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
        profile.duration_nanos = duration.as_nanos() as i64;
        Ok(Finished { result: profile, returned: outcome.returned })
    }

    fn symbolizer(&self) -> Symbolizer<'_> {
        Symbolizer::new(&self.wasm.path, &self.wasm.bytes, &self.layout)
    }

    fn compile(&self, mode: Mode) -> Result<Compiled> {
        let engine = runtime::engine(mode)?;
        let options = (mode == Mode::Profiled).then_some(&self.settings.instrument);
        let build = || {
            let name = self.wasm.file_name();
            let Some(options) = options else {
                self.console.step(&format!("Compiling {name}"));
                let module = runtime::compile(&engine, &self.wasm.bytes)?;
                return Ok(Compiled::new(module, Manifest::default(), OffsetMap::default()));
            };
            self.console.step(&format!("Rewriting {name}"));
            runtime::validate(&engine, &self.wasm.bytes)?;
            let symbolizer = self.symbolizer();
            let is_inlined = |offset| symbolizer.is_inlined(offset);
            let rewritten = instrument::instrument(&self.wasm.bytes, &self.layout, options, &is_inlined)?;
            self.console.step(&format!("Compiling {name}"));
            let module = runtime::compile(&engine, &rewritten.bytes).context("after it was rewritten")?;
            Ok(Compiled::new(module, rewritten.manifest, rewritten.offsets))
        };
        match &self.settings.cache {
            Some(cache) => cache.get_or_build(&engine, &postcard::to_stdvec(&(self.hash.as_bytes(), options))?, build),
            None => build(),
        }
    }

    /// `rewritten` is the module that was run, unless that was the original.
    fn describe(&self, outcome: &Outcome, rewritten: Option<&Compiled>, symbolizer: &Symbolizer) -> Result<Run> {
        let mut ending = outcome.ending.clone();
        let offsets = rewritten.filter(|_| !outcome.trap_frames.is_empty()).map(Compiled::offsets).transpose()?;
        let original = |frame: &runtime::WasmFrame| match &offsets {
            Some(offsets) => offsets.original(&self.layout, frame.function, frame.offset),
            None => frame.offset.or(Some(self.layout.body(frame.function)?.start)),
        };
        for frame in outcome.trap_frames.iter().filter_map(original).flat_map(|offset| symbolizer.frames(offset)) {
            let function =
                if self.settings.demangle { demangle(&frame.symbol).into() } else { frame.symbol.to_string() };
            ending.stack.push(TrapFrame { function, file: frame.file.to_owned(), line: frame.line });
        }
        if outcome.trap_frames.len() >= runtime::TRAP_FRAMES {
            ending.stack.push(TrapFrame { function: CUT_FRAME.to_owned(), ..TrapFrame::default() });
        }
        Ok(Run {
            format_version: FORMAT_VERSION,
            ending: Some(ending),
            notes: symbolizer.notes(),
            calls_planned: self.settings.guest.iterations,
            calls_returned: outcome.calls_returned.saturating_sub(self.settings.guest.warmup),
            ..Run::default()
        })
    }
}
