//! Which bytes of memory lie in a block.
//!
//! Blocks can overlap: an arena's lie inside a larger one, and the room for a header may reach into
//! a neighbour. So memory is cut into disjoint *pieces*, each with a count of the blocks over it.
//! The blocks `0..8`, `2..4` and `8..12` make these:
//!
//! | Piece   | Blocks | Of which start here |
//! | ------- | ------ | ------------------- |
//! | `0..2`  | 1      | 1                   |
//! | `2..4`  | 2      | 1                   |
//! | `4..8`  | 1      | 0                   |
//! | `8..12` | 1      | 1                   |
//!
//! A store may run on from one piece into the next only if some block does. So `1..7` is covered,
//! and `7..9` is not.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Default)]
pub struct Coverage {
    /// By the address at which each starts.
    pieces: BTreeMap<u64, Piece>,
    /// The piece that held the last store. Most stores follow one to the same block.
    recent: Range<u64>,
}

#[derive(Clone, Copy)]
struct Piece {
    end: u64,
    blocks: u64,
    starting_blocks: u64,
}

impl Coverage {
    pub fn add(&mut self, block: Range<u64>) {
        if block.is_empty() {
            return;
        }
        self.cut_at(block.start);
        self.cut_at(block.end);
        let mut start = block.start;
        while start < block.end {
            let next = self.pieces.range(start..block.end).next();
            let gap = Piece {
                end: next.map_or(block.end, |(&next_start, _)| next_start),
                blocks: 0,
                starting_blocks: 0,
            };
            let piece = self.pieces.entry(start).or_insert(gap);
            piece.blocks += 1;
            piece.starting_blocks += u64::from(start == block.start);
            start = piece.end;
        }
    }

    /// Takes out a block that was added.
    pub fn remove(&mut self, block: Range<u64>) {
        self.recent = 0..0;
        let mut start = block.start;
        while start < block.end
            && let Some(piece) = self.pieces.get_mut(&start)
        {
            let end = piece.end;
            piece.blocks -= 1;
            piece.starting_blocks -= u64::from(start == block.start);
            if piece.blocks == 0 {
                self.pieces.remove(&start);
            }
            start = end;
        }
    }

    /// Whether a stretch that is not empty lies in a block.
    pub fn covers(&mut self, stretch: Range<u64>) -> bool {
        if self.recent.start <= stretch.start && stretch.end <= self.recent.end {
            return true;
        }
        let Some((&start, first)) = self.pieces.range(..=stretch.start).next_back() else {
            return false;
        };
        if first.end <= stretch.start {
            return false;
        }
        self.recent = start..first.end;
        let mut covered_to = first.end;
        while covered_to < stretch.end {
            match self.pieces.get(&covered_to) {
                Some(next) if next.blocks > next.starting_blocks => covered_to = next.end,
                _ => return false,
            }
        }
        true
    }

    /// Makes sure that no piece runs across an address.
    fn cut_at(&mut self, address: u64) {
        if let Some((_, lower)) = self.pieces.range_mut(..address).next_back()
            && lower.end > address
        {
            let upper = Piece {
                starting_blocks: 0,
                ..*lower
            };
            lower.end = address;
            self.pieces.insert(address, upper);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_stays_covered_while_others_come_and_go_inside_it() {
        let mut coverage = Coverage::default();
        for block in [2..4, 0..8, 8..12] {
            coverage.add(block);
        }
        assert!(coverage.covers(1..7));
        assert!(!coverage.covers(7..9));
        assert!(!coverage.covers(11..13));

        coverage.remove(2..4);
        assert!(coverage.covers(0..8));
        coverage.remove(0..8);
        assert!(!coverage.covers(2..3));
        assert!(coverage.covers(8..12));
    }
}
