//! Makes each allocator function log what it does.
//!
//! The function is changed where it is defined, so every way of reaching it is seen.

use walrus::ir::{
    BinaryOp, Block, InstrSeqId, InstrSeqType, LegacyCatch, LoadKind, MemArg, Try, TryTable, TryTableCatch,
};
use walrus::{FunctionId, InstrSeqBuilder, LocalId, MemoryId, Module, ModuleLocals, RefType, ValType};

use super::allocator::Operation;
use super::call_graph::{CallGraph, Handlers};
use super::enclose::detach_body;
use super::log_writer::{Log, Operand};
use super::plan::{Hook, Plan};

pub fn wrap(module: &mut Module, graph: &CallGraph, plan: &Plan, log: &Log) {
    let handlers = graph.bodies.iter().find_map(|body| body.handlers);
    for (&function, hook) in &plan.hooks {
        wrap_one(module, graph.ids[function], hook, handlers, log);
    }
}

fn wrap_one(module: &mut Module, id: FunctionId, hook: &Hook, handlers: Option<Handlers>, log: &Log) {
    let heap = module.memories.iter().next().map_or(log.memory, |memory| memory.id());
    let function = module.funcs.get_mut(id).kind.unwrap_local_mut();
    let results = module.types.results(function.ty()).to_vec();
    let block_type = InstrSeqType::new(&mut module.types, &[], &results);
    let body = detach_body(function, block_type);

    let locals = &mut module.locals;
    let parameters = function.args.clone();
    let code = &mut function.builder_mut().func_body();
    let wrapper = Wrapper {
        log,
        top: locals.add(ValType::I32),
        cursor: locals.add(ValType::I32),
        nested: hook.nests.then(|| locals.add(ValType::I32)),
    };
    // The body may overwrite its parameters.
    let mut keep = |position: usize| {
        let copy = Operand::new(locals, locals.get(parameters[position]).ty());
        code.local_get(parameters[position]).local_set(copy.local);
        copy
    };
    let kept: Vec<_> = hook.operation.parameters().map(&mut keep).collect();

    wrapper.enter(code);
    if let Operation::Free { .. } = hook.operation {
        wrapper.if_outermost(code, |code| wrapper.log_free(code, kept[0]));
    }
    wrapper.run_body(code, body, block_type, handlers);
    if !hook.operation.allocates() {
        return;
    }
    let result = Operand::new(locals, results[0]);
    code.local_tee(result.local);
    wrapper.if_outermost(code, |code| match (hook.operation, &kept[..]) {
        (Operation::Reallocate { .. }, &[size, old]) => wrapper.log_reallocation(code, locals, old, [result, size]),
        (Operation::AllocateInto { .. }, &[size, out]) => {
            let address = load_on_success(code, locals, heap, result, out);
            wrapper.log_allocation(code, locals, [address, size]);
        }
        (_, &[size, count]) => {
            let total = multiply(code, locals, size, count);
            wrapper.log_allocation(code, locals, [result, total]);
        }
        _ => wrapper.log_allocation(code, locals, [result, kept[0]]),
    });
}

struct Wrapper<'a> {
    log: &'a Log,
    /// The shadow stack's top on entry.
    top: LocalId,
    cursor: LocalId,
    /// Whether another allocator was running on entry. Absent where none can be.
    nested: Option<LocalId>,
}

impl Wrapper<'_> {
    fn enter(&self, code: &mut InstrSeqBuilder) {
        code.global_get(self.log.stack_top).local_set(self.top);
        if let Some(nested) = self.nested {
            code.global_get(self.log.in_allocator).local_set(nested).i32_const(1).global_set(self.log.in_allocator);
        }
    }

    fn leave(&self, code: &mut InstrSeqBuilder) {
        if let Some(nested) = self.nested {
            code.local_get(nested).global_set(self.log.in_allocator).local_get(self.top).global_set(self.log.stack_top);
        }
    }

    /// Runs the body and leaves, also when an exception that the module may catch comes out of it.
    fn run_body(&self, code: &mut InstrSeqBuilder, body: InstrSeqId, ty: InstrSeqType, handlers: Option<Handlers>) {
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
                let catches = vec![LegacyCatch::CatchAll { handler: handler.rethrow(0).id() }];
                code.instr(Try { seq: guarded, catches });
            }
        }
        self.leave(code);
    }

    /// Branching to the block that `write` is given skips the rest of it.
    fn if_outermost(&self, code: &mut InstrSeqBuilder, write: impl FnOnce(&mut InstrSeqBuilder)) {
        code.block(None, |code| {
            if let Some(nested) = self.nested {
                let skip = code.id();
                code.local_get(nested).br_if(skip);
            }
            write(code);
        });
    }

    fn log_free(&self, code: &mut InstrSeqBuilder, address: Operand) {
        skip_if_zero(code, address);
        self.log.load_cursor(code, self.cursor);
        self.log.write_free(code, self.cursor, address);
        self.log.commit(code, self.cursor);
    }

    fn log_allocation(&self, code: &mut InstrSeqBuilder, locals: &mut ModuleLocals, block: [Operand; 2]) {
        skip_if_zero(code, block[0]);
        self.log.load_cursor(code, self.cursor);
        self.log.write_allocation(code, locals, self.cursor, self.top, block);
        self.log.commit(code, self.cursor);
    }

    /// Both halves are published together, so that a run cannot be stopped between them.
    fn log_reallocation(&self, code: &mut InstrSeqBuilder, locals: &mut ModuleLocals, old: Operand, new: [Operand; 2]) {
        let [address, size] = new;
        let failed = code.id();
        address.push_is_zero(code);
        size.push_is_zero(code);
        code.binop(BinaryOp::I32GtU).br_if(failed);
        self.log.load_cursor(code, self.cursor);
        code.block(None, |code| {
            skip_if_zero(code, old);
            self.log.write_free(code, self.cursor, old);
        });
        code.block(None, |code| {
            skip_if_zero(code, address);
            self.log.write_allocation(code, locals, self.cursor, self.top, new);
        });
        self.log.commit(code, self.cursor);
    }
}

fn skip_if_zero(code: &mut InstrSeqBuilder, operand: Operand) {
    let skip = code.id();
    operand.push_is_zero(code);
    code.br_if(skip);
}

fn load_on_success(
    code: &mut InstrSeqBuilder,
    locals: &mut ModuleLocals,
    heap: MemoryId,
    error: Operand,
    out: Operand,
) -> Operand {
    let failed = code.id();
    error.push_is_zero(code);
    code.unop(walrus::ir::UnaryOp::I32Eqz).br_if(failed);
    let address = Operand::new(locals, locals.get(out.local).ty());
    let kind = if out.wide { LoadKind::I64 { atomic: false } } else { LoadKind::I32 { atomic: false } };
    code.local_get(out.local).load(heap, kind, MemArg { align: 1, offset: 0 }).local_set(address.local);
    address
}

fn multiply(code: &mut InstrSeqBuilder, locals: &mut ModuleLocals, size: Operand, count: Operand) -> Operand {
    let product = Operand::new(locals, ValType::I64);
    size.push_as_i64(code);
    count.push_as_i64(code);
    code.binop(BinaryOp::I64Mul).local_set(product.local);
    product
}
