//! The slots of 4 KiB of addresses.

use super::PAGE_SPAN_BITS;
use super::full_page::{DatedSlot, ReusedPage, YoungPage};
use super::slot::{DatedBlock, PlacedBlock, SLOT_SPAN_BITS, Slot};

/// A page with more slots in use has them all. It then takes at most 256 bytes for each.
const MOST_LISTED: usize = 16;
/// A slot in a list, with its share of a page and of a group.
pub const LISTED_SLOT_BYTES: usize = 64;

/// It has a tag of its own, which is quicker to read than one that is hidden in the list.
#[derive(Clone)]
#[repr(u8)]
pub enum Page {
    /// The slots that are in use, in the order of their positions.
    Listed(Vec<(u8, DatedSlot)>),
    Young(Box<YoungPage>),
    Reused(Box<ReusedPage>),
}

impl Page {
    pub const EMPTY: Self = Self::Listed(Vec::new());

    /// An estimate of the room that it takes.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Listed(listed) => listed.len() * LISTED_SLOT_BYTES,
            Self::Young(_) => size_of::<YoungPage>(),
            Self::Reused(_) => size_of::<ReusedPage>(),
        }
    }

    /// Whether it has too many blocks to list.
    pub fn is_crowded(&self) -> bool {
        self.taken().nth(MOST_LISTED).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.taken().next().is_none()
    }

    /// Adds a block that fits in a slot. Fails if its slot is taken, or has no room for it yet.
    #[inline(always)]
    pub fn put(&mut self, address: u64, DatedBlock { block, birth }: DatedBlock) -> bool {
        let position = position_of(address);
        let slot = Slot::new(address, block);
        let entry = match self {
            Self::Reused(slots) => &mut slots[usize::from(position)],
            Self::Young(page) => {
                let is_free = !page.slots[usize::from(position)].is_taken();
                return is_free && page.set(position, DatedSlot { slot, birth });
            }
            Self::Listed(listed) => match listed.iter_mut().find(|(at, _)| *at == position) {
                Some((_, entry)) => entry,
                None => return false,
            },
        };
        if entry.slot.is_taken() {
            return false;
        }
        *entry = DatedSlot { slot, birth };
        true
    }

    /// Removes the block that starts at an address.
    #[inline(always)]
    pub fn take(&mut self, address: u64) -> Option<DatedBlock> {
        let (slot, birth) = self.slot_mut(position_of(address))?;
        if !slot.holds(address) {
            return None;
        }
        let block = std::mem::replace(slot, Slot::freed(address)).block();
        Some(DatedBlock { block, birth })
    }

    /// Fails if the address's slot is taken, or has no room yet.
    #[inline(always)]
    pub fn mark_as_freed(&mut self, address: u64) -> bool {
        match self.slot_mut(position_of(address)) {
            Some((slot, _)) if !slot.is_taken() => {
                // It mostly is so already, and a write would hold up the reads that follow.
                if *slot != Slot::freed(address) {
                    *slot = Slot::freed(address);
                }
                true
            }
            _ => false,
        }
    }

    /// A slot, and the birth of its block.
    #[inline(always)]
    fn slot_mut(&mut self, position: u8) -> Option<(&mut Slot, u64)> {
        let entry = match self {
            Self::Reused(slots) => &mut slots[usize::from(position)],
            Self::Young(page) => {
                let birth = page.birth(position);
                return Some((&mut page.slots[usize::from(position)], birth));
            }
            Self::Listed(listed) => &mut listed.iter_mut().find(|(at, _)| *at == position)?.1,
        };
        Some((&mut entry.slot, entry.birth))
    }

    /// Gives nothing for a slot that has no room yet.
    pub fn slot(&self, address: u64) -> Option<Slot> {
        let position = position_of(address);
        Some(match self {
            Self::Reused(slots) => slots[usize::from(position)].slot,
            Self::Young(page) => page.slots[usize::from(position)],
            Self::Listed(listed) => listed.iter().find(|(at, _)| *at == position)?.1.slot,
        })
    }

    /// Makes room for a block that [`Self::put`] has none for, though its slot is not taken.
    pub fn make_room(&mut self, address: u64, birth: u64) {
        match self {
            Self::Listed(listed) if listed.len() < MOST_LISTED => {
                let (position, slot) = (position_of(address), Slot::EMPTY);
                let index = listed.partition_point(|(at, _)| *at < position);
                listed.reserve_exact(1);
                listed.insert(index, (position, DatedSlot { slot, birth }));
            }
            Self::Listed(_) => self.make_full(birth),
            Self::Young(page) => *self = Self::Reused(page.to_reused()),
            Self::Reused(_) => {}
        }
    }

    /// Gives a page that has a list all its slots, with room for a block of this birth.
    pub fn make_full(&mut self, birth: u64) {
        let Self::Listed(listed) = self else {
            return;
        };
        let births = listed.iter().map(|(_, entry)| entry.birth);
        let mut page = YoungPage::starting_at(births.fold(birth, u64::min));
        let slot = Slot::EMPTY;
        let has_room = page.set(0, DatedSlot { slot, birth });
        if has_room && listed.iter().all(|&(at, entry)| page.set(at, entry)) {
            *self = Self::Young(page);
            return;
        }
        let mut slots = page.to_reused();
        for &(position, entry) in listed.iter() {
            slots[usize::from(position)] = entry;
        }
        *self = Self::Reused(slots);
    }

    /// Gives up the room of the blocks that were freed, unless many are live.
    pub fn shrink(&mut self) {
        let is_listed = matches!(self, Self::Listed(_));
        if is_listed || self.taken().nth(MOST_LISTED / 2).is_none() {
            let mut listed: Vec<_> = self.taken().collect();
            listed.shrink_to_fit();
            *self = Self::Listed(listed);
        }
    }

    /// Its blocks, by address. `start` is the page's first address.
    pub fn blocks(&self, start: u64) -> impl Iterator<Item = PlacedBlock> {
        self.taken()
            .map(move |(position, DatedSlot { slot, .. })| PlacedBlock {
                address: start | u64::from(position) << SLOT_SPAN_BITS | slot.low_address(),
                block: slot.block(),
            })
    }

    /// The slots that hold a block, in the order of their positions.
    fn taken(&self) -> impl Iterator<Item = (u8, DatedSlot)> {
        let count = match self {
            Self::Listed(listed) => listed.len(),
            Self::Young(page) => page.slots.len(),
            Self::Reused(slots) => slots.len(),
        };
        let entries = (0..count).map(move |index| match self {
            Self::Listed(listed) => listed[index],
            Self::Young(page) => {
                let (slot, birth) = (page.slots[index], page.birth(index as u8));
                (index as u8, DatedSlot { slot, birth })
            }
            Self::Reused(slots) => (index as u8, slots[index]),
        });
        entries.filter(|(_, entry)| entry.slot.is_taken())
    }

    pub fn mark_as_grown(&mut self, address: u64) {
        if let Some((slot, _)) = self.slot_mut(position_of(address))
            && slot.holds(address)
        {
            slot.mark_as_grown();
        }
    }

    pub fn mark_all_as_warmup(&mut self) {
        let positions: Vec<_> = self.taken().map(|(position, _)| position).collect();
        for position in positions {
            if let Some((slot, _)) = self.slot_mut(position) {
                slot.mark_as_warmup();
            }
        }
    }
}

#[inline(always)]
fn position_of(address: u64) -> u8 {
    ((address % (1 << PAGE_SPAN_BITS)) >> SLOT_SPAN_BITS) as u8
}
