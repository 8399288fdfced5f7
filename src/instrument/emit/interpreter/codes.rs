//! Defines a piece of code in the log: its name, its file and its lines.

use walrus::ir::BinaryOp;
use walrus::{FunctionBuilder, FunctionId, InstrSeqBuilder, LocalId, Module, ValType};

use super::tables::{self, DEFINED_ADDRESS, DEFINED_VERSION, Reader};
use crate::instrument::emit::log_writer::LogWriter;
use crate::toolchain::{Interpreter, Part, PartLocals};
use crate::wire::event;
use crate::wire::interpreted::LONGEST_CODE_PART;

/// Adds a function that takes the address and the version of some code, and defines it.
pub fn add(module: &mut Module, reader: Reader, interpreter: &dyn Interpreter) -> FunctionId {
    let log = reader.log;
    let [address, version, start, length, detail] =
        [(); 5].map(|()| module.locals.add(ValType::I32));
    let found = PartLocals {
        start,
        length,
        detail,
    };
    let writer = LogWriter::new(log, &mut module.locals);
    let mut builder = FunctionBuilder::new(&mut module.types, &[ValType::I32; 2], &[]);
    let code = &mut builder.func_body();
    for part in [Part::Name, Part::File, Part::Lines] {
        interpreter.find_part(
            code,
            &|code, offset| reader.load(code, offset),
            address,
            part,
            found,
        );
        // The part must lie inside the memory, and fit into the log.
        limit(code, start, |code| _ = code.global_get(reader.last_word));
        limit(code, length, |code| {
            _ = code.i32_const(LONGEST_CODE_PART as i32)
        });
        limit(code, length, |code| {
            code.global_get(reader.last_word).local_get(start);
            code.binop(BinaryOp::I32Sub);
        });
        writer.begin(code);
        writer.write_split_notice(code, event::CODE_PART, length, detail);
        writer.write_bytes(code, reader.heap, start, length);
        writer.commit(code);
    }
    writer.begin(code);
    code.i32_const(0).local_set(detail);
    writer.write_split_notice(code, event::CODE, address, detail);
    writer.commit(code);
    for (local, field) in [(address, DEFINED_ADDRESS), (version, DEFINED_VERSION)] {
        tables::push_defined(code, address);
        log.store_word(code.local_get(local), field);
    }
    builder.finish(vec![address, version], &mut module.funcs)
}

/// Lowers a local to the value that `push_limit` gives, if it is above that.
fn limit(code: &mut InstrSeqBuilder, local: LocalId, push_limit: impl Fn(&mut InstrSeqBuilder)) {
    push_limit(code.local_get(local));
    push_limit(code.local_get(local));
    code.binop(BinaryOp::I32LtU).select(None).local_set(local);
}
