//! Puts how a run ended into the profile's terms, with the stack of a trap in the user's names.

use anyhow::Result;

use super::Session;
use crate::diagnostic::Diagnostic;
use crate::hosts::wasmtime::{Outcome, TRAP_FRAMES, WasmFrame};
use crate::instrument::Prepared;
use crate::profile::{CUT_FRAME, Ending, Run, TrapFrame};
use crate::symbols::Symbolizer;

/// Which module the frames of a run are in.
#[derive(Clone, Copy)]
pub enum CodeThatRan<'a> {
    Original,
    Rewritten(&'a Prepared),
}

impl Session<'_> {
    pub(super) fn describe(
        &self,
        outcome: &Outcome,
        code: CodeThatRan,
        symbolizer: &Symbolizer,
    ) -> Result<Run> {
        let guest = &self.settings.guest;
        let ending = Ending {
            stack: self.trap_stack(&outcome.trap_frames, code, symbolizer)?,
            ..Ending::from(&outcome.exit)
        };
        let was_never_called =
            outcome.ended_at_start && ending.is_orderly() && guest.invocation.is_some();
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
        Ok(run)
    }

    fn trap_stack(
        &self,
        frames: &[WasmFrame],
        code: CodeThatRan,
        symbolizer: &Symbolizer,
    ) -> Result<Vec<TrapFrame>> {
        if frames.is_empty() {
            return Ok(Vec::new());
        }
        let layout = self.module.layout();
        let offsets: Vec<_> = match code {
            CodeThatRan::Original => frames
                .iter()
                .filter_map(|frame| frame.offset_in_original(layout))
                .collect(),
            CodeThatRan::Rewritten(prepared) => {
                let map = prepared.offsets()?;
                frames
                    .iter()
                    .filter_map(|frame| frame.offset_before_rewriting(layout, &map))
                    .collect()
            }
        };

        let mut stack = Vec::new();
        for frame in offsets
            .into_iter()
            .flat_map(|offset| symbolizer.frames(offset))
        {
            stack.push(TrapFrame {
                function: self.settings.names.of(&frame.symbol),
                file: frame.file.to_owned(),
                line: frame.line,
            });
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
