//! A leak scan's findings by site: what is lost, who holds the rest, and what growth there is.

mod holders;
mod objects;
mod waste;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

pub use holders::{Holder, Step};
pub use objects::{ClassRow, Fates, Objects};
pub use waste::Waste;

use super::growth::{Calls, Trend, Trends};
use super::rounds::Rounds;
use crate::diagnostic::Diagnostic;
use crate::profile::attribution::{Attribution, Place, Rules};
use crate::profile::{Blocks, HOST_ROOT, LeakClass, Leaks, Profile};

/// The blocks of one class that one site has left.
pub struct Row<'a> {
    pub site: Place<'a>,
    pub class: LeakClass,
    pub blocks: Blocks,
    /// The names of the roots that reach the blocks, in alphabetical order.
    pub held_by: Vec<&'a str>,
}

/// All blocks of one class.
pub struct ClassTotal {
    pub class: LeakClass,
    pub blocks: Blocks,
}

/// The frees, from one stack, of blocks that were not live.
pub struct BadFree<'a> {
    /// Whether the block had been freed before. Otherwise it was never allocated.
    pub is_double: bool,
    pub count: u64,
    /// Innermost first. Empty if it is not known.
    pub stack: Vec<Place<'a>>,
}

pub struct SiteTrend<'a> {
    pub site: Place<'a>,
    pub trend: Trend,
}

/// What repeated calls left behind.
pub struct Growth<'a> {
    pub calls: Calls,
    /// The name of the marks that the calls lie between. Absent for calls of the entry point.
    pub mark: Option<&'a str>,
    pub total: Trend,
    /// The sites that rose or still change, fastest first.
    pub sites: Vec<SiteTrend<'a>>,
}

impl Growth<'_> {
    /// Whether live bytes were still rising when the calls ended.
    pub fn climbs(&self) -> bool {
        self.total.steady.bytes > 0
    }
}

/// What is known of leaks, for the samples that pass the filters. Without a scan there are only
/// the objects and the growth.
pub struct LeakReport<'a> {
    pub profile: &'a Profile,
    pub scan: Option<&'a Leaks>,
    pub objects: Objects<'a>,
    /// In the order of [`LeakClass::ALL`].
    pub classes: [ClassTotal; 4],
    /// Lost first, then largest first.
    pub rows: Vec<Row<'a>>,
    /// The root that reaches most comes first.
    pub holders: Vec<Holder<'a>>,
    pub bad_frees: Vec<BadFree<'a>>,
    /// Present if the entry point was called more than once, or a mark repeats.
    pub growth: Option<Growth<'a>>,
    pub waste: Vec<Waste<'a>>,
    /// Reasons not to trust the classes.
    pub caveats: Vec<Diagnostic>,
}

impl<'a> LeakReport<'a> {
    /// Fails if the profile tells nothing of leaks.
    pub fn new(profile: &'a Profile, rules: &Rules) -> Result<Self> {
        ensure!(
            profile.has_live_figures() || profile.run.is_none() || profile.samples.is_empty(),
            "leaks cannot be found, since the guest's frees are not seen. `memprofile summary` \
             shows what it allocates"
        );
        let doubt = profile.run.as_ref().and_then(|run| run.doubts.first());
        if let (None, Some(doubt), true) = (profile.leaks(), doubt, profile.samples.is_empty()) {
            bail!("there is nothing to scan: {doubt}");
        }
        let has_objects = profile
            .script_objects()
            .is_some_and(|it| !it.groups.is_empty());
        ensure!(
            profile.leaks().is_some() || has_objects || !Rounds::find(profile).is_empty(),
            "the profile holds no leak scan; pass the module or the command, or record it with \
             --leaks. A page has no scan, and `summary --sort live` shows what was left"
        );
        let attribution = Attribution::new(profile, rules);
        let mut report = Self {
            profile,
            scan: profile.leaks(),
            objects: Objects::new(&attribution),
            classes: LeakClass::ALL.map(|class| class_total(class, &[])),
            rows: Vec::new(),
            holders: Vec::new(),
            bad_frees: Vec::new(),
            growth: growth(&attribution),
            waste: Vec::new(),
            caveats: Vec::new(),
        };
        if let Some(scan) = report.scan {
            report.add_scan(scan, &attribution, rules);
        }
        Ok(report)
    }

    fn add_scan(&mut self, scan: &'a Leaks, attribution: &Attribution<'a>, rules: &Rules) {
        self.rows = rows(scan, attribution);
        self.classes = LeakClass::ALL.map(|class| class_total(class, &self.rows));
        let holding_roots = self.rows.iter().flat_map(|row| &row.held_by);
        self.holders = holders::find(scan, &holding_roots.copied().collect(), attribution);
        self.bad_frees = bad_frees(scan, attribution);
        self.waste = waste::find(self.profile, scan, rules);
        self.caveats = caveats(scan);
    }

    /// False for a scan that was stopped before it had sorted any block. Its zeros would say that
    /// nothing is lost.
    pub fn has_classes(&self) -> bool {
        self.scan
            .is_some_and(|scan| !scan.partial || !scan.groups.is_empty())
    }

    /// What only JavaScript holds, if it holds anything.
    pub fn held_by_host(&self) -> Option<Blocks> {
        let host = self.holders.iter().find(|root| root.name == HOST_ROOT)?;
        Some(host.retained).filter(|blocks| blocks.objects > 0)
    }

    /// What there is to know about the findings, apart from the run's own notes.
    pub fn notes(&self) -> Vec<Diagnostic> {
        let has_lost = self.rows.iter().any(|row| row.class.is_lost());
        match self.scan {
            None => vec![Diagnostic::NoScanInProfile],
            Some(_) if has_lost && self.profile.script_objects().is_some() => {
                vec![Diagnostic::ScanCannotSeeScript]
            }
            Some(_) => Vec::new(),
        }
    }

    /// How many bad frees there were in all.
    pub fn bad_free_count(&self) -> u64 {
        let counts = self.bad_frees.iter().map(|free| free.count);
        counts.fold(0, u64::saturating_add)
    }

    /// The sum of the rows from `first` on.
    pub fn remainder(&self, first: usize) -> Blocks {
        sum_of(&self.rows[first..])
    }
}

fn rows<'a>(scan: &'a Leaks, attribution: &Attribution<'a>) -> Vec<Row<'a>> {
    #[derive(Default)]
    struct Left<'a> {
        blocks: Blocks,
        held_by: BTreeSet<&'a str>,
    }

    let mut by_class_and_site = BTreeMap::<_, Left>::new();
    for group in &scan.groups {
        let sample = group.sample_id();
        if !attribution.passes_filters(sample) {
            continue;
        }
        let key = (group.class(), attribution.site_of(sample));
        let left = by_class_and_site.entry(key).or_default();
        left.blocks += group.blocks.unwrap_or_default();
        let names = scan.holders_of(group).map(|root| root.name.as_str());
        left.held_by.extend(names);
    }
    let mut rows: Vec<_> = by_class_and_site
        .into_iter()
        .map(|((class, site), left)| Row {
            site,
            class,
            blocks: left.blocks,
            held_by: Vec::from_iter(left.held_by),
        })
        .collect();
    rows.sort_by_key(|row| (!row.class.is_lost(), Reverse(row.blocks.bytes)));
    rows
}

fn class_total(class: LeakClass, rows: &[Row]) -> ClassTotal {
    let blocks = sum_of(rows.iter().filter(|row| row.class == class));
    ClassTotal { class, blocks }
}

fn sum_of<'a>(rows: impl IntoIterator<Item = &'a Row<'a>>) -> Blocks {
    let mut sum = Blocks::default();
    for row in rows {
        sum += row.blocks;
    }
    sum
}

/// Frees whose stacks differ only in library code are taken together.
fn bad_frees<'a>(scan: &Leaks, attribution: &Attribution<'a>) -> Vec<BadFree<'a>> {
    let mut counts = BTreeMap::<_, u64>::new();
    for free in &scan.invalid_frees {
        let frames = match free.sample_id() {
            None => Vec::new(),
            Some(sample) if attribution.passes_filters(sample) => {
                attribution.own_frames(attribution.profile.sample(sample).stack)
            }
            Some(_) => continue,
        };
        let places = frames.into_iter().map(|frame| attribution.place(frame));
        let count = counts.entry((places.collect(), free.double)).or_default();
        *count = count.saturating_add(free.count);
    }
    counts
        .into_iter()
        .map(|((stack, is_double), count)| BadFree {
            is_double,
            count,
            stack,
        })
        .collect()
}

fn growth<'a>(attribution: &Attribution<'a>) -> Option<Growth<'a>> {
    let trends = Trends::new(attribution.profile)?;
    let mut total = Trend::default();
    let mut by_site = BTreeMap::<Place, Trend>::new();
    for (sample, trend) in trends.by_sample {
        if attribution.passes_filters(sample) {
            total += trend;
            *by_site.entry(attribution.site_of(sample)).or_default() += trend;
        }
    }
    let mut sites: Vec<_> = by_site
        .into_iter()
        .filter(|(_, trend)| trend.steady.bytes != 0 || trend.overall.bytes > 0)
        .map(|(site, trend)| SiteTrend { site, trend })
        .collect();
    sites.sort_by_key(|site| Reverse((site.trend.steady.bytes, site.trend.overall.bytes)));
    Some(Growth {
        calls: trends.calls,
        mark: trends.mark,
        total,
        sites,
    })
}

fn caveats(scan: &Leaks) -> Vec<Diagnostic> {
    let mut caveats = scan.stored_caveats();
    if let count @ 1.. = scan.unscanned_instances {
        caveats.insert(0, Diagnostic::ScanLacksInstances { count });
    } else if scan.partial {
        caveats.insert(0, Diagnostic::ScanStopped);
    }
    caveats
}
