//! Puts how a run ended into the profile's terms, with the stack of a trap in the user's names.

use std::borrow::Cow;

use anyhow::Result;

use super::Session;
use crate::diagnostic::Diagnostic;
use crate::hosts::wasmtime::{Compiled, Outcome, TRAP_FRAMES, WasmFrame};
use crate::instrument::{OffsetMap, Prepared};
use crate::module::{Original, OriginalOffset};
use crate::profile::{CUT_FRAME, Ending, Run, TrapFrame};
use crate::symbols::Symbolizer;

/// What it takes to name the frames of one core module.
struct ModuleThatRan<'a> {
    symbolizer: Symbolizer<'a>,
    /// Present if the module was rewritten.
    offsets: Option<Cow<'a, OffsetMap>>,
}

impl<'a> ModuleThatRan<'a> {
    fn new(original: &'a Original, rewritten: Option<&'a Prepared>) -> Result<Self> {
        let mut symbolizer = Symbolizer::new(original);
        if let Some(prepared) = rewritten {
            symbolizer.wrappers = &prepared.manifest.wrappers;
        }
        let offsets = rewritten.map(Prepared::offsets).transpose()?;
        Ok(Self {
            symbolizer,
            offsets,
        })
    }

    fn offset_of(&self, frame: WasmFrame) -> Option<OriginalOffset> {
        let layout = self.symbolizer.original().layout();
        match &self.offsets {
            Some(map) => frame.offset_before_rewriting(layout, map),
            None => frame.offset_in_original(layout),
        }
    }
}

impl Session<'_> {
    pub(super) fn describe(&self, outcome: &Outcome, compiled: &Compiled) -> Result<Run> {
        let guest = &self.settings.guest;
        let ending = Ending {
            stack: self.trap_stack(&outcome.trap_frames, compiled)?,
            ..Ending::from(&outcome.exit)
        };
        let was_never_called =
            outcome.ended_at_start && ending.is_orderly() && !guest.runs_command();
        let mut run = Run {
            ending: Some(ending),
            call_hash: Some(guest.call_hash()),
            hit_memory_limit: outcome.hit_memory_limit,
            calls_planned: guest.iterations,
            calls_returned: outcome.calls_returned.saturating_sub(guest.warmup),
            ..Run::default()
        };
        if was_never_called {
            run.add_diagnostic(&Diagnostic::ExitedDuringInitialisation);
        }
        run.add_diagnostics(&outcome.traffic.diagnostics());
        Ok(run)
    }

    fn trap_stack(&self, frames: &[WasmFrame], compiled: &Compiled) -> Result<Vec<TrapFrame>> {
        if frames.is_empty() {
            return Ok(Vec::new());
        }
        let mut modules = Vec::new();
        for (original, rewritten) in self.module.modules().zip(&compiled.rewritten) {
            modules.push(ModuleThatRan::new(original, rewritten.as_deref())?);
        }

        let mut stack = Vec::new();
        for &frame in frames {
            let module = &modules[frame.module.index()];
            let offset = module.offset_of(frame).into_iter();
            for named in offset.flat_map(|offset| module.symbolizer.frames(offset)) {
                stack.push(TrapFrame {
                    function: self.settings.names.of(&named.symbol),
                    file: named.file.to_owned(),
                    line: named.line,
                });
            }
        }
        if frames.len() >= TRAP_FRAMES {
            stack.push(TrapFrame {
                function: CUT_FRAME.to_owned(),
                ..TrapFrame::default()
            });
        }
        Ok(stack)
    }
}
