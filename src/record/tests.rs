use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::event::{ALLOCATE_WIDE, FRAME, FREE_WIDE, header};
use super::*;

const SITES: usize = 50;

fn allocation(stack: &[u32], address: u64, size: u64) -> Vec<u32> {
    let frames = stack.iter().rev().map(|&site| header(FRAME, site));
    let block = [
        address as u32,
        (address >> 32) as u32,
        size as u32,
        (size >> 32) as u32,
    ];
    frames
        .chain([header(ALLOCATE_WIDE, stack.len() as u32)])
        .chain(block)
        .collect()
}

fn free(address: u64) -> Vec<u32> {
    vec![FREE_WIDE, address as u32, (address >> 32) as u32]
}

fn by_stack(recorder: &Recorder) -> BTreeMap<Vec<u32>, Figures> {
    let recording = recorder.recording();
    let stack = |mut context: ContextId| {
        let mut sites = Vec::new();
        while context != ROOT {
            sites.insert(0, recording.contexts[context as usize].site);
            context = recording.contexts[context as usize].parent;
        }
        sites
    };
    recording
        .figures
        .iter()
        .map(|&(context, figures)| (stack(context), figures))
        .collect()
}

fn replayed(events: &[Vec<u32>]) -> Recorder {
    let mut recorder = Recorder::new(SITES, false);
    recorder.replay(&events.concat()).unwrap();
    recorder
}

#[test]
fn the_peak_is_the_first_moment_of_the_highest_total() {
    let figures = by_stack(&replayed(&[
        allocation(&[1], 16, 100),
        free(16),
        allocation(&[2], 16, 100),
    ]));
    assert_eq!(
        (figures[&vec![1]].peak.bytes, figures[&vec![2]].peak.bytes),
        (100, 0)
    );
}

#[test]
fn a_block_is_temporary_until_the_next_allocation() {
    let events = [
        allocation(&[1], 16, 1),
        allocation(&[2], 32, 1),
        free(16),
        free(32),
    ];
    let figures = by_stack(&replayed(&events));
    assert_eq!(
        (figures[&vec![1]].temporary, figures[&vec![2]].temporary),
        (0, 1)
    );
}

#[test]
fn a_run_of_calls_that_repeats_is_kept_once() {
    for (stack, kept) in [
        (&[0, 1, 1, 1, 2][..], &[0, 1, 2][..]),
        (&[0, 1, 2, 1, 2, 1, 3], &[0, 1, 2, 1, 3]),
        (&[0, 1, 2, 1, 3, 1, 2], &[0, 1, 2, 1, 3, 1, 2]),
    ] {
        assert_eq!(
            by_stack(&replayed(&[allocation(stack, 16, 1)]))
                .into_keys()
                .collect::<Vec<_>>(),
            [kept]
        );
    }
}

#[test]
fn blocks_are_told_apart_at_any_address_and_size() {
    let (mut random, mut recorder) = (StdRng::seed_from_u64(7), Recorder::new(SITES, false));
    let mut live = BTreeMap::new();
    for _ in 0..20_000 {
        let address =
            [1, 0xffff_ffc0, 1 << 50][random.random_range(0..3)] + random.random_range(0..64);
        let event = match live.remove(&address) {
            Some(_) => free(address),
            None => allocation(
                &[0],
                address,
                *live
                    .entry(address)
                    .or_insert(1 << random.random_range(0..36)),
            ),
        };
        recorder.replay(&event).unwrap();
    }
    let (figures, recording) = (by_stack(&recorder)[&vec![0]], recorder.recording());
    assert_eq!(
        (figures.live.objects, figures.live.bytes),
        (live.len() as u64, live.values().sum())
    );
    assert_eq!(recording.anomalies, Anomalies::default());
}

#[test]
fn a_full_tree_stays_bounded_and_keeps_totals_roots_and_leaves() {
    let (mut random, limits) = (
        StdRng::seed_from_u64(7),
        Limits {
            contexts: 1000,
            ..Limits::default()
        },
    );
    let mut recorder = Recorder::with_limits(SITES, limits);
    let mut expected = BTreeMap::<_, u64>::new();
    for address in 1..20_000 {
        let stack: Vec<_> = [0]
            .into_iter()
            .chain((0..30).map(|_| random.random_range(1..SITES as u32)))
            .collect();
        *expected.entry((0, stack[30])).or_default() += 1;
        recorder
            .replay(&allocation(&stack, address * 16, 8))
            .unwrap();
    }
    let mut actual = BTreeMap::<_, u64>::new();
    let mut marked = 0;
    for (stack, figures) in by_stack(&recorder) {
        *actual
            .entry((stack[0], stack[stack.len() - 1]))
            .or_default() += figures.allocated.objects;
        marked += if stack.contains(&CUT_SITE) {
            figures.allocated.objects
        } else {
            0
        };
    }
    assert_eq!(
        (actual, marked),
        (expected, recorder.recording().cut_stacks)
    );
    assert!(marked > 19_000 && recorder.recording().contexts.len() < 1600);
}

#[test]
fn a_damaged_log_is_an_error() {
    for words in [
        vec![0],
        vec![header(FRAME, 1)],
        allocation(&[SITES as u32], 16, 1),
        allocation(&[1], 16, 1)[1..].to_vec(),
    ] {
        assert!(
            Recorder::new(SITES, false).replay(&words).is_err(),
            "{words:?}"
        );
    }
}
