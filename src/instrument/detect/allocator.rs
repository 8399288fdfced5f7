//! The functions of a module that are its allocator.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::{AllocatorDoubt, Diagnostic, Doubt, UnseenFrees};
use crate::module::{FunctionIndex, Layout, OriginalOffset};
use crate::toolchain::{self, AllocatorData, Operation, Role, TracedRuntime};

/// What was found of a module's allocator. It may have no hooks.
#[derive(Default)]
pub struct Allocator {
    /// The functions that are to log what they do.
    pub hooks: BTreeMap<FunctionIndex, Role>,
    /// Where a run is to report that it has entered an inlined copy, unless a hook is running.
    pub checkpoints: BTreeMap<FunctionIndex, Checkpoint>,
    /// Whether the program is known to have an allocator that no hook can see.
    pub is_inlined_away: bool,
    /// Whether the hooks are only those that the user has named.
    pub is_named_by_user: bool,
    /// The hooks that are an arena's, which takes its chunks from the others. Each has the position
    /// of the parameter that tells one arena from another, if there is one.
    pub arena_hooks: BTreeMap<FunctionIndex, Option<usize>>,
    /// Nameless functions that only pass a size on to a hook.
    pub wrappers: BTreeSet<FunctionIndex>,
    pub own_data: AllocatorData,
    /// Present if the host is to work out what the runtime's collector frees.
    pub traced: Option<TracedRuntime>,
    /// Whether the language points into blocks as freely as to their starts.
    pub points_inside: bool,
    /// The toolchain's name, if more than the names of the hooks tells it.
    pub toolchain: Option<&'static str>,
    /// Why frees cannot be seen, if they cannot.
    pub frees_unseen: Option<UnseenFrees>,
    /// Completes "the allocator was found by ".
    pub found_by: &'static str,
    pub diagnostics: Vec<Diagnostic>,
}

/// A place in a function.
#[derive(Clone, Copy)]
pub enum Checkpoint {
    Entry,
    Before(OriginalOffset),
}

impl Allocator {
    /// An allocator with no functions yet.
    pub(super) fn found_by(means: &'static str) -> Self {
        Self {
            found_by: means,
            ..Self::default()
        }
    }

    /// Whether any hook allocates, without which there is nothing to profile.
    pub(super) fn allocates(&self) -> bool {
        self.hooks.values().any(|role| role.operation.allocates())
    }

    pub(super) fn watch_entries(&mut self, functions: impl IntoIterator<Item = FunctionIndex>) {
        for function in functions {
            self.checkpoints
                .entry(function)
                .or_insert(Checkpoint::Entry);
        }
    }

    /// Marks every run as incomplete. One reason is enough, since all have the same remedy.
    pub(super) fn doubt(&mut self, doubt: Doubt, layout: &Layout) {
        self.diagnostics
            .retain(|earlier| !matches!(earlier, Diagnostic::AllocatorDoubt(_)));
        let remedy = toolchain::keeping_allocator_whole(layout);
        self.diagnostics
            .push(Diagnostic::AllocatorDoubt(AllocatorDoubt { doubt, remedy }));
    }

    /// The hooks that log something, in the order of their functions.
    pub(super) fn logging_hooks(&self) -> impl Iterator<Item = (FunctionIndex, Operation)> {
        let hooks = self.hooks.iter();
        hooks
            .map(|(&function, role)| (function, role.operation))
            .filter(|&(_, operation)| operation != Operation::Upkeep)
    }

    /// Marks frees as unseen if no hook frees. It is for a search that may have overlooked the free
    /// function, as opposed to one that shows that the linker dropped it.
    pub(super) fn note_if_free_is_missing(&mut self) {
        let has_free = self
            .logging_hooks()
            .any(|(_, operation)| !operation.allocates());
        if !has_free && self.frees_unseen.is_none() {
            self.frees_unseen = Some(UnseenFrees::NoFreeFunction);
        }
    }

    /// Counts only the allocations of a runtime whose frees would have to be traced.
    pub(in crate::instrument) fn do_without_tracing(&mut self) {
        if self.traced.take().is_some() {
            for role in self.hooks.values_mut() {
                role.type_number = None;
            }
        }
    }

    /// Marks frees as unseen because a collector does them. `collector` is the subject of a
    /// sentence, such as "the engine's collector".
    pub(super) fn note_collector(&mut self, collector: &str) {
        self.frees_unseen = Some(UnseenFrees::Collected {
            collector: collector.to_owned(),
        });
    }
}
