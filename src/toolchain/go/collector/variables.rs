//! The pointers in package variables.

use std::ops::Range;

use super::memory::{Memory, WORD_BYTES};
use crate::toolchain::go::tables::{PointerMap, Runtime};
use crate::toolchain::interface::StaticPointer;

/// The fields of `moduledata` among which every version of Go has the two maps.
const POSSIBLE_MAP_FIELDS: Range<u64> = 45..90;
/// A map is the number of its bits, and then their address.
const FIELDS_IN_MAP: u64 = 2;

pub fn pointers(memory: Memory, runtime: &Runtime) -> Vec<StaticPointer> {
    let mut pointers = Vec::new();
    for (range, map) in runtime.variables.iter().zip(find_maps(memory, runtime)) {
        memory.visit_mapped(range.start, map, &mut |address, value| {
            pointers.push(StaticPointer { address, value });
        });
    }
    pointers
}

/// The runtime makes the maps as it starts. They are told from other fields by their lengths.
fn find_maps(memory: Memory, runtime: &Runtime) -> [PointerMap; 2] {
    let unknown = runtime
        .variables
        .clone()
        .map(|range| PointerMap::of_unknown_words(range.end.saturating_sub(range.start)));
    let field = |position: u64| memory.word(runtime.module_data + position * WORD_BYTES);
    let map_at = |position: u64, expected: PointerMap| {
        let words = u64::from(field(position)? as u32);
        let bits = field(position + 1).filter(|&address| address != 0)?;
        // The map may be padded to a whole byte.
        (words.abs_diff(expected.words) < 8).then_some(PointerMap {
            words: words.min(expected.words),
            bits: Some(bits),
        })
    };
    let both_at = |position| {
        Some([
            map_at(position, unknown[0])?,
            map_at(position + FIELDS_IN_MAP, unknown[1])?,
        ])
    };
    POSSIBLE_MAP_FIELDS
        .into_iter()
        .find_map(both_at)
        .unwrap_or(unknown)
}
