//! The two forms of a page that has all its slots.

use super::SLOTS_PER_PAGE;
use super::slot::Slot;

/// The blocks of a heap that only grows are born close together, so a birth takes two bytes here.
#[derive(Clone)]
pub struct YoungPage {
    first_birth: u64,
    pub slots: [Slot; SLOTS_PER_PAGE],
    births_after_first: [u16; SLOTS_PER_PAGE],
}

#[derive(Clone, Copy)]
pub struct DatedSlot {
    pub slot: Slot,
    pub birth: u64,
}

pub type ReusedPage = [DatedSlot; SLOTS_PER_PAGE];

impl YoungPage {
    pub fn starting_at(first_birth: u64) -> Box<Self> {
        Box::new(Self {
            first_birth,
            slots: [Slot::EMPTY; SLOTS_PER_PAGE],
            births_after_first: [0; SLOTS_PER_PAGE],
        })
    }

    #[inline(always)]
    pub fn birth(&self, position: u8) -> u64 {
        let distance = self.births_after_first[usize::from(position)];
        self.first_birth.wrapping_add(distance.into())
    }

    /// Fails if the birth is too far from the first.
    #[inline(always)]
    pub fn set(&mut self, position: u8, dated: DatedSlot) -> bool {
        let Ok(distance) = u16::try_from(dated.birth.wrapping_sub(self.first_birth)) else {
            return false;
        };
        self.slots[usize::from(position)] = dated.slot;
        self.births_after_first[usize::from(position)] = distance;
        true
    }

    pub fn to_reused(&self) -> Box<ReusedPage> {
        Box::new(std::array::from_fn(|position| DatedSlot {
            slot: self.slots[position],
            birth: self.birth(position as u8),
        }))
    }
}
