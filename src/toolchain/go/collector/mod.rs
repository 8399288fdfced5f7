//! Go's garbage collector: what it frees, and what it would keep.
//!
//! | Part | What it does |
//! | --- | --- |
//! | [`hooks`] | Has the guest log what its own collections free |
//! | [`memory`] | Finds the pointers in a block or a frame, from Go's maps of them |
//! | [`goroutines`] | Finds what each goroutine holds |
//! | [`variables`] | Finds the pointers in package variables |
//! | [`references`] | Finds the code that uses each of them |
//! | [`package_source`] | Finds the variables that a line of source mentions |
//! | [`variable_names`] | Names those variables, for which a module has no symbols |
//!
//! Finalizers and cleanups are kept outside the heap, so what only they hold counts as garbage.

mod goroutines;
mod hooks;
mod memory;
mod package_source;
mod references;
mod variable_names;
mod variables;

use super::tables::GoTables;
use crate::module::Layout;
use crate::toolchain::interface::{
    Contents, GarbageCollector, Root, Roots, SourcesBeside, StaticPointer, StillHeap, TypedBlock,
};
pub use hooks::add_hooks;
use memory::Memory;

impl GarbageCollector for GoTables {
    fn roots(&self, heap: &StillHeap) -> Roots {
        let Some(runtime) = &self.runtime else {
            return Roots::default();
        };
        let memory = Memory(heap.memory);
        Roots {
            in_variables: variables::pointers(memory, runtime),
            ..goroutines::roots(self, runtime, memory, &heap.blocks, heap.stack_pointer)
        }
    }

    /// What a goroutine's own struct points to counts as held by that goroutine. It would otherwise
    /// all be held by the runtime's list of goroutines too.
    fn visit_pointers(&self, memory: &[u8], block: TypedBlock, visit: &mut dyn FnMut(u64)) {
        let goroutine = self.runtime.as_ref().map(|it| it.goroutine.descriptor);
        if Some(block.contents) != goroutine.map(Contents::Type) {
            Memory(memory).visit_block(block, visit);
        }
    }

    fn name_variables(
        &self,
        layout: &Layout,
        pointers: &[StaticPointer],
        sources: SourcesBeside,
    ) -> Vec<Root> {
        match &self.runtime {
            Some(runtime) => variable_names::group(self, runtime, layout, pointers, sources),
            None => Vec::new(),
        }
    }
}
