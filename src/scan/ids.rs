//! The numbers by which a scan knows roots, blocks and nodes, and a table that they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A number that stands for a position in a list.
pub trait Id: Copy {
    fn index(self) -> usize;
}

/// A position in the list of roots, and in `Findings::roots`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RootId(pub u32);

/// A position in the list of live blocks.
#[derive(Clone, Copy)]
pub struct BlockId(pub u32);

/// A node of the pointer graph. The top is first, then come the roots, and then the blocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node(pub u32);

impl Node {
    /// A made-up node that points to every root, so that one search covers them all.
    pub const TOP: Self = Self(0);
    /// Stands for no node in a table, which `Option<Node>` would make twice as wide.
    pub const NONE: Self = Self(u32::MAX);

    pub fn of_root(root: RootId) -> Self {
        Self(root.0 + 1)
    }
}

impl Id for RootId {
    #[inline(always)]
    fn index(self) -> usize {
        self.0 as usize
    }
}

impl Id for BlockId {
    #[inline(always)]
    fn index(self) -> usize {
        self.0 as usize
    }
}

impl Id for Node {
    #[inline(always)]
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// A value for each id of one kind.
pub struct Table<I, T> {
    values: Vec<T>,
    id: PhantomData<I>,
}

impl<I, T> Table<I, T> {
    pub fn filled(value: T, len: usize) -> Self
    where
        T: Clone,
    {
        Self::from(vec![value; len])
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}

impl<I, T> From<Vec<T>> for Table<I, T> {
    fn from(values: Vec<T>) -> Self {
        Self {
            values,
            id: PhantomData,
        }
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: I) -> &T {
        &self.values[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    #[inline(always)]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.values[id.index()]
    }
}
