//! For a runtime that says which words of its memory may be pointers.
//!
//! From that the host works out what a collection would keep, and the guest never runs one for us.

use crate::module::Layout;

/// The memory may be damaged, so every read of it must be checked and every loop must end.
pub trait GarbageCollector {
    fn roots(&self, heap: &StillHeap) -> Roots;

    /// Calls `visit` with the value of each pointer in a block.
    fn visit_pointers(&self, memory: &[u8], block: TypedBlock, visit: &mut dyn FnMut(u64));

    /// Groups pointers by the variable that each lies in.
    fn name_variables(
        &self,
        layout: &Layout,
        pointers: &[StaticPointer],
        sources: SourcesBeside,
    ) -> Vec<Root>;

    /// What is worth naming as a holder, though it is no root. `heap` has no garbage.
    fn other_holders(&self, _heap: &StillHeap) -> Vec<Root> {
        Vec::new()
    }
}

/// The heap of a guest that is not running.
pub struct StillHeap<'a> {
    pub memory: &'a [u8],
    /// All that have not been freed, by address.
    pub blocks: Vec<TypedBlock>,
    /// Where the guest has left for the host, or zero if it was stopped in its own code.
    pub stack_pointer: u64,
    /// The lowest address that a block has ever had. Only for a [`TracedRuntime`](super::TracedRuntime).
    pub lowest_block: Option<u64>,
}

/// Gives the source files in the folder of one that the tables name. Empty if it is not found.
pub type SourcesBeside<'a> = &'a dyn Fn(&str) -> Vec<SourceFile>;

pub struct SourceFile {
    /// Without its folder.
    pub name: String,
    pub text: String,
}

#[derive(Clone, Copy)]
pub struct TypedBlock {
    pub address: u64,
    pub size: u64,
    pub contents: Contents,
}

impl TypedBlock {
    /// Which of `blocks`, which are sorted, a pointer leads into.
    pub fn position_in(blocks: &[Self], pointer: u64) -> Option<usize> {
        let after = blocks.partition_point(|it| it.address <= pointer);
        let block = blocks[..after].last()?;
        (pointer - block.address < block.size).then(|| after - 1)
    }
}

/// What the allocator was told of a block.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    NoType,
    /// The number that was logged with the block.
    Type(u32),
    /// A type whose number was too large to log.
    UnknownType,
}

#[derive(Default)]
pub struct Roots {
    pub in_variables: Vec<StaticPointer>,
    /// Such as those of each stack.
    pub named: Vec<Root>,
    /// Constants that the runtime's own collector takes for pointers.
    pub false_pointers: Vec<u64>,
    /// Whether a stack was read without knowing which part of it is in use.
    pub has_stale_words: bool,
}

#[derive(Clone, Copy)]
pub struct StaticPointer {
    pub address: u64,
    pub value: u64,
}

/// Something outside the heap that points into it.
#[derive(Clone)]
pub struct Root {
    pub name: String,
    pub pointers: Vec<u64>,
}

impl Root {
    /// One for each name, with its pointers.
    pub fn each_of(by_name: impl IntoIterator<Item = (impl Into<String>, Vec<u64>)>) -> Vec<Self> {
        let mut roots = Vec::new();
        for (name, pointers) in by_name {
            let name = name.into();
            roots.push(Self { name, pointers });
        }
        roots
    }
}
