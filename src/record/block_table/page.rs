//! The slots of 4 KiB of addresses.

use super::slot::{SLOT_SPAN_BITS, Slot};

/// A page covers two to this power of addresses.
pub const PAGE_SPAN_BITS: u32 = 12;
const SLOTS_PER_PAGE: usize = 1 << (PAGE_SPAN_BITS - SLOT_SPAN_BITS);
/// A page with more slots in use has them all. It then takes at most 128 bytes for each.
const MOST_LISTED: usize = 16;

#[derive(Clone)]
pub enum Page {
    /// The slots that are in use, each with its position.
    Listed(Vec<(u8, Slot)>),
    Full(Box<[Slot; SLOTS_PER_PAGE]>),
}

impl Page {
    pub const EMPTY: Self = Self::Listed(Vec::new());

    pub fn is_full(&self) -> bool {
        matches!(self, Self::Full(_))
    }

    /// Whether it has too many blocks to list.
    pub fn is_crowded(&self) -> bool {
        self.is_full() && self.taken().nth(MOST_LISTED).is_some()
    }

    /// Gives nothing for a slot that has no room yet.
    #[inline(always)]
    pub fn slot_mut(&mut self, address: u64) -> Option<&mut Slot> {
        let position = position_of(address);
        match self {
            Self::Full(slots) => Some(&mut slots[usize::from(position)]),
            Self::Listed(listed) => {
                let (_, slot) = listed.iter_mut().find(|(at, _)| *at == position)?;
                Some(slot)
            }
        }
    }

    pub fn slot(&self, address: u64) -> Slot {
        let position = position_of(address);
        match self {
            Self::Full(slots) => slots[usize::from(position)],
            Self::Listed(listed) => {
                let found = listed.iter().find(|(at, _)| *at == position);
                found.map_or(Slot::EMPTY, |&(_, slot)| slot)
            }
        }
    }

    /// Makes room for the slot of an address, which has none.
    pub fn add_slot(&mut self, address: u64) {
        match self {
            Self::Listed(listed) if listed.len() < MOST_LISTED => {
                listed.reserve_exact(1);
                listed.push((position_of(address), Slot::EMPTY));
            }
            _ => self.make_full(),
        }
    }

    pub fn make_full(&mut self) {
        if let Self::Listed(listed) = self {
            let mut slots = Box::new([Slot::EMPTY; SLOTS_PER_PAGE]);
            for &(position, slot) in listed.iter() {
                slots[usize::from(position)] = slot;
            }
            *self = Self::Full(slots);
        }
    }

    /// Gives up the room of the blocks that were freed, unless many are live.
    pub fn shrink(&mut self) {
        let has_few = self.taken().nth(MOST_LISTED / 2).is_none();
        if self.is_full() && has_few {
            *self = Self::Listed(self.taken().collect());
        }
        if let Self::Listed(listed) = self {
            listed.retain(|(_, slot)| slot.is_taken());
            listed.shrink_to_fit();
        }
    }

    /// The slots that hold a block, with their positions, in no order.
    pub fn taken(&self) -> impl Iterator<Item = (u8, Slot)> {
        let (listed, all) = match self {
            Self::Listed(listed) => (&listed[..], &[][..]),
            Self::Full(slots) => (&[][..], &slots[..]),
        };
        let positioned = (0..=u8::MAX).zip(all.iter().copied());
        positioned
            .chain(listed.iter().copied())
            .filter(|(_, slot)| slot.is_taken())
    }

    pub fn mark_all_as_warmup(&mut self) {
        let mark = |slot: &mut Slot| {
            if slot.is_taken() {
                slot.mark_as_warmup();
            }
        };
        match self {
            Self::Listed(listed) => {
                for (_, slot) in listed {
                    mark(slot);
                }
            }
            Self::Full(slots) => {
                for slot in slots.iter_mut() {
                    mark(slot);
                }
            }
        }
    }
}

#[inline(always)]
fn position_of(address: u64) -> u8 {
    (address >> SLOT_SPAN_BITS) as u8
}

pub fn address_of(page_start: u64, position: u8, slot: Slot) -> u64 {
    page_start | u64::from(position) << SLOT_SPAN_BITS | slot.low_address()
}
