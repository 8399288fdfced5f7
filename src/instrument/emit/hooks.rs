//! Makes each allocator function log what it does.
//!
//! The function is changed where it is defined, so every way of reaching it is seen: a call, a
//! table, a tail call or the host. Its body becomes a block, with our code before and after it.
//! A `malloc` that nests becomes the following, and one that does not lacks the starred lines:
//!
//! ```text
//!   entry_top = top
//!   kept_size = size                                  the body may overwrite its parameters
//! * was_nested = in_allocator;  in_allocator = 1
//!   result = { the body }
//! * in_allocator = was_nested;  top = entry_top       also if the body throws
//! * if !was_nested:
//!       if result != 0: log the changed frames below entry_top, result and kept_size
//!   return result
//! ```
//!
//! So of nested hooks only the outermost logs, and it logs the stack that it was called with.
//! A hook that an arena calls logs a chunk instead. [`super::hook_events`] has what each kind of function logs.

use walrus::ir::{
    BinaryOp, Block, InstrSeqId, InstrSeqType, LegacyCatch, Try, TryTable, TryTableCatch,
};
use walrus::{FunctionId, InstrSeqBuilder, LocalId, Module, RefType, ValType};

use super::edit::defined_function;
use super::enclose::detach_body;
use super::guest_stack::GuestStack;
use super::hook_events::{Arguments, HookEvents, LogsAs};
use super::log::Log;
use super::log_writer::LogWriter;
use super::operands::Operand;
use super::reports::Reporter;
use crate::instrument::plan::{CallGraph, Handlers, Hook, Layer, Plan};

/// The values of `in_allocator` while a hook runs.
const IN_ALLOCATOR: i32 = 1;
/// No hook but an arena's is running.
const IN_ARENA: i32 = 2;

pub fn wrap(module: &mut Module, graph: &CallGraph, plan: &Plan, log: &Log, reporter: Reporter) {
    // An engine that runs the module knows the kind of handler that the module has.
    let handlers = graph.bodies.values().find_map(|body| body.handlers);
    for (&function, hook) in &plan.hooks {
        wrap_function(module, graph.ids[function], hook, handlers, log, reporter);
    }
}

fn wrap_function(
    module: &mut Module,
    id: FunctionId,
    hook: &Hook,
    handlers: Option<Handlers>,
    log: &Log,
    reporter: Reporter,
) {
    let heap = log.heap(module).map_or(log.memory, |memory| memory.id());
    let stack = GuestStack::find(module).filter(|_| hook.role.may_serve_stack);
    let results = module.types.results(module.funcs.get(id).ty()).to_vec();
    let body_type = InstrSeqType::new(&mut module.types, &[], &results);
    let body = detach_body(module, id, body_type);

    let function = defined_function(&mut module.funcs, id);
    let parameters = function.args.clone();
    let code = &mut function.builder_mut().func_body();
    let locals = &mut module.locals;
    let wrapper = Wrapper {
        log,
        hook,
        body,
        body_type,
        was_nested: hook.nests.then(|| locals.add(ValType::I32)),
        entry_top: locals.add(ValType::I32),
    };
    let events = HookEvents {
        log,
        hook,
        heap,
        top: wrapper.entry_top,
        stack,
        writer: LogWriter::new(log, locals),
        reporter,
        arguments: Arguments::keep(code, locals, &parameters, hook),
        logs_as: LogsAs::Blocks,
    };
    let chunk_events = HookEvents {
        logs_as: LogsAs::Chunks,
        arguments: events.arguments.clone(),
        ..events
    };

    wrapper.enter(code);
    wrapper.if_counted(code, |code| events.before_body(code, locals));
    wrapper.if_called_by_arena(code, |code| chunk_events.before_body(code, locals));
    wrapper.run_body(code, handlers);
    wrapper.leave(code);
    if hook.role.operation.allocates()
        && let Some(&result_type) = results.first()
    {
        // The result stays on the operand stack, to be returned.
        let result = Operand::new(locals, result_type);
        code.local_tee(result.local);
        wrapper.if_counted(code, |code| events.after_body(code, locals, result));
        wrapper.if_called_by_arena(code, |code| chunk_events.after_body(code, locals, result));
    }
}

/// Writes the code that tells an outer hook from a nested one.
struct Wrapper<'a> {
    log: &'a Log,
    hook: &'a Hook,
    /// The function's own code, as a block.
    body: InstrSeqId,
    body_type: InstrSeqType,
    /// Holds whether another hook was running on entry. Absent if the hook does not nest.
    was_nested: Option<LocalId>,
    /// Holds the shadow stack's top on entry.
    entry_top: LocalId,
}

impl Wrapper<'_> {
    fn enter(&self, code: &mut InstrSeqBuilder) {
        self.log.save_top(code, self.entry_top);
        if let Some(was_nested) = self.was_nested {
            // was_nested = in_allocator
            code.global_get(self.log.in_allocator).local_set(was_nested);
            if let Layer::Arena { .. } = self.hook.layer {
                // in_allocator = was_nested ? was_nested : IN_ARENA
                code.local_get(was_nested).i32_const(IN_ARENA);
                code.local_get(was_nested).select(None);
            } else {
                code.i32_const(IN_ALLOCATOR);
            }
            code.global_set(self.log.in_allocator);
        }
    }

    fn leave(&self, code: &mut InstrSeqBuilder) {
        if let Some(was_nested) = self.was_nested {
            // in_allocator = was_nested; top = entry_top
            code.local_get(was_nested).global_set(self.log.in_allocator);
            self.log.restore_top(code, self.entry_top);
        }
    }

    /// Appends a block that runs only if the call counts. `write` fills it, and may branch to it to
    /// skip the rest.
    fn if_counted(&self, code: &mut InstrSeqBuilder, write: impl FnOnce(&mut InstrSeqBuilder)) {
        code.block(None, |code| {
            if let Some(was_nested) = self.was_nested
                && !self.hook.role.counts_nested
            {
                let skip = code.id();
                code.local_get(was_nested).br_if(skip);
            }
            write(code);
        });
    }

    /// As [`Self::if_counted`], for a call by which an arena takes or gives back a chunk.
    fn if_called_by_arena(
        &self,
        code: &mut InstrSeqBuilder,
        write: impl FnOnce(&mut InstrSeqBuilder),
    ) {
        let (Layer::BeneathArena, Some(was_nested)) = (self.hook.layer, self.was_nested) else {
            return;
        };
        code.block(None, |code| {
            let skip = code.id();
            // if was_nested != IN_ARENA { skip }
            code.local_get(was_nested).i32_const(IN_ARENA);
            code.binop(BinaryOp::I32Ne).br_if(skip);
            write(code);
        });
    }

    /// If the module can catch an exception that leaves the body, the flag must not stay set.
    /// `handlers` is the kind of handler that the module has.
    fn run_body(&self, code: &mut InstrSeqBuilder, handlers: Option<Handlers>) {
        match handlers {
            Some(Handlers::TryTable) if self.hook.nests => self.run_body_in_try_table(code),
            Some(Handlers::Legacy) if self.hook.nests => self.run_body_in_legacy_try(code),
            _ => {
                code.instr(Block { seq: self.body });
            }
        }
    }

    fn run_body_in_try_table(&self, code: &mut InstrSeqBuilder) {
        // returned: { caught: { try_table (catch_all_ref caught) { body }; br returned }
        //             leave; throw_ref }
        code.block(self.body_type, |code| {
            let returned = code.id();
            code.block(ValType::Ref(RefType::EXNREF), |code| {
                let caught = code.id();
                code.instr(TryTable {
                    seq: self.body,
                    catches: vec![TryTableCatch::CatchAllRef { label: caught }],
                });
                code.br(returned);
            });
            self.leave(code);
            code.throw_ref();
        });
    }

    fn run_body_in_legacy_try(&self, code: &mut InstrSeqBuilder) {
        // try { block { body } } catch_all { leave; rethrow }
        let mut guarded = code.dangling_instr_seq(self.body_type);
        let guarded = guarded.instr(Block { seq: self.body }).id();
        let mut handler = code.dangling_instr_seq(self.body_type);
        self.leave(&mut handler);
        let handler = handler.rethrow(0).id();
        code.instr(Try {
            seq: guarded,
            catches: vec![LegacyCatch::CatchAll { handler }],
        });
    }
}
