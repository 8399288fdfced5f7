//! The roots of a leak scan: static data, globals and the part of the stack that is in use.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Heap, HeapSnapshot, Root};
use crate::instrument::{HeapLayout, names_stack_pointer};
use crate::module::Layout;
use crate::symbols::statics;
use crate::toolchain;
use crate::wire::log_memory::GuestState;

/// A function that calls nothing may use this much below the stack pointer without moving it.
const RED_ZONE_BYTES: u64 = 128;
/// With more nameless roots than this, neighbours are taken together.
const MOST_NAMELESS: usize = 256;
const CHUNK_HEADER_BYTES: u64 = 8;
const STACK: &str = "the stack";

pub fn find(heap: &Heap, snapshot: &HeapSnapshot) -> Vec<Root> {
    let &HeapSnapshot {
        guest: ref state,
        module: layout,
        heap_layout,
        ..
    } = snapshot;
    let (dead_stack, live_stack) = stack(state, heap_layout).unwrap_or_default();
    let used = snapshot
        .used_initially
        .clone()
        .map(|used| used.start.saturating_sub(heap_layout.table_bytes)..used.end)
        .unwrap_or_default();
    // dlmalloc's bins keep stale pointers to chunks, which later blocks come to cover.
    let is_allocators = |address: u64, value: u64| {
        value.is_multiple_of(8)
            && heap_layout
                .chunk_pointers
                .as_ref()
                .is_some_and(|range| range.contains(&address))
    };
    let initial = InitialData::new(layout);
    let words = heap
        .words(0, statics_end(snapshot))
        .filter(|&(address, value)| {
            !used.contains(&address)
                && heap
                    .target(value, false)
                    .is_some_and(|(_, is_interior)| !is_interior || !is_allocators(address, value))
                && !dead_stack.contains(&address)
                && !initial.has(address, value)
        });
    let words: Vec<_> = words.collect();

    let variables = if words.is_empty() {
        Vec::new()
    } else {
        statics(layout)
    };
    let (mut named, mut nameless) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (address, value) in words {
        let variable =
            variables[..variables.partition_point(|variable| variable.address <= address)].last();
        let variable =
            variable.filter(|variable| address - variable.address < variable.size.unwrap_or(1));
        match variable
            .map(|variable| variable.name.as_str())
            .or(live_stack.contains(&address).then_some(STACK))
        {
            Some(name) if is_allocator_variable(name) => {}
            Some(name) => named.entry(name.to_owned()).or_default().push(value),
            None => nameless.push((address, value)),
        }
    }
    let together = |bits: u32| nameless.chunk_by(move |a, b| a.0 >> bits == b.0 >> bits);
    for neighbours in together(
        (0..)
            .find(|&bits| together(bits).count() <= MOST_NAMELESS)
            .unwrap_or(0),
    ) {
        let name = match neighbours {
            [first, .., last] => format!("statics at {:#x} to {:#x}", first.0, last.0),
            _ => format!("static at {:#x}", neighbours[0].0),
        };
        named.insert(name, neighbours.iter().map(|word| word.1).collect());
    }
    for (position, ((index, name), &value)) in
        heap_layout.globals.iter().zip(&state.globals).enumerate()
    {
        let is_stack_pointer =
            heap_layout.stack_pointer == Some(position) && !dead_stack.is_empty();
        if heap.target(value, false).is_some() && !is_stack_pointer {
            let name = name.as_deref().map_or_else(
                || format!("global {index}"),
                |name| crate::symbols::demangle(name).into_owned(),
            );
            named.entry(name).or_default().push(value);
        }
    }
    named
        .into_iter()
        .map(|(name, pointers)| Root { name, pointers })
        .collect()
}

fn is_allocator_variable(name: &str) -> bool {
    toolchain::ALL
        .iter()
        .any(|toolchain| toolchain.is_allocator_variable(name))
}

/// dlmalloc takes all the memory above the statics and the stack, and its headers there look like addresses.
/// Another allocator's blocks may lie among the statics.
fn statics_end(snapshot: &HeapSnapshot) -> u64 {
    let state = &snapshot.guest;
    match (
        &snapshot.heap_layout.chunk_pointers,
        &snapshot.used_initially,
    ) {
        (Some(own_statics), _) if state.stack_top > own_statics.end => state.stack_top,
        (Some(own_statics), Some(used)) if used.start > own_statics.end => {
            used.start - CHUNK_HEADER_BYTES
        }
        _ => snapshot.initial_memory,
    }
}

/// The part of the stack that has been used and left, and the part that is in use.
fn stack(state: &GuestState, layout: &HeapLayout) -> Option<(Range<u64>, Range<u64>)> {
    let pointer = *state.globals.get(layout.stack_pointer?)?;
    let has_fallen = state.stack_lowest < state.stack_top && pointer <= state.stack_top;
    let is_named = names_stack_pointer(&layout.globals[layout.stack_pointer?].1);
    (has_fallen || is_named).then(|| {
        (
            state.stack_lowest.saturating_sub(RED_ZONE_BYTES)..pointer,
            pointer..state.stack_top,
        )
    })
}

/// A word that is as the module's data left it was never set to a block's address, however much it looks like one.
struct InitialData<'a>(Vec<(u64, &'a [u8])>);

impl<'a> InitialData<'a> {
    fn new(layout: &Layout<'a>) -> Self {
        let mut segments: Vec<_> = layout
            .data_segments
            .iter()
            .filter_map(|&(address, data)| Some((address?, data)))
            .collect();
        segments.sort_by_key(|segment| segment.0);
        Self(segments)
    }

    fn has(&self, address: u64, value: u64) -> bool {
        let segment = self.0[..self.0.partition_point(|segment| segment.0 <= address)].last();
        let data = segment
            .and_then(|(start, data)| data.get((address - start) as usize..))
            .unwrap_or_default();
        // A linker leaves out the zeros at a segment's end.
        let word = data
            .iter()
            .take(4)
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte));
        word == value
    }
}
