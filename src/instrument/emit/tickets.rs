//! The counter by which threads put their events in one order. [`crate::wire::threads`] has the
//! format.

use walrus::ir::{AtomicOp, AtomicWidth, LoadKind, MemArg};
use walrus::{InstrSeqBuilder, MemoryId, Module};

use crate::instrument::options::Embedding;
use crate::instrument::plan::shared_heap;
use crate::wire::log_memory::HOOK_MODULE;
use crate::wire::threads::{COUNTED_BYTES, NEXT_TICKET, TICKETS_IMPORT};

/// The memory that all threads import.
#[derive(Clone, Copy)]
pub struct Tickets(pub(super) MemoryId);

impl Tickets {
    /// Adds nothing unless JavaScript can give the module's heap to several instances.
    pub fn add_to(module: &mut Module, embedding: Embedding) -> Option<Self> {
        if !embedding.is_javascript() || shared_heap(module).is_none() {
            return None;
        }
        let (shared, memory64, pages) = (true, false, 1);
        let (memory, _) = module.add_import_memory(
            HOOK_MODULE,
            TICKETS_IMPORT,
            shared,
            memory64,
            pages,
            Some(pages),
            None,
        );
        Some(Self(memory))
    }

    /// Puts the next ticket on the operand stack.
    pub(super) fn take(self, code: &mut InstrSeqBuilder) {
        let place = aligned::<u32>(NEXT_TICKET);
        code.i32_const(0).i32_const(1);
        code.atomic_rmw(self.0, AtomicOp::Add, AtomicWidth::I32, place);
    }

    /// Puts the size of memory that has been counted on the operand stack.
    pub(super) fn push_counted_bytes(self, code: &mut InstrSeqBuilder) {
        let kind = LoadKind::I64 { atomic: true };
        code.i32_const(0)
            .load(self.0, kind, aligned::<u64>(COUNTED_BYTES));
    }

    /// `push_both` puts the size that is expected and the new one on the operand stack. They are
    /// replaced with the size that was found, and only if that is as expected is the new one set.
    pub(super) fn replace_counted_bytes(
        self,
        code: &mut InstrSeqBuilder,
        push_both: impl FnOnce(&mut InstrSeqBuilder),
    ) {
        code.i32_const(0);
        push_both(code);
        code.cmpxchg(self.0, AtomicWidth::I64, aligned::<u64>(COUNTED_BYTES));
    }
}

fn aligned<T>(address: u32) -> MemArg {
    MemArg {
        align: size_of::<T>() as u32,
        offset: address.into(),
    }
}
