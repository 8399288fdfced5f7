//! Sums up how one root reaches its blocks, as a tree of the sites that allocated them.
//!
//! A breadth-first search puts each block on a shortest path from the root. The blocks of one site
//! that are reached from one step make up the next step. A path that comes to a site for a second
//! time goes on from the step that the site already has, so a list of any length is one step.
//!
//! Every block that the root reaches is in exactly one step, no site is twice on one path of the
//! tree, and a step comes after its parent.
//!
//! ```text
//! blocks, by site:   root --> list --> item --> item --> item       steps:   list: 1 block
//!                                       |                 |                    item: 3 blocks
//!                                       v                 v                      text: 2 blocks
//!                                      text              text
//! ```

use std::collections::VecDeque;
use std::iter;

use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::heap::Heap;
use super::ids::{Id, Node, RootId, Table};
use super::progress::{Progress, Stopped};
use crate::profile::SampleId;
use crate::record::Amount;

/// A tree with this many steps grows only at its first level.
const MOST_STEPS: usize = 10_000;
/// The most steps on one path.
const MOST_DEPTH: usize = 64;

/// A number that the samples of one place in the source share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SiteNumber(pub u32);

/// The site of each sample, in the order of the samples.
pub struct SiteOfSample(pub Vec<SiteNumber>);

impl SiteOfSample {
    fn get(&self, sample: SampleId) -> SiteNumber {
        self.0[sample.0 as usize]
    }
}

/// A position in a root's list of steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StepId(pub u32);

impl Id for StepId {
    fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct PathStep {
    /// The step before. Absent if the root itself points to the step's blocks.
    pub parent: Option<StepId>,
    /// The owner of the step's first block, which stands for the site.
    pub owner: SampleId,
    pub amount: Amount,
}

/// A node that the search has reached, and whose edges it has yet to follow.
struct Pending {
    node: Node,
    /// Absent for the root.
    step: Option<StepId>,
}

pub fn trace(
    root: RootId,
    graph: &Graph,
    heap: &Heap,
    sites: &SiteOfSample,
    progress: &Progress,
) -> Result<Vec<PathStep>, Stopped> {
    let mut tree = StepTree {
        sites,
        steps: Vec::new(),
        known_moves: FxHashMap::default(),
    };
    let mut is_seen = Table::filled(false, graph.node_count());
    let mut blocks_seen = 0;
    let mut queue = VecDeque::from([Pending {
        node: Node::of_root(root),
        step: None,
    }]);
    while let Some(source) = queue.pop_front() {
        for edge in graph.edges(source.node) {
            let node = edge.target();
            if is_seen[node] {
                continue;
            }
            is_seen[node] = true;

            let block = heap.block(graph.block_at(node));
            let step = tree.step_after(source.step, block.owner);
            if block.is_counted {
                tree.steps[step.index()].amount.add(block.size);
            }
            queue.push_back(Pending {
                node,
                step: Some(step),
            });
            blocks_seen += 1;
            progress.tick("Tracing paths", blocks_seen)?;
        }
    }
    Ok(tree.steps)
}

struct StepTree<'a> {
    sites: &'a SiteOfSample,
    steps: Vec<PathStep>,
    /// The step that each move has led to, so that a path is not walked again for every block.
    known_moves: FxHashMap<Move, StepId>,
}

/// A pointer from the root or from a step's block, to a block of some site.
#[derive(PartialEq, Eq, Hash)]
struct Move {
    from: Option<StepId>,
    to: SiteNumber,
}

impl StepTree<'_> {
    /// The step for a block of `owner` that is reached from the step `from`, or from the root.
    fn step_after(&mut self, from: Option<StepId>, owner: SampleId) -> StepId {
        let site = self.sites.get(owner);
        let key = Move { from, to: site };
        if let Some(&step) = self.known_moves.get(&key) {
            return step;
        }
        let step = match self.existing_step(from, site) {
            Some(step) => step,
            None => self.add_step(from, owner),
        };
        self.known_moves.insert(key, step);
        step
    }

    /// The step on the path to `from` that has `site`, or else `from` if the tree is full there.
    fn existing_step(&self, from: Option<StepId>, site: SiteNumber) -> Option<StepId> {
        let from = from?;
        for step in self.path_up_from(from) {
            if self.sites.get(self.steps[step.index()].owner) == site {
                return Some(step);
            }
        }
        let is_full =
            self.steps.len() >= MOST_STEPS || self.path_up_from(from).count() >= MOST_DEPTH;
        is_full.then_some(from)
    }

    /// A step, its parent, and so on.
    fn path_up_from(&self, step: StepId) -> impl Iterator<Item = StepId> {
        iter::successors(Some(step), |step| self.steps[step.index()].parent)
    }

    fn add_step(&mut self, parent: Option<StepId>, owner: SampleId) -> StepId {
        let id = StepId(self.steps.len() as u32);
        self.steps.push(PathStep {
            parent,
            owner,
            amount: Amount::default(),
        });
        id
    }
}
