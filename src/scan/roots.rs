//! The roots of a leak scan: static data, globals and the part of the stack that is in use.
//!
//! Each word outside the heap that points into a block goes to the root of its variable, if the
//! debug information names one, or else to the stack or to a root that is named by its address.

use std::collections::BTreeMap;
use std::ops::Range;

use super::heap::{CHUNK_ALIGNMENT, FoundIn, Heap, PointsTo, Word};
use super::snapshot::HeapSnapshot;
use crate::instrument::names_stack_pointer;
use crate::module::{DataSegment, InitialData, Layout};
use crate::symbols::{Static, demangle, statics};
use crate::toolchain::{self, Root};

/// A function that calls nothing may use this much below the stack pointer without moving it.
pub const RED_ZONE_BYTES: u64 = 128;
/// With more nameless roots than this, neighbours are taken together.
const MOST_NAMELESS: usize = 256;
/// How far before its block a chunk of dlmalloc starts.
const CHUNK_HEADER_BYTES: u64 = 8;
const STACK_NAME: &str = "the stack";

type PointersByName = BTreeMap<String, Vec<u64>>;

/// The roots, sorted by name.
pub fn find(heap: &Heap, snapshot: &HeapSnapshot) -> Vec<Root> {
    let stack = Stack::locate(snapshot).unwrap_or_default();
    let words = pointers_outside_heap(heap, snapshot, &stack);

    let mut roots = PointersByName::new();
    let nameless = add_named_words(&mut roots, words, snapshot.module, &stack);
    add_nameless_words(&mut roots, &nameless);
    add_globals(&mut roots, heap, snapshot, &stack);
    roots
        .into_iter()
        .map(|(name, pointers)| Root { name, pointers })
        .collect()
}

/// The words of the static data and the live stack that point into blocks, by address.
fn pointers_outside_heap(heap: &Heap, snapshot: &HeapSnapshot, stack: &Stack) -> Vec<Word> {
    let heap_range = heap_in_initial_memory(snapshot);
    let initial_data = InitialData::new(snapshot.module);
    let mut pointers = Vec::new();
    for word in heap.words(0, statics_end(snapshot)) {
        if heap_range.contains(&word.address) {
            continue;
        }
        let Some(target) = heap.target(word.value, FoundIn::Root) else {
            continue;
        };
        let is_stale = stack.dead.contains(&word.address)
            || (target.points_to != PointsTo::Start && is_chunk_pointer(word, snapshot));
        // A word that is as the module set it was never set to a block's address.
        if !is_stale && initial_data.word_at(word.address) != word.value {
            pointers.push(word);
        }
    }
    pointers
}

/// The part of the initial memory that has held blocks, with the allocator's table before them.
fn heap_in_initial_memory(snapshot: &HeapSnapshot) -> Range<u64> {
    match &snapshot.used_initially {
        Some(used) => used.start.saturating_sub(snapshot.heap_layout.table_bytes)..used.end,
        None => 0..0,
    }
}

/// Whether a word may be in one of dlmalloc's bins. They keep stale pointers to chunks, which later
/// blocks come to cover.
fn is_chunk_pointer(word: Word, snapshot: &HeapSnapshot) -> bool {
    let Some(allocator_statics) = &snapshot.heap_layout.chunk_pointers else {
        return false;
    };
    allocator_statics.contains(&word.address) && word.value.is_multiple_of(CHUNK_ALIGNMENT)
}

/// The address at which the search for roots ends.
fn statics_end(snapshot: &HeapSnapshot) -> u64 {
    // The blocks of an allocator other than dlmalloc may lie among the statics.
    let Some(allocator_statics) = &snapshot.heap_layout.chunk_pointers else {
        return end_of_stack_above_data(snapshot).unwrap_or(snapshot.initial_memory);
    };
    // dlmalloc takes all the memory above the statics and the stack, and its headers there look
    // like addresses.
    if snapshot.guest.stack_top > allocator_statics.end {
        return snapshot.guest.stack_top;
    }
    match &snapshot.used_initially {
        Some(used) if used.start > allocator_statics.end => used.start - CHUNK_HEADER_BYTES,
        _ => snapshot.initial_memory,
    }
}

/// A linker usually puts the data first and then the stack. If all blocks lie above that, so does the
/// allocator's own bookkeeping, which points to some of them.
fn end_of_stack_above_data(snapshot: &HeapSnapshot) -> Option<u64> {
    let top = Stack::locate(snapshot)?.live.end;
    let segments = &snapshot.module.data_segments;
    let is_below = |segment: &DataSegment| segment.address.is_some_and(|address| address < top);
    let has_data_below = !segments.is_empty() && segments.iter().all(is_below);
    let has_blocks_above = snapshot.used_initially.as_ref()?.start >= top;
    // A loader puts the data of other modules there too.
    let is_linked = snapshot.module.custom_section("dylink.0").is_some();
    (has_data_below && has_blocks_above && !is_linked).then_some(top)
}

/// Adds the words that lie in a named variable or on the stack, and returns the rest.
fn add_named_words(
    roots: &mut PointersByName,
    words: Vec<Word>,
    module: &Layout,
    stack: &Stack,
) -> Vec<Word> {
    // Reading the debug information is slow, so it is done only if there is a word to name.
    if words.is_empty() {
        return Vec::new();
    }
    let variables = statics(module);
    let mut nameless = Vec::new();
    for word in words {
        let name = if let Some(variable) = Static::covering(&variables, word.address) {
            variable.name.as_str()
        } else if stack.live.contains(&word.address) {
            STACK_NAME
        } else {
            nameless.push(word);
            continue;
        };
        if !is_allocator_variable(name) {
            roots.entry(name.to_owned()).or_default().push(word.value);
        }
    }
    nameless
}

fn is_allocator_variable(name: &str) -> bool {
    toolchain::ALL
        .iter()
        .any(|toolchain| toolchain.is_allocator_variable(name))
}

/// Makes a root of each word, or of each run of neighbours if there are too many words for that.
fn add_nameless_words(roots: &mut PointersByName, words: &[Word]) {
    let mut low_bits = 0;
    while neighbours(words, low_bits).count() > MOST_NAMELESS {
        low_bits += 1;
    }
    for run in neighbours(words, low_bits) {
        let name = match run {
            [first, .., last] => format!("statics at {:#x} to {:#x}", first.address, last.address),
            _ => format!("static at {:#x}", run[0].address),
        };
        roots.insert(name, run.iter().map(|word| word.value).collect());
    }
}

/// Splits words into runs whose addresses differ only in the lowest `low_bits` bits.
fn neighbours(words: &[Word], low_bits: u32) -> impl Iterator<Item = &[Word]> {
    words.chunk_by(move |a, b| a.address >> low_bits == b.address >> low_bits)
}

fn add_globals(roots: &mut PointersByName, heap: &Heap, snapshot: &HeapSnapshot, stack: &Stack) {
    let layout = snapshot.heap_layout;
    let globals = layout.globals.iter().zip(&snapshot.guest.globals);
    for (position, (global, &value)) in globals.enumerate() {
        let is_stack_pointer = layout.stack_pointer == Some(position) && !stack.dead.is_empty();
        if is_stack_pointer || heap.target(value, FoundIn::Root).is_none() {
            continue;
        }
        let name = match &global.name {
            Some(name) => demangle(name).into_owned(),
            None => format!("global {}", global.index),
        };
        roots.entry(name).or_default().push(value);
    }
}

/// The guest's stack in its memory, which grows downwards.
#[derive(Default)]
struct Stack {
    /// The part that functions have used and returned from.
    dead: Range<u64>,
    /// The part that is in use.
    live: Range<u64>,
}

impl Stack {
    /// Gives nothing unless a global is named as the stack pointer, or has moved like one.
    fn locate(snapshot: &HeapSnapshot) -> Option<Self> {
        let guest = &snapshot.guest;
        let position = snapshot.heap_layout.stack_pointer?;
        let pointer = *guest.globals.get(position)?;
        let name = &snapshot.heap_layout.globals[position].name;
        let has_moved_down = guest.stack_lowest < guest.stack_top && pointer <= guest.stack_top;
        if !has_moved_down && !names_stack_pointer(name) {
            return None;
        }
        Some(Self {
            dead: guest.stack_lowest.saturating_sub(RED_ZONE_BYTES)..pointer,
            live: pointer..guest.stack_top,
        })
    }
}
