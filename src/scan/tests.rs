use std::cell::Cell;
use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::ids::RootId;
use super::paths::StepId;
use super::*;
use crate::profile::{LeakClass, SampleId};

const BLOCK_BYTES: u64 = 16;
const FORMAT: HeapFormat = HeapFormat {
    pointer_bytes: 4,
    header_bytes: 0,
    chunk_pointers: None,
    points_inside: false,
};

/// A heap in which blocks are known by their numbers, and each block is its own owner.
struct TestHeap {
    /// For each block, the blocks that it points to: at most four.
    blocks: Vec<Vec<usize>>,
    /// For each root, the blocks that it points to.
    roots: Vec<Vec<usize>>,
}

fn address(block: usize) -> u64 {
    1024 + 32 * block as u64
}

impl TestHeap {
    fn random(random: &mut StdRng, block_count: usize, root_count: usize) -> Self {
        let mut targets = || -> Vec<usize> {
            let count = random.random_range(0..=2);
            (0..count)
                .map(|_| random.random_range(0..block_count))
                .collect()
        };
        Self {
            blocks: (0..block_count).map(|_| targets()).collect(),
            roots: (0..root_count).map(|_| targets()).collect(),
        }
    }

    /// A linked list, with one root that points to the block `held`.
    fn list(length: usize, held: usize) -> Self {
        let mut blocks: Vec<_> = (1..length).map(|next| vec![next]).collect();
        blocks.push(Vec::new());
        Self {
            blocks,
            roots: vec![vec![held]],
        }
    }

    fn scan(&self, site_of: fn(u32) -> u32) -> Findings {
        self.scan_with_progress(site_of, &Progress::new(&|_, _| true))
    }

    fn scan_with_progress(&self, site_of: fn(u32) -> u32, progress: &Progress) -> Findings {
        let mut memory = vec![0; address(self.blocks.len()) as usize];
        let mut blocks = Vec::new();
        let mut sites = Vec::new();
        for (block, targets) in self.blocks.iter().enumerate() {
            for (slot, &target) in targets.iter().enumerate() {
                let start = address(block) as usize + 4 * slot;
                memory[start..start + 4].copy_from_slice(&(address(target) as u32).to_le_bytes());
            }
            blocks.push(LiveBlock {
                from_new: FromNew::No,
                address: address(block),
                size: BLOCK_BYTES,
                owner: SampleId(block as u32),
                is_counted: true,
            });
            sites.push(SiteNumber(site_of(block as u32)));
        }
        let mut roots = Vec::new();
        for targets in &self.roots {
            roots.push(Root {
                name: String::new(),
                pointers: targets.iter().copied().map(address).collect(),
            });
        }
        let heap = Heap::new(&memory, &blocks, FORMAT);
        scan_from_roots(&heap, &roots, &SiteOfSample(sites), progress)
    }

    /// The blocks `starts` and all that they lead to, by a plain search.
    fn reached_from(&self, starts: &[usize]) -> BTreeSet<usize> {
        let mut seen = BTreeSet::new();
        let mut pending = starts.to_vec();
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                pending.extend(&self.blocks[block]);
            }
        }
        seen
    }
}

fn one_site(_block: u32) -> u32 {
    0
}

fn blocks_of_class(findings: &Findings, class: LeakClass) -> Vec<usize> {
    let keys = findings.groups.keys().filter(|key| key.class == class);
    keys.map(|key| key.owner.0 as usize).collect()
}

fn check_holders_and_roots(heap: &TestHeap, findings: &Findings) {
    let reached_by_root: Vec<_> = heap
        .roots
        .iter()
        .map(|root| heap.reached_from(root))
        .collect();
    let mut holders = vec![Vec::new(); heap.blocks.len()];
    for (root, reached) in reached_by_root.iter().enumerate() {
        for &block in reached {
            holders[block].push(RootId(root as u32));
        }
    }

    for (key, group) in &findings.groups {
        assert_eq!(group.holders, holders[key.owner.0 as usize]);
        assert_eq!(
            key.class == LeakClass::StillReachable,
            !group.holders.is_empty()
        );
    }
    for (root, reached) in findings.roots.iter().zip(&reached_by_root) {
        let retained = reached.iter().filter(|&&block| holders[block].len() == 1);
        assert_eq!(root.reached.objects, reached.len() as u64);
        assert_eq!(root.retained.objects, retained.count() as u64);
    }
}

/// Freeing the definitely lost blocks would free the rest, and none of them can be spared.
fn check_lost_blocks(heap: &TestHeap, findings: &Findings) {
    let leaders = blocks_of_class(findings, LeakClass::DefinitelyLost);
    let reached_from_leaders = heap.reached_from(&leaders);
    for block in blocks_of_class(findings, LeakClass::IndirectlyLost) {
        assert!(reached_from_leaders.contains(&block));
    }
    for &leader in &leaders {
        let mut reached = heap.reached_from(&[leader]);
        reached.retain(|block| leaders.contains(block));
        assert_eq!(reached, BTreeSet::from([leader]));
    }
}

#[test]
fn random_heaps_give_what_a_search_from_each_root_gives() {
    let mut random = StdRng::seed_from_u64(6);
    for round in 0..300 {
        // Some heaps have more roots than fit in one batch.
        let heap = if round % 10 == 0 {
            TestHeap::random(&mut random, 200, 70)
        } else {
            TestHeap::random(&mut random, 30, 4)
        };
        let findings = heap.scan(one_site);
        check_holders_and_roots(&heap, &findings);
        check_lost_blocks(&heap, &findings);
    }
}

#[test]
fn a_lost_cycle_has_no_leader_if_a_later_block_points_into_it() {
    let heap = TestHeap {
        blocks: vec![vec![1], vec![0], vec![1]],
        roots: Vec::new(),
    };
    let findings = heap.scan(one_site);
    assert_eq!(blocks_of_class(&findings, LeakClass::DefinitelyLost), [2]);
    assert_eq!(
        blocks_of_class(&findings, LeakClass::IndirectlyLost),
        [0, 1]
    );
}

#[test]
fn a_long_list_of_two_alternating_sites_is_two_steps() {
    let findings = TestHeap::list(200_000, 0).scan(|block| block % 2);
    let root = &findings.roots[0];
    let steps: Vec<_> = root
        .paths
        .iter()
        .map(|step| (step.parent, step.amount.objects))
        .collect();
    assert_eq!(steps, [(None, 100_000), (Some(StepId(0)), 100_000)]);
    assert_eq!(root.retained.objects, 200_000);
}

#[test]
fn a_stop_keeps_the_steps_that_were_done() {
    let has_stopped = Cell::new(false);
    let goes_on = |step: &str, _| {
        assert!(!has_stopped.get(), "the scan went on after it was stopped");
        has_stopped.set(step == "Finding holders");
        !has_stopped.get()
    };
    let findings = TestHeap::list(3, 1).scan_with_progress(one_site, &Progress::new(&goes_on));
    let classes: Vec<_> = findings.groups.keys().map(|key| key.class).collect();
    assert_eq!(
        classes,
        [
            LeakClass::DefinitelyLost,
            LeakClass::StillReachable,
            LeakClass::StillReachable
        ]
    );
    assert!(!findings.is_complete);
    assert!(findings.roots[0].paths.is_empty());
}
