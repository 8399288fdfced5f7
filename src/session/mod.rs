//! Leads a module through every stage: rewrite, compile, run, record, symbolise.

mod allocations;
mod assemble;
mod author;
mod cpu;
mod findings;
mod frames;
mod fuel;
mod headroom;
mod inspect;
mod leaks;
mod lookup;
mod machine;
mod roots;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::instrument::{self, Embedding, Manifest, OffsetMap};
use crate::module::{Wasm, embed};
use crate::profile::{CUT_FRAME, Profile, Run, TrapFrame};
use crate::runtime::{
    self, Cache, Code, Compiled, Console, GuestSettings, HostMemories, Mode, Outcome, Probe,
    WasmFrame,
};
use crate::symbols::{Symbolizer, demangle};
pub use allocations::Live;
pub use author::{Author, Original};
pub use headroom::{Alarm, watch as watch_headroom};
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
    module: Original<'a>,
    settings: &'a Settings,
    console: Arc<dyn Console>,
}

impl<'a> Session<'a> {
    pub fn new(wasm: &'a Wasm, settings: &'a Settings, console: Arc<dyn Console>) -> Result<Self> {
        let module = Original::new(wasm, &settings.debug_files)?;
        runtime::check_imports(&module.layout)?;
        if !wasm.is_component() {
            runtime::check_entry(&settings.guest, &module.layout)?;
        }
        Ok(Self {
            module,
            settings,
            console,
        })
    }

    /// Runs the module as it is.
    pub fn run_plain(&self) -> Result<Finished<Run>> {
        let outcome = self.run(&self.compile(Mode::Plain, None)?, Probe::None, &mut || {
            self.show_running()
        })?;
        Ok(Finished {
            result: self.describe(&outcome, None, &self.module.symbolizer())?,
            returned: outcome.returned,
        })
    }

    fn run(&self, compiled: &Compiled, probe: Probe, on_tick: &mut dyn FnMut()) -> Result<Outcome> {
        runtime::run(
            &compiled.code,
            &self.settings.guest,
            &self.console,
            probe,
            on_tick,
        )
    }

    fn show_running(&self) {
        self.console.running(&|| "Running".to_owned());
    }

    /// Lets go of the guest, and adds what takes a second run.
    fn complete(&self, mut profile: Profile, outcome: Outcome) -> Result<Finished<Profile>> {
        drop(outcome.halted);
        if self.settings.counts_fuel {
            self.count_fuel(&mut profile)?;
        }
        Ok(Finished {
            result: profile,
            returned: outcome.returned,
        })
    }

    fn compile(&self, mode: Mode, memories: Option<Arc<HostMemories>>) -> Result<Compiled> {
        let engine = runtime::engine(mode, memories)?;
        let (wasm, options) = (
            self.module.wasm,
            matches!(mode, Mode::Profiled | Mode::Haltable).then_some(&self.settings.instrument),
        );
        let compile = |core: Vec<u8>| {
            self.console
                .step(&format!("Compiling {}", wasm.file_name()));
            let whole = embed::replace_core(&wasm.bytes, wasm.core.clone(), core)?;
            Code::compile(
                &engine,
                if wasm.is_component() {
                    whole
                } else {
                    embed::export_memory(whole, &self.module.layout)
                },
            )
        };
        let build = || {
            let Some(options) = options else {
                return Ok(Compiled::new(
                    compile(self.module.layout.bytes.to_vec())?,
                    Manifest::default(),
                    OffsetMap::default(),
                ));
            };
            self.console
                .step(&format!("Rewriting {}", wasm.file_name()));
            runtime::validate(&engine, self.module.layout.bytes)?;
            let symbolizer = self.module.symbolizer();
            let embedding = if wasm.is_component() {
                Embedding::Component {
                    has_adapter: wasm.has_adapter,
                }
            } else {
                Embedding::Alone
            };
            let rewritten =
                instrument::instrument(&self.module.layout, embedding, options, &|offset| {
                    symbolizer.is_inlined(offset)
                })?;
            Ok(Compiled::new(
                compile(rewritten.bytes).context("after it was rewritten")?,
                rewritten.manifest,
                rewritten.offsets,
            ))
        };
        let Some(cache) = &self.settings.cache else {
            return build();
        };
        let debug_hash = wasm
            .debug_file()
            .and_then(|file| file.module.as_deref())
            .map(|bytes| *blake3::hash(bytes).as_bytes());
        cache.get_or_build(
            &engine,
            &postcard::to_stdvec(&(self.module.hash.as_bytes(), debug_hash, options))?,
            build,
        )
    }

    /// For a frame of a run of the original module.
    fn offset_in_original(&self, frame: &WasmFrame) -> Option<u32> {
        let body = self.module.layout.body(frame.function)?;
        Some(
            frame
                .offset
                .filter(|offset| body.contains(offset))
                .unwrap_or(body.start),
        )
    }

    /// `rewritten` is the module that was run, unless that was the original.
    fn describe(
        &self,
        outcome: &Outcome,
        rewritten: Option<&Compiled>,
        symbolizer: &Symbolizer,
    ) -> Result<Run> {
        let mut ending = outcome.ending.clone();
        let offsets = rewritten
            .filter(|_| !outcome.trap_frames.is_empty())
            .map(Compiled::offsets)
            .transpose()?;
        let original = |frame: &WasmFrame| match &offsets {
            Some(offsets) => offsets.original(&self.module.layout, frame.function, frame.offset),
            None => self.offset_in_original(frame),
        };
        for frame in outcome
            .trap_frames
            .iter()
            .filter_map(original)
            .flat_map(|offset| symbolizer.frames(offset))
        {
            let function = if self.settings.demangle {
                demangle(&frame.symbol).into()
            } else {
                frame.symbol.to_string()
            };
            ending.stack.push(TrapFrame {
                function,
                file: frame.file.to_owned(),
                line: frame.line,
            });
        }
        if outcome.trap_frames.len() >= runtime::TRAP_FRAMES {
            ending.stack.push(TrapFrame {
                function: CUT_FRAME.to_owned(),
                ..TrapFrame::default()
            });
        }
        let never_called = outcome.ended_at_start
            && ending.is_orderly()
            && self.settings.guest.invocation.is_some();
        Ok(Run {
            ending: Some(ending),
            doubts: Vec::from_iter(never_called.then(|| {
                "the guest exited as it was initialised, so the export was never called".to_owned()
            })),
            call_hash: Some(self.settings.guest.call_hash()),
            hit_memory_limit: outcome.hit_memory_limit,
            calls_planned: self.settings.guest.iterations,
            calls_returned: outcome
                .calls_returned
                .saturating_sub(self.settings.guest.warmup),
            ..Run::default()
        })
    }
}
