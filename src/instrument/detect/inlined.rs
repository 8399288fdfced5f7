//! The traces of an allocator that was inlined into the program.
//!
//! A compiler inlines a small allocator function into the code that lies beside it. So a name that
//! remains does not show that all calls go through it. The copies update the same statics as the
//! original, and call the same helpers. Listing those as inner functions lets a run report each
//! call that goes past the hooks.

use std::collections::{BTreeMap, BTreeSet};

use super::allocator::Allocator;
use crate::diagnostic::Diagnostic;
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::{self, Facts, InlinedTraces, ModuleFacts, Returns, Role};

/// How many calls deep another hook is looked for behind a hook.
const MOST_LAYERS: usize = 4;

/// Adds the inner functions that inlining has exposed, and says so if it has left no call at all.
pub fn note_inlining(allocator: &mut Allocator, layout: &Layout, facts: &ModuleFacts) {
    let exposed = exposed_functions(layout, facts, &allocator.hooks);
    allocator.inner.extend(exposed);
    if !allocator.allocates() {
        return;
    }
    for toolchain in toolchain::ALL {
        if toolchain.is_allocator_inlined_away(layout, facts, &allocator.hooks) {
            allocator
                .diagnostics
                .push(Diagnostic::GlobalAllocatorInlined {
                    language: toolchain.name().to_owned(),
                });
        }
    }
}

/// The helpers that the innermost hooks get their blocks from, and every function that updates the
/// same statics as those hooks and helpers do.
fn exposed_functions(
    layout: &Layout,
    facts: &ModuleFacts,
    hooks: &BTreeMap<FunctionIndex, Role>,
) -> BTreeSet<FunctionIndex> {
    let mut exposed = BTreeSet::new();
    let mut state = BTreeSet::new();
    for (&hook, role) in hooks {
        let Some(traces) = traces_of(layout, hook) else {
            continue;
        };
        // An inlined copy of a hook that has another behind it is still counted there.
        if !role.operation.allocates() || leads_to_hook(facts, hooks, hook) {
            continue;
        }
        state.extend(facts[hook].updated_statics());
        if traces == InlinedTraces::StaticsAndHelpers {
            for callee in facts[hook].callees() {
                if may_provide_block(&facts[callee]) {
                    state.extend(facts[callee].updated_statics());
                    exposed.insert(callee);
                }
            }
        }
    }
    exposed.extend(facts.all_that(|function| {
        function
            .updated_statics()
            .any(|address| state.contains(&address))
    }));
    exposed
}

fn traces_of(layout: &Layout, hook: FunctionIndex) -> Option<InlinedTraces> {
    let symbol = layout.name(hook)?;
    toolchain::ALL
        .iter()
        .find_map(|toolchain| toolchain.inlined_traces(symbol))
}

/// Whether a hook's callee may be where its blocks come from. A panic stores to statics too, but
/// returns nothing.
fn may_provide_block(function: &Facts) -> bool {
    function.has_signature(.., Returns::Value) && !function.stored_statics.is_empty()
}

/// Whether a hook is a few calls behind `start`, along functions that all return a value.
fn leads_to_hook(
    facts: &ModuleFacts,
    hooks: &BTreeMap<FunctionIndex, Role>,
    start: FunctionIndex,
) -> bool {
    let mut layer = BTreeSet::from([start]);
    for _ in 0..MOST_LAYERS {
        layer = layer
            .iter()
            .flat_map(|&function| facts[function].callees())
            .filter(|&callee| facts[callee].has_signature(.., Returns::Value))
            .collect();
        if layer.iter().any(|callee| hooks.contains_key(callee)) {
            return true;
        }
    }
    false
}
