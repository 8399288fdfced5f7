//! What points to what. Node 0 points to every root, the roots come next, and then the blocks by address.

use std::ops::Range;

use super::{Progress, Stopped};

pub type Node = u32;

pub const TOP: Node = 0;
pub const NONE: Node = Node::MAX;

/// Marks an edge that points into its block and not at the start.
pub const INTERIOR: u32 = 1 << 31;

pub struct Graph {
    /// Where each node's edges start, and then where the last ones end.
    pub starts: Vec<u32>,
    pub edges: Vec<u32>,
    pub first_block: Node,
}

/// A depth-first search from the top. It leaves out the nodes that are not reached.
pub struct Search {
    pub preorder: Vec<Node>,
    pub postorder: Vec<Node>,
    /// By node.
    pub parents: Vec<Node>,
}

impl Graph {
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn blocks(&self) -> Range<Node> {
        self.first_block..self.len() as Node
    }

    pub fn root_index(node: Node) -> Option<usize> {
        (node != TOP && node != NONE).then(|| node as usize - 1)
    }

    pub fn edges(&self, node: Node) -> &[u32] {
        &self.edges[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    pub fn targets(&self, node: Node) -> impl Iterator<Item = Node> {
        self.edges(node).iter().map(|edge| edge & !INTERIOR)
    }

    pub fn depth_first(&self, progress: &Progress) -> Result<Search, Stopped> {
        let mut search = Search {
            preorder: vec![TOP],
            postorder: Vec::new(),
            parents: vec![NONE; self.len()],
        };
        search.parents[TOP as usize] = TOP;
        let mut path = vec![(TOP, 0)];
        while let Some((node, next)) = path.last_mut() {
            let Some(edge) = self.edges(*node).get(*next as usize) else {
                search.postorder.push(*node);
                path.pop();
                continue;
            };
            *next += 1u32;
            let target = edge & !INTERIOR;
            if search.parents[target as usize] == NONE {
                search.parents[target as usize] = *node;
                search.preorder.push(target);
                path.push((target, 0));
                progress.tick("Following pointers", search.preorder.len())?;
            }
        }
        Ok(search)
    }

    /// The edges that leave `sources`, turned around.
    pub fn reversed(&self, sources: &[Node], progress: &Progress) -> Result<Self, Stopped> {
        let mut starts = vec![0; self.starts.len()];
        sources
            .iter()
            .flat_map(|&source| self.targets(source))
            .for_each(|target| starts[target as usize] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut edges = vec![0; total as usize];
        for (done, &source) in sources.iter().enumerate() {
            progress.tick("Finding holders", done)?;
            for target in self.targets(source) {
                starts[target as usize] -= 1;
                edges[starts[target as usize] as usize] = source;
            }
        }
        Ok(Self {
            starts,
            edges,
            first_block: self.first_block,
        })
    }
}
