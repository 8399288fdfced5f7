//! The instructions that write the shadow stack and the event log.

use walrus::ir::{BinaryOp, LoadKind, MemArg, StoreKind, UnaryOp, Value};
use walrus::{
    CompositeType, ConstExpr, FunctionBuilder, FunctionId, FunctionType, GlobalId, InstrSeqBuilder,
    LocalId, MemoryId, Module, ModuleLocals, ModuleTypes, TypeId, ValType,
};

use crate::instrument::options::{Embedding, Host};
use crate::wire::log_memory::{
    BYTES, CURSOR, HOOK_MODULE, HOOK_NAME, LOG_FULL, MEMORY_EXPORT, PAGE_BYTES, REENTERED_NAME,
    STACK_START, own_hook_module,
};
use crate::wire::{SiteId, event};

pub const WORD: u32 = 4;

/// Another thread reads the log up to the cursor, so the cursor must not overtake the events. x86
/// keeps stores in order, and an atomic store would add a fence that costs more than the event.
const PUBLISH_ATOMICALLY: bool = !cfg!(target_arch = "x86_64");

/// What the rewriter adds to a module.
pub struct Log {
    pub memory: MemoryId,
    pub flush: FunctionId,
    /// Present in a host of the user's.
    pub is_reentered: Option<FunctionId>,
    publishes_atomically: bool,
    /// Four times the depth of the shadow stack. It is right on entry to a function that can allocate.
    pub stack_top: GlobalId,
    /// Set while an allocator runs that may call another.
    pub in_allocator: GlobalId,
    pub noted_size: GlobalId,
}

/// A local that holds an address or a size.
#[derive(Clone, Copy)]
pub struct Operand {
    pub local: LocalId,
    pub wide: bool,
}

impl Operand {
    pub fn new(locals: &mut ModuleLocals, ty: ValType) -> Self {
        Self {
            local: locals.add(ty),
            wide: ty == ValType::I64,
        }
    }

    pub fn push_as_i64(self, code: &mut InstrSeqBuilder) {
        code.local_get(self.local);
        if !self.wide {
            code.unop(UnaryOp::I64ExtendUI32);
        }
    }

    /// Leaves the block that `code` is if this is zero.
    pub fn skip_if_zero(self, code: &mut InstrSeqBuilder) {
        let skip = code.id();
        self.push_is_zero(code);
        code.br_if(skip);
    }

    pub fn push_is_zero(self, code: &mut InstrSeqBuilder) {
        code.local_get(self.local).unop(if self.wide {
            UnaryOp::I64Eqz
        } else {
            UnaryOp::I32Eqz
        });
    }
}

/// The type of a host's function. Walrus may offer one that only looks alike, from a recursion group.
fn plain_type(types: &mut ModuleTypes, results: &[ValType]) -> TypeId {
    let offered = types.add(&[], results);
    if types
        .rec_group_for_type(offered)
        .is_none_or(|group| group.types.len() == 1)
    {
        return offered;
    }
    let signature = CompositeType::Function(FunctionType::new([].into(), results.into()));
    types.add_rec_group(1, |_| vec![(signature, true, None)])[0]
}

fn at(offset: u32) -> MemArg {
    MemArg {
        align: WORD,
        offset: offset.into(),
    }
}

impl Log {
    pub fn add_to(module: &mut Module, embedding: Embedding, original: &[u8]) -> Self {
        let pages = u64::from(BYTES / PAGE_BYTES);
        let memory = module.memories.add_local(
            embedding == Embedding::Hosted(Host::Node),
            false,
            pages,
            Some(pages),
            None,
        );
        module.exports.add(MEMORY_EXPORT, memory);
        let from = if embedding == Embedding::Hosted(Host::Rust) {
            own_hook_module(original)
        } else {
            HOOK_MODULE.to_owned()
        };
        let mut import = |name, results: &[ValType]| {
            let ty = plain_type(&mut module.types, results);
            module.add_import_func(&from, name, ty).0
        };
        let is_reentered = matches!(embedding, Embedding::Hosted(_))
            .then(|| import(REENTERED_NAME, &[ValType::I32]));
        let flush = if let Embedding::Component { .. } = embedding {
            let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
            builder.func_body().i32_const(1).memory_grow(memory).drop();
            builder.finish(Vec::new(), &mut module.funcs)
        } else {
            import(HOOK_NAME, &[])
        };
        let publishes_atomically =
            PUBLISH_ATOMICALLY && !matches!(embedding, Embedding::Hosted(Host::Rust | Host::Page));
        let mut global = || {
            module
                .globals
                .add_local(ValType::I32, true, false, ConstExpr::Value(Value::I32(0)))
        };
        Self {
            memory,
            flush,
            is_reentered,
            publishes_atomically,
            stack_top: global(),
            in_allocator: global(),
            noted_size: global(),
        }
    }

    fn store(&self, code: &mut InstrSeqBuilder, offset: u32) {
        code.store(self.memory, StoreKind::I32 { atomic: false }, at(offset));
    }

    pub fn load(&self, code: &mut InstrSeqBuilder, offset: u32) {
        code.load(self.memory, LoadKind::I32 { atomic: false }, at(offset));
    }

    /// Writes `site` into a function's slot, and gives its callee the next slot.
    pub fn push_frame(&self, code: &mut InstrSeqBuilder, slot: LocalId, site: SiteId) {
        code.local_get(slot)
            .i32_const(event::header(event::FRAME, site.0) as i32);
        self.store(code, STACK_START);
        code.local_get(slot)
            .i32_const(WORD as i32)
            .binop(BinaryOp::I32Add)
            .global_set(self.stack_top);
    }

    /// Starts an event.
    pub fn load_cursor(&self, code: &mut InstrSeqBuilder, cursor: LocalId) {
        code.i32_const(0);
        self.load(code, CURSOR);
        code.local_set(cursor);
    }

    /// Publishes the event, and calls the host if the log is full.
    pub fn commit(&self, code: &mut InstrSeqBuilder, cursor: LocalId) {
        self.publish(code, cursor);
        code.local_get(cursor)
            .i32_const(LOG_FULL as i32)
            .binop(BinaryOp::I32GeU);
        code.if_else(None, |full| _ = full.call(self.flush), |_| {});
    }

    pub fn publish(&self, code: &mut InstrSeqBuilder, cursor: LocalId) {
        code.i32_const(0).local_get(cursor);
        code.store(
            self.memory,
            StoreKind::I32 {
                atomic: self.publishes_atomically,
            },
            at(CURSOR),
        );
    }

    pub fn write_free(&self, code: &mut InstrSeqBuilder, cursor: LocalId, address: Operand) {
        let tag = if address.wide {
            event::FREE_WIDE
        } else {
            event::FREE
        };
        code.local_get(cursor).i32_const(tag as i32);
        self.write_record(code, cursor, &[address]);
    }

    pub fn write_notice(
        &self,
        code: &mut InstrSeqBuilder,
        cursor: LocalId,
        kind: u32,
        value: Operand,
    ) {
        code.local_get(cursor)
            .i32_const(event::header(event::NOTICE, kind) as i32);
        self.write_record(code, cursor, &[value]);
    }

    /// Writes the frames that changed, then the block. `top` holds the stack's top.
    pub fn write_allocation(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        cursor: LocalId,
        top: LocalId,
        block: &[Operand],
    ) {
        self.write_changed_frames(code, locals, cursor, top);
        self.write_block(code, cursor, top, block);
    }

    pub fn write_free_stack(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        cursor: LocalId,
        top: LocalId,
    ) {
        self.write_changed_frames(code, locals, cursor, top);
        let depth = Operand::new(locals, ValType::I64);
        code.local_get(top)
            .i32_const(WORD.ilog2() as i32)
            .binop(BinaryOp::I32ShrU)
            .unop(UnaryOp::I64ExtendUI32)
            .local_set(depth.local);
        self.write_notice(code, cursor, event::FREE_STACK, depth);
    }

    /// A block is its address and its size, or a 64-bit size alone.
    pub fn write_block(
        &self,
        code: &mut InstrSeqBuilder,
        cursor: LocalId,
        top: LocalId,
        block: &[Operand],
    ) {
        let tag = match block {
            [_] => event::COUNT,
            _ if block.iter().any(|operand| operand.wide) => event::ALLOCATE_WIDE,
            _ => event::ALLOCATE,
        };
        code.local_get(cursor)
            .local_get(top)
            .i32_const((event::TAG_BITS - WORD.ilog2()) as i32);
        code.binop(BinaryOp::I32Shl)
            .i32_const(tag as i32)
            .binop(BinaryOp::I32Or);
        self.write_record(code, cursor, block);
    }

    /// Writes one frame, whose site `push_site` puts on the operand stack.
    pub fn write_frame(
        &self,
        code: &mut InstrSeqBuilder,
        cursor: LocalId,
        push_site: impl FnOnce(&mut InstrSeqBuilder),
    ) {
        push_site(code.local_get(cursor));
        code.i32_const(event::TAG_BITS as i32)
            .binop(BinaryOp::I32Shl)
            .i32_const(event::FRAME as i32)
            .binop(BinaryOp::I32Or);
        self.write_record(code, cursor, &[]);
    }

    /// A frame is zeroed once it is logged, and a call rewrites its frame before any deeper one. So the
    /// frames that changed are those above the first zero, and the word below the stack is always zero.
    fn write_changed_frames(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        cursor: LocalId,
        top: LocalId,
    ) {
        let (above, frame) = (locals.add(ValType::I32), locals.add(ValType::I32));
        let read_frame = |code: &mut InstrSeqBuilder| {
            code.local_tee(above);
            self.load(code, STACK_START - WORD);
            code.local_tee(frame);
        };
        code.local_get(top);
        read_frame(code);
        let copy_frames = |code: &mut InstrSeqBuilder| {
            let again = code.id();
            code.local_get(cursor).local_get(frame);
            self.store(code, 0);
            code.local_get(above).i32_const(0);
            self.store(code, STACK_START - WORD);
            advance(code, cursor, WORD);
            code.local_get(above)
                .i32_const(WORD as i32)
                .binop(BinaryOp::I32Sub);
            read_frame(code);
            code.br_if(again);
        };
        code.if_else(None, |changed| _ = changed.loop_(None, copy_frames), |_| {});
    }

    /// Expects the cursor and the record's first word on the operand stack.
    fn write_record(&self, code: &mut InstrSeqBuilder, cursor: LocalId, operands: &[Operand]) {
        self.store(code, 0);
        let wide = operands.iter().any(|operand| operand.wide);
        let mut length = WORD;
        for operand in operands {
            code.local_get(cursor);
            if wide {
                operand.push_as_i64(code);
                code.store(self.memory, StoreKind::I64 { atomic: false }, at(length));
                length += 2 * WORD;
            } else {
                code.local_get(operand.local);
                self.store(code, length);
                length += WORD;
            }
        }
        advance(code, cursor, length);
    }
}

fn advance(code: &mut InstrSeqBuilder, cursor: LocalId, bytes: u32) {
    code.local_get(cursor)
        .i32_const(bytes as i32)
        .binop(BinaryOp::I32Add)
        .local_set(cursor);
}
