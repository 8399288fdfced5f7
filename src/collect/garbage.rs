//! Works out what a runtime's collector would keep, from the memory of a guest that holds still.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::module::Original;
use crate::record::{ContextId, PlacedBlock};
use crate::scan::Root;
use crate::symbols::{Sources, Static, statics};
use crate::toolchain::{Contents, GarbageCollector, Roots, StillHeap, TypedBlock};
use crate::wire::TypeNumber;
use crate::wire::log_memory::GuestState;

pub struct TracedHeap<'a> {
    collector: &'a dyn GarbageCollector,
    heap: StillHeap<'a>,
    roots: Roots,
}

impl<'a> TracedHeap<'a> {
    /// `blocks` are sorted by address.
    pub fn new(
        collector: &'a dyn GarbageCollector,
        guest: &GuestState<'a>,
        blocks: &[PlacedBlock],
        type_of: impl Fn(ContextId) -> Option<TypeNumber>,
        lowest_block: Option<u64>,
    ) -> Self {
        let typed = |&PlacedBlock { address, block }: &PlacedBlock| TypedBlock {
            address,
            size: block.size,
            contents: match type_of(block.context()) {
                None => Contents::NoType,
                Some(TypeNumber::TOO_LARGE) => Contents::UnknownType,
                Some(TypeNumber(number)) => Contents::Type(number),
            },
        };
        let heap = StillHeap {
            memory: guest.memory,
            blocks: blocks.iter().map(typed).collect(),
            stack_pointer: guest.stack_top,
            lowest_block,
        };
        Self {
            collector,
            roots: collector.roots(&heap),
            heap,
        }
    }

    /// Whether some garbage may pass for live.
    pub fn has_stale_words(&self) -> bool {
        self.roots.has_stale_words
    }

    /// The blocks that no root leads to, in order.
    pub fn garbage(&self) -> Vec<TypedBlock> {
        let in_variables = self.roots.in_variables.iter().map(|pointer| pointer.value);
        let named = self.roots.named.iter().flat_map(|root| &root.pointers);
        let pointers = in_variables.chain(named.copied()).collect();
        let is_reached = self.reach(&self.heap.blocks, pointers);
        let blocks = self.heap.blocks.iter().zip(is_reached);
        let unreached = blocks.filter(|&(_, is_reached)| !is_reached);
        unreached.map(|(&block, _)| block).collect()
    }

    /// The garbage that the runtime's own collector keeps, because of its false pointers. `earlier` is
    /// what this gave last time.
    pub fn kept_by_chance(
        &self,
        garbage: &[TypedBlock],
        earlier: &[TypedBlock],
    ) -> Vec<TypedBlock> {
        if self.roots.false_pointers.is_empty() {
            return Vec::new();
        }
        let blocks = &self.heap.blocks;
        let is_intact = |old: &&TypedBlock| {
            let next = blocks.partition_point(|it| it.address + it.size <= old.address);
            blocks
                .get(next)
                .is_none_or(|it| it.address >= old.address + old.size)
        };
        let intact = earlier.iter().filter(is_intact);
        let by_address = intact.merge_by(garbage, |a, b| a.address < b.address);
        let candidates: Vec<_> = by_address.copied().collect();
        let is_reached = self.reach(&candidates, self.roots.false_pointers.clone());
        let reached = candidates.into_iter().zip(is_reached);
        reached
            .filter_map(|(block, is_reached)| is_reached.then_some(block))
            .collect()
    }

    /// For each of `blocks`, whether `pointers` lead to it through others of them.
    fn reach(&self, blocks: &[TypedBlock], mut pointers: Vec<u64>) -> Vec<bool> {
        let mut is_reached = vec![false; blocks.len()];
        while let Some(pointer) = pointers.pop() {
            if let Some(position) = TypedBlock::position_in(blocks, pointer)
                && !std::mem::replace(&mut is_reached[position], true)
            {
                let visit = &mut |pointer| pointers.push(pointer);
                self.collector
                    .visit_pointers(self.heap.memory, blocks[position], visit);
            }
        }
        is_reached
    }

    /// Calls `visit` with each pointer in the block at a position.
    pub fn visit_pointers(&self, position: usize, visit: &mut dyn FnMut(u64)) {
        let block = self.heap.blocks[position];
        self.collector
            .visit_pointers(self.heap.memory, block, visit);
    }

    /// The roots that point to any block. Naming them takes a pass over the module's code.
    pub fn named_roots(&self, module: &Original) -> Vec<Root> {
        let variables = statics(module.layout());
        let mut by_name = BTreeMap::<&str, Vec<u64>>::new();
        let mut nameless = Vec::new();
        let pointers = self.roots.in_variables.iter();
        for &pointer in pointers.filter(|it| self.position_of(it.value).is_some()) {
            match Static::covering(&variables, pointer.address) {
                Some(Static { name, .. }) => by_name.entry(name).or_default().push(pointer.value),
                None => nameless.push(pointer),
            }
        }
        let mut roots = Root::each_of(by_name);

        let sources = Sources::around(module);
        let read = |file: &str| sources.files_beside(file, &module.wasm().path);
        let collector = self.collector;
        roots.extend(collector.name_variables(module.layout(), &nameless, &read));
        roots.extend(self.roots.named.iter().cloned());
        roots.extend(collector.other_holders(&self.heap));
        roots
    }

    fn position_of(&self, pointer: u64) -> Option<usize> {
        TypedBlock::position_in(&self.heap.blocks, pointer)
    }
}
