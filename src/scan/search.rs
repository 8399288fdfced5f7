//! What both `holders` and `dominators` start from: a depth-first search from the top, and the
//! edges between the nodes that it reaches, turned around. Lost blocks are in neither.

use super::graph::Graph;
use super::ids::{Id, Node, Table};
use super::progress::{Progress, Stopped};

pub struct DepthFirstSearch {
    /// The nodes in the order in which the search first came to them. The top is first.
    pub preorder: Vec<Node>,
    /// The nodes in the order in which the search was done with them. The top is last.
    pub postorder: Vec<Node>,
    /// The node from which the search first came to each, or `Node::NONE` if it never did.
    pub parents: Table<Node, Node>,
}

/// A node on the path from the top to where the search is.
struct Visit {
    node: Node,
    edges_followed: u32,
}

impl Visit {
    fn new(node: Node) -> Self {
        Self {
            node,
            edges_followed: 0,
        }
    }
}

impl DepthFirstSearch {
    pub fn run(graph: &Graph, progress: &Progress) -> Result<Self, Stopped> {
        let mut search = Self {
            preorder: vec![Node::TOP],
            postorder: Vec::new(),
            parents: Table::filled(Node::NONE, graph.node_count()),
        };
        search.parents[Node::TOP] = Node::TOP;
        let mut path = vec![Visit::new(Node::TOP)];
        while let Some(visit) = path.last_mut() {
            let Some(edge) = graph.edges(visit.node).get(visit.edges_followed as usize) else {
                search.postorder.push(visit.node);
                path.pop();
                continue;
            };
            visit.edges_followed += 1;
            let target = edge.target();
            if search.parents[target] == Node::NONE {
                search.parents[target] = visit.node;
                search.preorder.push(target);
                path.push(Visit::new(target));
                progress.tick("Following pointers", search.preorder.len())?;
            }
        }
        Ok(search)
    }
}

/// For each node, the reachable nodes that point to it.
pub struct Predecessors {
    /// Where each node's list starts in `sources`, and then where that of the last node ends.
    starts: Vec<u32>,
    sources: Vec<Node>,
}

impl Predecessors {
    /// Sorts the edges by their targets, with a counting sort.
    pub fn new(
        graph: &Graph,
        search: &DepthFirstSearch,
        progress: &Progress,
    ) -> Result<Self, Stopped> {
        // Each entry is first the length of a node's list, and then where the list ends.
        let mut bounds = vec![0u32; graph.node_count() + 1];
        for &source in &search.preorder {
            for edge in graph.edges(source) {
                bounds[edge.target().index()] += 1;
            }
        }
        let mut total = 0;
        for bound in &mut bounds {
            total += *bound;
            *bound = total;
        }

        // Filling each list from its end leaves the entry at the list's start.
        let mut sources = vec![Node::TOP; total as usize];
        for (done, &source) in search.preorder.iter().enumerate() {
            progress.tick("Finding holders", done)?;
            for edge in graph.edges(source) {
                let bound = &mut bounds[edge.target().index()];
                *bound -= 1;
                sources[*bound as usize] = source;
            }
        }
        Ok(Self {
            starts: bounds,
            sources,
        })
    }

    /// How many nodes the graph has, reachable or not.
    pub fn node_count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn of(&self, node: Node) -> &[Node] {
        let start = self.starts[node.index()] as usize;
        let end = self.starts[node.index() + 1] as usize;
        &self.sources[start..end]
    }
}
