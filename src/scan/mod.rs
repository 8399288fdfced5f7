//! Memory and live blocks in; what is lost and who holds the rest out.
//!
//! The scan is conservative: any word that equals an address in a live block counts as a pointer to it.
//! Nothing here recurses, since one list may hold every block.

mod classes;
mod dominators;
mod graph;
mod holders;
mod paths;
mod pointers;
mod roots;
mod snapshot;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

pub use classes::Class;
use graph::{Graph, Node};
pub use paths::PathStep;
use pointers::Heap;
pub use pointers::LiveBlock;
pub use snapshot::HeapSnapshot;

use crate::record::Amount;

/// Paths are traced for this many roots, those that reach most.
const ROOTS_WITH_PATHS: usize = 16;

/// Something outside the heap that points into it.
pub struct Root {
    pub name: String,
    pub pointers: Vec<u64>,
}

#[derive(Default)]
pub struct RootFindings {
    pub name: String,
    /// What only this root keeps alive.
    pub retained: Amount,
    pub reached: Amount,
    pub paths: Vec<PathStep>,
}

#[derive(Default)]
pub struct Findings {
    /// By owner and class: the blocks, and every root that reaches one of them.
    pub groups: BTreeMap<(u32, Class), (Amount, Vec<u32>)>,
    pub roots: Vec<RootFindings>,
    /// False if it was stopped before the end.
    pub is_complete: bool,
}

/// The scan was asked to stop.
pub struct Stopped;

/// Is told of each step and how far it has come, and says whether to go on.
pub struct Progress<'a>(pub &'a dyn Fn(&str, usize) -> bool);

impl Progress<'_> {
    #[inline]
    fn tick(&self, step: &str, done: usize) -> Result<(), Stopped> {
        if done.is_multiple_of(1 << 16) && !(self.0)(step, done) {
            Err(Stopped)
        } else {
            Ok(())
        }
    }
}

/// `known_roots` hold blocks in ways that the memory does not show. `site_of` tells which owners
/// are one place in the source.
pub fn scan(
    snapshot: &HeapSnapshot,
    known_roots: Vec<Root>,
    site_of: &[u32],
    progress: &Progress,
) -> Findings {
    let layout = snapshot.heap_layout;
    let pointer_bytes = if layout.is_64_bit { 8 } else { 4 };
    let heap = Heap::new(
        snapshot.guest.memory,
        &snapshot.blocks,
        pointer_bytes,
        layout.header_bytes,
        layout.chunk_pointers.is_some(),
    );
    let mut roots = roots::find(&heap, snapshot);
    roots.extend(known_roots);
    scan_from_roots(&heap, &roots, site_of, progress)
}

fn scan_from_roots(heap: &Heap, roots: &[Root], site_of: &[u32], progress: &Progress) -> Findings {
    let mut findings = Findings {
        roots: roots
            .iter()
            .map(|root| RootFindings {
                name: root.name.clone(),
                ..RootFindings::default()
            })
            .collect(),
        ..Findings::default()
    };
    findings.is_complete = find(heap, roots, site_of, progress, &mut findings).is_ok();
    findings
}

/// Fills in `findings` a step at a time, the most useful first.
fn find(
    heap: &Heap,
    roots: &[Root],
    site_of: &[u32],
    progress: &Progress,
    findings: &mut Findings,
) -> Result<(), Stopped> {
    let graph = pointers::graph(heap, roots, progress)?;
    let classes = classes::classify(&graph, progress)?;
    let counted = || {
        graph
            .blocks()
            .zip(heap.blocks)
            .filter(|(_, block)| block.counts)
    };
    for (node, block) in counted() {
        findings
            .groups
            .entry((block.owner, classes[node as usize]))
            .or_default()
            .0
            .add(block.size);
    }

    let search = graph.depth_first(progress)?;
    let callers = graph.reversed(&search.preorder, progress)?;
    let components = holders::components(&search, &callers, progress)?;
    for first in (0..roots.len()).step_by(holders::BATCH) {
        let batch: Range<usize> = first..roots.len().min(first + holders::BATCH);
        let masks = holders::masks(&components, &callers, &batch, progress)?;
        let mut amounts = rustc_hash::FxHashMap::<_, Amount>::default();
        for (node, block) in counted().filter(|(node, _)| masks[*node as usize] != 0) {
            amounts
                .entry((block.owner, classes[node as usize], masks[node as usize]))
                .or_default()
                .add(block.size);
        }
        for ((owner, class, mask), amount) in amounts {
            for root in batch.clone().filter(|root| mask >> (root - first) & 1 != 0) {
                findings.roots[root].reached += amount;
                findings
                    .groups
                    .entry((owner, class))
                    .or_default()
                    .1
                    .push(root as u32);
            }
        }
    }
    for (_, holders) in findings.groups.values_mut() {
        holders.sort_unstable();
        holders.dedup();
    }

    let owners = dominators::root_of_each(&search, &callers, graph.blocks().start, progress)?;
    for (node, block) in counted() {
        if let Some(root) = Graph::root_index(owners[node as usize]) {
            findings.roots[root].retained.add(block.size);
        }
    }
    drop((search, callers, components, owners));

    let mut largest: Vec<_> = (0..roots.len())
        .filter(|&root| findings.roots[root].reached.objects > 0)
        .collect();
    largest.sort_by_key(|&root| std::cmp::Reverse(findings.roots[root].reached.bytes));
    for root in largest.into_iter().take(ROOTS_WITH_PATHS) {
        findings.roots[root].paths =
            paths::trace(&graph, heap.blocks, site_of, root as Node + 1, progress)?;
    }
    Ok(())
}
