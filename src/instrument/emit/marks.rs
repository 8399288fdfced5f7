//! Turns the import `memprofile.mark` into a function that logs the name, so that no host has to read the guest's memory.

use anyhow::Result;
use walrus::ir::{BinaryOp, UnaryOp};
use walrus::{ImportKind, InstrSeqBuilder, LocalId, Module, ValType};

use super::edit::push_memory_bytes;
use super::log_writer::{Log, Operand, WORD};
use crate::wire::event;
use crate::wire::log_memory::{HOOK_MODULE, MARK_NAME};

pub fn add(module: &mut Module, log: &Log) -> Result<()> {
    let Some(heap) = module
        .memories
        .iter()
        .find(|memory| memory.id() != log.memory)
    else {
        return Ok(());
    };
    let (heap_id, wide) = (heap.id(), heap.memory64);
    let address_type = if wide { ValType::I64 } else { ValType::I32 };
    let named = module
        .imports
        .iter()
        .filter(|import| import.module == HOOK_MODULE && import.name == MARK_NAME);
    let functions = named.filter_map(|import| {
        if let ImportKind::Function(id) = import.kind {
            Some(id)
        } else {
            None
        }
    });
    let fits = |id: &_| {
        module.types.params_results(module.funcs.get(*id).ty()) == (&[address_type; 2][..], &[][..])
    };
    for function in functions.filter(fits).collect::<Vec<_>>() {
        let (cursor, length) = (
            module.locals.add(ValType::I32),
            Operand::new(&mut module.locals, ValType::I64),
        );
        let mut parameters: Vec<LocalId> = Vec::new();
        module
            .replace_imported_func(function, |(_, arguments)| parameters.clone_from(arguments))?;
        let [address, given] = [parameters[0], parameters[1]].map(|local| Operand { local, wide });
        let push_length =
            |code: &mut InstrSeqBuilder| _ = code.local_get(length.local).unop(UnaryOp::I32WrapI64);

        let code = &mut module
            .funcs
            .get_mut(function)
            .kind
            .unwrap_local_mut()
            .builder_mut()
            .func_body();
        // A name outside the memory is ignored, as it is in a run that is not profiled.
        let heap = module.memories.get(heap_id);
        address.push_as_i64(code);
        push_memory_bytes(code, heap);
        code.binop(BinaryOp::I64GtU);
        given.push_as_i64(code);
        push_memory_bytes(code, heap);
        address.push_as_i64(code);
        code.binop(BinaryOp::I64Sub)
            .binop(BinaryOp::I64GtU)
            .binop(BinaryOp::I32Or);
        code.if_else(None, |outside| _ = outside.return_(), |_| {});

        for _ in 0..2 {
            given.push_as_i64(code);
            code.i64_const(event::LONGEST_MARK.into());
        }
        code.binop(BinaryOp::I64LtU)
            .select(None)
            .local_set(length.local);
        log.load_cursor(code, cursor);
        log.write_notice(code, cursor, event::MARK, length);
        push_length(code.local_get(cursor).local_get(address.local));
        code.memory_copy(heap_id, log.memory);
        push_length(code.local_get(cursor));
        code.binop(BinaryOp::I32Add)
            .i32_const(WORD as i32 - 1)
            .binop(BinaryOp::I32Add);
        code.i32_const(-(WORD as i32))
            .binop(BinaryOp::I32And)
            .local_set(cursor);
        // Ending the batch gives the mark its time.
        log.publish(code, cursor);
        code.call(log.flush);
    }
    Ok(())
}
