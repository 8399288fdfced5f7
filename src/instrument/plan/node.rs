//! The nodes of the call graph, and the tables, sets and edges that are indexed by them.

use std::ops::{Index, IndexMut};

use walrus::FunctionId;

use crate::module::FunctionIndex;

/// A function, a signature or the host. Functions come first, so a function's node has its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(u32);

impl NodeId {
    pub(super) fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<FunctionIndex> for NodeId {
    fn from(function: FunctionIndex) -> Self {
        Self(function.0)
    }
}

/// Holds for the functions that the module had when its graph was made. Later ones have no node.
impl From<FunctionId> for NodeId {
    fn from(function: FunctionId) -> Self {
        Self::from_index(function.index())
    }
}

/// A value for each node, or for each function's node.
pub struct NodeMap<T>(Vec<T>);

impl<T> NodeMap<T> {
    pub(super) fn with_defaults(length: usize) -> Self
    where
        T: Default,
    {
        std::iter::repeat_with(T::default).take(length).collect()
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, node: NodeId) -> Option<&T> {
        self.0.get(node.index())
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<T> {
        (0..self.0.len()).map(NodeId::from_index)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &T)> {
        self.nodes().zip(&self.0)
    }
}

impl<T> FromIterator<T> for NodeMap<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(Vec::from_iter(values))
    }
}

impl<T> Index<NodeId> for NodeMap<T> {
    type Output = T;

    fn index(&self, node: NodeId) -> &T {
        &self.0[node.index()]
    }
}

impl<T> IndexMut<NodeId> for NodeMap<T> {
    fn index_mut(&mut self, node: NodeId) -> &mut T {
        &mut self.0[node.index()]
    }
}

/// A set of nodes, as a flag for each.
#[derive(Clone, Default)]
pub struct NodeSet(Vec<bool>);

impl NodeSet {
    pub fn contains(&self, node: NodeId) -> bool {
        self.0.get(node.index()) == Some(&true)
    }

    /// Returns whether the node is new to the set.
    pub(super) fn insert(&mut self, node: NodeId) -> bool {
        if node.index() >= self.0.len() {
            self.0.resize(node.index() + 1, false);
        }
        !std::mem::replace(&mut self.0[node.index()], true)
    }

    /// The members, in order.
    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        let nodes = (0..self.0.len()).map(NodeId::from_index);
        nodes.filter(|&node| self.contains(node))
    }
}

impl Extend<NodeId> for NodeSet {
    fn extend<I: IntoIterator<Item = NodeId>>(&mut self, nodes: I) {
        for node in nodes {
            self.insert(node);
        }
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = Self::default();
        set.extend(nodes);
        set
    }
}

/// For each node, the nodes that it leads to.
pub type Edges = NodeMap<Vec<NodeId>>;

impl Edges {
    pub(super) fn reversed(&self) -> Self {
        let mut reversed = Self::with_defaults(self.len());
        for (source, targets) in self.iter() {
            for &target in targets {
                reversed[target].push(source);
            }
        }
        reversed
    }

    /// The nodes that are one edge away from any of `nodes`.
    pub(super) fn neighbours(
        &self,
        nodes: impl Iterator<Item = NodeId>,
    ) -> impl Iterator<Item = NodeId> {
        nodes.flat_map(|node| &self[node]).copied()
    }

    /// `starts`, and all that they lead to.
    pub(super) fn reach(&self, starts: impl Iterator<Item = NodeId>) -> NodeSet {
        self.reach_through(starts, |_| true)
    }

    /// `starts`, and all that they lead to. A node that is not `passable` is reached, but its edges
    /// are not followed.
    pub(super) fn reach_through(
        &self,
        starts: impl Iterator<Item = NodeId>,
        passable: impl Fn(NodeId) -> bool,
    ) -> NodeSet {
        let mut reached = NodeSet::default();
        let mut pending: Vec<_> = starts.collect();
        while let Some(node) = pending.pop() {
            if reached.insert(node) && passable(node) {
                pending.extend(&self[node]);
            }
        }
        reached
    }
}
