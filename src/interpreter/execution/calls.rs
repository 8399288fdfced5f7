//! Calls of every kind.

use super::memset::LONG_FILL;
use super::{Event, Execution, Frame, Label};
use crate::interpreter::Trap;
use crate::module::FunctionIndex;

const DEEPEST_CALL: usize = 200;

impl Execution<'_, '_> {
    pub(super) fn enter(&mut self, function: FunctionIndex) -> Result<(), Trap> {
        let program = self.instance.program;
        if function.0 < program.layout.imported_functions {
            let signature = program.layout.signature(function).ok_or(Trap)?;
            let height = self.height_below(signature.params().len())?;
            self.stack.truncate(height);
            self.stack.resize(height + signature.results().len(), 0);
            return Ok(());
        }
        let code = program.code(function).ok_or(Trap)?;
        if self.frames.len() == DEEPEST_CALL || code.instructions.is_empty() {
            return Err(Trap);
        }
        self.burn(code.locals as u64 / 16)?;
        let height = self.height_below(code.parameters)?;
        let mut locals = self.stack.split_off(height);
        if let [address, byte, length] = locals[..]
            && length as u64 >= LONG_FILL
            && self.is_memset(function)
        {
            self.stack.resize(height + code.results, address);
            return self.fill(address as u64, byte as u8, length as u64);
        }
        locals.resize(code.locals, 0);
        let body = Label {
            position: code.instructions.len() - 1,
            is_loop: false,
            height,
            values: code.results,
        };
        self.record(Event::Enter(function));
        self.frames.push(Frame {
            code,
            next: 0,
            locals,
            labels: vec![body],
        });
        Ok(())
    }

    /// Runs as a call and then a return, so that the events show who called whom.
    pub(super) fn tail_call(&mut self, callee: FunctionIndex) -> Result<(), Trap> {
        let signature = self.instance.program.layout.signature(callee);
        let parameters = signature.ok_or(Trap)?.params().len();
        let frame = self.frame();
        let body = frame.labels[0];
        frame.labels.truncate(1);
        frame.next = body.position;
        self.keep_top(parameters, body.height)?;
        self.enter(callee)
    }

    pub(super) fn pop_callee(&mut self, type_index: u32) -> Result<FunctionIndex, Trap> {
        let program = self.instance.program;
        let callee = program.table_entry(self.pop()? as u64).ok_or(Trap)?;
        let expected = program.arity(type_index).ok_or(Trap)?;
        let found = program.layout.signature(callee).ok_or(Trap)?;
        if found.params().len() != expected.parameters || found.results().len() != expected.results
        {
            return Err(Trap);
        }
        Ok(callee)
    }
}
