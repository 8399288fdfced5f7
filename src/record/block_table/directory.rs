//! Finds the page of an address, in room that follows the addresses which are in use.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::PAGE_SPAN_BITS;
use super::page::Page;

const PAGES_PER_GROUP: usize = 64;
const GROUP_SPAN_BITS: u32 = PAGE_SPAN_BITS + PAGES_PER_GROUP.ilog2();
/// The groups of a 32-bit memory.
const NEAR_GROUPS: u64 = 1 << (32 - GROUP_SPAN_BITS);

type Group = [Page; PAGES_PER_GROUP];

#[derive(Clone, Default)]
pub struct Directory {
    /// By number.
    near: Vec<Option<Box<Group>>>,
    /// The groups that only a 64-bit memory has, by number.
    far: BTreeMap<u64, Box<Group>>,
}

impl Directory {
    #[inline(always)]
    pub fn page_mut(&mut self, address: u64) -> Option<&mut Page> {
        let number = address >> GROUP_SPAN_BITS;
        let group = if number < self.near.len() as u64 {
            self.near[number as usize].as_mut()?
        } else {
            self.far.get_mut(&number)?
        };
        Some(&mut group[position_in_group(address)])
    }

    pub fn page(&self, address: u64) -> Option<&Page> {
        let (_, page) = self.pages(address..=address).next()?;
        Some(page)
    }

    pub fn add_page(&mut self, address: u64) -> &mut Page {
        let number = address >> GROUP_SPAN_BITS;
        let empty_group = || Box::new([Page::EMPTY; PAGES_PER_GROUP]);
        let group = if number < NEAR_GROUPS {
            let length = self.near.len().max(number as usize + 1);
            self.near.resize(length, None);
            self.near[number as usize].get_or_insert_with(empty_group)
        } else {
            self.far.entry(number).or_insert_with(empty_group)
        };
        &mut group[position_in_group(address)]
    }

    /// The pages that hold any of the addresses, in order, each with its first address.
    pub fn pages(
        &self,
        addresses: RangeInclusive<u64>,
    ) -> impl DoubleEndedIterator<Item = (u64, &Page)> {
        let (first, last) = addresses.into_inner();
        let numbers = first >> GROUP_SPAN_BITS..=last >> GROUP_SPAN_BITS;
        let near_numbers = *numbers.start()..(numbers.end() + 1).min(self.near.len() as u64);
        let near = near_numbers.filter_map(|it| Some((it, self.near[it as usize].as_ref()?)));
        let far = self
            .far
            .range(numbers)
            .map(|(&number, group)| (number, group));
        near.chain(far).flat_map(move |(number, group)| {
            let group_start = number << GROUP_SPAN_BITS;
            let group_last = group_start | ((1 << GROUP_SPAN_BITS) - 1);
            let positions =
                position_in_group(first.max(group_start))..=position_in_group(last.min(group_last));
            positions.map(move |at| (group_start | (at as u64) << PAGE_SPAN_BITS, &group[at]))
        })
    }

    pub fn pages_mut(&mut self) -> impl Iterator<Item = &mut Page> {
        let groups = self.near.iter_mut().flatten().chain(self.far.values_mut());
        groups.flat_map(|group| group.iter_mut())
    }

    /// Drops the groups that hold no block.
    pub fn drop_empty_groups(&mut self) {
        let is_empty = |group: &Group| group.iter().all(Page::is_empty);
        for entry in &mut self.near {
            entry.take_if(|group| is_empty(group));
        }
        self.far.retain(|_, group| !is_empty(group));
    }
}

#[inline(always)]
fn position_in_group(address: u64) -> usize {
    (address >> PAGE_SPAN_BITS) as usize % PAGES_PER_GROUP
}
