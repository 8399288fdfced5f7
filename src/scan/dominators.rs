//! Which root alone keeps each block alive, by Lengauer and Tarjan's algorithm for dominators.
//!
//! Within this file a node is known by its position in the search's preorder.

use super::graph::{Graph, NONE, Node, Search, TOP};
use super::{Progress, Stopped};

/// By node: the root that dominates it, the top if several reach it, or `NONE` if none does.
pub fn root_of_each(
    search: &Search,
    sources: &Graph,
    first_block: Node,
    progress: &Progress,
) -> Result<Vec<Node>, Stopped> {
    let mut positions = vec![NONE; sources.len()];
    (0..)
        .zip(&search.preorder)
        .for_each(|(position, &node)| positions[node as usize] = position);
    let dominators = immediate_dominators(search, sources, &positions, progress)?;
    let mut roots = positions;
    for (&node, &dominator) in search.preorder.iter().zip(&dominators) {
        roots[node as usize] = if node < first_block {
            node
        } else {
            roots[search.preorder[dominator as usize] as usize]
        };
    }
    Ok(roots)
}

/// The nodes that have been handled, linked to their parents, with paths compressed as they are walked.
struct Forest {
    ancestors: Vec<u32>,
    /// The node of the least semidominator on the way to the ancestor.
    best: Vec<u32>,
    semidominators: Vec<u32>,
    path: Vec<u32>,
}

impl Forest {
    fn evaluate(&mut self, node: u32) -> u32 {
        let mut walker = node as usize;
        while self.ancestors[walker] != NONE
            && self.ancestors[self.ancestors[walker] as usize] != NONE
        {
            self.path.push(walker as u32);
            walker = self.ancestors[walker] as usize;
        }
        while let Some(lower) = self.path.pop() {
            let (lower, upper) = (lower as usize, self.ancestors[lower as usize] as usize);
            if self.semidominators[self.best[upper] as usize]
                < self.semidominators[self.best[lower] as usize]
            {
                self.best[lower] = self.best[upper];
            }
            self.ancestors[lower] = self.ancestors[upper];
        }
        self.best[node as usize]
    }
}

fn immediate_dominators(
    search: &Search,
    sources: &Graph,
    positions: &[u32],
    progress: &Progress,
) -> Result<Vec<u32>, Stopped> {
    let count = search.preorder.len();
    let themselves: Vec<_> = (0..count as u32).collect();
    let mut forest = Forest {
        ancestors: vec![NONE; count],
        best: themselves.clone(),
        semidominators: themselves,
        path: Vec::new(),
    };
    let mut dominators = vec![TOP; count];
    // For each node, a list of those whose semidominator it is.
    let (mut first_waiting, mut next_waiting) = (vec![NONE; count], vec![NONE; count]);
    for current in (1..count).rev() {
        progress.tick("Finding what each root retains", count - current)?;
        let node = search.preorder[current];
        for source in sources.targets(node) {
            let least = forest.evaluate(positions[source as usize]);
            forest.semidominators[current] =
                forest.semidominators[current].min(forest.semidominators[least as usize]);
        }
        next_waiting[current] = std::mem::replace(
            &mut first_waiting[forest.semidominators[current] as usize],
            current as u32,
        );
        let parent = positions[search.parents[node as usize] as usize];
        forest.ancestors[current] = parent;
        let mut waiting = std::mem::replace(&mut first_waiting[parent as usize], NONE);
        while waiting != NONE {
            let least = forest.evaluate(waiting);
            let is_higher =
                forest.semidominators[least as usize] < forest.semidominators[waiting as usize];
            dominators[waiting as usize] = if is_higher { least } else { parent };
            waiting = next_waiting[waiting as usize];
        }
    }
    for current in 1..count {
        if dominators[current] != forest.semidominators[current] {
            dominators[current] = dominators[dominators[current] as usize];
        }
    }
    Ok(dominators)
}
