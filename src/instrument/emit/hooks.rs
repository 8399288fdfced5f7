//! Makes each allocator function log what it does.
//!
//! The function is changed where it is defined, so every way of reaching it is seen.

use walrus::ir::{
    BinaryOp, Block, InstrSeqId, InstrSeqType, LegacyCatch, Try, TryTable, TryTableCatch,
};
use walrus::{FunctionId, InstrSeqBuilder, LocalId, Module, ModuleLocals, RefType, ValType};

use super::enclose::detach_body;
use super::log_writer::{Log, Operand};
use super::operands::{add_bias, load_on_success, multiply, pack, widen};
use crate::instrument::plan::{CallGraph, Handlers, Hook, Plan};
use crate::toolchain::{Operation, Role};
use crate::wire::event;

pub fn wrap(module: &mut Module, graph: &CallGraph, plan: &Plan, log: &Log) {
    let handlers = graph.bodies.values().find_map(|body| body.handlers);
    for (&function, hook) in &plan.hooks {
        wrap_one(module, graph.ids[function], hook, handlers, log);
    }
}

fn wrap_one(
    module: &mut Module,
    id: FunctionId,
    hook: &Hook,
    handlers: Option<Handlers>,
    log: &Log,
) {
    let heap = module
        .memories
        .iter()
        .next()
        .map_or(log.memory, |memory| memory.id());
    let function = module.funcs.get_mut(id).kind.unwrap_local_mut();
    let results = module.types.results(function.ty()).to_vec();
    let block_type = InstrSeqType::new(&mut module.types, &[], &results);
    let body = detach_body(function, block_type);

    let locals = &mut module.locals;
    let parameters = function.args.clone();
    let code = &mut function.builder_mut().func_body();
    let Role {
        operation,
        bias,
        size_bias,
        counts_nested,
        ..
    } = hook.role;
    let nested = hook.nests.then(|| locals.add(ValType::I32));
    let wrapper = Wrapper {
        log,
        top: locals.add(ValType::I32),
        cursor: locals.add(ValType::I32),
        nested,
        counts_nested,
        traces_free: hook.traces_free,
    };
    // The body may overwrite its parameters.
    let keep = |position: usize| {
        let copy = Operand::new(locals, locals.get(parameters[position]).ty());
        code.local_get(parameters[position]).local_set(copy.local);
        copy
    };
    let kept: Vec<_> = operation.parameters().into_iter().map(keep).collect();

    wrapper.enter(code);
    wrapper.if_counted(code, |code| match operation {
        Operation::Count { .. } => {
            wrapper.event(code, |code| wrapper.write_allocation(code, locals, &kept))
        }
        Operation::NoteSize { .. } => _ = code.local_get(kept[0].local).global_set(log.noted_size),
        Operation::ResizeAsNoted { .. } => {
            let (address, size) = (
                add_bias(code, kept[0], bias),
                Operand::new(locals, ValType::I32),
            );
            wrapper.log_reallocation(
                code.global_get(log.noted_size).local_set(size.local),
                locals,
                address,
                [address, size],
            );
        }
        Operation::Free { .. } => {
            kept[0].skip_if_zero(code);
            let address = add_bias(code, kept[0], bias);
            wrapper.event(code, |code| wrapper.write_free(code, locals, address));
        }
        Operation::FreeRange { .. } => {
            let range = pack(code, locals, kept[1], kept[0]);
            wrapper.event(code, |code| {
                log.write_notice(code, wrapper.cursor, event::FREE_RANGE, range)
            });
        }
        Operation::FreeIfLive { .. } => {
            let address = add_bias(code, kept[0], bias);
            let address = widen(code, locals, address);
            wrapper.event(code, |code| {
                log.write_notice(code, wrapper.cursor, event::FREE_IF_LIVE, address)
            });
        }
        _ => {}
    });
    wrapper.run_body(code, body, block_type, handlers);
    let Some(&result) = results.first().filter(|_| operation.allocates()) else {
        return;
    };
    let result = Operand::new(locals, result);
    code.local_tee(result.local);
    wrapper.if_counted(code, |code| match (operation, &kept[..]) {
        (Operation::Reallocate { .. }, &[size, old]) => {
            let new = [add_bias(code, result, bias), size];
            let old = add_bias(code, old, bias);
            wrapper.log_reallocation(code, locals, old, new);
        }
        (Operation::Resize { .. }, &[size, old_size, address]) => {
            // Only the lowest bit of a boolean is sure to be set as it should.
            code.local_get(result.local)
                .i32_const(1)
                .binop(BinaryOp::I32And)
                .local_set(result.local);
            result.skip_if_zero(code);
            // A local that is never set holds zero.
            let (old, same_address) = (
                pack(code, locals, address, old_size),
                Operand::new(locals, ValType::I64),
            );
            wrapper.event(code, |code| {
                log.write_notice(code, wrapper.cursor, event::RESIZE, old);
                wrapper.write_allocation(code, locals, &[same_address, size]);
            });
        }
        (Operation::AllocateInto { .. }, &[size, out]) => {
            let address = load_on_success(code, locals, heap, result, out);
            wrapper.log_allocation(code, locals, [address, size]);
        }
        (_, &[size, count]) => {
            let total = multiply(code, locals, size, count);
            wrapper.log_allocation(code, locals, [result, total]);
        }
        _ => {
            let address = add_bias(code, result, bias);
            if size_bias != 0 {
                code.local_get(kept[0].local)
                    .i32_const(size_bias)
                    .binop(BinaryOp::I32Add)
                    .local_set(kept[0].local);
            }
            wrapper.log_allocation(code, locals, [address, kept[0]]);
        }
    });
}

struct Wrapper<'a> {
    log: &'a Log,
    /// The shadow stack's top on entry.
    top: LocalId,
    cursor: LocalId,
    /// Whether another allocator was running on entry. Absent where none can be.
    nested: Option<LocalId>,
    counts_nested: bool,
    traces_free: bool,
}

impl Wrapper<'_> {
    fn enter(&self, code: &mut InstrSeqBuilder) {
        code.global_get(self.log.stack_top).local_set(self.top);
        if let Some(nested) = self.nested {
            code.global_get(self.log.in_allocator)
                .local_set(nested)
                .i32_const(1)
                .global_set(self.log.in_allocator);
        }
    }

    fn leave(&self, code: &mut InstrSeqBuilder) {
        if let Some(nested) = self.nested {
            code.local_get(nested)
                .global_set(self.log.in_allocator)
                .local_get(self.top)
                .global_set(self.log.stack_top);
        }
    }

    /// Runs the body and leaves, also when an exception that the module may catch comes out of it.
    fn run_body(
        &self,
        code: &mut InstrSeqBuilder,
        body: InstrSeqId,
        ty: InstrSeqType,
        handlers: Option<Handlers>,
    ) {
        match handlers.filter(|_| self.nested.is_some()) {
            None => _ = code.instr(Block { seq: body }),
            Some(Handlers::TryTable) => {
                code.block(ty, |done| {
                    let returned = done.id();
                    done.block(ValType::Ref(RefType::EXNREF), |caught| {
                        let catches = vec![TryTableCatch::CatchAllRef { label: caught.id() }];
                        caught.instr(TryTable { seq: body, catches }).br(returned);
                    });
                    self.leave(done);
                    done.throw_ref();
                });
            }
            Some(Handlers::Legacy) => {
                let guarded = code.dangling_instr_seq(ty).instr(Block { seq: body }).id();
                let mut handler = code.dangling_instr_seq(ty);
                self.leave(&mut handler);
                let catches = vec![LegacyCatch::CatchAll {
                    handler: handler.rethrow(0).id(),
                }];
                code.instr(Try {
                    seq: guarded,
                    catches,
                });
            }
        }
        self.leave(code);
    }

    /// Branching to the block that `write` is given skips the rest of it.
    fn if_counted(&self, code: &mut InstrSeqBuilder, write: impl FnOnce(&mut InstrSeqBuilder)) {
        code.block(None, |code| {
            if let Some(nested) = self.nested.filter(|_| !self.counts_nested) {
                let skip = code.id();
                code.local_get(nested).br_if(skip);
            }
            write(code);
        });
    }

    fn event(&self, code: &mut InstrSeqBuilder, write: impl FnOnce(&mut InstrSeqBuilder)) {
        self.log.load_cursor(code, self.cursor);
        write(code);
        self.log.commit(code, self.cursor);
    }

    fn write_free(&self, code: &mut InstrSeqBuilder, locals: &mut ModuleLocals, address: Operand) {
        if self.traces_free {
            self.log
                .write_free_stack(code, locals, self.cursor, self.top);
        }
        self.log.write_free(code, self.cursor, address);
    }

    fn write_allocation(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        block: &[Operand],
    ) {
        self.log
            .write_allocation(code, locals, self.cursor, self.top, block);
    }

    fn log_allocation(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        block: [Operand; 2],
    ) {
        block[0].skip_if_zero(code);
        self.event(code, |code| self.write_allocation(code, locals, &block));
    }

    /// Both halves are published together, so that a run cannot be stopped between them.
    fn log_reallocation(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        old: Operand,
        new: [Operand; 2],
    ) {
        let [address, size] = new;
        let failed = code.id();
        address.push_is_zero(code);
        size.push_is_zero(code);
        code.binop(BinaryOp::I32GtU).br_if(failed);
        self.event(code, |code| {
            code.block(None, |code| {
                old.skip_if_zero(code);
                self.write_free(code, locals, old);
            });
            code.block(None, |code| {
                address.skip_if_zero(code);
                self.write_allocation(code, locals, &new);
            });
        });
    }
}
