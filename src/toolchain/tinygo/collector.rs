//! Finds the pointers that TinyGo's collector would follow.
//!
//! It takes any word of the statics or of a stack for a pointer. So does this, but for the words that
//! cannot be one: those that are still as the module set them, and the allocator's own. They would
//! keep a different piece of garbage at each look, which would pass for growth.

use super::words::words;
use super::{goroutines, variables};
use crate::module::{InitialData, Layout};
use crate::toolchain::interface::{
    Contents, GarbageCollector, Root, Roots, SourcesBeside, StaticPointer, StillHeap,
    TracedRuntime, TypedBlock,
};

const STACK_NAME: &str = "the stack";

pub struct Collector<'a> {
    pub layout: &'a Layout<'a>,
    pub runtime: &'a TracedRuntime,
}

impl GarbageCollector for Collector<'_> {
    fn roots(&self, heap: &StillHeap) -> Roots {
        let top = self.runtime.stack_top;
        let pointers = if heap.stack_pointer > top {
            // A goroutine runs on a stack in the heap, with only the scheduler beneath it.
            vec![heap.stack_pointer]
        } else {
            let in_use = words(heap.memory, heap.stack_pointer..top);
            in_use.map(|word| word.value).collect()
        };
        let name = STACK_NAME.to_owned();
        let initial_data = InitialData::new(self.layout);
        let (constants, in_variables): (Vec<_>, _) = self
            .pointers_in_statics(heap)
            .partition(|word| initial_data.word_at(word.address) == word.value);
        Roots {
            in_variables,
            false_pointers: constants.iter().map(|word| word.value).collect(),
            named: vec![Root { name, pointers }],
            has_stale_words: heap.stack_pointer == 0,
        }
    }

    fn visit_pointers(&self, memory: &[u8], block: TypedBlock, visit: &mut dyn FnMut(u64)) {
        let pattern = match block.contents {
            Contents::Type(layout) => Pattern::read(layout, memory),
            Contents::NoType | Contents::UnknownType => Pattern::Unknown,
        };
        if matches!(pattern, Pattern::Short { bits: 0, .. }) {
            return;
        }
        for (index, word) in words(memory, block.address..block.address + block.size).enumerate() {
            if pattern.may_point(index) {
                visit(word.value);
            }
        }
    }

    fn name_variables(
        &self,
        layout: &Layout,
        pointers: &[StaticPointer],
        _sources: SourcesBeside,
    ) -> Vec<Root> {
        variables::group(layout, pointers)
    }

    fn other_holders(&self, heap: &StillHeap) -> Vec<Root> {
        goroutines::holders(self.layout, heap)
    }
}

impl Collector<'_> {
    fn pointers_in_statics(&self, heap: &StillHeap) -> impl Iterator<Item = StaticPointer> {
        let statics_start = self.runtime.stack_top;
        let heap_start = heap.lowest_block.unwrap_or(statics_start);
        let heap_range = heap_start..heap.memory.len() as u64;
        words(heap.memory, statics_start..heap_start).filter(move |word| {
            heap_range.contains(&word.value)
                && !self.runtime.bookkeeping.contains(&(word.address as u32))
        })
    }
}

/// Which words of a block may be pointers. It is that of one element, and repeats.
enum Pattern<'a> {
    Unknown,
    Short { words: usize, bits: u32 },
    Long { words: usize, bits: &'a [u8] },
}

impl<'a> Pattern<'a> {
    /// An odd layout has five bits of length above its lowest, and then a bit for each word. An even
    /// one is the address of a length, which the bits follow.
    fn read(layout: u32, memory: &'a [u8]) -> Self {
        if layout == 0 {
            return Self::Unknown;
        }
        if layout.is_multiple_of(2) {
            return Self::read_long(layout as usize, memory).unwrap_or(Self::Unknown);
        }
        match (layout >> 1 & 0b1_1111) as usize {
            0 => Self::Unknown,
            words => Self::Short {
                words,
                bits: layout >> 6,
            },
        }
    }

    fn read_long(address: usize, memory: &'a [u8]) -> Option<Self> {
        let (length, rest) = memory.get(address..)?.split_first_chunk()?;
        let words = u32::from_le_bytes(*length) as usize;
        let bits = rest.get(..words.div_ceil(8))?;
        (words > 0).then_some(Self::Long { words, bits })
    }

    fn may_point(&self, index: usize) -> bool {
        match *self {
            Self::Unknown => true,
            Self::Short { words, bits } => bits >> (index % words) & 1 == 1,
            Self::Long { words, bits } => {
                let bit = index % words;
                bits[bit / 8] >> (bit % 8) & 1 == 1
            }
        }
    }
}
