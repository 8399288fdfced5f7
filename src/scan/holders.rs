//! Which roots reach each block. The blocks of a cycle have the same holders, so with cycles taken as one
//! node, a single pass in order carries 64 roots at once.

use std::ops::Range;

use super::graph::{Graph, Node, Search};
use super::{Progress, Stopped};

pub const BATCH: usize = u64::BITS as usize;

/// The strongly connected components, each after all that point to it.
pub struct Components {
    nodes: Vec<Node>,
    /// For each of `nodes`, whether it ends a component.
    is_last: Vec<bool>,
}

/// Kosaraju's algorithm.
pub fn components(
    search: &Search,
    sources: &Graph,
    progress: &Progress,
) -> Result<Components, Stopped> {
    let mut components = Components {
        nodes: Vec::with_capacity(search.postorder.len()),
        is_last: Vec::new(),
    };
    let mut is_placed = vec![false; sources.len()];
    for &leader in search.postorder.iter().rev() {
        let mut place = |node: Node, nodes: &mut Vec<Node>| {
            nodes.extend((!std::mem::replace(&mut is_placed[node as usize], true)).then_some(node))
        };
        place(leader, &mut components.nodes);
        while let Some(&node) = components.nodes.get(components.is_last.len()) {
            sources
                .targets(node)
                .for_each(|source| place(source, &mut components.nodes));
            components
                .is_last
                .push(components.is_last.len() + 1 == components.nodes.len());
            progress.tick("Finding cycles", components.is_last.len())?;
        }
    }
    Ok(components)
}

/// By node, one bit for each root in `batch` that reaches it.
pub fn masks(
    components: &Components,
    sources: &Graph,
    batch: &Range<usize>,
    progress: &Progress,
) -> Result<Vec<u64>, Stopped> {
    let mut masks = vec![0; sources.len()];
    for root in batch.clone() {
        masks[root + 1] = 1 << (root - batch.start);
    }
    let (mut start, mut mask) = (0, 0);
    for (position, &node) in components.nodes.iter().enumerate() {
        progress.tick("Finding holders", position)?;
        mask = sources
            .targets(node)
            .fold(mask | masks[node as usize], |mask, source| {
                mask | masks[source as usize]
            });
        if components.is_last[position] {
            components.nodes[start..=position]
                .iter()
                .for_each(|&member| masks[member as usize] = mask);
            (start, mask) = (position + 1, 0);
        }
    }
    Ok(masks)
}
