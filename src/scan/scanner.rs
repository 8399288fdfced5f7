//! Runs the steps of a scan in order, and adds up what each says of single blocks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Root;
use super::dominators::Retainers;
use super::findings::{Findings, GroupKey, RootFindings};
use super::graph::Graph;
use super::heap::Heap;
use super::holders::{BATCH_SIZE, Components, Holders, RootSet};
use super::ids::{Id, Node, RootId, Table};
use super::paths::SiteOfSample;
use super::progress::{Progress, Stopped};
use super::search::{DepthFirstSearch, Predecessors};
use super::{classes, paths};
use crate::profile::LeakClass;
use crate::record::Amount;

/// Paths are traced for this many roots, those that reach most.
const ROOTS_WITH_PATHS: usize = 16;

pub fn scan_from_roots(
    heap: &Heap,
    roots: &[Root],
    sites: &SiteOfSample,
    progress: &Progress,
) -> Findings {
    let mut findings = Findings {
        groups: BTreeMap::new(),
        roots: Vec::new(),
        is_complete: false,
    };
    for root in roots {
        findings.roots.push(RootFindings {
            name: root.name.clone(),
            ..RootFindings::default()
        });
    }
    findings.is_complete = run_steps(heap, roots, sites, progress, &mut findings).is_ok();
    findings
}

/// Fills in `findings` a step at a time, so that a stop leaves what has been found so far.
fn run_steps(
    heap: &Heap,
    roots: &[Root],
    sites: &SiteOfSample,
    progress: &Progress,
    findings: &mut Findings,
) -> Result<(), Stopped> {
    let graph = Graph::build(heap, roots, progress)?;
    let classes = classes::classify(&graph, progress)?;
    let scanner = Scanner {
        heap,
        graph,
        classes,
        progress,
    };
    scanner.add_groups(findings);

    let search = DepthFirstSearch::run(&scanner.graph, progress)?;
    let predecessors = Predecessors::new(&scanner.graph, &search, progress)?;
    scanner.add_holders(&search, &predecessors, findings)?;
    scanner.add_retained(&search, &predecessors, findings)?;
    // Both are large, and tracing paths needs neither.
    drop(search);
    drop(predecessors);

    scanner.add_paths(sites, findings)
}

/// A heap whose pointers and classes are known.
struct Scanner<'a> {
    heap: &'a Heap<'a>,
    graph: Graph,
    classes: Table<Node, LeakClass>,
    progress: &'a Progress<'a>,
}

/// A block that is part of the figures.
struct CountedBlock {
    node: Node,
    group: GroupKey,
    size: u64,
}

/// What the blocks of one group have in common if the same roots of a batch reach them.
#[derive(PartialEq, Eq, Hash)]
struct HeldAlike {
    group: GroupKey,
    holders: RootSet,
}

impl Scanner<'_> {
    fn counted_blocks(&self) -> impl Iterator<Item = CountedBlock> {
        self.heap.block_ids().filter_map(|id| {
            let block = self.heap.block(id);
            if !block.is_counted {
                return None;
            }
            let node = self.graph.node_of(id);
            let group = GroupKey {
                owner: block.owner,
                class: self.classes[node],
            };
            Some(CountedBlock {
                node,
                group,
                size: block.size,
            })
        })
    }

    fn add_groups(&self, findings: &mut Findings) {
        for block in self.counted_blocks() {
            let group = findings.groups.entry(block.group).or_default();
            group.amount.add(block.size);
        }
    }

    /// Fills in the holders of each group, and what each root reaches.
    fn add_holders(
        &self,
        search: &DepthFirstSearch,
        predecessors: &Predecessors,
        findings: &mut Findings,
    ) -> Result<(), Stopped> {
        let components = Components::find(search, predecessors, self.progress)?;
        let roots: Vec<RootId> = self.graph.roots().collect();
        for batch in roots.chunks(BATCH_SIZE) {
            let holders = Holders::find(batch, &components, predecessors, self.progress)?;
            for (alike, amount) in self.sum_by_holders(&holders) {
                let group = findings.groups.entry(alike.group).or_default();
                for root in alike.holders.members(batch) {
                    findings.roots[root.index()].reached += amount;
                    group.holders.push(root);
                }
            }
        }
        for group in findings.groups.values_mut() {
            group.holders.sort_unstable();
            group.holders.dedup();
        }
        Ok(())
    }

    /// Adds up blocks that are held alike, so that a set of roots is not gone through for each.
    fn sum_by_holders(&self, holders: &Holders) -> FxHashMap<HeldAlike, Amount> {
        let mut amounts = FxHashMap::<HeldAlike, Amount>::default();
        for block in self.counted_blocks() {
            let alike = HeldAlike {
                group: block.group,
                holders: holders.of(block.node),
            };
            if !alike.holders.is_empty() {
                amounts.entry(alike).or_default().add(block.size);
            }
        }
        amounts
    }

    fn add_retained(
        &self,
        search: &DepthFirstSearch,
        predecessors: &Predecessors,
        findings: &mut Findings,
    ) -> Result<(), Stopped> {
        let retainers = Retainers::find(&self.graph, search, predecessors, self.progress)?;
        for block in self.counted_blocks() {
            if let Some(root) = retainers.of(block.node) {
                findings.roots[root.index()].retained.add(block.size);
            }
        }
        Ok(())
    }

    fn add_paths(&self, sites: &SiteOfSample, findings: &mut Findings) -> Result<(), Stopped> {
        let mut largest: Vec<RootId> = self.graph.roots().collect();
        largest.retain(|root| findings.roots[root.index()].reached.objects > 0);
        largest.sort_by_key(|root| Reverse(findings.roots[root.index()].reached.bytes));
        largest.truncate(ROOTS_WITH_PATHS);
        for root in largest {
            let steps = paths::trace(root, &self.graph, self.heap, sites, self.progress)?;
            findings.roots[root.index()].paths = steps;
        }
        Ok(())
    }
}
