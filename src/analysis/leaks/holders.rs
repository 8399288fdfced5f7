//! The roots that keep blocks alive, and the paths by which they reach them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::profile::attribution::{Attribution, Place};
use crate::profile::{Blocks, LeakRoot, LeakStep, Leaks};

/// The blocks of one site on a path from a root.
pub struct Step<'a> {
    /// How many steps lie between the root and this one.
    pub depth: usize,
    pub site: Place<'a>,
    pub blocks: Blocks,
}

/// A root, such as a static variable, and what it keeps alive.
pub struct Holder<'a> {
    pub name: &'a str,
    /// What no other root reaches.
    pub retained: Blocks,
    pub reached: Blocks,
    /// A tree, in depth-first order with the heaviest branch first.
    pub steps: Vec<Step<'a>>,
}

/// The roots that have one of these names. The one that reaches most comes first.
pub fn find<'a>(
    scan: &'a Leaks,
    names: &BTreeSet<&str>,
    attribution: &Attribution<'a>,
) -> Vec<Holder<'a>> {
    let mut holders: Vec<_> = scan
        .roots
        .iter()
        .filter(|root| names.contains(root.name.as_str()))
        .map(|root| Holder {
            name: &root.name,
            retained: root.retained.unwrap_or_default(),
            reached: root.reached.unwrap_or_default(),
            steps: depth_first(root, attribution),
        })
        .collect();
    holders.sort_by_key(|holder| Reverse((holder.reached.bytes, holder.retained.bytes)));
    holders
}

fn depth_first<'a>(root: &LeakRoot, attribution: &Attribution<'a>) -> Vec<Step<'a>> {
    let merged = merge_siblings(&root.steps, attribution);
    let tree = StepTree::new(&merged);
    let mut steps = Vec::with_capacity(merged.len());
    // Each entry is a step's position and its depth. The last is taken first.
    let mut pending: Vec<_> = tree.top.iter().map(|&position| (position, 0)).collect();
    while let Some((position, depth)) = pending.pop() {
        let step = &merged[position];
        steps.push(Step {
            depth,
            site: attribution.site_of(step.sample_id()),
            blocks: step.blocks.unwrap_or_default(),
        });
        let children = tree.children[position].iter();
        pending.extend(children.map(|&child| (child, depth + 1)));
    }
    steps
}

/// Makes one step of those that have one parent and one site, as each instance of a module has its own.
fn merge_siblings(steps: &[LeakStep], attribution: &Attribution) -> Vec<LeakStep> {
    let mut merged: Vec<LeakStep> = Vec::new();
    let mut by_place = FxHashMap::default();
    let mut new_positions: Vec<u32> = Vec::with_capacity(steps.len());
    for step in steps {
        let parent = step.parent.map(|parent| new_positions[parent as usize]);
        let site = attribution.site_of(step.sample_id());
        let position = *by_place
            .entry((parent, site))
            .or_insert(merged.len() as u32);
        match merged.get_mut(position as usize) {
            Some(known) => *known.blocks.get_or_insert_default() += step.blocks.unwrap_or_default(),
            None => merged.push(LeakStep { parent, ..*step }),
        }
        new_positions.push(position);
    }
    merged
}

/// The positions of a root's steps. In each list, the lightest branch comes first.
struct StepTree {
    /// The steps that the root points to itself.
    top: Vec<usize>,
    /// By step.
    children: Vec<Vec<usize>>,
}

impl StepTree {
    fn new(steps: &[LeakStep]) -> Self {
        let mut top = Vec::new();
        let mut children = vec![Vec::new(); steps.len()];
        let mut branch_bytes = vec![0; steps.len()];
        // Backwards, so that a step is reached after all of its children.
        for (position, step) in steps.iter().enumerate().rev() {
            branch_bytes[position] += step.blocks.unwrap_or_default().bytes;
            children[position].sort_by_key(|&child| branch_bytes[child]);
            match step.parent {
                Some(parent) => {
                    children[parent as usize].push(position);
                    branch_bytes[parent as usize] += branch_bytes[position];
                }
                None => top.push(position),
            }
        }
        top.sort_by_key(|&step| branch_bytes[step]);
        Self { top, children }
    }
}
