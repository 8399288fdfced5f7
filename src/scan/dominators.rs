//! Finds the blocks that each root retains: those that no other root reaches.
//!
//! A node *dominates* another if every path from the top to the other passes through it. So a root
//! retains the blocks that it dominates. The nearest of a node's dominators is its *immediate*
//! dominator, and following those upwards from a block ends at its one root or else at the top.
//!
//! The method is Lengauer and Tarjan's, in its simple form, which takes O(edges × log nodes) steps.
//! It knows a node by its [`Rank`] in a depth-first search, so a dominator always has a lower rank
//! than the nodes that it dominates. The *semidominator* of a node is the lowest node that has a
//! path to it on which all nodes between are higher than the node itself.
//!
//! 1. From the highest rank to the lowest, work out each node's semidominator from the nodes that
//!    point to it. All higher nodes are done by then, and are linked into a [`Forest`].
//! 2. On the search's path from the semidominator down to the node, leaving out the former, find
//!    the node whose own semidominator is lowest. If that is no lower than the node's, the node's
//!    semidominator is its immediate dominator. Otherwise the two nodes have the same immediate
//!    dominator, which a last pass fills in.
//!
//! ```text
//! top --> root 0 --> A --> B --> C        ranks: top 0, root 0 1, A 2, B 3, C 4, root 1 5
//!  |                       ^
//!  +----> root 1 ----------+
//! ```
//!
//! The path from the top through root 1 comes to B by way of a higher rank only, so the top is the
//! semidominator of B, and its immediate dominator. That of C is B, and that of A is root 0. So
//! root 0 retains A, and no root retains B or C.

use super::graph::Graph;
use super::ids::{Id, Node, RootId, Table};
use super::progress::{Progress, Stopped};
use super::search::{DepthFirstSearch, Predecessors};

/// For each node, the root that alone keeps it alive.
pub struct Retainers<'a> {
    graph: &'a Graph,
    /// A root's node, or the top if several roots reach the node, or `Node::NONE` if none does.
    nodes: Table<Node, Node>,
}

impl<'a> Retainers<'a> {
    pub fn find(
        graph: &'a Graph,
        search: &DepthFirstSearch,
        predecessors: &Predecessors,
        progress: &Progress,
    ) -> Result<Self, Stopped> {
        let dominators = immediate_dominators(search, predecessors, progress)?;
        let mut nodes = Table::filled(Node::NONE, graph.node_count());
        // In this order, a node comes after its immediate dominator.
        for rank in ranks(search) {
            let node = node_at(search, rank);
            if node == Node::TOP || graph.root_at(node).is_some() {
                nodes[node] = node;
            } else {
                nodes[node] = nodes[node_at(search, dominators[rank])];
            }
        }
        Ok(Self { graph, nodes })
    }

    /// Gives nothing for a node that several roots reach, or none.
    pub fn of(&self, node: Node) -> Option<RootId> {
        self.graph.root_at(self.nodes[node])
    }
}

/// A position in the preorder of the depth-first search.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(u32);

impl Rank {
    const TOP: Self = Self(0);
    /// Stands for no rank in a table, which `Option<Rank>` would make twice as wide.
    const NONE: Self = Self(u32::MAX);
}

impl Id for Rank {
    #[inline(always)]
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// The ranks of all reachable nodes, starting with the top's.
fn ranks(search: &DepthFirstSearch) -> impl DoubleEndedIterator<Item = Rank> + ExactSizeIterator {
    (0..search.preorder.len() as u32).map(Rank)
}

#[inline]
fn node_at(search: &DepthFirstSearch, rank: Rank) -> Node {
    search.preorder[rank.index()]
}

fn immediate_dominators(
    search: &DepthFirstSearch,
    predecessors: &Predecessors,
    progress: &Progress,
) -> Result<Table<Rank, Rank>, Stopped> {
    let mut rank_of = Table::filled(Rank::NONE, predecessors.node_count());
    for rank in ranks(search) {
        rank_of[node_at(search, rank)] = rank;
    }
    let count = search.preorder.len();
    let mut forest = Forest::new(search);
    let mut dominators = Table::filled(Rank::TOP, count);
    let mut buckets = Buckets::new(count);

    for rank in ranks(search).skip(1).rev() {
        progress.tick("Finding what each root retains", count - rank.index())?;
        let node = node_at(search, rank);
        for &source in predecessors.of(node) {
            forest.lower_semidominator(rank, rank_of[source]);
        }
        buckets.push(forest.semidominators[rank], rank);

        let parent = rank_of[search.parents[node]];
        forest.link(rank, parent);
        // The whole path from the parent to each node in its bucket is in the forest by now.
        while let Some(waiting) = buckets.pop(parent) {
            let lowest = forest.lowest_on_path(waiting);
            if forest.semidominators[lowest] < forest.semidominators[waiting] {
                // A stand-in: the two have the same immediate dominator, which is not known yet.
                dominators[waiting] = lowest;
            } else {
                dominators[waiting] = parent;
            }
        }
    }

    for rank in ranks(search).skip(1) {
        let is_stand_in = dominators[rank] != forest.semidominators[rank];
        if is_stand_in {
            dominators[rank] = dominators[dominators[rank]];
        }
    }
    Ok(dominators)
}

/// The nodes that are done, each linked to its parent in the search. Links are shortened as they
/// are followed, so that no long path is walked twice.
struct Forest {
    /// A node further up in the same tree, or `Rank::NONE` for the head of a tree.
    ancestors: Table<Rank, Rank>,
    /// The node with the lowest semidominator on the path from each node up to its entry in
    /// `ancestors`, leaving out that ancestor.
    lowest: Table<Rank, Rank>,
    /// For a node that is not done, the node itself.
    semidominators: Table<Rank, Rank>,
    /// Room for the path that is being shortened, in the place of recursion.
    path: Vec<Rank>,
}

impl Forest {
    fn new(search: &DepthFirstSearch) -> Self {
        let own_ranks: Vec<Rank> = ranks(search).collect();
        Self {
            ancestors: Table::filled(Rank::NONE, own_ranks.len()),
            lowest: Table::from(own_ranks.clone()),
            semidominators: Table::from(own_ranks),
            path: Vec::new(),
        }
    }

    fn link(&mut self, child: Rank, parent: Rank) {
        self.ancestors[child] = parent;
    }

    /// Takes into account, for the semidominator of `target`, that `source` points to it.
    fn lower_semidominator(&mut self, target: Rank, source: Rank) {
        let lowest = self.lowest_on_path(source);
        let candidate = self.semidominators[lowest];
        if candidate < self.semidominators[target] {
            self.semidominators[target] = candidate;
        }
    }

    /// The node with the lowest semidominator on the path from `start` up to the head of its tree,
    /// leaving out the head. For a head, it is the head itself.
    fn lowest_on_path(&mut self, start: Rank) -> Rank {
        let mut current = start;
        while self.has_ancestor_below_head(current) {
            self.path.push(current);
            current = self.ancestors[current];
        }
        // From the top down, link each node of the path straight to the head.
        while let Some(node) = self.path.pop() {
            let ancestor = self.ancestors[node];
            let lowest_above = self.lowest[ancestor];
            if self.semidominators[lowest_above] < self.semidominators[self.lowest[node]] {
                self.lowest[node] = lowest_above;
            }
            self.ancestors[node] = self.ancestors[ancestor];
        }
        self.lowest[start]
    }

    #[inline]
    fn has_ancestor_below_head(&self, node: Rank) -> bool {
        let ancestor = self.ancestors[node];
        ancestor != Rank::NONE && self.ancestors[ancestor] != Rank::NONE
    }
}

/// For each node, the nodes whose semidominator it is and that await their dominator. A node is in
/// at most one bucket, so all buckets are linked lists in two tables.
struct Buckets {
    first: Table<Rank, Rank>,
    next: Table<Rank, Rank>,
}

impl Buckets {
    fn new(count: usize) -> Self {
        Self {
            first: Table::filled(Rank::NONE, count),
            next: Table::filled(Rank::NONE, count),
        }
    }

    fn push(&mut self, semidominator: Rank, node: Rank) {
        self.next[node] = self.first[semidominator];
        self.first[semidominator] = node;
    }

    fn pop(&mut self, semidominator: Rank) -> Option<Rank> {
        let node = self.first[semidominator];
        if node == Rank::NONE {
            return None;
        }
        self.first[semidominator] = self.next[node];
        Some(node)
    }
}
