//! Has Go's collector log the end of its marking, each span that it sweeps, and the end of that.

use anyhow::{Context, Result};
use walrus::ir::{BinaryOp, ExtendedLoad, LoadKind, MemArg, Value};
use walrus::{ConstExpr, GlobalId, InstrSeqBuilder, LocalId, MemoryId, Module, ValType};

use crate::toolchain::go::calls::{on_entry, on_return, stack_pointer};
use crate::toolchain::go::tables::{GoTables, Runtime};
use crate::toolchain::interface::{CollectorStep, SlotLocals, WalkWriter};

/// How far above the stack pointer the first argument lies as a call starts.
const FIRST_ARGUMENT: u64 = 8;
const NO_SPAN_LEFT: i32 = -1;

pub fn add_hooks(module: &mut Module, tables: &GoTables, writer: &dyn WalkWriter) -> Result<()> {
    let Some(runtime) = &tables.runtime else {
        return Ok(());
    };
    const NOT_GO: &str = "the module is not laid out as Go's are";
    let hooks = Hooks {
        runtime,
        writer,
        heap: writer.guest_memory(module).context(NOT_GO)?,
        stack_pointer: stack_pointer(module).context(NOT_GO)?,
        cursor: module.locals.add(ValType::I32),
    };
    hooks.log_end_of_marking(module);
    hooks.log_each_span(module);
    hooks.log_end_of_sweeping(module);
    writer.show_heap_to_host(module, hooks.stack_pointer);
    Ok(())
}

struct Hooks<'a> {
    runtime: &'a Runtime,
    writer: &'a dyn WalkWriter,
    heap: MemoryId,
    stack_pointer: GlobalId,
    cursor: LocalId,
}

impl Hooks<'_> {
    fn log_end_of_marking(&self, module: &mut Module) {
        let function = self.runtime.functions.start_sweeping;
        on_entry(module, function, self.writer, |code| {
            self.log(code, CollectorStep::MarkingEnded);
        });
    }

    /// The sweep may clear its argument, so the span is noted as it starts. No other goroutine runs
    /// until it returns, and the span's bits then say which slots are still taken.
    fn log_each_span(&self, module: &mut Module) {
        let function = self.runtime.functions.sweep_span;
        let (is_mutable, is_shared, zero) = (true, false, ConstExpr::Value(Value::I32(0)));
        let span = module
            .globals
            .add_local(ValType::I32, is_mutable, is_shared, zero);
        let mut local = || module.locals.add(ValType::I32);
        let slots = SlotLocals {
            start: local(),
            slot_bytes: local(),
            count: local(),
            kept_bits: local(),
        };
        let fields = &self.runtime.span;
        on_return(module, function, self.writer, |code| {
            for (field, local) in [
                (fields.start, slots.start),
                (fields.slot_bytes, slots.slot_bytes),
                (fields.taken_bits, slots.kept_bits),
            ] {
                code.global_get(span);
                self.load(code, field);
                code.local_set(local);
            }
            let kind = ExtendedLoad::ZeroExtend;
            let place = unaligned(fields.slot_count);
            code.global_get(span);
            code.load(self.heap, LoadKind::I32_16 { kind }, place);
            code.local_set(slots.count);
            let heap = self.heap;
            self.log(code, CollectorStep::Swept { heap, slots });
        });
        on_entry(module, function, self.writer, |code| {
            // The argument points to a struct whose one field is the span.
            code.global_get(self.stack_pointer);
            self.load(code, FIRST_ARGUMENT);
            self.load(code, 0);
            code.global_set(span);
        });
    }

    fn log_end_of_sweeping(&self, module: &mut Module) {
        let function = self.runtime.functions.sweep_any_span;
        on_return(module, function, self.writer, |code| {
            code.global_get(self.stack_pointer);
            self.load(code, 0);
            code.i32_const(NO_SPAN_LEFT).binop(BinaryOp::I32Eq);
            let log_end = |code: &mut InstrSeqBuilder| self.log(code, CollectorStep::SweepingEnded);
            code.if_else(None, log_end, |_swept_one| {});
        });
    }

    fn log(&self, code: &mut InstrSeqBuilder, step: CollectorStep) {
        self.writer.log_collector_step(code, self.cursor, step);
    }

    /// Replaces an address on the operand stack with the low half of the word `offset` bytes after it.
    fn load(&self, code: &mut InstrSeqBuilder, offset: u64) {
        code.load(
            self.heap,
            LoadKind::I32 { atomic: false },
            unaligned(offset),
        );
    }
}

fn unaligned(offset: u64) -> MemArg {
    MemArg { align: 1, offset }
}
