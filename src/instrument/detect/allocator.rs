//! The functions of a module that are its allocator.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::{Diagnostic, UnseenFrees};
use crate::module::FunctionIndex;
use crate::toolchain::{AllocatorData, Role};

/// What was found of a module's allocator. It may have no hooks.
#[derive(Default)]
pub struct Allocator {
    /// The functions that are to log what they do.
    pub hooks: BTreeMap<FunctionIndex, Role>,
    /// Parts of the allocator that the program should reach only through a hook.
    pub inner: BTreeSet<FunctionIndex>,
    /// Nameless functions that only pass a size on to a hook.
    pub wrappers: BTreeSet<FunctionIndex>,
    pub own_data: AllocatorData,
    /// Why frees cannot be seen, if they cannot.
    pub frees_unseen: Option<UnseenFrees>,
    /// Completes "the allocator was found by ".
    pub found_by: &'static str,
    pub diagnostics: Vec<Diagnostic>,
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

    /// Marks frees as unseen if no hook frees. It is for a search that may have overlooked the free
    /// function, as opposed to one that shows that the linker dropped it.
    pub(super) fn note_if_free_is_missing(&mut self) {
        let has_free = self.hooks.values().any(|role| !role.operation.allocates());
        if !has_free && self.frees_unseen.is_none() {
            self.frees_unseen = Some(UnseenFrees::NoFreeFunction);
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
