//! How many allocations there were of each size.

use super::tally::Amount;

/// Smaller sizes are counted one by one, which takes a single increment.
const SMALL: usize = 1024;
const CLASSES: usize = u64::BITS as usize + 1;

#[derive(Clone)]
pub struct Sizes {
    small: Box<[u64; SMALL]>,
    large: [Amount; CLASSES],
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            small: Box::new([0; SMALL]),
            large: [Amount::default(); CLASSES],
        }
    }
}

fn class(size: u64) -> usize {
    (u64::BITS - size.saturating_sub(1).leading_zeros()) as usize
}

impl Sizes {
    #[inline(always)]
    pub fn count(&mut self, size: u64) {
        match size < SMALL as u64 {
            true => self.small[size as usize] += 1,
            false => self.large[class(size)].add(size),
        }
    }

    /// Entry `n` has the sizes up to two to the power of `n` that are in no earlier entry. The last is not empty.
    pub fn classes(&self) -> Vec<Amount> {
        let mut classes = self.large.to_vec();
        for (size, &objects) in (0..).zip(self.small.iter()) {
            classes[class(size)] += Amount {
                objects,
                bytes: objects * size,
            };
        }
        classes.truncate(
            classes
                .iter()
                .rposition(|amount| amount.objects > 0)
                .map_or(0, |last| last + 1),
        );
        classes
    }
}
