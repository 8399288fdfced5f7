//! For a runtime whose tables say which words of its memory are pointers.
//!
//! With them the host works out what a collection would keep, and the guest never runs one for us.

use crate::module::Layout;

/// The memory may be damaged, so every read of it must be checked and every loop must end.
pub trait GarbageCollector {
    /// `blocks` are all that have not been swept, by address. `stack_pointer` is where the guest has
    /// left for the host, or zero if it was stopped in its own code.
    fn roots(&self, memory: &[u8], blocks: &[TypedBlock], stack_pointer: u64) -> Roots;

    /// Calls `visit` with the value of each pointer in a block.
    fn visit_pointers(&self, memory: &[u8], block: TypedBlock, visit: &mut dyn FnMut(u64));

    /// Groups pointers by the variable that each lies in.
    fn name_variables(
        &self,
        layout: &Layout,
        pointers: &[StaticPointer],
        sources: SourcesBeside,
    ) -> Vec<NamedPointers>;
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

/// What the allocator was told of a block.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    NoType,
    /// The number that the stack walk has logged.
    Type(u32),
    /// A type whose number was too large to log.
    UnknownType,
}

#[derive(Default)]
pub struct Roots {
    pub in_variables: Vec<StaticPointer>,
    /// Such as those of each stack.
    pub named: Vec<NamedPointers>,
    /// Whether a stack was read without knowing which part of it is in use.
    pub has_stale_words: bool,
}

#[derive(Clone, Copy)]
pub struct StaticPointer {
    pub address: u64,
    pub value: u64,
}

pub struct NamedPointers {
    pub name: String,
    pub pointers: Vec<u64>,
}
