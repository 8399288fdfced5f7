//! How many allocations were there of each size?

use crate::record::Amount;

/// Smaller sizes are counted one by one, which takes a single increment.
const SMALL_SIZES: usize = 1024;
const CLASSES: usize = u64::BITS as usize + 1;

#[derive(Clone)]
pub struct Sizes {
    count_by_small_size: Box<[u64; SMALL_SIZES]>,
    large_by_class: [Amount; CLASSES],
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            count_by_small_size: Box::new([0; SMALL_SIZES]),
            large_by_class: [Amount::default(); CLASSES],
        }
    }
}

/// The lowest `n` for which `size` is at most `2^n`.
fn class_of(size: u64) -> usize {
    (u64::BITS - size.saturating_sub(1).leading_zeros()) as usize
}

impl Sizes {
    #[inline(always)]
    pub fn count(&mut self, size: u64) {
        if size < SMALL_SIZES as u64 {
            self.count_by_small_size[size as usize] += 1;
        } else {
            self.large_by_class[class_of(size)].add(size);
        }
    }

    /// The allocations of each class, up to the last class that has any.
    pub fn classes(&self) -> Vec<Amount> {
        let mut classes = self.large_by_class.to_vec();
        for (size, &objects) in (0..).zip(self.count_by_small_size.iter()) {
            classes[class_of(size)] += Amount {
                objects,
                bytes: objects * size,
            };
        }
        while classes.last().is_some_and(|class| class.objects == 0) {
            classes.pop();
        }
        classes
    }
}
