//! Logs how a run of interpreted frames differs from the one that was last logged for its slot.

use walrus::ir::{BinaryOp, InstrSeqId, UnaryOp};
use walrus::{FunctionBuilder, FunctionId, InstrSeqBuilder, LocalId, Module, ValType};

use super::tables::{
    self, DEFINED_ADDRESS, DEFINED_VERSION, FOUND_FRAMES, FRAME_BYTES, FRAME_FIELDS, LOGGED_FRAMES,
    LOGGED_LENGTH, LOGGED_SLOT, LONGEST_RUN, Reader,
};
use crate::instrument::emit::edit::{if_nonzero, if_zero};
use crate::instrument::emit::log::WORD;
use crate::instrument::emit::log_writer::LogWriter;
use crate::toolchain::{FrameLocals, Interpreter};
use crate::wire::event;

/// Adds a function that takes the slot of a run, its innermost frame, and the frame outside it.
pub fn add(
    module: &mut Module,
    reader: Reader,
    interpreter: &dyn Interpreter,
    define_code: FunctionId,
) -> FunctionId {
    let writer = LogWriter::new(reader.log, &mut module.locals);
    let mut local = || module.locals.add(ValType::I32);
    let run = RunLogger {
        reader,
        interpreter,
        define_code,
        writer,
        slot: local(),
        frame: local(),
        outside: local(),
        fields: [local(), local(), local()],
        found_bytes: local(),
        steps: local(),
        entry: local(),
        kept_bytes: local(),
    };
    let mut builder = FunctionBuilder::new(&mut module.types, &[ValType::I32; 3], &[]);
    let code = &mut builder.func_body();
    run.read_frames(code);
    run.pass_over_unchanged(code);
    // if no frame is new && kept_bytes == entry.length { return }
    run.push_logged_length(code);
    code.local_get(run.kept_bytes).binop(BinaryOp::I32Xor);
    code.local_get(run.found_bytes).binop(BinaryOp::I32Or);
    if_zero(code, |code| _ = code.return_());
    run.log_start(code);
    run.log_new_frames(code);
    builder.finish(vec![run.slot, run.frame, run.outside], &mut module.funcs)
}

struct RunLogger<'a> {
    reader: Reader<'a>,
    interpreter: &'a dyn Interpreter,
    define_code: FunctionId,
    writer: LogWriter<'a>,
    slot: LocalId,
    frame: LocalId,
    outside: LocalId,
    /// A frame's code, version and position.
    fields: [LocalId; 3],
    /// The size of the frames that were found, and have not been dealt with.
    found_bytes: LocalId,
    steps: LocalId,
    /// The position of the slot's entry among the logged runs.
    entry: LocalId,
    /// The size of the frames at the start of that entry which are right.
    kept_bytes: LocalId,
}

impl RunLogger<'_> {
    fn read_frames(&self, code: &mut InstrSeqBuilder) {
        let Self {
            interpreter, frame, ..
        } = *self;
        let [address, version, position] = self.fields;
        let locals = FrameLocals {
            address: frame,
            code: address,
        };
        let load = &|code: &mut InstrSeqBuilder, offset| self.reader.load(code, offset);
        repeat(code, |code, leave| {
            // if frame == outside || frame == 0 { break }
            code.local_get(frame).local_get(self.outside);
            code.binop(BinaryOp::I32Eq).br_if(leave);
            code.local_get(frame).unop(UnaryOp::I32Eqz).br_if(leave);
            // if ++steps == LONGEST_RUN { add a frame of zeros; break }
            add_to(code, self.steps, 1);
            code.local_get(self.steps).i32_const(LONGEST_RUN as i32);
            if_nonzero(code.binop(BinaryOp::I32Eq), |code| {
                for field in self.fields {
                    code.i32_const(0).local_set(field);
                }
                self.add_found(code);
                code.br(leave);
            });

            interpreter.push_code(code, load, frame);
            code.local_set(address);
            interpreter.push_position(code, load, locals);
            code.local_set(position);
            interpreter.push_is_hidden(code, load, locals, position);
            if_zero(code, |code| {
                interpreter.push_version(code, load, address);
                code.local_set(version);
                self.add_found(code);
            });
            interpreter.push_outer_frame(code, load, frame);
            code.local_set(frame);
        });
    }

    fn add_found(&self, code: &mut InstrSeqBuilder) {
        for (local, field) in self.fields.into_iter().zip(FRAME_FIELDS) {
            code.local_get(self.found_bytes).local_get(local);
            self.reader.log.store_word(code, FOUND_FRAMES + field);
        }
        add_to(code, self.found_bytes, FRAME_BYTES as i32);
    }

    /// Sets the fields to those of the outermost frame that has not been dealt with.
    fn load_outermost(&self, code: &mut InstrSeqBuilder) {
        for (local, field) in self.fields.into_iter().zip(FRAME_FIELDS) {
            code.local_get(self.found_bytes);
            self.reader
                .log
                .load_word(code, FOUND_FRAMES - FRAME_BYTES + field);
            code.local_set(local);
        }
    }

    fn pass_outermost(&self, code: &mut InstrSeqBuilder) {
        add_to(code, self.found_bytes, -(FRAME_BYTES as i32));
        add_to(code, self.kept_bytes, FRAME_BYTES as i32);
    }

    fn pass_over_unchanged(&self, code: &mut InstrSeqBuilder) {
        let log = self.reader.log;
        tables::push_logged_run(code, self.slot);
        log.load_word(code.local_tee(self.entry), LOGGED_SLOT);
        // An entry that is another slot's gets a length that no run has.
        if_nonzero(code.local_get(self.slot).binop(BinaryOp::I32Ne), |code| {
            log.store_word(code.local_get(self.entry).local_get(self.slot), LOGGED_SLOT);
            log.store_word(code.local_get(self.entry).i32_const(-1), LOGGED_LENGTH);
        });
        repeat(code, |code, leave| {
            // if found_bytes == 0 || entry.length <= kept_bytes { break }
            code.local_get(self.found_bytes)
                .unop(UnaryOp::I32Eqz)
                .br_if(leave);
            self.push_logged_length(code);
            code.local_get(self.kept_bytes)
                .binop(BinaryOp::I32LeS)
                .br_if(leave);
            self.load_outermost(code);
            for (local, field) in self.fields.into_iter().zip(FRAME_FIELDS) {
                self.push_next_logged(code);
                log.load_word(code, LOGGED_FRAMES + field);
                code.local_get(local).binop(BinaryOp::I32Ne).br_if(leave);
            }
            self.pass_outermost(code);
        });
    }

    fn push_logged_length(&self, code: &mut InstrSeqBuilder) {
        self.reader
            .log
            .load_word(code.local_get(self.entry), LOGGED_LENGTH);
    }

    fn push_next_logged(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.entry).local_get(self.kept_bytes);
        code.binop(BinaryOp::I32Add);
    }

    /// The hook may throw, when the stack overflows. So the entry never says more than the log has.
    fn store_length(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.entry).local_get(self.kept_bytes);
        self.reader.log.store_word(code, LOGGED_LENGTH);
    }

    fn log_start(&self, code: &mut InstrSeqBuilder) {
        let [depth, frames_kept, _] = self.fields;
        // depth = slot / WORD + 1; frames_kept = kept_bytes / FRAME_BYTES
        code.local_get(self.slot).i32_const(WORD as i32);
        code.binop(BinaryOp::I32DivU).local_set(depth);
        add_to(code, depth, 1);
        code.local_get(self.kept_bytes)
            .i32_const(FRAME_BYTES as i32);
        code.binop(BinaryOp::I32DivU).local_set(frames_kept);
        self.writer.begin(code);
        self.writer
            .write_split_notice(code, event::INTERPRETED_RUN, depth, frames_kept);
        self.store_length(code);
        self.writer.commit(code);
    }

    fn log_new_frames(&self, code: &mut InstrSeqBuilder) {
        let [address, _, position] = self.fields;
        repeat(code, |code, leave| {
            code.local_get(self.found_bytes)
                .unop(UnaryOp::I32Eqz)
                .br_if(leave);
            self.load_outermost(code);
            if_nonzero(code.local_get(address), |code| {
                self.define_unless_known(code)
            });
            for (local, field) in self.fields.into_iter().zip(FRAME_FIELDS) {
                self.push_next_logged(code);
                self.reader
                    .log
                    .store_word(code.local_get(local), LOGGED_FRAMES + field);
            }
            self.pass_outermost(code);
            self.writer.begin(code);
            self.writer
                .write_split_notice(code, event::INTERPRETED_FRAME, address, position);
            self.store_length(code);
            self.writer.commit(code);
        });
    }

    fn define_unless_known(&self, code: &mut InstrSeqBuilder) {
        let [address, version, _] = self.fields;
        for (local, field) in [(address, DEFINED_ADDRESS), (version, DEFINED_VERSION)] {
            tables::push_defined(code, address);
            self.reader.log.load_word(code, field);
            code.local_get(local).binop(BinaryOp::I32Ne);
        }
        if_nonzero(code.binop(BinaryOp::I32Or), |code| {
            code.local_get(address)
                .local_get(version)
                .call(self.define_code);
        });
    }
}

/// Writes a loop that goes on until its body branches to the block that it is given.
fn repeat(code: &mut InstrSeqBuilder, body: impl FnOnce(&mut InstrSeqBuilder, InstrSeqId)) {
    code.block(None, |code| {
        let leave = code.id();
        code.loop_(None, |code| {
            let again = code.id();
            body(code, leave);
            code.br(again);
        });
    });
}

fn add_to(code: &mut InstrSeqBuilder, local: LocalId, amount: i32) {
    code.local_get(local).i32_const(amount);
    code.binop(BinaryOp::I32Add).local_set(local);
}
