//! Tells the heap from the stack and the static data, with no help from the allocator.
//!
//! # The idea
//!
//! A linker lays memory out in one of two ways, and the heap comes last in both:
//!
//! ```text
//! | data | zeroed data | stack ← | heap ...       clang, Emscripten, AssemblyScript
//! | stack ← | data | zeroed data | heap ...       Rust, Zig, Emscripten at -O0
//! ```
//!
//! The heap starts at the first of these that is known:
//!
//! 1. The global `__heap_base`.
//! 2. The stack pointer's first value, if no static data lies above it.
//! 3. The constant at which the code that sizes the memory starts its heap. No segment covers the
//!    zeroed data, so nothing else tells where that ends.
//! 4. The end of the memory, as it is when the instance starts.
//!
//! An allocator may also hand out a static array, a *pool*. A variable starts at an address that
//! the module mentions, so a pool ends no sooner than the next address that is mentioned.
//!
//! # Invariant
//!
//! A doubt is settled towards less heap. That may let a store pass, but it blames none.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use walrus::{
    ConstExpr, ExportItem, FunctionId, Global, GlobalId, GlobalKind, Memory, MemoryId, Module,
    ValType,
};

use super::constants::{Constants, unsigned};
use crate::module::Layout;
use crate::wire::log_memory::PAGE_BYTES;

/// Linkers align the start of the heap to this.
const HEAP_ALIGNMENT: u64 = 16;
/// A multiple of this is far more likely a size or a mask than an address.
const ROUND_NUMBER: u64 = 4096;
/// A shorter stretch of static data is not taken for a pool.
const SMALLEST_POOL: u64 = 256;
/// Only the largest stretches are kept, since each takes code to log.
const MOST_POOLS: usize = 256;

pub struct MemoryMap {
    pub heap_start: HeapStart,
    pub stack_pointer: Option<GlobalId>,
    /// The stretches below the heap in which no variable starts, largest first.
    pub possible_pools: Vec<Range<u64>>,
}

#[derive(Clone, Copy)]
pub enum HeapStart {
    At(u64),
    /// For a module that a loader places. The heap lies above the stack, unless the module's data
    /// does, which starts at the global `data_start`.
    AboveStack {
        stack_pointer: GlobalId,
        data_start: GlobalId,
    },
    EndOfFirstMemory,
}

impl MemoryMap {
    pub fn new(
        module: &Module,
        layout: &Layout,
        memory: &Memory,
        functions: &BTreeMap<FunctionId, Constants>,
    ) -> Self {
        let stack_pointer = find_stack_pointer(module, functions);
        if let Some(data_start) = global_named(module, "__memory_base")
            && matches!(data_start.kind, GlobalKind::Import(_))
        {
            return Self::placed_by_loader(stack_pointer, data_start);
        }
        let page_bits = memory.page_size_log2.unwrap_or(PAGE_BYTES.ilog2());
        let statics = Statics {
            layout,
            functions,
            memory_bytes: memory.initial.saturating_mul(1 << page_bits),
            pointer_bytes: if memory.memory64 { 8 } else { 4 },
        };
        // Where there is no stack, a first global that points past the data is a bump pointer.
        let first_free = stack_pointer.or(module.globals.iter().next().filter(is_variable));
        let stack_top = first_free.and_then(first_value);
        let heap_start = global_named(module, "__heap_base")
            .and_then(first_value)
            .or(stack_top.filter(|&top| statics.all_lie_below(top)))
            .or_else(|| statics.heap_base_in_code());
        let heap_or_end = heap_start.unwrap_or(statics.memory_bytes);
        Self {
            heap_start: heap_start.map_or(HeapStart::EndOfFirstMemory, HeapStart::At),
            stack_pointer: stack_pointer.map(Global::id),
            possible_pools: statics.possible_pools(stack_top, heap_or_end),
        }
    }

    /// The constants of such a module are no addresses, so they tell of no pool.
    fn placed_by_loader(stack_pointer: Option<&Global>, data_start: &Global) -> Self {
        let stack_pointer = stack_pointer.map(Global::id);
        let heap_start = match stack_pointer {
            Some(stack_pointer) => HeapStart::AboveStack {
                stack_pointer,
                data_start: data_start.id(),
            },
            None => HeapStart::EndOfFirstMemory,
        };
        Self {
            heap_start,
            stack_pointer,
            possible_pools: Vec::new(),
        }
    }
}

/// The guest's first memory, if a host can give that to several instances.
pub fn shared_heap(module: &Module) -> Option<MemoryId> {
    let heap = module.memories.iter().next()?;
    (heap.shared && heap.import.is_some()).then(|| heap.id())
}

/// Without a name, the stack pointer is the global from which most functions take a frame.
fn find_stack_pointer<'m>(
    module: &'m Module,
    functions: &BTreeMap<FunctionId, Constants>,
) -> Option<&'m Global> {
    if let Some(named) = global_named(module, "__stack_pointer") {
        return Some(named);
    }
    let mut frames: BTreeMap<GlobalId, usize> = BTreeMap::new();
    for &global in functions.values().flat_map(|each| &each.lowered_globals) {
        *frames.entry(global).or_default() += 1;
    }
    let lowered = frames.keys().map(|&id| module.globals.get(id));
    lowered
        .filter(|global| is_variable(global) && first_value(global) != Some(0))
        .max_by_key(|global| frames[&global.id()])
}

/// The integer global whose own name, import or export ends in `suffix`.
fn global_named<'m>(module: &'m Module, suffix: &str) -> Option<&'m Global> {
    let exported = module.exports.iter().find_map(|export| match export.item {
        ExportItem::Global(id) if export.name.ends_with(suffix) => Some(id),
        _ => None,
    });
    let is_wanted = |global: &&Global| {
        let name = match global.kind {
            GlobalKind::Import(import) => Some(&module.imports.get(import).name),
            GlobalKind::Local(_) => global.name.as_ref(),
        };
        exported == Some(global.id()) || name.is_some_and(|name| name.ends_with(suffix))
    };
    module.globals.iter().filter(is_integer).find(is_wanted)
}

fn is_integer(global: &&Global) -> bool {
    matches!(global.ty, ValType::I32 | ValType::I64)
}

fn is_variable(global: &&Global) -> bool {
    global.mutable && is_integer(global)
}

fn first_value(global: &Global) -> Option<u64> {
    match global.kind {
        GlobalKind::Local(ConstExpr::Value(value)) => unsigned(value),
        _ => None,
    }
}

/// What shows of the static data of a module whose addresses are fixed.
struct Statics<'a> {
    layout: &'a Layout<'a>,
    functions: &'a BTreeMap<FunctionId, Constants>,
    /// The least size that the memory starts with.
    memory_bytes: u64,
    pointer_bytes: usize,
}

impl Statics<'_> {
    fn segments(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let segments = self.layout.data_segments.iter();
        segments.filter_map(|segment| Some((segment.address?, segment.bytes)))
    }

    fn end_of_segments(&self) -> Option<u64> {
        self.segments()
            .map(|(address, bytes)| address.saturating_add(bytes.len() as u64))
            .max()
    }

    /// The address after the last one that is surely static: in a segment, or loaded by a constant.
    fn known_end(&self) -> u64 {
        let loaded = self.functions.values().flat_map(|each| &each.loaded);
        let last_loaded = loaded.filter(|&&address| address < self.memory_bytes).max();
        let end_of_loaded = last_loaded.map_or(0, |address| address + 1);
        end_of_loaded.max(self.end_of_segments().unwrap_or(0))
    }

    fn all_lie_below(&self, address: u64) -> bool {
        // Zeroed data follows the segments, so it is on their side of the stack.
        let end = self.end_of_segments().unwrap_or_else(|| self.known_end());
        address > 0 && end <= address && address <= self.memory_bytes
    }

    /// The value of `__heap_base`, where the linker has written it into the code or the data.
    fn heap_base_in_code(&self) -> Option<u64> {
        let mut candidates = Vec::new();
        for function in self.functions.values() {
            if !function.sizes_memory && !self.calls_sizer(function) {
                continue;
            }
            // An `sbrk` keeps the end of the heap in a variable.
            let loaded = function.loaded.iter();
            candidates.extend(loaded.filter_map(|&address| self.first_pointer_at(address)));
            // The first heap's size is the end of the memory less the heap's base.
            if function.all.contains(&self.memory_bytes) {
                candidates.extend(&function.all);
            } else {
                candidates.extend(&function.subtracted);
            }
        }
        let possible = self.known_end()..self.memory_bytes;
        candidates.retain(|address: &u64| {
            possible.contains(address)
                && address.is_multiple_of(HEAP_ALIGNMENT)
                && !address.is_multiple_of(ROUND_NUMBER)
        });
        candidates.into_iter().max()
    }

    fn calls_sizer(&self, function: &Constants) -> bool {
        let mut callees = function.callees.iter();
        callees.any(|id| self.functions.get(id).is_some_and(|each| each.sizes_memory))
    }

    /// The pointer that a segment puts at an address. An optimiser cuts zeros off a segment's end.
    fn first_pointer_at(&self, address: u64) -> Option<u64> {
        self.segments().find_map(|(start, bytes)| {
            let rest = bytes.get(usize::try_from(address.checked_sub(start)?).ok()?..)?;
            rest.chunks(self.pointer_bytes).next().map(little_endian)
        })
    }

    fn possible_pools(&self, stack_top: Option<u64>, heap_start: u64) -> Vec<Range<u64>> {
        let mut mentioned: BTreeSet<u64> = stack_top.into_iter().collect();
        for function in self.functions.values() {
            mentioned.extend(function.all.range(..heap_start));
        }
        for (start, bytes) in self.segments() {
            let unaligned = start.wrapping_neg() as usize % self.pointer_bytes;
            let aligned = bytes.get(unaligned..).unwrap_or_default();
            let pointers = aligned.chunks(self.pointer_bytes).map(little_endian);
            mentioned.extend(pointers.filter(|&pointer| pointer < heap_start));
        }
        let mut pools = Vec::new();
        let mut start = 0;
        for &end in mentioned.range(..heap_start).chain([&heap_start]) {
            if end - start >= SMALLEST_POOL {
                pools.push(start..end);
            }
            start = end;
        }
        pools.sort_by_key(|pool| Reverse(pool.end - pool.start));
        pools.truncate(MOST_POOLS);
        pools
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    let highest_first = bytes.iter().rev();
    highest_first.fold(0, |value, &byte| value << 8 | u64::from(byte))
}
