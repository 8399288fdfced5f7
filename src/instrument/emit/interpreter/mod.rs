//! Puts the frames of an interpreted program into the stacks of its interpreter.
//!
//! One call of the interpreter's evaluator runs any number of the program's frames: a *run*. The
//! evaluator pushes one more frame for that, below its own. Before an event logs a changed frame of
//! the evaluator, the run is read from the guest's memory, and its changes are logged.
//!
//! ```text
//! shadow stack   main  RUN  evaluator  sorted  RUN  evaluator  malloc
//!                       │                       └─ by_age, line 4
//!                       └─ <module>, line 20;  report, line 9
//! ```
//!
//! | Part | What it adds |
//! | --- | --- |
//! | here | The evaluator's frame, and the search for changed runs |
//! | [`runs`] | The function that logs one run |
//! | [`codes`] | The function that defines a piece of code when it is first met |
//! | [`tables`] | What those remember, in the log memory |

mod codes;
mod runs;
mod tables;

use std::ops::Range;

use anyhow::{Context, Result};
use walrus::ir::{BinaryOp, Block, InstrSeqType, UnaryOp};
use walrus::{FunctionBuilder, FunctionId, InstrSeqBuilder, Module, ValType};

use super::edit::{defined_function, if_zero};
use super::enclose::detach_body;
use super::log::{Log, WORD};
use crate::instrument::manifest::CallSite;
use crate::module::BodyRange;
use crate::toolchain::Interpreter;
use crate::wire::SiteId;
use crate::wire::event::{self, INTERPRETER_SITE};
use crate::wire::log_memory::STACK_START;
use tables::{OUTER_FRAME, Reader, THREAD};

/// It comes before any pass that writes an event with a stack. `evaluator` is that function's body.
pub fn add_logging(
    module: &mut Module,
    log: &mut Log,
    interpreter: &dyn Interpreter,
    evaluator: BodyRange,
    sites: &[CallSite],
) -> Result<()> {
    let reader = Reader::new(module, log).context("the interpreter has no memory")?;
    let define_code = codes::add(module, reader, interpreter);
    let log_run = runs::add(module, reader, interpreter, define_code);
    // Sites are numbered by function.
    let is_evaluators = |site: &&CallSite| evaluator.contains(site.offset);
    let first = sites.iter().take_while(|it| !is_evaluators(it)).count();
    let count = sites[first..].iter().take_while(is_evaluators).count();
    let own_sites = first as u32..(first + count) as u32;
    let search = add_search(module, reader, interpreter, own_sites, log_run);
    log.log_interpreted = Some(search);
    Ok(())
}

/// Has the evaluator push the frame of its run. It comes after the shadow stack's pass.
pub fn add_frame(
    module: &mut Module,
    log: &Log,
    interpreter: &dyn Interpreter,
    evaluator: FunctionId,
) -> Result<()> {
    let reader = Reader::new(module, log).context("the interpreter has no memory")?;
    let results = module
        .types
        .results(module.funcs.get(evaluator).ty())
        .to_vec();
    let results = InstrSeqType::new(&mut module.types, &[], &results);
    let body = detach_body(module, evaluator, results);
    let slot = module.locals.add(ValType::I32);
    let function = defined_function(&mut module.funcs, evaluator);
    let thread = function.args.first().copied();
    let thread = thread.filter(|&it| module.locals.get(it).ty() == ValType::I32);
    let thread = thread.context("the interpreter's evaluator takes no thread")?;
    let code = &mut function.builder_mut().func_body();
    log.save_top(code, slot);
    log.push_frame(code, slot, INTERPRETER_SITE);
    // activations[slot] = (the innermost frame outside the run, thread)
    reader.refresh(code);
    tables::push_activation(code, slot);
    interpreter.push_innermost_frame(code, &|code, offset| reader.load(code, offset), thread);
    log.store_word(code, OUTER_FRAME);
    tables::push_activation(code, slot);
    log.store_word(code.local_get(thread), THREAD);
    code.instr(Block { seq: body });
    log.restore_top(code, slot);
    Ok(())
}

/// Adds a function that takes the top of the shadow stack, and logs the run of each call of the
/// evaluator among the changed frames.
fn add_search(
    module: &mut Module,
    reader: Reader,
    interpreter: &dyn Interpreter,
    evaluator_sites: Range<u32>,
    log_run: FunctionId,
) -> FunctionId {
    let log = reader.log;
    let [slot, frame, innermost] = [(); 3].map(|()| module.locals.add(ValType::I32));
    let thread = module.locals.add(ValType::I32);
    let mut builder = FunctionBuilder::new(&mut module.types, &[ValType::I32], &[]);
    let code = &mut builder.func_body();
    let done = code.id();
    let step_down = |code: &mut InstrSeqBuilder| {
        code.local_get(slot).i32_const(WORD as i32);
        code.binop(BinaryOp::I32Sub).local_set(slot);
    };
    code.loop_(None, |code| {
        let next_frame = code.id();
        // if (frame = stack[slot - WORD]) == 0 { return }; slot -= WORD
        log.load_word(code.local_get(slot), STACK_START - WORD);
        code.local_tee(frame).unop(UnaryOp::I32Eqz).br_if(done);
        step_down(code);
        // if frame is not the evaluator's { continue }
        code.local_get(frame)
            .i32_const(frame_of(SiteId(evaluator_sites.start)));
        code.binop(BinaryOp::I32Sub);
        code.i32_const((evaluator_sites.len() << event::TAG_BITS) as i32);
        code.binop(BinaryOp::I32GeU).br_if(next_frame);

        // slot -= WORD; stack[slot] = FRAME INTERPRETER_SITE
        step_down(code);
        code.local_get(slot).i32_const(frame_of(INTERPRETER_SITE));
        log.store_word(code, STACK_START);
        // The innermost run ends where its thread is, and each other where the next began.
        if_zero(code.local_get(thread), |code| {
            reader.refresh(code);
            tables::push_activation(code, slot);
            log.load_word(code, THREAD);
            code.local_set(thread);
            interpreter.push_innermost_frame(
                code,
                &|code, offset| reader.load(code, offset),
                thread,
            );
            code.local_set(innermost);
        });
        code.local_get(slot).local_get(innermost);
        tables::push_activation(code, slot);
        log.load_word(code, OUTER_FRAME);
        code.local_tee(innermost).call(log_run).br(next_frame);
    });
    builder.finish(vec![slot], &mut module.funcs)
}

fn frame_of(site: SiteId) -> i32 {
    event::header(event::FRAME, site.0) as i32
}
