//! Turns the import `memprofile.mark` into a function that logs the name of a phase, so that no
//! host has to read the guest's memory.

use anyhow::Result;
use walrus::ir::{BinaryOp, UnaryOp};
use walrus::{FunctionId, GlobalId, ImportKind, InstrSeqBuilder, LocalId, Memory, Module, ValType};

use super::collected_heap;
use super::edit::{add_variable, defined_function, if_nonzero, push_memory_bytes, push_minimum};
use super::log::Log;
use super::log_writer::LogWriter;
use super::operands::{HeapBlock, Operand};
use crate::wire::event;
use crate::wire::log_memory::is_mark;

pub fn add(module: &mut Module, log: &Log, has_collector: bool) -> Result<()> {
    let Some(heap) = log.heap(module) else {
        return Ok(());
    };
    let address_type = if heap.memory64 {
        ValType::I64
    } else {
        ValType::I32
    };
    let heap = heap.id();
    let offers_made = has_collector.then(|| add_variable(module));
    for id in mark_imports(module, address_type) {
        let writer = LogWriter::new(log, &mut module.locals);
        let length = Operand::new(&mut module.locals, ValType::I64);
        let narrow_length = module.locals.add(ValType::I32);
        module.replace_imported_func(id, |_| {})?;

        let function = defined_function(&mut module.funcs, id);
        let name = HeapBlock {
            address: Operand::of_local(function.args[0], address_type),
            size: Operand::of_local(function.args[1], address_type),
        };
        let mark = Mark {
            log,
            writer,
            heap: module.memories.get(heap),
            name,
            length,
            narrow_length,
            offers_made,
        };
        mark.write(&mut function.builder_mut().func_body());
    }
    Ok(())
}

/// The imports of `mark` that take an address and a length, and return nothing.
fn mark_imports(module: &Module, address_type: ValType) -> Vec<FunctionId> {
    let mut functions = Vec::new();
    for import in module.imports.iter() {
        if is_mark(&import.module, &import.name)
            && let ImportKind::Function(id) = import.kind
        {
            let (params, results) = module.types.params_results(module.funcs.get(id).ty());
            if params == [address_type; 2] && results.is_empty() {
                functions.push(id);
            }
        }
    }
    functions
}

/// Writes the body of one `mark` function.
struct Mark<'a> {
    log: &'a Log,
    writer: LogWriter<'a>,
    heap: &'a Memory,
    /// The function's two parameters.
    name: HeapBlock,
    /// An `i64` for how many bytes of the name are logged.
    length: Operand,
    /// The same as an `i32`.
    narrow_length: LocalId,
    /// Present if the heap has a collector. It counts the marks at which garbage was looked for.
    offers_made: Option<GlobalId>,
}

impl Mark<'_> {
    fn write(&self, code: &mut InstrSeqBuilder) {
        self.return_if_out_of_bounds(code);
        if let Some(offers_made) = self.offers_made {
            collected_heap::offer_at_mark(code, self.log, offers_made);
        }
        // length = min(size, LONGEST_NAME)
        push_minimum(code, |code| {
            self.name.size.push_as_i64(code);
            code.i64_const(event::LONGEST_NAME.into());
        });
        code.local_set(self.length.local);

        self.writer.begin(code);
        self.writer.write_notice(code, event::MARK, self.length);
        code.local_get(self.length.local).unop(UnaryOp::I32WrapI64);
        code.local_set(self.narrow_length);
        let start = self.name.address.local;
        self.writer
            .write_bytes(code, self.heap.id(), start, self.narrow_length);
        // Ending the batch gives the mark its time.
        self.writer.commit_and_flush(code);
    }

    /// A name outside the memory is ignored, as it is in a run that is not profiled.
    fn return_if_out_of_bounds(&self, code: &mut InstrSeqBuilder) {
        let HeapBlock { address, size } = self.name;
        // address > heap_bytes
        address.push_as_i64(code);
        push_memory_bytes(code, self.heap);
        code.binop(BinaryOp::I64GtU);
        // size > heap_bytes - address
        size.push_as_i64(code);
        push_memory_bytes(code, self.heap);
        address.push_as_i64(code);
        code.binop(BinaryOp::I64Sub).binop(BinaryOp::I64GtU);
        // if either { return }
        code.binop(BinaryOp::I32Or);
        if_nonzero(code, |code| {
            code.return_();
        });
    }
}
