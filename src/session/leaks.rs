//! Scans the guest's memory while it holds still, and puts the findings in terms of the profile.

use rustc_hash::FxHashMap;

use super::author::blocks;
use super::{Session, roots};
use crate::analysis::attribution::{Attribution, Rules};
use crate::instrument::HeapLayout;
use crate::profile::{
    Ending, EndingKind, Growth, InvalidFree, LeakGroup, LeakRoot, LeakStep, Leaks, Profile, Run,
};
use crate::record::{Census, Retention};
use crate::runtime::GuestState;
use crate::scan::{self, Heap, LiveBlock, Progress};

/// All that a scan starts from.
pub struct Remains<'a> {
    pub state: GuestState<'a>,
    pub census: Census,
    pub retention: &'a Retention,
    pub heap_layout: &'a HeapLayout,
    /// The sample of each context that has one.
    pub samples: &'a [u32],
}

impl Session<'_> {
    pub(super) fn scan(&self, remains: Remains, profile: &Profile) -> Leaks {
        let Remains {
            state,
            census,
            retention,
            heap_layout,
            samples,
        } = remains;
        self.console.step("Scanning for leaks");
        let block = |address, size, context: u32, counts| LiveBlock {
            address,
            size,
            owner: samples[context as usize],
            counts,
        };
        let live = census.map(block);
        let pointer_bytes = if heap_layout.is_64_bit { 8 } else { 4 };
        let heap = Heap::new(
            state.memory,
            &live,
            pointer_bytes,
            heap_layout.header_bytes,
            heap_layout.chunk_pointers.is_some(),
        );
        let mut roots = roots::find(&heap, &state, &self.module.layout, heap_layout, retention);
        roots.extend(roots::of_runtime(profile, &live));

        let goes_on = |step: &str, done: usize| {
            self.console
                .running(&|| format!("{step}: {}%", (100 * done / (live.len() + 1)).min(100)));
            self.console.stop_request().is_none()
        };
        let findings = scan::scan(&heap, &roots, &sites(profile), &Progress(&goes_on));

        let group = |((sample, class), (amount, holders)): ((u32, scan::Class), _)| LeakGroup {
            sample,
            class: class.into(),
            blocks: Some(blocks(amount)),
            holders,
        };
        let step = |step: scan::PathStep| LeakStep {
            parent: step.parent,
            sample: step.owner,
            blocks: Some(blocks(step.amount)),
        };
        let root = |(root, found): (scan::Root, scan::RootFindings)| LeakRoot {
            name: root.name,
            retained: Some(blocks(found.retained)),
            reached: Some(blocks(found.reached)),
            steps: found.paths.into_iter().map(step).collect(),
        };
        let invalid_free =
            |(&(context, double), &count): (&(Option<u32>, bool), &u64)| InvalidFree {
                sample: context.map(|context| samples[context as usize]),
                double,
                count,
            };
        Leaks {
            groups: findings.groups.into_iter().map(group).collect(),
            roots: roots.into_iter().zip(findings.roots).map(root).collect(),
            invalid_frees: retention.invalid_frees.iter().map(invalid_free).collect(),
            caveats: caveats(
                &profile.run.as_ref().map(Run::ending).unwrap_or_default(),
                heap_layout,
                state.memory.is_empty() && !live.is_empty(),
            ),
            partial: !findings.is_complete,
            growth_calls: retention.history.iter().map(|(calls, _)| *calls).collect(),
            growth: growth(retention, samples),
            address_span: retention
                .used
                .as_ref()
                .map_or(0, |used| used.end - used.start),
            warmup_bytes: retention.warmup_bytes.0,
            warmup_peak: retention.warmup_bytes.1,
        }
    }
}

/// For each sample, a number that it shares with those of the same site.
fn sites(profile: &Profile) -> Vec<u32> {
    let mut numbers = FxHashMap::default();
    let number = |(_, charge, _): (_, crate::analysis::attribution::Charge, _)| {
        let next = numbers.len() as u32;
        *numbers.entry(charge.site).or_insert(next)
    };
    Attribution::new(profile, &Rules::default())
        .samples()
        .map(number)
        .collect()
}

fn growth(retention: &Retention, samples: &[u32]) -> Vec<Growth> {
    let series = |(context, &sample): (usize, &u32)| {
        let live = retention
            .history
            .iter()
            .map(|(_, live)| blocks(live.get(context).copied().unwrap_or_default()));
        Growth {
            sample,
            live: live.collect(),
        }
    };
    samples
        .iter()
        .enumerate()
        .map(series)
        .filter(|growth| growth.live.iter().any(|live| *live != growth.live[0]))
        .collect()
}

fn caveats(ending: &Ending, layout: &HeapLayout, lacks_memory: bool) -> Vec<String> {
    let caveats = [
        (
            !ending.is_orderly(),
            "the guest was stopped in the middle of its work, so pointers may live only in wasm locals, and blocks that seem lost may not be",
        ),
        (
            ending.kind() == EndingKind::Exited && ending.status != 0,
            "the guest exited with an error, perhaps from deep in a call, so pointers may live only in wasm locals",
        ),
        (
            layout.is_collected,
            "the heap is garbage-collected, so blocks that seem lost may only be waiting for the collector",
        ),
        (
            layout.has_unseen_roots,
            "the guest has more memories or globals than are scanned, and they may hold pointers",
        ),
        (
            lacks_memory,
            "the guest's memory could not be read, so every block seems lost",
        ),
    ];
    caveats
        .into_iter()
        .filter(|caveat| caveat.0)
        .map(|caveat| caveat.1.to_owned())
        .collect()
}
