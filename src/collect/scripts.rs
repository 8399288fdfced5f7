//! The scripts that a run's callers lie in, and what there is to say about those callers.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::ScriptNote;
use crate::profile::UNKNOWN_CALLER_FRAME;
use crate::record::{Amount, CallerFrame, Recorded, Step};
use crate::symbols::{Frame, Script, ScriptText, is_own_script};
use crate::wire::ScriptId;
use crate::wire::decode::Caller;
use crate::wire::recording::ScriptSource;

/// Copies share their tables, until one of them gets another script.
#[derive(Clone, Default)]
pub struct Scripts(Arc<Tables>);

#[derive(Clone, Default)]
struct Tables {
    by_id: FxHashMap<ScriptId, Arc<Script>>,
    /// Each process of a test runner sends the same scripts, and a source map is large.
    by_content: FxHashMap<blake3::Hash, Arc<Script>>,
}

impl Scripts {
    pub fn add(&mut self, source: &ScriptSource) {
        let mut hasher = blake3::Hasher::new();
        for text in [source.name, source.code, source.map_url, source.map] {
            hasher.update(text.as_bytes()).update(&[0]);
        }
        let text = ScriptText {
            name: source.name,
            code: source.code,
            map_url: source.map_url,
            map: source.map,
            is_transformed: source.is_transformed,
        };
        let tables = Arc::make_mut(&mut self.0);
        let entry = tables.by_content.entry(hasher.finalize());
        let script = entry.or_insert_with(|| Arc::new(Script::new(&text)));
        tables.by_id.insert(source.id, Arc::clone(script));
    }

    pub fn frame_of(&self, caller: &Caller) -> Frame<'_> {
        match self.0.by_id.get(&caller.script) {
            Some(script) => script.frame(&caller.function, caller.line, caller.column),
            None => Script::frame_without_script(&caller.function),
        }
    }

    /// `needs_callers` says whether the module's own frames name no line of the user's.
    pub fn notes(&self, recorded: &Recorded, needs_callers: bool) -> Vec<ScriptNote> {
        let used = self.used_by(recorded);
        let mut notes: Vec<_> = used.iter().filter_map(|it| it.doubt().cloned()).collect();
        if needs_callers
            && !self.has_own_frame(recorded)
            && let Some(script) = used.iter().find_map(|it| it.path_if_all_glue())
        {
            notes.push(ScriptNote::OnlyGlue {
                script: script.to_owned(),
            });
        }
        let allocations = allocations_with_unknown_caller(recorded);
        if allocations > 0 {
            notes.push(ScriptNote::CallersNotCaptured {
                allocations,
                marker: UNKNOWN_CALLER_FRAME.to_owned(),
            });
        }
        let Amount { objects, bytes } = recorded.objects.finalized.values().copied().sum();
        if objects > 0 {
            notes.push(ScriptNote::FinalizersFreed { objects, bytes });
        }
        notes
    }

    /// In the order in which the log came to them.
    fn used_by(&self, recorded: &Recorded) -> Vec<&Script> {
        let mut seen = FxHashSet::default();
        let ids = recorded.callers.iter().map(|caller| caller.script);
        ids.filter(|&id| seen.insert(id))
            .filter_map(|id| self.0.by_id.get(&id).map(Arc::as_ref))
            .collect()
    }

    fn has_own_frame(&self, recorded: &Recorded) -> bool {
        let mut callers = recorded.callers.iter();
        callers.any(|caller| is_own_script(&self.frame_of(caller).symbol))
    }
}

fn allocations_with_unknown_caller(recorded: &Recorded) -> u64 {
    // By context. The root has no step.
    let mut is_unknown = vec![false];
    for context in recorded.contexts.iter().skip(1) {
        let is_own_step = context.step() == Step::Caller(CallerFrame::Unknown);
        is_unknown.push(is_own_step || is_unknown[context.parent.index()]);
    }
    let figures = recorded.figures.iter();
    figures
        .filter(|(context, _)| is_unknown[context.index()])
        .map(|(_, figures)| figures.allocated.objects)
        .sum()
}
