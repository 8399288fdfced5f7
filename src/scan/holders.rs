//! Finds the holders of each block: all the roots that reach it.
//!
//! A search from each root would go through a shared heap once for every root. Instead, a node's
//! holders are worked out as the union of the holders of all that points to it. With a bit for each
//! root, one pass serves 64 roots.
//!
//! For that, a node must come after all that points to it, which a cycle does not allow. But the
//! nodes of a cycle have the same holders. So the pass takes a strongly connected component at a
//! time, and each component comes after all others that point to it.
//!
//! ```text
//! root 0 --> A --> B <--> C <-- root 1
//! ```
//!
//! Here A gets `{0}`. Then B and C, which are one component, both get `{0}` from A and `{1}`.

use std::ops::BitOrAssign;

use super::ids::{Node, RootId, Table};
use super::progress::{Progress, Stopped};
use super::search::{DepthFirstSearch, Predecessors};

/// The most roots that one pass can serve.
pub const BATCH_SIZE: usize = u64::BITS as usize;

/// Some of the roots of one batch, with a bit for each position in the batch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RootSet(u64);

impl RootSet {
    const EMPTY: Self = Self(0);

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// `batch` must be the one that the set was made for.
    pub fn members(self, batch: &[RootId]) -> impl Iterator<Item = RootId> {
        (0..batch.len())
            .filter(move |&bit| self.0 & (1 << bit) != 0)
            .map(|bit| batch[bit])
    }
}

impl BitOrAssign for RootSet {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The strongly connected components of the reachable nodes, each after all that point to it.
pub struct Components {
    /// The nodes of the first component, then those of the second, and so on.
    nodes: Vec<Node>,
    /// For each entry of `nodes`, whether it is the last of its component.
    ends_component: Vec<bool>,
}

impl Components {
    /// Kosaraju's algorithm: of the nodes that are in no component yet, take the one that the
    /// search was done with last. Its component is all such nodes that lead to it.
    pub fn find(
        search: &DepthFirstSearch,
        predecessors: &Predecessors,
        progress: &Progress,
    ) -> Result<Self, Stopped> {
        let mut nodes = Vec::with_capacity(search.postorder.len());
        let mut ends_component = Vec::new();
        let mut is_placed = Table::filled(false, predecessors.node_count());
        // `nodes` is also the queue: from this position on, predecessors have yet to be looked at.
        let mut done = 0;
        for &first in search.postorder.iter().rev() {
            if is_placed[first] {
                continue;
            }
            is_placed[first] = true;
            nodes.push(first);
            while done < nodes.len() {
                for &source in predecessors.of(nodes[done]) {
                    if !is_placed[source] {
                        is_placed[source] = true;
                        nodes.push(source);
                    }
                }
                done += 1;
                ends_component.push(done == nodes.len());
                progress.tick("Finding cycles", done)?;
            }
        }
        Ok(Self {
            nodes,
            ends_component,
        })
    }
}

/// For each node, the roots of one batch that reach it.
pub struct Holders {
    /// The bits of each node's `RootSet`. A table of plain zeros costs no memory until it is
    /// written, and the entries of lost blocks never are.
    bits: Table<Node, u64>,
}

impl Holders {
    /// `batch` has at most [`BATCH_SIZE`] roots.
    pub fn find(
        batch: &[RootId],
        components: &Components,
        predecessors: &Predecessors,
        progress: &Progress,
    ) -> Result<Self, Stopped> {
        let mut holders = Self {
            bits: Table::filled(0, predecessors.node_count()),
        };
        for (bit, &root) in batch.iter().enumerate() {
            holders.set(Node::of_root(root), RootSet(1 << bit));
        }

        let mut component_start = 0;
        let mut component_holders = RootSet::EMPTY;
        for (position, &node) in components.nodes.iter().enumerate() {
            progress.tick("Finding holders", position)?;
            component_holders |= holders.of(node);
            for &source in predecessors.of(node) {
                component_holders |= holders.of(source);
            }
            if components.ends_component[position] {
                for &member in &components.nodes[component_start..=position] {
                    holders.set(member, component_holders);
                }
                component_start = position + 1;
                component_holders = RootSet::EMPTY;
            }
        }
        Ok(holders)
    }

    #[inline]
    pub fn of(&self, node: Node) -> RootSet {
        RootSet(self.bits[node])
    }

    #[inline]
    fn set(&mut self, node: Node, roots: RootSet) {
        self.bits[node] = roots.0;
    }
}
