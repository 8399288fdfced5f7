use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::aggregators::Anomalies;
use super::block_table::{Block, DatedBlock};
use super::context_tree::{ContextTree, Limits};
use super::cursor::StackCursor;
use super::heap::Heap;
use super::*;
use crate::wire::decode::StackChange;
use crate::wire::event::{ALLOCATE_WIDE, FRAME, FREE_WIDE, header};
use crate::wire::{Batch, SiteId};

const SITES: u32 = 50;

fn wide(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// `stack` is outermost first.
fn frames(stack: &[u32]) -> Vec<u32> {
    stack
        .iter()
        .rev()
        .map(|&site| header(FRAME, site))
        .collect()
}

fn allocation(stack: &[u32], address: u64, size: u64) -> Vec<u32> {
    let mut words = frames(stack);
    words.push(header(ALLOCATE_WIDE, stack.len() as u32));
    words.extend(wide(address));
    words.extend(wide(size));
    words
}

fn free(address: u64) -> Vec<u32> {
    [&[FREE_WIDE][..], &wide(address)].concat()
}

fn calls(stack: &[u32]) -> Vec<Step> {
    stack.iter().map(|&site| Step::Call(SiteId(site))).collect()
}

fn by_stack(recorder: &Recorder) -> BTreeMap<Vec<Step>, Figures> {
    let recorded = recorder.recorded();
    let mut all = BTreeMap::new();
    for &(mut context, figures) in &recorded.figures {
        let mut steps = Vec::new();
        while context != ContextId::ROOT {
            let node = recorded.contexts[context.index()];
            steps.insert(0, node.step());
            context = node.parent;
        }
        all.insert(steps, figures);
    }
    all
}

fn new_recorder() -> Recorder {
    Recorder::new(SITES as usize, Detail::Figures)
}

fn replayed(events: &[Vec<u32>]) -> Recorder {
    let mut recorder = new_recorder();
    recorder.replay(&Batch::untimed(&events.concat())).unwrap();
    recorder
}

#[test]
fn the_peak_is_the_first_moment_of_the_highest_total() {
    let events = [
        allocation(&[1], 16, 100),
        free(16),
        allocation(&[2], 16, 100),
    ];
    let figures = by_stack(&replayed(&events));
    assert_eq!(figures[&calls(&[1])].peak.bytes, 100);
    assert_eq!(figures[&calls(&[2])].peak.bytes, 0);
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
    assert_eq!(figures[&calls(&[1])].temporary, 0);
    assert_eq!(figures[&calls(&[2])].temporary, 1);
}

#[test]
fn a_run_of_calls_that_repeats_is_kept_once() {
    for (stack, kept) in [
        (&[0, 1, 1, 1, 2][..], &[0, 1, 2][..]),
        (&[0, 1, 2, 1, 2, 1, 3], &[0, 1, 2, 1, 3]),
        (&[0, 1, 2, 1, 3, 1, 2], &[0, 1, 2, 1, 3, 1, 2]),
    ] {
        let figures = by_stack(&replayed(&[allocation(stack, 16, 1)]));
        assert_eq!(Vec::from_iter(figures.into_keys()), [calls(kept)]);
    }
}

#[test]
fn two_cursors_keep_their_own_stacks_over_one_tree_and_one_heap() {
    let mut tree = ContextTree::new(SITES as usize, Limits::default());
    let mut advance = |cursor: &mut StackCursor, depth, changed: &[u32]| {
        let frames = &frames(changed);
        cursor
            .advance(StackChange { depth, frames }, &mut tree)
            .unwrap()
    };
    let mut first = StackCursor::default();
    let mut second = StackCursor::default();
    let under_one = advance(&mut first, 2, &[1, 3]);
    let under_two = advance(&mut second, 2, &[2, 3]);
    assert_ne!(under_one, under_two);
    assert_eq!(advance(&mut first, 2, &[3]), under_one);
    assert_eq!(advance(&mut second, 2, &[1, 3]), under_one);

    let mut heap = Heap::default();
    for (address, context) in [(16, under_one), (32, under_two)] {
        let block = Block::new(context, 8);
        heap.allocate(address, DatedBlock { block, birth: 0 });
    }
    assert_eq!(heap.free(16).unwrap().block.context(), under_one);
}

#[test]
fn blocks_are_told_apart_at_any_address_and_size() {
    let mut random = StdRng::seed_from_u64(7);
    let mut recorder = new_recorder();
    let mut live = BTreeMap::new();
    for _ in 0..20_000 {
        let region = [1, 0xffff_ffc0, 1 << 50][random.random_range(0..3)];
        let address = region + random.random_range(0..64);
        let event = if live.remove(&address).is_some() {
            free(address)
        } else {
            let size = 1 << random.random_range(0..36);
            live.insert(address, size);
            allocation(&[0], address, size)
        };
        recorder.replay(&Batch::untimed(&event)).unwrap();
    }
    let expected = Amount {
        objects: live.len() as u64,
        bytes: live.values().sum(),
    };
    assert_eq!(by_stack(&recorder)[&calls(&[0])].live, expected);
    assert_eq!(recorder.recorded().anomalies, Anomalies::default());
}

/// Sizes and ages of every magnitude take each form that the table of blocks has.
#[test]
fn ages_are_exact_at_any_size_and_after_any_wait() {
    for seed in 0..36 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut recorder = new_recorder();
        let mut births = BTreeMap::new();
        let (mut clock, mut freed_ages) = (0, 0);
        for _ in 0..2000 {
            let address = 8 * random.random_range(1..300);
            let event = if let Some(birth) = births.remove(&address) {
                freed_ages += clock - birth;
                free(address)
            } else {
                let size = 1 << random.random_range(0..=seed);
                clock += size;
                births.insert(address, clock);
                allocation(&[0], address, size)
            };
            recorder.replay(&Batch::untimed(&event)).unwrap();
        }
        let live_ages: u64 = births.values().map(|birth| clock - birth).sum();
        let ages = recorder.recorded().holdings.unwrap().stacks[0].ages;
        assert_eq!(ages.of_freed, freed_ages as f64, "seed {seed}");
        assert_eq!(ages.of_live, live_ages as f64, "seed {seed}");
    }
}

#[test]
fn a_full_tree_stays_bounded_and_keeps_totals_roots_and_leaves() {
    let mut random = StdRng::seed_from_u64(7);
    let limits = Limits {
        edges: 1000,
        ..Limits::default()
    };
    let mut recorder = Recorder::with_limits(SITES as usize, Detail::Figures, limits);
    let mut expected = BTreeMap::<_, u64>::new();
    for address in 1..20_000 {
        let mut stack = vec![0];
        stack.extend((0..30).map(|_| random.random_range(1..SITES)));
        *expected.entry(calls(&[0, stack[30]])).or_default() += 1;
        let event = allocation(&stack, address * 16, 8);
        recorder.replay(&Batch::untimed(&event)).unwrap();
    }

    let mut actual = BTreeMap::<_, u64>::new();
    let mut cut = 0;
    for (stack, figures) in by_stack(&recorder) {
        let ends = vec![stack[0], stack[stack.len() - 1]];
        *actual.entry(ends).or_default() += figures.allocated.objects;
        if stack.contains(&Step::Cut) {
            cut += figures.allocated.objects;
        }
    }
    let recorded = recorder.recorded();
    assert_eq!(actual, expected);
    assert_eq!(cut, recorded.cut_stacks);
    assert!(cut > 19_000 && recorded.contexts.len() < 1600);
}

#[test]
fn a_damaged_log_is_an_error() {
    for words in [
        vec![0],
        vec![header(FRAME, 1)],
        allocation(&[SITES], 16, 1),
        allocation(&[1], 16, 1)[1..].to_vec(),
    ] {
        assert!(
            new_recorder().replay(&Batch::untimed(&words)).is_err(),
            "{words:?}"
        );
    }
}
