//! Works out what a runtime's collector would keep, from the memory of a guest that holds still.

use crate::module::Original;
use crate::record::{ContextId, PlacedBlock};
use crate::scan::Root;
use crate::symbols::Sources;
use crate::toolchain::{Contents, GarbageCollector, NamedPointers, Roots, TypedBlock};
use crate::wire::TypeNumber;
use crate::wire::log_memory::GuestState;

pub struct TracedHeap<'a> {
    collector: &'a dyn GarbageCollector,
    memory: &'a [u8],
    /// By address.
    blocks: Vec<TypedBlock>,
    roots: Roots,
}

impl<'a> TracedHeap<'a> {
    /// `blocks` are sorted by address.
    pub fn new(
        collector: &'a dyn GarbageCollector,
        guest: &GuestState<'a>,
        blocks: &[PlacedBlock],
        type_of: impl Fn(ContextId) -> Option<TypeNumber>,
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
        let blocks: Vec<_> = blocks.iter().map(typed).collect();
        Self {
            collector,
            memory: guest.memory,
            roots: collector.roots(guest.memory, &blocks, guest.stack_top),
            blocks,
        }
    }

    /// Whether some garbage may pass for live.
    pub fn has_stale_words(&self) -> bool {
        self.roots.has_stale_words
    }

    /// The addresses of the blocks that no root leads to, in order.
    pub fn garbage(&self) -> Vec<u64> {
        let mut is_reached = vec![false; self.blocks.len()];
        let in_variables = self.roots.in_variables.iter().map(|pointer| pointer.value);
        let named = self.roots.named.iter().flat_map(|root| &root.pointers);
        let mut pending: Vec<u64> = in_variables.chain(named.copied()).collect();
        while let Some(pointer) = pending.pop() {
            if let Some(position) = self.position_of(pointer)
                && !std::mem::replace(&mut is_reached[position], true)
            {
                self.visit_pointers(position, &mut |pointer| pending.push(pointer));
            }
        }
        let blocks = self.blocks.iter().zip(is_reached);
        let unreached = blocks.filter(|&(_, is_reached)| !is_reached);
        unreached.map(|(block, _)| block.address).collect()
    }

    /// Calls `visit` with each pointer in the block at a position.
    pub fn visit_pointers(&self, position: usize, visit: &mut dyn FnMut(u64)) {
        let block = self.blocks[position];
        self.collector.visit_pointers(self.memory, block, visit);
    }

    /// The roots that point to any block. Naming them takes a pass over the module's code.
    pub fn named_roots(&self, module: &Original) -> Vec<Root> {
        let mut in_variables = self.roots.in_variables.clone();
        in_variables.retain(|pointer| self.position_of(pointer.value).is_some());
        let sources = Sources::around(module);
        let read = |file: &str| sources.files_beside(file, &module.wasm().path);
        let variables = self
            .collector
            .name_variables(module.layout(), &in_variables, &read);
        let root = |NamedPointers { name, pointers }: &NamedPointers| Root {
            name: name.clone(),
            pointers: pointers.clone(),
        };
        variables
            .iter()
            .chain(&self.roots.named)
            .map(root)
            .collect()
    }

    /// The block that a pointer leads into.
    fn position_of(&self, pointer: u64) -> Option<usize> {
        let after = self.blocks.partition_point(|it| it.address <= pointer);
        let block = self.blocks[..after].last()?;
        (pointer - block.address < block.size).then(|| after - 1)
    }
}
