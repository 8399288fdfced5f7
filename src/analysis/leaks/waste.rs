//! Two things that are called a leak, though every block is freed.

use crate::analysis::settings::ViewSettings;
use crate::analysis::summary::Summary;
use crate::profile::attribution::{Place, Rules};
use crate::profile::{ALLOC_SPACE, INUSE_SPACE, Leaks, PEAK_OBJECTS, PEAK_SPACE, Profile};

/// A fall of less than this is no reason to speak of a spike.
const NOTABLE_SPIKE: i64 = 256 << 10;
/// More than an allocator's header and rounding take of a small block.
const BLOCK_OVERHEAD: f64 = 32.0;
/// An allocator that reuses memory spreads its blocks over less than this many times their size.
const USUAL_SPREAD: f64 = 4.0;
/// The room that an allocator may leave besides, if it takes whole pages for each size of block.
const ROOM_FOR_SIZE_CLASSES: f64 = (2 << 20) as f64;
const WASM_PAGE: f64 = 65536.0;
/// An allocator that never reuses memory takes less than this many times what it was asked for.
const BUMP_SPREAD: f64 = 3.0;

/// A reason why linear memory is much larger than what is live.
pub enum Waste<'a> {
    /// Linear memory never gives back what the peak took. `site` held most of the peak.
    Spike {
        peak: i64,
        live: i64,
        site: Option<Place<'a>>,
    },
    /// The allocator took new addresses though freed ones would have done. `span` is from the
    /// lowest address of any block to the highest.
    NoReuse { span: i64, peak: i64 },
}

/// The totals of a whole profile.
struct Totals {
    allocated: i64,
    live: i64,
    peak: i64,
    blocks_at_peak: i64,
}

impl Totals {
    fn of(summary: &Summary) -> Option<Self> {
        Some(Self {
            allocated: summary.total(ALLOC_SPACE)?,
            live: summary.total(INUSE_SPACE)?,
            peak: summary.total(PEAK_SPACE)?,
            blocks_at_peak: summary.total(PEAK_OBJECTS)?,
        })
    }
}

/// Waste is of the whole memory, so the filters of `rules` play no part.
pub fn find<'a>(profile: &'a Profile, scan: &Leaks, rules: &Rules) -> Vec<Waste<'a>> {
    let by_peak = ViewSettings {
        rules: rules.without_filters(),
        sort: Some(PEAK_SPACE.to_owned()),
        ..ViewSettings::default()
    };
    let Ok(summary) = Summary::new(profile, &by_peak) else {
        return Vec::new();
    };
    let Some(totals) = Totals::of(&summary) else {
        return Vec::new();
    };

    let Totals { peak, live, .. } = totals;
    let mut waste = Vec::new();
    if peak - live >= NOTABLE_SPIKE && peak / 2 >= live {
        let site = summary.rows.first().map(|row| row.site);
        waste.push(Waste::Spike { peak, live, site });
    }
    if fails_to_reuse(&totals, scan) {
        let span = scan.address_span as f64 as i64;
        waste.push(Waste::NoReuse { span, peak });
    }
    waste
}

fn fails_to_reuse(totals: &Totals, scan: &Leaks) -> bool {
    let has_freed_much = totals.allocated / 2 > totals.peak;
    let span = scan.address_span as f64;
    // The profile's figures leave out warm-up, but its blocks took addresses too.
    let allocated = totals.allocated as f64 + scan.warmup_bytes as f64;
    let overhead = BLOCK_OVERHEAD * totals.blocks_at_peak as f64;
    let needed = totals.peak as f64 + scan.warmup_peak as f64 + overhead;

    let is_sparse = span > USUAL_SPREAD * needed + ROOM_FOR_SIZE_CLASSES;
    let is_as_wide_as_all_blocks = span >= allocated && span < BUMP_SPREAD * allocated;
    let never_reuses = span > USUAL_SPREAD * needed + WASM_PAGE && is_as_wide_as_all_blocks;
    has_freed_much && (is_sparse || never_reuses)
}
