//! Version 2 of DHAT's format, for the Firefox Profiler and valgrind's dh_view.
//!
//! Its clock is the number of bytes that have been allocated. A viewer shows the figures at the peak
//! and at exit only together with lifetimes.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::holding::Holding;
use crate::analysis::metric::BytesAndCount;
use crate::analysis::stacks::{FrameId, MergedStacks};
use crate::profile::attribution::Place;
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, INUSE_OBJECTS, INUSE_SPACE, PEAK_OBJECTS, PEAK_SPACE, Profile,
};
use crate::render::json::Streamed;
use crate::render::{json, printable};

/// A viewer can list the stacks whose blocks are freed before this many more bytes are allocated.
const SHORT_LIFE_BYTES: u64 = 4096;

#[derive(Serialize)]
struct File<ProgramPoints> {
    #[serde(flatten)]
    head: Value,
    pps: ProgramPoints,
    ftbl: Vec<String>,
    #[serde(flatten)]
    tail: Value,
}

/// Where the figures that need frees are among a profile's values.
#[derive(Clone, Copy)]
struct LiveMetrics {
    at_peak: BytesAndCount,
    at_exit: BytesAndCount,
}

impl LiveMetrics {
    fn find(profile: &Profile) -> Option<Self> {
        Some(Self {
            at_peak: find_pair(profile, PEAK_SPACE, PEAK_OBJECTS)?,
            at_exit: find_pair(profile, INUSE_SPACE, INUSE_OBJECTS)?,
        })
    }
}

fn find_pair(profile: &Profile, bytes: &str, count: &str) -> Option<BytesAndCount> {
    Some(BytesAndCount {
        bytes: profile.type_index(bytes)?,
        count: profile.type_index(count)?,
    })
}

/// Fails for a profile that is not of allocations.
pub fn dhat(stacks: &MergedStacks) -> Result<impl Serialize> {
    let profile = stacks.profile;
    let allocated = find_pair(profile, ALLOC_SPACE, ALLOC_OBJECTS).context(
        "DHAT holds allocated bytes and counts, and this profile has none; choose another --format",
    )?;
    let live = LiveMetrics::find(profile);
    let holdings = stacks.holdings();
    let has_lifetimes = holdings.is_some();
    let program_points = move || {
        let holdings = holdings.clone();
        let all = stacks.sums.iter();
        all.filter(move |(_, sums)| sums.values[allocated.count] != 0)
            .map(move |(stack, sums)| {
                let holding = holdings.as_ref().map(|all| all[sums.number]);
                program_point(stack, &sums.values, allocated, live, holding)
            })
    };

    let at_peak = profile.holdings().map_or(0, |it| it.allocated_at_peak);
    let head = json!({
        "dhatFileVersion": 2,
        "mode": "heap",
        "verb": "Allocated",
        // Whether blocks have lifetimes, and whether their accesses were counted.
        "bklt": has_lifetimes,
        "bkacc": false,
        // The unit of time, and a million of it.
        "tu": "B",
        "Mtu": "MB",
        "cmd": profile.program.name,
        "pid": 0,
        // The time at the end.
        "te": profile.totals()[allocated.bytes].max(1),
    });
    let mut tail = json!({});
    if live.is_some() {
        // The lifetime below which a block is short-lived, and the time of the peak.
        tail["tuth"] = SHORT_LIFE_BYTES.into();
        tail["tg"] = at_peak.into();
    }
    Ok(File {
        head,
        pps: Streamed(program_points),
        ftbl: frame_table(&stacks.frames),
        tail,
    })
}

/// One stack with its figures. A key that ends in `b` is bytes, and one in `bk` is blocks.
fn program_point(
    stack: &[FrameId],
    values: &[i64],
    allocated: BytesAndCount,
    live: Option<LiveMetrics>,
    holding: Option<Holding>,
) -> Value {
    // The frame table starts with the root.
    let innermost_first: Vec<_> = stack.iter().rev().map(|frame| frame.index() + 1).collect();
    let totals = json!({
        "tb": values[allocated.bytes],
        "tbk": values[allocated.count],
        "fs": innermost_first,
    });
    let Some(LiveMetrics { at_peak, at_exit }) = live else {
        return totals;
    };
    // Where the stack's own maximum is not known, the larger of two moments stands in.
    let seen = [at_peak, at_exit].map(|pair| (values[pair.bytes], values[pair.count]));
    let most = holding.map(|holding| holding.most());
    let (most_bytes, most_blocks) = most.map_or(seen[0].max(seen[1]), |it| (it.bytes, it.objects));
    let lifetimes = match holding {
        Some(holding) => json!({"tl": holding.total_age() as u64}),
        None => json!({}),
    };
    let live_figures = json!({
        "mb": most_bytes,
        "mbk": most_blocks,
        "gb": values[at_peak.bytes],
        "gbk": values[at_peak.count],
        "eb": values[at_exit.bytes],
        "ebk": values[at_exit.count],
    });
    json::joined([totals, lifetimes, live_figures])
}

fn frame_table(frames: &[Place]) -> Vec<String> {
    let mut table = vec!["[root]".to_owned()];
    for place in frames {
        // Readers split an entry at the colons, so every part is there even when it is not known.
        let address = table.len();
        let file = match place.file {
            "" => "???",
            known => known,
        };
        let entry = format!("{address:#x}: {} ({file}:{}:0)", place.function, place.line);
        table.push(printable(&entry).into_owned());
    }
    table
}
