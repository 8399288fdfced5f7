//! Notices a guest that nears its memory limit, and says which line takes it there.

use std::sync::mpsc::{self, Receiver};

use bytesize::ByteSize;

use super::author::Author;
use super::machine::Machine;
use crate::analysis::summary::{Summary, ViewSettings};
use crate::module::Layout;
use crate::record::{Amount, Figures, Recorder, Recording};

/// A warning is due as the headroom falls to each of these shares of the limit.
const WARN_AT: [f64; 3] = [0.2, 0.05, 0.01];
/// A refusal is worth a warning once this share is in use. Below it, the guest asked for something absurd.
const REFUSAL_FROM: f64 = 0.25;
/// Growth is measured from when memory was smaller by at least this factor.
const GROWTH_WINDOW: f64 = 1.25;
const PAGE_BITS: u32 = 16;

#[derive(Clone, Copy)]
struct Limit {
    bytes: u64,
    source: &'static str,
}

pub struct Alarm {
    limit: Limit,
    used: u64,
    refused: Option<u64>,
    live: Amount,
    /// Its figures are what each stack has gained.
    growth: Recording,
}

struct Watch {
    limit: Limit,
    /// A memory that cannot grow is as full as its live blocks make it.
    is_fixed: bool,
    machine: Machine,
    warnings: usize,
    initial_memory: Option<u64>,
    /// Two earlier moments, oldest first: what was in use, and what each context had live.
    baselines: [(u64, Vec<Amount>); 2],
}

/// Returns what is to observe the recorder, and where its alarms arrive.
pub fn watch(
    layout: &Layout,
    sees_frees: bool,
    max_memory: Option<u64>,
) -> (impl FnMut(&Recorder) + use<>, Receiver<Alarm>) {
    let (mut limit, mut initial) = (
        Limit {
            bytes: 0,
            source: "",
        },
        0u64,
    );
    for memory in &layout.memories {
        let bytes = |pages: u64| {
            pages.saturating_mul(1 << memory.page_size_log2.unwrap_or(PAGE_BITS).min(PAGE_BITS))
        };
        let limits = [
            (max_memory, "--max-memory"),
            (memory.maximum.map(bytes), "the module's maximum"),
            (
                Some(if memory.memory64 { u64::MAX } else { 1 << 32 }),
                "the address space",
            ),
        ];
        let lowest = limits
            .into_iter()
            .filter_map(|(bytes, source)| Some((bytes?, source)))
            .min_by_key(|limit| limit.0);
        let (most, source) = lowest.unwrap_or_default();
        limit = Limit {
            bytes: limit.bytes.saturating_add(most),
            source,
        };
        initial = initial.saturating_add(bytes(memory.initial));
    }
    let is_fixed = initial >= limit.bytes && sees_frees;
    let (machine, baselines) = Default::default();
    let mut watch = Watch {
        limit,
        is_fixed,
        machine,
        warnings: 0,
        initial_memory: None,
        baselines,
    };
    let (raise, alarms) = mpsc::channel();
    (
        move |recorder: &Recorder| {
            watch
                .observe(recorder)
                .into_iter()
                .for_each(|alarm| _ = raise.send(alarm))
        },
        alarms,
    )
}

impl Watch {
    fn observe(&mut self, recorder: &Recorder) -> Option<Alarm> {
        let memory = Some(recorder.linear_memory()).filter(|&bytes| bytes > 0)?;
        let has_grown = memory > *self.initial_memory.get_or_insert(memory);
        let used = if self.is_fixed {
            recorder.live_bytes()
        } else {
            memory
        };
        let machine = self
            .machine
            .limit(memory)
            .filter(|&bytes| bytes < self.limit.bytes && has_grown);
        let limit = machine.map_or(self.limit, |bytes| Limit {
            bytes,
            source: "what this machine or its cgroup has",
        });

        let share_left = 1.0 - used as f64 / limit.bytes as f64;
        let due = WARN_AT
            .iter()
            .filter(|&&share| share_left <= share && (has_grown || self.is_fixed))
            .count();
        let refused = recorder
            .refused_memory()
            .filter(|_| due == 0 && 1.0 - share_left >= REFUSAL_FROM);
        let due = due.max(refused.is_some().into());
        let alarm = (due > self.warnings).then(|| self.alarm(recorder, limit, used, refused));
        self.warnings = self.warnings.max(due);

        if used as f64 > self.baselines[1].0 as f64 * GROWTH_WINDOW {
            self.baselines.swap(0, 1);
            self.baselines[1] = (used, recorder.live());
        }
        alarm
    }

    fn alarm(&self, recorder: &Recorder, limit: Limit, used: u64, refused: Option<u64>) -> Alarm {
        let is_far_enough = self.baselines[1].0 as f64 * GROWTH_WINDOW <= used as f64;
        let before = &self.baselines[usize::from(is_far_enough)].1;
        let (mut growth, mut live) = (recorder.recording(), Amount::default());
        for (context, figures) in &mut growth.figures {
            live += figures.live;
            let earlier = before.get(*context as usize).copied().unwrap_or_default();
            let gained = Amount {
                objects: 1,
                bytes: figures.live.bytes.saturating_sub(earlier.bytes),
            };
            *figures = Figures {
                allocated: gained,
                ..Figures::default()
            };
        }
        growth
            .figures
            .retain(|(_, figures)| figures.allocated.bytes > 0);
        Alarm {
            limit,
            used,
            refused,
            live,
            growth,
        }
    }
}

impl Alarm {
    pub fn describe(&self, author: &Author) -> String {
        let Limit { bytes, source } = self.limit;
        let (left, limit) = (ByteSize(bytes.saturating_sub(self.used)), ByteSize(bytes));
        let start = match self.refused {
            Some(wanted) => format!("the guest was refused a memory of {}", ByteSize(wanted)),
            None => "the guest is running out of memory".to_owned(),
        };
        let mut text = format!(
            "{}: {start}: {left} of {limit} is left ({source})",
            author.module.wasm.file_name()
        );
        if author.manifest.sees_frees {
            text += &format!(
                ", with {} live objects in {}",
                self.live.objects,
                ByteSize(self.live.bytes)
            );
        }
        let (profile, _) = author.stacks(&self.growth);
        let summary = Summary::new(&profile, &ViewSettings::default()).ok();
        let Some((row, summary)) = summary
            .as_ref()
            .and_then(|summary| Some((summary.rows.first()?, summary)))
        else {
            return text
                + ". Live blocks have not grown, so memory is fragmented or taken outside the allocator";
        };
        let [part, whole] =
            [&row.values, &summary.totals].map(|values| ByteSize(values[summary.sort] as u64));
        let place = match (row.site.file, row.site.line) {
            ("", _) => String::new(),
            (file, 0) => format!(" in {file}"),
            (file, line) => format!(" at {file}:{line}"),
        };
        let measure = if author.manifest.sees_frees {
            "of recent growth"
        } else {
            "allocated lately"
        };
        format!(
            "{text}. Of the {whole} {measure}, {part} comes from {}{place}",
            row.site.function
        )
    }
}
