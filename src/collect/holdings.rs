//! Puts the figures that are no sample types into a run.

use regex::Regex;

use super::samples::SampleOfContext;
use crate::module::{Layout, StackSize};
use crate::profile::{
    GuestStack, Holdings, Leftover, MemoryUse, Pin, Refusal, Regrowth, Run, StackHolding,
    WatchedPattern,
};
use crate::record::{self, Amount, Recorded};

/// `patterns` are those whose functions were watched.
pub fn add_to(
    run: &mut Run,
    recorded: &Recorded,
    samples: &SampleOfContext,
    layout: &Layout,
    patterns: &[Regex],
) {
    for &(context, regrown) in &recorded.regrown {
        run.regrowth.push(Regrowth {
            sample: samples.get(context).0,
            replaced: Some(regrown.replaced.into()),
            largest_bytes: regrown.largest_bytes,
        });
    }
    for &(request, count) in &recorded.refusals.0 {
        run.refusals.push(Refusal {
            sample: samples.get(request.context).0,
            bytes: request.size,
            count,
        });
    }
    let stack_size = layout.stack_size();
    if let Some(stack) = &recorded.guest_stack {
        run.stack = Some(guest_stack(stack, stack_size, samples));
    }
    if let Some(recorded_holdings) = &recorded.holdings {
        run.holdings = Some(holdings(recorded_holdings, samples, patterns));
        let memory = memory_use(recorded, recorded_holdings, stack_size, samples);
        // Blocks overlap only where frees were missed, and then the parts cannot add up.
        let fits = memory.asked_at_peak <= memory.taken_at_peak
            && memory.live <= recorded_holdings.extent.bytes();
        run.memory = fits.then_some(memory);
    }
}

fn holdings(
    recorded: &record::Holdings,
    samples: &SampleOfContext,
    patterns: &[Regex],
) -> Holdings {
    let mut holdings = Holdings {
        groups: recorded.lines.iter().map(|&most| most.into()).collect(),
        allocated_at_peak: recorded.extent.clock_at_peak,
        ..Holdings::default()
    };
    for stack in &recorded.stacks {
        holdings.push(&StackHolding {
            sample: samples.get(stack.context),
            most: stack.maximum.most.into(),
            has_overlapped: stack.maximum.has_overlapped,
            freed_ages: stack.ages.of_freed,
            live_ages: stack.ages.of_live,
            group: stack.maximum.line.0 as usize,
        });
    }
    for (pattern, watched) in patterns.iter().zip(&recorded.watched) {
        holdings.watched.push(WatchedPattern {
            pattern: pattern.to_string(),
            most: Some(watched.gauge.most.into()),
            allocations: watched.allocations,
        });
    }
    holdings
}

fn memory_use(
    recorded: &Recorded,
    holdings: &record::Holdings,
    stack_size: Option<StackSize>,
    samples: &SampleOfContext,
) -> MemoryUse {
    let (extent, gaps) = (holdings.extent, holdings.gaps.as_ref());
    if !extent.has_start() {
        return MemoryUse {
            stack: Some(0),
            overhead: Some(0),
            without_blocks: recorded.linear_memory,
            ..MemoryUse::default()
        };
    }
    let figures = || recorded.figures.iter().map(|(_, figures)| figures);
    let peak: Amount = figures().map(|figures| figures.peak).sum();
    let live: Amount = figures().map(|figures| figures.live).sum();
    let live_bytes = gaps.map_or(live.bytes, |gaps| gaps.live_bytes);
    let below_heap = extent.start.min(recorded.linear_memory);
    let stack = match stack_size {
        None => Some(0),
        Some(StackSize::Exactly(bytes)) => Some(bytes).filter(|&bytes| bytes <= below_heap),
        Some(StackSize::AtMost(_) | StackSize::Unknown) => None,
    };
    let pinned = gaps.iter().flat_map(|gaps| &gaps.pinned);
    MemoryUse {
        asked_at_peak: peak.bytes,
        taken_at_peak: extent.bytes_at_peak,
        below_heap,
        stack,
        live: live_bytes,
        between_blocks: extent.bytes().saturating_sub(live_bytes),
        overhead: gaps.map(|gaps| gaps.overhead_bytes),
        above_heap: (recorded.linear_memory - below_heap).saturating_sub(extent.bytes()),
        pins: pinned
            .map(|(&context, &bytes)| Pin {
                sample: samples.get(context).0,
                bytes,
            })
            .collect(),
        without_blocks: 0,
    }
}

fn guest_stack(
    recorded: &record::GuestStack,
    size: Option<StackSize>,
    samples: &SampleOfContext,
) -> GuestStack {
    let leftovers = recorded.leftovers.iter().map(|leftover| Leftover {
        sample: leftover.context.map(|context| samples.get(context).0),
        calls: leftover.calls,
        bytes: leftover.bytes,
    });
    GuestStack {
        deepest: recorded.deepest,
        deepest_sample: recorded.deepest_at.map(|context| samples.get(context).0),
        size: match size {
            Some(StackSize::Exactly(bytes) | StackSize::AtMost(bytes)) => Some(bytes),
            Some(StackSize::Unknown) | None => None,
        },
        size_is_bound: matches!(size, Some(StackSize::AtMost(_))),
        leftovers: leftovers.collect(),
    }
}
