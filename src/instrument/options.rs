//! The choices that change what the rewriter writes.

use serde::Serialize;

use super::named_allocator::{AllocatorChoice, NamedAllocator};
use crate::module::{ModuleNumber, Original};
use crate::symbols::Exports;

/// What the user asked to have recorded.
#[derive(Clone, Default, Debug, Serialize)]
pub struct Options {
    /// Replaces the search for an allocator when it is not empty, unless `keeps_found` is set.
    pub allocators: Vec<NamedAllocator>,
    /// Adds the named functions to those that the search finds.
    pub keeps_found: bool,
    /// Counts `memory.grow` in place of allocations.
    pub counts_growth: bool,
    /// Also records what a leak scan needs: the stacks of frees, and the globals.
    pub watches_leaks: bool,
    /// Records what a leak scan needs if the allocator allows it, and does not fail otherwise.
    pub watches_leaks_if_able: bool,
    /// Also logs the stores to the heap, so that each can be held against the live blocks.
    pub checks_stores: bool,
    /// Also logs how deep the guest's stack in memory gets, and what calls leave on it.
    pub watches_stack: bool,
    /// Under JavaScript, leaves out all that it takes to ask the host for the guest's callers.
    pub omits_callers: bool,
}

impl Options {
    pub fn choose_allocator(&mut self, choice: AllocatorChoice) {
        match choice {
            AllocatorChoice::Auto => self.keeps_found = true,
            AllocatorChoice::Named(named) => self.allocators.push(named),
        }
    }

    /// The options as they apply to one module. A profile shows a minified export by the name in
    /// its glue, so `--allocator` takes that name too.
    pub fn for_module(&self, original: &Original) -> Self {
        let mut options = self.clone();
        if options.allocators.is_empty() || original.layout().has_names() {
            return options;
        }
        let exports = Exports::new(original);
        for named in &mut options.allocators {
            if let Some(function) = exports.function_called(&named.function) {
                named.function = function.to_string();
            }
        }
        options
    }
}

/// What the module is a part of.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Embedding {
    /// A core module under our own wasmtime.
    Alone,
    /// A module of a component, in an engine whose memories we make.
    Component {
        number: ModuleNumber,
        has_adapter: bool,
        has_tasks: bool,
    },
    /// A host of the user's, which may call back into the guest, and go on after a trap.
    Hosted(Host),
}

impl Embedding {
    pub(super) fn is_hosted(self) -> bool {
        matches!(self, Self::Hosted(_))
    }

    pub(super) fn has_tasks(self) -> bool {
        matches!(self, Self::Component { has_tasks, .. } if has_tasks)
    }

    pub(super) fn is_javascript(self) -> bool {
        matches!(self, Self::Hosted(Host::Node | Host::Page))
    }
}

/// Which of the user's hosts a module is rewritten for.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Host {
    /// The hook's imports are named after the module, since one linker may serve several. The
    /// module runs its own start function.
    Rust,
    /// As for a page, but the log memory is shared, so that a second thread can read it. The module
    /// carries only its id, since memprofile is at hand while it runs.
    Node,
    /// The host calls the start function once it has the log. The module carries its own
    /// description, so that its recording can be read later. This suits any host that only writes
    /// a recording.
    Page,
}
