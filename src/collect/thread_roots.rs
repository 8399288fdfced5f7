//! The roots that threads other than the first add to a leak scan.
//!
//! Such a thread has its stack and its thread-local data in blocks of the heap, and its globals
//! point into those.

use std::ops::Range;

use crate::instrument::HeapLayout;
use crate::record::{PlacedBlock, ThreadStacks};
use crate::scan::{RED_ZONE_BYTES, Root};
use crate::wire::log_memory::{GuestState, HeapImage};

/// Gives a root for each thread whose stack is live. The part of that stack which functions have
/// returned from is cleared in the image, since it is full of old pointers.
pub fn find(
    image: &mut HeapImage,
    layout: &HeapLayout,
    blocks: &[PlacedBlock],
    stacks: &ThreadStacks,
) -> Vec<Root> {
    let mut roots = Vec::new();
    for thread in &image.other_threads {
        let state = GuestState::of_copies(&thread.copies, layout.globals.len());
        let Some(pointer) = layout.stack_pointer.map(|position| state.globals[position]) else {
            continue;
        };
        // An empty stack's pointer is just past the end of its block.
        let Some(stack) = block_around(blocks, pointer.saturating_sub(1)) else {
            continue;
        };
        if !stacks.may_be_stack_of(thread.number, stack.start, stack.end - stack.start) {
            continue;
        }

        let dead = dead_part(&stack, pointer, &state);
        if let Some(bytes) = image.memory.get_mut(dead.start as usize..dead.end as usize) {
            bytes.fill(0);
        }
        let globals = state.globals.iter().filter(|&&value| value != pointer);
        let held = globals.filter_map(|&value| block_around(blocks, value));
        roots.push(Root {
            name: thread.number.name(),
            pointers: held.chain([stack]).map(|block| block.start).collect(),
        });
    }
    roots
}

/// Empty if the highest and the lowest pointer are those of an earlier stack of the same worker.
fn dead_part(stack: &Range<u64>, pointer: u64, state: &GuestState) -> Range<u64> {
    let is_known = stack.contains(&state.stack_lowest) && state.stack_top <= stack.end;
    if !is_known {
        return 0..0;
    }
    let lowest_written = state.stack_lowest.saturating_sub(RED_ZONE_BYTES);
    // The thread may be inside a function that uses the bytes below its pointer.
    lowest_written.max(stack.start)..pointer.saturating_sub(RED_ZONE_BYTES)
}

/// `blocks` are sorted by address.
fn block_around(blocks: &[PlacedBlock], address: u64) -> Option<Range<u64>> {
    let after = blocks.partition_point(|placed| placed.address <= address);
    let placed = blocks[..after].last()?;
    let extent = placed.address..placed.address.saturating_add(placed.block.size);
    extent.contains(&address).then_some(extent)
}
