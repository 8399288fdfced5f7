//! The memory, imports and globals that every rewritten module gets.
//!
//! [`crate::wire::log_memory`] has the memory's layout, and what the host does with it.

use walrus::ir::{BinaryOp, LoadKind, MemArg, StoreKind};
use walrus::{
    CompositeType, FunctionId, FunctionType, GlobalId, InstrSeqBuilder, LocalId, Memory, MemoryId,
    Module, ModuleTypes, TypeId, ValType,
};

use super::component_hook;
use super::edit::{add_variable, add_wide_variable};
use super::tickets::Tickets;
use crate::instrument::options::{Embedding, Host};
use crate::module::Layout;
use crate::wire::log_memory::{
    BYTES, HOOK_MODULE, HOOK_NAME, MEMORY_EXPORT, MOST_PAGES_IN_COMPONENT, PAGE_BYTES,
    REENTERED_NAME, STACK_START, own_hook_module,
};
use crate::wire::{SiteId, event};

/// The size in bytes of a word of the log, and of a frame of the shadow stack.
pub const WORD: u32 = 4;

/// The ids of what the rewriter has added to a module.
pub struct Log {
    /// Holds the event log and the shadow stack.
    pub memory: MemoryId,
    /// Hands the log to the host.
    pub flush: FunctionId,
    /// Asks a host of the user's whether a call from the guest to it is under way.
    pub is_reentered: Option<FunctionId>,
    /// The size in bytes of the shadow stack. It is right on entry to a function that can allocate.
    pub stack_top: GlobalId,
    /// Set while a hook that nests is running.
    pub in_allocator: GlobalId,
    /// Carries the size from the first half of an inlined realloc to the second.
    pub noted_size: GlobalId,
    /// The size that the allocator was last asked for, as an `i64`.
    pub(super) requested: GlobalId,
    /// How many globals the original module has.
    guest_globals: usize,
    /// Whether a collector frees the blocks, so that they are logged as placed and counted.
    pub places_blocks: bool,
    /// Present if stores are checked. Those below the address that it holds are not logged.
    pub(super) store_floor: Option<GlobalId>,
    /// Present if the host can be asked for the JavaScript on a stack.
    pub(super) callers: Option<CallerRequest>,
    /// Present in an interpreter. It takes the top of the shadow stack, and logs the program's frames.
    pub(super) log_interpreted: Option<FunctionId>,
    /// Present if other threads may share the guest's heap.
    pub(super) tickets: Option<Tickets>,
    pub(super) publishes_atomically: bool,
}

/// How the guest has the host fill in the frames that its entry points have pushed.
#[derive(Clone, Copy)]
pub(super) struct CallerRequest {
    /// Set while the shadow stack may hold such a frame.
    pub is_due: GlobalId,
    /// Takes the top of the shadow stack, and calls the host.
    pub ask: FunctionId,
}

impl Log {
    pub fn add_to(
        module: &mut Module,
        embedding: Embedding,
        original: &Layout,
        tickets: Option<Tickets>,
        shows_heap: bool,
    ) -> Self {
        // A page reads the logs of its workers.
        let is_read_by_page = embedding == Embedding::Hosted(Host::Page) && tickets.is_some();
        let is_shared = is_read_by_page || embedding == Embedding::Hosted(Host::Node);
        let memory = add_memory(module, embedding, is_shared);
        let host = match embedding {
            Embedding::Hosted(Host::Rust) => own_hook_module(blake3::hash(original.bytes)),
            _ => HOOK_MODULE.to_owned(),
        };
        let is_reentered = embedding
            .is_hosted()
            .then(|| add_import(module, &host, REENTERED_NAME, &[ValType::I32]));
        let flush = match embedding {
            Embedding::Component { .. } => component_hook::add(module, memory, shows_heap),
            Embedding::Alone | Embedding::Hosted(_) => add_import(module, &host, HOOK_NAME, &[]),
        };
        Self {
            memory,
            flush,
            is_reentered,
            stack_top: add_variable(module),
            in_allocator: add_variable(module),
            noted_size: add_variable(module),
            requested: add_wide_variable(module),
            guest_globals: original.global_count(),
            places_blocks: false,
            store_floor: None,
            callers: None,
            log_interpreted: None,
            tickets,
            // A page may run on any machine.
            publishes_atomically: is_read_by_page || publishes_atomically(embedding),
        }
    }

    pub(super) fn owns_global(&self, global: GlobalId) -> bool {
        global.index() >= self.guest_globals
    }

    pub(super) fn owns_function(&self, function: FunctionId) -> bool {
        function == self.flush || Some(function) == self.is_reentered
    }

    /// The memories that the original module has.
    pub(super) fn guest_memories<'m>(
        &self,
        module: &'m Module,
    ) -> impl Iterator<Item = &'m Memory> + use<'m> {
        let own = [Some(self.memory), self.tickets.map(|tickets| tickets.0)];
        let memories = module.memories.iter();
        memories.filter(move |memory| !own.contains(&Some(memory.id())))
    }

    /// The guest's first memory, which its pointers are taken to point into.
    pub(super) fn heap<'m>(&self, module: &'m Module) -> Option<&'m Memory> {
        self.guest_memories(module).next()
    }

    /// Replaces an address on the operand stack with the word `offset` bytes after it.
    pub(super) fn load_word(&self, code: &mut InstrSeqBuilder, offset: u32) {
        let kind = LoadKind::I32 { atomic: false };
        code.load(self.memory, kind, word_aligned(offset));
    }

    /// Takes an address and a word from the operand stack, and stores the word `offset` bytes after
    /// the address.
    pub(super) fn store_word(&self, code: &mut InstrSeqBuilder, offset: u32) {
        let kind = StoreKind::I32 { atomic: false };
        code.store(self.memory, kind, word_aligned(offset));
    }

    /// Writes `site` into a function's slot, and gives its callee the next slot. The frame is the
    /// very word that the log will take.
    pub(super) fn push_frame(&self, code: &mut InstrSeqBuilder, slot: LocalId, site: SiteId) {
        // stack[slot] = FRAME site
        let frame = event::header(event::FRAME, site.0);
        code.local_get(slot).i32_const(frame as i32);
        self.store_word(code, STACK_START);
        // top = slot + WORD
        code.local_get(slot)
            .i32_const(WORD as i32)
            .binop(BinaryOp::I32Add)
            .global_set(self.stack_top);
    }

    /// Copies the top of the shadow stack into a local.
    pub(super) fn save_top(&self, code: &mut InstrSeqBuilder, local: LocalId) {
        code.global_get(self.stack_top).local_set(local);
    }

    /// Sets the top of the shadow stack from a local.
    pub(super) fn restore_top(&self, code: &mut InstrSeqBuilder, local: LocalId) {
        code.local_get(local).global_set(self.stack_top);
    }
}

pub fn word_aligned(offset: u32) -> MemArg {
    MemArg {
        align: WORD,
        offset: offset.into(),
    }
}

/// Adds and exports a memory that never grows.
fn add_memory(module: &mut Module, embedding: Embedding, shared: bool) -> MemoryId {
    let memory64 = false;
    let pages = BYTES / PAGE_BYTES;
    let most_pages = match embedding {
        Embedding::Component { number, .. } => MOST_PAGES_IN_COMPONENT - number.0,
        Embedding::Alone | Embedding::Hosted(_) => pages,
    };
    let memory = module.memories.add_local(
        shared,
        memory64,
        pages.into(),
        Some(most_pages.into()),
        None,
    );
    module.exports.add(MEMORY_EXPORT, memory);
    memory
}

/// Imports a function that has no parameters.
fn add_import(module: &mut Module, host: &str, name: &str, results: &[ValType]) -> FunctionId {
    let ty = standalone_type(&mut module.types, results);
    let (function, _) = module.add_import_func(host, name, ty);
    function
}

/// A function type with no parameters that matches a host's function. Walrus may offer one that
/// only looks alike, from a recursion group.
fn standalone_type(types: &mut ModuleTypes, results: &[ValType]) -> TypeId {
    let offered = types.add(&[], results);
    let group = types.rec_group_for_type(offered);
    if group.is_none_or(|group| group.types.len() == 1) {
        return offered;
    }
    let signature = CompositeType::Function(FunctionType::new([].into(), results.into()));
    let is_final = true;
    let supertype = None;
    types.add_rec_group(1, |_| vec![(signature, is_final, supertype)])[0]
}

/// Where another thread reads the log up to the cursor, the cursor must not overtake the events.
/// x86 keeps stores in order, and there an atomic store would add a fence that costs more than the
/// event.
fn publishes_atomically(embedding: Embedding) -> bool {
    let has_reading_thread = !matches!(embedding, Embedding::Hosted(Host::Rust | Host::Page));
    has_reading_thread && !cfg!(target_arch = "x86_64")
}
