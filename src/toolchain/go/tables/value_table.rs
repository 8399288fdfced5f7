//! A table with a number for each block of one function, which Go calls a `pcvalue` table.
//!
//! It is a list of runs of blocks that share a value. A run is two varints: the change from the
//! last run's value, which starts at -1, and the run's length. The change has its sign in its
//! lowest bit. A change of zero ends the table, unless it comes first. For example:
//!
//! ```text
//! 22 3    +11, so blocks 0 to 2 have the value 10
//!  3 2     -2, so blocks 3 and 4 have the value 8
//!  0       the end
//! ```

use super::image::Image;

/// How many of a program counter's low bits are the block.
pub const BLOCK_BITS: u32 = 16;
const MOST_BLOCKS: u32 = 1 << BLOCK_BITS;

/// Neighbouring blocks that have one value.
#[derive(Clone, Copy)]
pub struct Run {
    /// The block after the last of them.
    pub end: u32,
    pub value: i32,
}

/// Decodes a table's runs in order, up to its end or to any damage.
pub struct ValueTable<'a> {
    image: &'a Image,
    /// The address of the next run.
    position: usize,
    last_run: Run,
    /// A damaged table can hold any number of empty runs, so they are counted too.
    runs_read: u32,
}

impl<'a> ValueTable<'a> {
    pub fn new(image: &'a Image, address: usize) -> Self {
        Self {
            image,
            position: address,
            last_run: Run { end: 0, value: -1 },
            runs_read: 0,
        }
    }

    /// None past the table's end, and for a negative value, which is how a table says "none".
    pub fn value_at(mut self, block: u32) -> Option<usize> {
        let run = self.find(|run| block < run.end)?;
        usize::try_from(run.value).ok()
    }
}

impl Iterator for ValueTable<'_> {
    type Item = Run;

    fn next(&mut self) -> Option<Run> {
        if self.runs_read == MOST_BLOCKS {
            return None;
        }
        let change = decode_sign(self.image.read_varint(&mut self.position)?);
        if change == 0 && self.last_run.end != 0 {
            return None;
        }
        let length = self.image.read_varint(&mut self.position)?;
        let end = self.last_run.end.checked_add(length)?;
        if end > MOST_BLOCKS {
            return None;
        }
        let value = self.last_run.value.wrapping_add(change);
        self.last_run = Run { end, value };
        self.runs_read += 1;
        Some(self.last_run)
    }
}

/// Undoes zigzag encoding, in which 0, 1, 2, 3 and 4 stand for 0, -1, 1, -2 and 2.
fn decode_sign(stored: u32) -> i32 {
    let half = (stored >> 1) as i32;
    if stored & 1 == 0 { half } else { -half - 1 }
}
