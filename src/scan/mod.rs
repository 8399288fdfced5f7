//! The leak scan: from a guest's memory and its live blocks to what is lost and who holds the rest.
//!
//! | Step | Module | It finds |
//! | --- | --- | --- |
//! | 1 | `roots` | the statics, globals and stack words that point into the heap |
//! | 2 | `graph` | every pointer from a root or a block to a block |
//! | 3 | `classes` | whether each block is reachable or lost |
//! | 4 | `search` | an order of the reachable blocks, and what points to each, for steps 5 and 6 |
//! | 5 | `holders` | all the roots that reach each block |
//! | 6 | `dominators` | the one root that keeps a block alive, if there is only one |
//! | 7 | `paths` | by way of which sites the largest roots reach their blocks |
//!
//! The most useful results come first, since a scan that is stopped keeps those that it has.
//!
//! Unless a runtime says where its pointers are, the scan is conservative: any word that equals an
//! address in a live block counts as a pointer to it. One list may hold ten million blocks, so nothing
//! here recurses, and the tables that have an entry for each block are as narrow as they can be.

mod classes;
mod cookie;
mod dominators;
mod findings;
mod graph;
mod heap;
mod holders;
mod ids;
mod paths;
mod progress;
mod roots;
mod scanner;
mod search;
mod snapshot;
#[cfg(test)]
mod tests;

pub use crate::toolchain::Root;
pub use findings::{Findings, Group, GroupKey, RootFindings};
pub use heap::KnownPointers;
use heap::{Heap, HeapFormat};
pub use paths::{SiteNumber, SiteOfSample};
pub use progress::Progress;
pub use roots::RED_ZONE_BYTES;
use scanner::scan_from_roots;
pub use snapshot::{FromNew, HeapSnapshot, LiveBlock};

/// `known_roots` hold blocks in ways that the memory does not show.
pub fn scan(
    snapshot: &HeapSnapshot,
    known_roots: Vec<Root>,
    sites: &SiteOfSample,
    progress: &Progress,
) -> Findings {
    let format = HeapFormat::of(snapshot.heap_layout);
    let heap = Heap::new(snapshot.guest.memory, &snapshot.blocks, format);
    let mut roots = roots::find(&heap, snapshot);
    roots.extend(known_roots);
    scan_from_roots(&heap, &roots, sites, progress)
}

/// As [`scan`], for a runtime that has said what its roots and its pointers are.
pub fn scan_known_pointers(
    blocks: &[LiveBlock],
    roots: &[Root],
    pointers: KnownPointers,
    sites: &SiteOfSample,
    progress: &Progress,
) -> Findings {
    let heap = Heap::with_known_pointers(blocks, pointers);
    scan_from_roots(&heap, roots, sites, progress)
}
