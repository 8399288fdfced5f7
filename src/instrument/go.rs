//! Go, which keeps its stacks in linear memory and empties the wasm stack to switch goroutines.
//!
//! A shadow stack would lose frames there. So each time the allocator returns, added code walks the
//! goroutine's own stack, with a table of frame sizes that lies where the shadow stack would.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use walrus::ir::{BinaryOp, Block, LoadKind, MemArg, UnaryOp, Value};
use walrus::{
    ConstExpr, DataKind, FunctionBuilder, FunctionId, GlobalId, InstrSeqBuilder, MemoryId, Module,
    ValType,
};

use super::enclose::detach_body;
use super::log_writer::{Log, Operand};
use super::{CallSite, SiteKind};
use crate::module::Layout;
use crate::module::go::{BLOCK_BITS, FIRST_FUNCTION, GoTables};
use crate::wire::log_memory::{BYTES, STACK_START};

/// Compiled code can call the versions for one size directly. The others are reached only through `mallocgc`.
static ALLOCATOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^runtime\.mallocgc((TinySize|TinySC|SmallNoScanSC|SmallScanNoHeaderSC)\d+)?$")
        .expect("a valid pattern")
});

/// Each allocation walks the whole stack, so a deeper one loses its outer frames.
const DEEPEST_STACK: i32 = 2000;
const CUT_SITE: u32 = 0;
const SLOT_BYTES: i32 = 8;

// A function's entry in the table.
const FIRST_SITE: u32 = 0;
const BLOCKS: u32 = 4;
/// From the slot of a return address in this function to the next such slot. Zero ends the stack.
const STEP: u32 = 8;
const IS_ALLOCATOR: u32 = 12;
const ENTRY_BITS: i32 = 4;

pub fn allocator_functions(layout: &Layout, tables: &GoTables) -> Vec<u32> {
    let is_allocator = |function: &u32| {
        tables
            .name(function - layout.imported_functions)
            .is_some_and(|name| ALLOCATOR.is_match(name))
    };
    layout.defined_functions().filter(is_allocator).collect()
}

/// Returns the call sites: the mark of a cut, then every block of every function.
pub fn add(
    module: &mut Module,
    ids: &[FunctionId],
    layout: &Layout,
    tables: &GoTables,
    log: &Log,
) -> Result<Vec<CallSite>> {
    let allocators = allocator_functions(layout, tables);
    let mut sites = vec![CallSite::new(0, SiteKind::Cut)];
    let mut table = Vec::new();
    for function in layout.defined_functions() {
        let known = tables
            .function(function - layout.imported_functions)
            .zip(layout.body(function));
        let (facts, body) = known.context("Go's tables are damaged")?;
        let blocks = facts.blocks.min(body.len() as u32);
        let step = facts
            .frame_bytes
            .map_or(0, |bytes| bytes + SLOT_BYTES as u32);
        table.extend(
            [
                sites.len() as u32,
                blocks,
                step,
                allocators.contains(&function).into(),
            ]
            .map(u32::to_le_bytes)
            .as_flattened(),
        );
        sites.extend((0..blocks).map(|block| CallSite::new(body.start + block, SiteKind::Walked)));
    }
    ensure!(
        table.len() <= (BYTES - STACK_START) as usize,
        "the module has too many functions to be profiled"
    );
    let offset = ConstExpr::Value(Value::I32(STACK_START as i32));
    module.data.add(
        DataKind::Active {
            memory: log.memory,
            offset,
        },
        table,
    );

    let heap = module
        .memories
        .iter()
        .map(|memory| memory.id())
        .find(|&memory| memory != log.memory);
    let stack_pointer = module
        .globals
        .iter()
        .next()
        .filter(|global| global.ty == ValType::I32)
        .map(|global| global.id());
    let (heap, stack_pointer) = heap
        .zip(stack_pointer)
        .context("the module is not laid out as Go's are")?;
    let walk = Walker {
        log,
        heap,
        stack_pointer,
        functions: layout.defined_functions().len() as i32,
    }
    .add_to(module);
    for function in allocators {
        let unwinding = module.locals.add(ValType::I32);
        let function = module
            .funcs
            .get_mut(ids[function as usize])
            .kind
            .unwrap_local_mut();
        let body = detach_body(function, ValType::I32.into());
        // A result of 1 means that the wasm stack is being emptied, and that the call will be resumed.
        function
            .builder_mut()
            .func_body()
            .instr(Block { seq: body })
            .local_tee(unwinding)
            .local_get(unwinding)
            .if_else(None, |_| {}, |returned| _ = returned.call(walk));
    }
    Ok(sites)
}

struct Walker<'a> {
    log: &'a Log,
    heap: MemoryId,
    stack_pointer: GlobalId,
    functions: i32,
}

impl Walker<'_> {
    fn load_slot(&self, code: &mut InstrSeqBuilder) {
        code.load(
            self.heap,
            LoadKind::I64 { atomic: false },
            MemArg {
                align: 1,
                offset: 0,
            },
        );
    }

    /// Once the allocator has returned, the size is at the stack pointer and the return address below it.
    fn add_to(&self, module: &mut Module) -> FunctionId {
        let [slot, entry, block, cursor, depth] = [(); 5].map(|()| module.locals.add(ValType::I32));
        let [size, address] = [(); 2].map(|()| Operand::new(&mut module.locals, ValType::I64));
        let field = |code: &mut InstrSeqBuilder, field: u32| {
            self.log.load(code.local_get(entry), STACK_START + field)
        };
        let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
        let code = &mut builder.func_body();
        let nothing_to_log = code.id();
        self.load_slot(code.global_get(self.stack_pointer));
        size.skip_if_zero(code.local_set(size.local));
        code.global_get(self.stack_pointer)
            .i32_const(SLOT_BYTES)
            .binop(BinaryOp::I32Sub)
            .local_set(slot);
        self.log.load_cursor(code, cursor);

        code.block(None, |code| {
            let done = code.id();
            code.loop_(None, |code| {
                let next = code.id();
                // The call is in the block before the one that it returns to.
                self.load_slot(code.local_get(slot));
                code.i64_const(1)
                    .binop(BinaryOp::I64Sub)
                    .local_tee(address.local);
                code.unop(UnaryOp::I32WrapI64)
                    .i32_const((1 << BLOCK_BITS) - 1)
                    .binop(BinaryOp::I32And)
                    .local_set(block);
                code.local_get(address.local)
                    .i64_const(BLOCK_BITS.into())
                    .binop(BinaryOp::I64ShrU)
                    .unop(UnaryOp::I32WrapI64);
                code.i32_const(FIRST_FUNCTION as i32)
                    .binop(BinaryOp::I32Sub)
                    .local_tee(entry);
                code.i32_const(self.functions)
                    .binop(BinaryOp::I32GeU)
                    .br_if(done);
                code.local_get(entry)
                    .i32_const(ENTRY_BITS)
                    .binop(BinaryOp::I32Shl)
                    .local_set(entry);
                field(code.local_get(block), BLOCKS);
                code.binop(BinaryOp::I32GeU).br_if(done);

                // When one allocator function calls another, the outer one counts.
                field(code.local_get(depth).unop(UnaryOp::I32Eqz), IS_ALLOCATOR);
                code.binop(BinaryOp::I32And).br_if(nothing_to_log);

                code.local_get(depth)
                    .i32_const(1)
                    .binop(BinaryOp::I32Add)
                    .local_set(depth);
                self.log.write_frame(code, cursor, |code| {
                    field(code, FIRST_SITE);
                    code.local_get(block)
                        .binop(BinaryOp::I32Add)
                        .i32_const(CUT_SITE as i32);
                    code.local_get(depth)
                        .i32_const(DEEPEST_STACK)
                        .binop(BinaryOp::I32LtU)
                        .select(None);
                });
                field(code, STEP);
                code.unop(UnaryOp::I32Eqz).br_if(done);
                field(code.local_get(slot), STEP);
                code.binop(BinaryOp::I32Add).local_set(slot);
                code.local_get(depth)
                    .i32_const(DEEPEST_STACK)
                    .binop(BinaryOp::I32LtU)
                    .br_if(next);
            });
        });
        code.local_get(depth)
            .i32_const(2)
            .binop(BinaryOp::I32Shl)
            .local_set(depth);
        self.log.write_block(code, cursor, depth, &[size]);
        self.log.commit(code, cursor);
        builder.finish(Vec::new(), &mut module.funcs)
    }
}
