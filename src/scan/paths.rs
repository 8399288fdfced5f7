//! The paths from one root, as a tree of sites. A path that comes to a site again goes on from where that
//! site was, so a list of any length is one step.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::graph::{Graph, Node};
use super::{LiveBlock, Progress, Stopped};
use crate::record::Amount;

const MOST_STEPS: usize = 10_000;
const DEEPEST: usize = 64;

pub struct PathStep {
    /// The step before, which comes earlier in the list. None if the root points here itself.
    pub parent: Option<u32>,
    /// That of one of its blocks.
    pub owner: u32,
    pub amount: Amount,
}

/// Each block is put on a shortest path to it.
pub fn trace(
    graph: &Graph,
    blocks: &[LiveBlock],
    site_of: &[u32],
    root: Node,
    progress: &Progress,
) -> Result<Vec<PathStep>, Stopped> {
    let mut steps: Vec<PathStep> = Vec::new();
    let mut next_steps = FxHashMap::default();
    let mut is_seen = vec![false; graph.len()];
    let (mut pending, mut seen) = (VecDeque::from([(root, None)]), 0);
    while let Some((node, step)) = pending.pop_front() {
        for target in graph
            .targets(node)
            .filter(|&target| !std::mem::replace(&mut is_seen[target as usize], true))
        {
            let block = &blocks[(target - graph.first_block) as usize];
            let site = site_of[block.owner as usize];
            let next = *next_steps.entry((step, site)).or_insert_with(|| {
                let mut path =
                    std::iter::successors(step, |&step: &u32| steps[step as usize].parent);
                let is_full = steps.len() >= MOST_STEPS || path.clone().count() >= DEEPEST;
                let earlier =
                    path.find(|&step| site_of[steps[step as usize].owner as usize] == site);
                earlier.or(step.filter(|_| is_full)).unwrap_or_else(|| {
                    steps.push(PathStep {
                        parent: step,
                        owner: block.owner,
                        amount: Amount::default(),
                    });
                    steps.len() as u32 - 1
                })
            });
            if block.counts {
                steps[next as usize].amount.add(block.size);
            }
            pending.push_back((target, Some(next)));
            seen += 1;
            progress.tick("Tracing paths", seen)?;
        }
    }
    Ok(steps)
}
