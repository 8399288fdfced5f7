//! A leak scan's findings by site: what is lost, who holds the rest, and what kind of growth there is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::growth::{Trend, Trends};
use super::summary::{Summary, ViewSettings};
use crate::profile::attribution::{Attribution, Place, Rules};
use crate::profile::{
    ALLOC_SPACE, Blocks, INUSE_SPACE, LeakClass, LeakRoot, Leaks, PEAK_OBJECTS, PEAK_SPACE, Profile,
};

/// Less than this is no reason to speak of a spike or of waste.
const NOTABLE_BYTES: i64 = 256 << 10;
/// More than an allocator's header and rounding take of a small block.
const BLOCK_OVERHEAD: i64 = 32;

pub struct Row<'a> {
    pub site: Place<'a>,
    pub class: LeakClass,
    pub blocks: Blocks,
    pub held_by: Vec<&'a str>,
}

pub struct Step<'a> {
    /// How many steps lie between the root and this one.
    pub depth: usize,
    pub site: Place<'a>,
    pub blocks: Blocks,
}

pub struct Holder<'a> {
    pub name: &'a str,
    pub retained: Blocks,
    pub reached: Blocks,
    /// A tree, in depth-first order with the heaviest branch first.
    pub steps: Vec<Step<'a>>,
}

pub struct BadFree<'a> {
    pub is_double: bool,
    pub count: u64,
    /// Innermost first.
    pub stack: Vec<Place<'a>>,
}

pub struct Growth<'a> {
    pub trends: Trends,
    pub total: Trend,
    /// Fastest first.
    pub sites: Vec<(Place<'a>, Trend)>,
}

/// Two of the things that are called a leak. The third is live bytes that grow.
pub enum Waste<'a> {
    /// Linear memory never gives back what the peak took.
    Spike {
        peak: i64,
        live: i64,
        site: Option<Place<'a>>,
    },
    /// The allocator took new addresses though freed ones would have done.
    NoReuse { span: i64, peak: i64 },
}

pub struct Report<'a> {
    pub profile: &'a Profile,
    pub scan: &'a Leaks,
    /// In the order of [`LeakClass::ALL`].
    pub classes: [Blocks; 4],
    /// Lost first, then largest first.
    pub rows: Vec<Row<'a>>,
    pub holders: Vec<Holder<'a>>,
    pub bad_frees: Vec<BadFree<'a>>,
    pub growth: Option<Growth<'a>>,
    pub waste: Vec<Waste<'a>>,
}

impl<'a> Report<'a> {
    pub fn new(profile: &'a Profile, rules: &Rules) -> Result<Self> {
        let scan =
            profile.leaks().context("the profile holds no leak scan; pass the module, or record it with --leaks. Under another host there is no scan, \
                 and `summary --sort live` shows what was left")?;
        let attribution = Attribution::new(profile, rules);
        let site = |sample: u32| {
            attribution.site_place(attribution.charge(crate::profile::SampleId(sample)).site)
        };
        let is_shown = |sample: u32| attribution.passes_filters(crate::profile::SampleId(sample));

        let mut classes = [Blocks::default(); 4];
        let mut grouped = BTreeMap::<_, (Blocks, BTreeSet<_>)>::new();
        for group in scan.groups.iter().filter(|group| is_shown(group.sample)) {
            let (blocks, holders) = grouped
                .entry((group.class(), site(group.sample)))
                .or_default();
            *blocks += group.blocks.unwrap_or_default();
            classes[group.class() as usize] += group.blocks.unwrap_or_default();
            holders.extend(scan.holders_of(group).map(|root| root.name.as_str()));
        }
        let mut holders: Vec<_> = scan
            .roots
            .iter()
            .filter(|root| grouped.values().any(|group| group.1.contains(&*root.name)))
            .map(|root| holder(root, &site))
            .collect();
        holders.sort_by_key(|holder| Reverse((holder.reached.bytes, holder.retained.bytes)));
        let row = |((class, site), (blocks, holders)): (_, (_, BTreeSet<_>))| Row {
            site,
            class,
            blocks,
            held_by: Vec::from_iter(holders),
        };
        let mut rows: Vec<_> = grouped.into_iter().map(row).collect();
        rows.sort_by_key(|row| (!row.class.is_lost(), Reverse(row.blocks.bytes)));

        let mut bad_frees = BTreeMap::<_, u64>::new();
        for free in scan
            .invalid_frees
            .iter()
            .filter(|free| free.sample.is_none_or(is_shown))
        {
            let frames = free
                .sample
                .map(|sample| attribution.own_frames(profile.samples[sample as usize].stack))
                .unwrap_or_default();
            let count = bad_frees
                .entry((
                    frames
                        .into_iter()
                        .map(|frame| attribution.site_place(Some(frame)))
                        .collect(),
                    free.double,
                ))
                .or_default();
            *count = count.saturating_add(free.count);
        }
        let bad_frees = bad_frees
            .into_iter()
            .map(|((stack, is_double), count)| BadFree {
                is_double,
                count,
                stack,
            })
            .collect();

        let growth = Trends::new(scan).map(|trends| {
            let (mut total, mut by_site) = (Trend::default(), BTreeMap::<_, Trend>::new());
            for &(sample, trend) in trends.trends.iter().filter(|entry| is_shown(entry.0)) {
                total += trend;
                *by_site.entry(site(sample)).or_default() += trend;
            }
            let mut sites: Vec<_> = by_site
                .into_iter()
                .filter(|(_, trend)| trend.steady.bytes != 0 || trend.overall.bytes > 0)
                .collect();
            sites.sort_by_key(|(_, trend)| Reverse((trend.steady.bytes, trend.overall.bytes)));
            Growth {
                trends,
                total,
                sites,
            }
        });
        Ok(Self {
            profile,
            scan,
            classes,
            rows,
            holders,
            bad_frees,
            growth,
            waste: waste(profile, scan, rules).unwrap_or_default(),
        })
    }
}

fn holder<'a>(root: &'a LeakRoot, site: &dyn Fn(u32) -> Place<'a>) -> Holder<'a> {
    let blocks = |position: usize| root.steps[position].blocks.unwrap_or_default();
    let mut weights: Vec<_> = (0..root.steps.len())
        .map(|position| blocks(position).bytes)
        .collect();
    let mut children = BTreeMap::<_, Vec<_>>::new();
    for (position, step) in root.steps.iter().enumerate().rev() {
        children.entry(step.parent).or_default().push(position);
        if let Some(parent) = step.parent {
            weights[parent as usize] += weights[position];
        }
    }
    let mut lightest_first = |parent, depth| {
        let mut children = children.remove(&parent).unwrap_or_default();
        children.sort_by_key(|&child| weights[child]);
        children.into_iter().map(move |child| (child, depth))
    };
    let (mut pending, mut steps): (Vec<_>, _) = (lightest_first(None, 0).collect(), Vec::new());
    while let Some((position, depth)) = pending.pop() {
        steps.push(Step {
            depth,
            site: site(root.steps[position].sample),
            blocks: blocks(position),
        });
        pending.extend(lightest_first(Some(position as u32), depth + 1));
    }
    Holder {
        name: &root.name,
        retained: root.retained.unwrap_or_default(),
        reached: root.reached.unwrap_or_default(),
        steps,
    }
}

fn waste<'a>(profile: &'a Profile, scan: &Leaks, rules: &Rules) -> Option<Vec<Waste<'a>>> {
    let rules = Rules {
        own: rules.own.clone(),
        all_frames: rules.all_frames,
        ..Rules::default()
    };
    let summary = Summary::new(
        profile,
        &ViewSettings {
            rules,
            sort: Some(PEAK_SPACE.to_owned()),
            ..ViewSettings::default()
        },
    )
    .ok()?;
    let (peak, live) = (summary.total(PEAK_SPACE)?, summary.total(INUSE_SPACE)?);
    let spike = (peak - live >= NOTABLE_BYTES && peak / 2 >= live).then(|| Waste::Spike {
        peak,
        live,
        site: summary.rows.first().map(|row| row.site),
    });

    let [span, warmup_bytes, warmup_peak] =
        [scan.address_span, scan.warmup_bytes, scan.warmup_peak].map(|bytes| bytes as f64);
    let needed =
        peak as f64 + warmup_peak + BLOCK_OVERHEAD as f64 * summary.total(PEAK_OBJECTS)? as f64;
    // Allocators that take whole pages for each size leave more room than that, but only up to a point.
    let is_sparse = span > 4.0 * needed + 8.0 * NOTABLE_BYTES as f64;
    let never_reuses = span > 4.0 * needed + 65536.0
        && span >= summary.total(ALLOC_SPACE)? as f64 + warmup_bytes
        && span < 3.0 * (summary.total(ALLOC_SPACE)? as f64 + warmup_bytes);
    let has_freed = summary.total(ALLOC_SPACE)? / 2 > peak;
    let no_reuse = (has_freed && (is_sparse || never_reuses)).then_some(Waste::NoReuse {
        span: span as i64,
        peak,
    });
    Some(spike.into_iter().chain(no_reuse).collect())
}
