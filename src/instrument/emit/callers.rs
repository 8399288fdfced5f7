//! Lets a stack go on into the JavaScript that has called the guest.
//!
//! Capturing JavaScript's frames takes microseconds, and most calls allocate nothing. So an entry
//! point only pushes a frame that stands for its caller. Before the first event that would log such
//! a frame, the guest calls the hook, and the host writes the caller's own site over it.
//!
//! ```text
//!                                      shadow stack              is_due
//! JavaScript calls entry point 3       ENTRY 3                   1
//! that calls an import, at site 7      ENTRY 3, 7                1
//! which calls back entry point 5       ENTRY 3, 7, ENTRY 5       1
//! that allocates at site 9, and asks   CALLER 0, 7, CALLER 1, 9  0
//! ```
//!
//! Even asking takes as long as a small call. So the host can have a busy entry point skip its next
//! few calls, which then get their frame without it.
//!
//! Nothing is pushed until the host sets [`CALLER_MODE`], so a host that knows nothing of callers
//! gets the same events as ever.

use walrus::ir::{BinaryOp, UnaryOp};
use walrus::{FunctionBuilder, FunctionId, InstrSeqBuilder, LocalId, Module, ValType};

use super::edit::{add_variable, if_nonzero};
use super::log::{CallerRequest, Log, WORD};
use super::recovery::Recovery;
use crate::wire::event::{self, FIRST_ENTRY_SITE, NO_CALLER_SITE, UNKNOWN_CALLER_SITE};
use crate::wire::log_memory::{
    ASK_FOR_CALLER, ASKING_TOP, CALLER_MODE, SKIP_WORDS, SKIPS_START, STACK_START,
};

/// It comes before any pass that writes an event with a stack.
pub fn add_request(module: &mut Module, log: &mut Log) {
    let is_due = add_variable(module);
    let top = module.locals.add(ValType::I32);
    let mut builder = FunctionBuilder::new(&mut module.types, &[ValType::I32], &[]);
    let code = &mut builder.func_body();
    // is_due = 0; memory[ASKING_TOP] = top; flush()
    code.i32_const(0).global_set(is_due);
    code.i32_const(0).local_get(top);
    log.store_word(code, ASKING_TOP);
    code.call(log.flush);
    let ask = builder.finish(vec![top], &mut module.funcs);
    log.callers = Some(CallerRequest { is_due, ask });
}

/// The function with which entry points push the frames of their callers.
#[derive(Clone, Copy)]
pub(super) struct CallerFrames(FunctionId);

impl CallerFrames {
    /// Adds nothing unless the module has the request.
    pub fn add_to(module: &mut Module, log: &Log, recovery: Recovery) -> Option<Self> {
        let chooser = FrameChooser {
            log,
            request: log.callers?,
            recovery,
            frame: module.locals.add(ValType::I32),
            skips_offset: module.locals.add(ValType::I32),
            word: module.locals.add(ValType::I32),
        };
        let mut builder = FunctionBuilder::new(&mut module.types, &[ValType::I32; 2], &[]);
        let code = &mut builder.func_body();
        let done = code.id();
        // if (word = memory[CALLER_MODE]) == 0 { return }
        code.i32_const(0);
        log.load_word(code, CALLER_MODE);
        code.local_tee(chooser.word)
            .unop(UnaryOp::I32Eqz)
            .br_if(done);
        code.block(None, |code| {
            chooser.pass_through_if_told(code);
            chooser.skip_if_told(code);
            chooser.ask(code);
        });
        // stack[top] = frame; top += WORD
        code.global_get(log.stack_top).local_get(chooser.frame);
        log.store_word(code, STACK_START);
        code.global_get(log.stack_top).i32_const(WORD as i32);
        code.binop(BinaryOp::I32Add).global_set(log.stack_top);
        let parameters = vec![chooser.frame, chooser.skips_offset];
        Some(Self(builder.finish(parameters, &mut module.funcs)))
    }

    /// Writes the call with which the entry point of this number starts.
    pub fn push(self, code: &mut InstrSeqBuilder, entry: u32) {
        code.i32_const(frame_of(FIRST_ENTRY_SITE.0 + 2 * entry));
        code.i32_const((entry % SKIP_WORDS * WORD) as i32);
        code.call(self.0);
    }
}

fn frame_of(site: u32) -> i32 {
    event::header(event::FRAME, site) as i32
}

/// Writes the steps that choose the frame to push. One that has chosen skips the rest of its block.
struct FrameChooser<'a> {
    log: &'a Log,
    request: CallerRequest,
    recovery: Recovery,
    /// Starts as the entry point's own frame.
    frame: LocalId,
    /// How far the entry point's word lies from [`SKIPS_START`].
    skips_offset: LocalId,
    /// Starts as the mode.
    word: LocalId,
}

impl FrameChooser<'_> {
    fn pass_through_if_told(&self, code: &mut InstrSeqBuilder) {
        let chosen = code.id();
        // if word != ASK_FOR_CALLER { memory[CALLER_MODE] = ASK_FOR_CALLER; frame = NO_CALLER }
        code.local_get(self.word).i32_const(ASK_FOR_CALLER as i32);
        if_nonzero(code.binop(BinaryOp::I32Ne), |code| {
            code.i32_const(0).i32_const(ASK_FOR_CALLER as i32);
            self.log.store_word(code, CALLER_MODE);
            code.i32_const(frame_of(NO_CALLER_SITE.0));
            code.local_set(self.frame).br(chosen);
        });
    }

    fn skip_if_told(&self, code: &mut InstrSeqBuilder) {
        let chosen = code.id();
        // if (word = skips[entry]) >= 2 { skips[entry] = word - 2; ... }
        code.local_get(self.skips_offset);
        self.log.load_word(code, SKIPS_START);
        code.local_tee(self.word).i32_const(2);
        if_nonzero(code.binop(BinaryOp::I32GeU), |code| {
            code.local_get(self.skips_offset);
            code.local_get(self.word).i32_const(2);
            code.binop(BinaryOp::I32Sub);
            self.log.store_word(code, SKIPS_START);
            // frame = word & is_running ? NO_CALLER : UNKNOWN_CALLER
            code.i32_const(frame_of(NO_CALLER_SITE.0));
            code.i32_const(frame_of(UNKNOWN_CALLER_SITE.0));
            self.recovery.push_is_running(code, self.log);
            code.local_get(self.word).binop(BinaryOp::I32And);
            code.select(None).local_set(self.frame).br(chosen);
        });
    }

    fn ask(&self, code: &mut InstrSeqBuilder) {
        // is_due = 1; frame += is_running << TAG_BITS
        code.i32_const(1).global_set(self.request.is_due);
        self.recovery.push_is_running(code, self.log);
        code.i32_const(event::TAG_BITS as i32);
        code.binop(BinaryOp::I32Shl).local_get(self.frame);
        code.binop(BinaryOp::I32Add).local_set(self.frame);
    }
}
