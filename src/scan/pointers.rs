//! Finds the words that point into live blocks.

use super::graph::{Graph, INTERIOR, Node};
use super::{Progress, Root, Stopped};

#[derive(Clone, Copy)]
pub struct LiveBlock {
    pub address: u64,
    pub size: u64,
    /// What allocated it.
    pub owner: u32,
    /// False for a block that is followed but left out of the figures.
    pub counts: bool,
}

pub struct Heap<'a> {
    pub memory: &'a [u8],
    /// By address.
    pub blocks: &'a [LiveBlock],
    pointer_bytes: usize,
    /// A block may start with a header that its size leaves out, and be pointed to just after it.
    header_bytes: u64,
    /// Whether the allocator's own pointer to the next chunk falls in the end of a block, as dlmalloc's does.
    has_chunk_tails: bool,
    /// For each stretch of addresses, the first block that starts in it or later.
    index: Vec<u32>,
    stretch_bits: u32,
}

impl<'a> Heap<'a> {
    pub fn new(
        memory: &'a [u8],
        blocks: &'a [LiveBlock],
        pointer_bytes: usize,
        header_bytes: u64,
        has_chunk_tails: bool,
    ) -> Self {
        let last = blocks.last().map_or(0, |block| block.address);
        let stretch_bits = (last / (blocks.len() as u64 + 1)).max(1).ilog2() + 1;
        let mut index = Vec::new();
        for (position, block) in blocks.iter().enumerate() {
            index.resize(
                (block.address >> stretch_bits) as usize + 1,
                position as u32,
            );
        }
        Self {
            memory,
            blocks,
            pointer_bytes,
            header_bytes,
            has_chunk_tails,
            index,
            stretch_bits,
        }
    }

    /// The words in a range of memory, each with its address.
    pub fn words(&self, start: u64, end: u64) -> impl Iterator<Item = (u64, u64)> {
        let bytes = self
            .memory
            .get(start as usize..end.min(self.memory.len() as u64) as usize)
            .unwrap_or_default();
        let value = |word: &[u8]| match *word {
            [a, b, c, d] => u64::from(u32::from_le_bytes([a, b, c, d])),
            _ => word.try_into().map_or(0, u64::from_le_bytes),
        };
        (start..)
            .step_by(self.pointer_bytes)
            .zip(bytes.chunks_exact(self.pointer_bytes).map(value))
    }

    fn end(&self, position: usize) -> u64 {
        let (block, next) = (&self.blocks[position], self.blocks.get(position + 1));
        let end = block.address.saturating_add(block.size);
        // Not every block has the header, and the next one's own is a word that lies before it.
        end.max(
            end.saturating_add(self.header_bytes)
                .min(next.map_or(u64::MAX, |next| next.address.saturating_sub(4))),
        )
    }

    /// The position of the block that a value points into, and whether it misses the start.
    #[inline]
    pub fn target(&self, value: u64, may_be_allocators: bool) -> Option<(usize, bool)> {
        if value < self.blocks.first()?.address {
            return None;
        }
        let bound = |stretch: u64| {
            self.index
                .get(stretch as usize)
                .map_or(self.blocks.len(), |&position| position as usize)
        };
        let (low, high) = (
            bound(value >> self.stretch_bits),
            bound((value >> self.stretch_bits) + 1),
        );
        let position =
            low + self.blocks[low..high].partition_point(|block| block.address <= value) - 1;
        let (offset, end) = (value - self.blocks[position].address, self.end(position));
        if offset == 0 || offset == self.header_bytes {
            return Some((position, false));
        }
        let is_next_chunk = self.has_chunk_tails
            && may_be_allocators
            && value.is_multiple_of(8)
            && end.saturating_sub(value) <= self.pointer_bytes as u64;
        (value < end && !is_next_chunk).then_some((position, true))
    }
}

pub fn graph(heap: &Heap, roots: &[Root], progress: &Progress) -> Result<Graph, Stopped> {
    let first_block = roots.len() as Node + 1;
    let mut graph = Graph {
        starts: vec![0, roots.len() as u32],
        edges: (1..first_block).collect(),
        first_block,
    };
    let mut add_node = |pointers: &mut dyn Iterator<Item = (u64, bool)>| {
        let start = graph.edges.len();
        for (position, is_interior) in
            pointers.filter_map(|(value, may_be_allocators)| heap.target(value, may_be_allocators))
        {
            let edge = (first_block + position as Node) | if is_interior { INTERIOR } else { 0 };
            if graph.edges[start..].last() != Some(&edge) {
                graph.edges.push(edge);
            }
        }
        graph.starts.push(graph.edges.len() as u32);
    };
    for root in roots {
        add_node(&mut root.pointers.iter().map(|&value| (value, false)));
    }
    for (position, block) in heap.blocks.iter().enumerate() {
        progress.tick("Scanning blocks", position)?;
        // A block that was not cleared still holds the links that it had when it was free.
        add_node(
            &mut heap
                .words(block.address, heap.end(position))
                .map(|(_, value)| (value, true)),
        );
    }
    Ok(graph)
}
