//! Notices a guest that nears its memory limit, and keeps what each stack has gained on the way.

use wasmparser::MemoryType;

use super::machine::Machine;
use super::module::CollectedModule;
use crate::diagnostic::{CeilingSource, LiveBlockCount, LowMemory, MemoryCeiling};
use crate::record::{Amount, Figures, Recorded, Recorder};

/// An alarm is due as the headroom falls to each of these shares of the limit.
const ALARM_AT_SHARES_LEFT: [f64; 3] = [0.2, 0.05, 0.01];
/// A refusal is worth an alarm once this share is in use. Below it, the request was absurd.
const REFUSAL_FROM_SHARE_USED: f64 = 0.25;
/// Growth is measured from when memory was smaller by at least this factor.
const GROWTH_WINDOW: f64 = 1.25;
/// Unless a module says otherwise, a page has two to this power of bytes.
const PAGE_BITS: u32 = 16;

#[derive(Clone, Copy)]
pub struct HeadroomSettings {
    /// The limit that the user has put on each memory.
    pub max_memory: Option<u64>,
}

pub struct Alarm {
    pub facts: LowMemory,
    /// Its allocated bytes are what each stack has gained of late.
    pub growth: Recorded,
}

/// An earlier moment that growth can be measured from.
#[derive(Default)]
struct Baseline {
    used_bytes: u64,
    live_by_context: Vec<Amount>,
}

pub struct HeadroomWatch {
    module_name: String,
    sees_frees: bool,
    /// The limit on all of the guest's memories together, whatever the machine has.
    limit: MemoryCeiling,
    /// A memory that cannot grow is as full as its live blocks make it.
    is_fixed: bool,
    machine: Machine,
    /// How many of [`ALARM_AT_SHARES_LEFT`] have been passed.
    alarm_level: usize,
    initial_memory: Option<u64>,
    older: Baseline,
    newer: Baseline,
}

impl HeadroomWatch {
    pub fn new(module: &CollectedModule, settings: HeadroomSettings) -> Self {
        let mut limit = MemoryCeiling {
            bytes: 0,
            source: CeilingSource::AddressSpace,
        };
        let mut initial_bytes = 0u64;
        for memory in &module.original().layout().memories {
            let own = ceiling_of(memory, settings);
            limit.bytes = limit.bytes.saturating_add(own.bytes);
            limit.source = own.source;
            initial_bytes = initial_bytes.saturating_add(bytes_of(memory, memory.initial));
        }
        let sees_frees = module.manifest().sees_frees;
        Self {
            module_name: module.original().wasm().module_name(),
            sees_frees,
            limit,
            is_fixed: initial_bytes >= limit.bytes && sees_frees,
            machine: Machine::default(),
            alarm_level: 0,
            initial_memory: None,
            older: Baseline::default(),
            newer: Baseline::default(),
        }
    }

    /// Gives an alarm if the guest has come closer to its limit than at any earlier one.
    pub fn check(&mut self, recorder: &Recorder) -> Option<Alarm> {
        let memory = recorder.linear_memory().bytes();
        if memory == 0 {
            return None;
        }
        let has_grown = memory > *self.initial_memory.get_or_insert(memory);
        let used_bytes = if self.is_fixed {
            recorder.live_bytes()
        } else {
            memory
        };
        let limit = match self.machine.limit(memory) {
            Some(bytes) if has_grown && bytes < self.limit.bytes => MemoryCeiling {
                bytes,
                source: CeilingSource::Machine,
            },
            _ => self.limit,
        };

        let share_used = used_bytes as f64 / limit.bytes as f64;
        // A module that merely starts close to its limit is as it was built to be.
        let mut level = if has_grown || self.is_fixed {
            level_at(share_used)
        } else {
            0
        };
        let mut refused_bytes = None;
        if level == 0 && share_used >= REFUSAL_FROM_SHARE_USED {
            refused_bytes = recorder.linear_memory().refused_bytes();
            level = usize::from(refused_bytes.is_some());
        }

        let mut alarm = None;
        if level > self.alarm_level {
            self.alarm_level = level;
            let facts = LowMemory {
                module: self.module_name.clone(),
                limit,
                used_bytes,
                refused_bytes,
                live: self.sees_frees.then(|| live_blocks(recorder)),
                culprit: None,
            };
            alarm = Some(Alarm {
                facts,
                growth: self.recent_growth(recorder, used_bytes),
            });
        }
        self.advance_baselines(recorder, used_bytes);
        alarm
    }

    fn advance_baselines(&mut self, recorder: &Recorder, used_bytes: u64) {
        if used_bytes as f64 > self.newer.used_bytes as f64 * GROWTH_WINDOW {
            let now = Baseline {
                used_bytes,
                live_by_context: recorder.live_by_context(),
            };
            self.older = std::mem::replace(&mut self.newer, now);
        }
    }

    fn recent_growth(&self, recorder: &Recorder, used_bytes: u64) -> Recorded {
        let is_far_enough = self.newer.used_bytes as f64 * GROWTH_WINDOW <= used_bytes as f64;
        let baseline = if is_far_enough {
            &self.newer
        } else {
            &self.older
        };
        let mut growth = recorder.recorded();
        for (context, figures) in &mut growth.figures {
            let before = baseline.live_by_context.get(context.index());
            let bytes = figures
                .live
                .bytes
                .saturating_sub(before.map_or(0, |live| live.bytes));
            *figures = Figures {
                allocated: Amount { objects: 1, bytes },
                ..Figures::default()
            };
        }
        growth
            .figures
            .retain(|(_, figures)| figures.allocated.bytes > 0);
        growth
    }
}

/// How many of [`ALARM_AT_SHARES_LEFT`] a memory has passed when this share of it is used.
fn level_at(share_used: f64) -> usize {
    let passed = ALARM_AT_SHARES_LEFT
        .iter()
        .filter(|&&share| 1.0 - share_used <= share);
    passed.count()
}

fn live_blocks(recorder: &Recorder) -> LiveBlockCount {
    let Amount { objects, bytes } = recorder.live_by_context().into_iter().sum();
    LiveBlockCount { objects, bytes }
}

fn bytes_of(memory: &MemoryType, pages: u64) -> u64 {
    let page_bits = memory.page_size_log2.unwrap_or(PAGE_BITS).min(PAGE_BITS);
    pages.saturating_mul(1 << page_bits)
}

/// The lowest of the limits on one memory. Of equal ones, it is that which is easiest to raise.
fn ceiling_of(memory: &MemoryType, settings: HeadroomSettings) -> MemoryCeiling {
    let mut lowest = MemoryCeiling {
        bytes: if memory.memory64 { u64::MAX } else { 1 << 32 },
        source: CeilingSource::AddressSpace,
    };
    let declared = memory.maximum.map(|pages| bytes_of(memory, pages));
    for (bytes, source) in [
        (declared, CeilingSource::ModuleMaximum),
        (settings.max_memory, CeilingSource::MaxMemoryFlag),
    ] {
        if let Some(bytes) = bytes
            && bytes <= lowest.bytes
        {
            lowest = MemoryCeiling { bytes, source };
        }
    }
    lowest
}
