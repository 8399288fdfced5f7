use std::cell::Cell;
use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const SIZE: u64 = 16;

fn address(block: usize) -> u64 {
    1024 + 32 * block as u64
}

/// Each block is its own owner, and has at most four pointers.
fn scanned(
    pointers: &[Vec<usize>],
    roots: &[Vec<usize>],
    site_of: &[u32],
    progress: &Progress,
) -> Findings {
    let mut memory = vec![0; address(pointers.len()) as usize];
    for (block, targets) in pointers.iter().enumerate() {
        let words: Vec<_> = targets
            .iter()
            .flat_map(|&target| (address(target) as u32).to_le_bytes())
            .collect();
        memory[address(block) as usize..][..words.len()].copy_from_slice(&words);
    }
    let block = |block| LiveBlock {
        address: address(block),
        size: SIZE,
        owner: block as u32,
        counts: true,
    };
    let blocks: Vec<_> = (0..pointers.len()).map(block).collect();
    let root = |targets: &Vec<usize>| Root {
        name: String::new(),
        pointers: targets.iter().map(|&target| address(target)).collect(),
    };
    scan_from_roots(
        &Heap::new(&memory, &blocks, 4, 0, false),
        &roots.iter().map(root).collect::<Vec<_>>(),
        site_of,
        progress,
    )
}

fn reached(pointers: &[Vec<usize>], starts: &[usize]) -> BTreeSet<usize> {
    let (mut seen, mut pending) = (BTreeSet::new(), starts.to_vec());
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            pending.extend(&pointers[block]);
        }
    }
    seen
}

#[test]
fn random_heaps_give_what_a_search_from_each_root_gives() {
    let mut random = StdRng::seed_from_u64(6);
    for round in 0..300 {
        let (blocks, roots) = (
            if round % 10 == 0 { 200 } else { 30 },
            if round % 10 == 0 { 70 } else { 4 },
        );
        let mut targets = |most| {
            (0..random.random_range(0..=most))
                .map(|_| random.random_range(0..blocks))
                .collect::<Vec<_>>()
        };
        let pointers: Vec<_> = (0..blocks).map(|_| targets(2)).collect();
        let roots: Vec<_> = (0..roots).map(|_| targets(2)).collect();
        let findings = scanned(&pointers, &roots, &vec![0; blocks], &Progress(&|_, _| true));

        let by_root: Vec<_> = roots.iter().map(|root| reached(&pointers, root)).collect();
        let holders = |block| {
            (0..)
                .zip(&by_root)
                .filter(|(_, reached)| reached.contains(&block))
                .map(|(root, _)| root)
                .collect::<Vec<u32>>()
        };
        let of_class = |wanted| {
            findings
                .groups
                .keys()
                .filter(|key| key.1 == wanted)
                .map(|key| key.0 as usize)
                .collect::<Vec<_>>()
        };
        for (&(block, class), (_, found)) in &findings.groups {
            assert_eq!(
                (found, class == Class::StillReachable),
                (&holders(block as usize), !found.is_empty())
            );
        }
        for (root, reached) in findings.roots.iter().zip(&by_root) {
            assert_eq!(root.reached.objects, reached.len() as u64);
            assert_eq!(
                root.retained.objects,
                reached
                    .iter()
                    .filter(|&&block| holders(block).len() == 1)
                    .count() as u64
            );
        }
        // Freeing the definitely lost blocks would free the rest, and none of them can be spared.
        let leaders = of_class(Class::DefinitelyLost);
        assert!(
            of_class(Class::IndirectlyLost)
                .iter()
                .all(|block| reached(&pointers, &leaders).contains(block))
        );
        assert!(leaders.iter().all(|&leader| {
            reached(&pointers, &[leader])
                .iter()
                .filter(|block| leaders.contains(block))
                .count()
                == 1
        }));
    }
}

fn list(length: usize) -> Vec<Vec<usize>> {
    (1..=length)
        .map(|next| Vec::from_iter((next < length).then_some(next)))
        .collect()
}

#[test]
fn a_long_list_of_two_alternating_sites_is_two_steps() {
    let site_of: Vec<_> = (0..200_000).map(|block| block % 2).collect();
    let findings = scanned(
        &list(site_of.len()),
        &[vec![0]],
        &site_of,
        &Progress(&|_, _| true),
    );
    let steps: Vec<_> = findings.roots[0]
        .paths
        .iter()
        .map(|step| (step.parent, step.amount.objects))
        .collect();
    assert_eq!(
        (steps, findings.roots[0].retained.objects),
        (vec![(None, 100_000), (Some(0), 100_000)], 200_000)
    );
}

#[test]
fn a_stop_keeps_the_steps_that_were_done() {
    let has_stopped = Cell::new(false);
    let goes_on = |step: &str, _| {
        assert!(!has_stopped.replace(step == "Finding holders"));
        !has_stopped.get()
    };
    let findings = scanned(&list(3), &[vec![1]], &[0; 3], &Progress(&goes_on));
    let classes: Vec<_> = findings.groups.keys().map(|key| key.1).collect();
    assert_eq!(
        classes,
        [
            Class::DefinitelyLost,
            Class::StillReachable,
            Class::StillReachable
        ]
    );
    assert!(!findings.is_complete && findings.roots[0].paths.is_empty());
}
