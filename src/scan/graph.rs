//! The pointer graph: what points to what.
//!
//! The top points to every root, and roots and blocks point to blocks. All edges are in one list,
//! in the order of the nodes that they leave, so a node and an edge cost four bytes each.

use super::Root;
use super::heap::{FoundIn, Heap, PointsTo, Target};
use super::ids::{BlockId, Id, Node, RootId};
use super::progress::{Progress, Stopped};

/// The node that a pointer leads to, with a flag in the highest bit.
#[derive(Clone, Copy, PartialEq)]
pub struct Edge(u32);

impl Edge {
    const INTERIOR: u32 = 1 << 31;

    fn to_start_of(node: Node) -> Self {
        Self(node.0)
    }

    fn to_interior_of(node: Node) -> Self {
        Self(node.0 | Self::INTERIOR)
    }

    #[inline(always)]
    pub fn target(self) -> Node {
        Node(self.0 & !Self::INTERIOR)
    }

    /// Whether the pointer leads into its block and not to the start.
    #[inline(always)]
    pub fn is_interior(self) -> bool {
        self.0 & Self::INTERIOR != 0
    }
}

pub struct Graph {
    /// Where each node's edges start in `edges`, and then where those of the last node end.
    starts: Vec<u32>,
    edges: Vec<Edge>,
    first_block: Node,
}

impl Graph {
    /// Reads every word of every block.
    pub fn build(heap: &Heap, roots: &[Root], progress: &Progress) -> Result<Self, Stopped> {
        let mut graph = Self {
            starts: vec![0],
            edges: Vec::new(),
            first_block: Node(roots.len() as u32 + 1),
        };
        for root in graph.roots() {
            graph.edges.push(Edge::to_start_of(Node::of_root(root)));
        }
        graph.end_node();

        for root in roots {
            let values = root.pointers.iter();
            for target in values.filter_map(|&value| heap.target(value, FoundIn::Root)) {
                graph.add_edge(target);
            }
            graph.end_node();
        }
        for block in heap.block_ids() {
            progress.tick("Scanning blocks", block.index())?;
            heap.visit_targets(block, |target| graph.add_edge(target));
            graph.end_node();
        }
        Ok(graph)
    }

    /// Adds an edge to the node that has not been ended yet.
    #[inline]
    fn add_edge(&mut self, target: Target) {
        let node = self.node_of(target.block);
        let edge = if target.points_to == PointsTo::Interior {
            Edge::to_interior_of(node)
        } else {
            Edge::to_start_of(node)
        };
        // An array full of one pointer needs only one edge.
        let first_edge = self.starts[self.node_count()] as usize;
        if self.edges[first_edge..].last() != Some(&edge) {
            self.edges.push(edge);
        }
    }

    fn end_node(&mut self) {
        self.starts.push(self.edges.len() as u32);
    }

    pub fn node_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (0..self.node_count() as u32).map(Node)
    }

    pub fn roots(&self) -> impl Iterator<Item = RootId> + use<> {
        (0..self.first_block.0 - 1).map(RootId)
    }

    /// The nodes of all blocks, by address.
    pub fn block_nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (self.first_block.0..self.node_count() as u32).map(Node)
    }

    #[inline]
    pub fn node_of(&self, block: BlockId) -> Node {
        Node(self.first_block.0 + block.0)
    }

    /// `node` must be a block's, as the target of every edge from a root or a block is.
    #[inline]
    pub fn block_at(&self, node: Node) -> BlockId {
        BlockId(node.0 - self.first_block.0)
    }

    /// Gives nothing for the top, a block or `Node::NONE`.
    #[inline]
    pub fn root_at(&self, node: Node) -> Option<RootId> {
        if node == Node::TOP || node >= self.first_block {
            return None;
        }
        Some(RootId(node.0 - 1))
    }

    /// The edges that leave a node.
    #[inline]
    pub fn edges(&self, node: Node) -> &[Edge] {
        let start = self.starts[node.index()] as usize;
        let end = self.starts[node.index() + 1] as usize;
        &self.edges[start..end]
    }
}
