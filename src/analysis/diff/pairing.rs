//! Finds the same site in two builds, whose addresses, symbol hashes and folders all differ.
//!
//! Sites are first put into buckets by their stable name. A bucket can still hold several
//! functions, such as a static `init` in each of two files. Those are paired by their paths, the
//! most alike first:
//!
//! ```text
//! before                     after
//! /old/src/net/init.c   ↔   /new/src/net/init.c    three parts in common
//! /old/src/disk/init.c  ↔   /new/lib/disk/init.c   two
//!                           /new/src/gpu.c         no partner, so it is new
//! ```
//!
//! Every site ends up in exactly one row, so the rows add up to each profile's totals.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::change::{Change, Holdings, Row};
use crate::analysis::holding::Holding;
use crate::analysis::identity::{bare_name, path_likeness, stable_name};
use crate::analysis::settings::{Grouping, ViewSettings};
use crate::analysis::summary::Summary;
use crate::profile::attribution::Place;
use crate::profile::{Profile, SampleType, add_values};

/// A site of one profile.
struct Site<'a> {
    /// The function's name, in the form that a rebuild keeps.
    name: String,
    /// Present where nothing else tells two functions of one name apart.
    module: Option<&'a str>,
    place: Place<'a>,
    callers: Vec<Place<'a>>,
    /// The other lines that were merged into it.
    merged: Vec<Member<'a>>,
    /// One for each sample type of the diff.
    values: Vec<i64>,
    holding: Holding,
}

/// A line of one profile, with its module where nothing else tells it from another.
pub type Member<'a> = (Place<'a>, Option<&'a str>);

/// The lines of each profile that are one site of a diff.
pub struct Pair<'a> {
    /// As in [`Row`].
    pub site: Place<'a>,
    pub before: Vec<Member<'a>>,
    pub after: Vec<Member<'a>>,
}

/// All that must be equal for two sites to be paired.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BucketKey<'a> {
    name: String,
    /// Zero unless grouped by line.
    line: u32,
    callers: Vec<NameId>,
    module: Option<&'a str>,
}

/// Stands for a stable name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct NameId(u32);

/// Finding a stable name is slow, and each function is on thousands of stacks.
#[derive(Default)]
struct StableNames<'a> {
    by_name: FxHashMap<&'a str, NameId>,
    by_stable_name: FxHashMap<String, NameId>,
}

impl<'a> StableNames<'a> {
    fn id_of(&mut self, name: &'a str) -> NameId {
        *self.by_name.entry(name).or_insert_with(|| {
            let next = NameId(self.by_stable_name.len() as u32);
            *self.by_stable_name.entry(stable_name(name)).or_insert(next)
        })
    }
}

/// The sites of each profile that have one key. Each list has one entry for a file.
#[derive(Default)]
struct Bucket<'a> {
    before: Vec<Site<'a>>,
    after: Vec<Site<'a>>,
}

/// A row for every site of either profile, changed or not. Both profiles have all of `types`.
pub fn pair_sites<'a>(
    before: &'a Profile,
    after: &'a Profile,
    types: &[SampleType],
    settings: &ViewSettings,
) -> Result<Vec<Row<'a>>> {
    pair_with(before, after, types, settings, row_of)
}

/// As [`pair_sites`], but says which lines each row has.
pub fn pair_lines<'a>(
    before: &'a Profile,
    after: &'a Profile,
    types: &[SampleType],
    settings: &ViewSettings,
) -> Result<Vec<Pair<'a>>> {
    pair_with(before, after, types, settings, |before, after| Pair {
        site: after.place,
        before: before.into_members(),
        after: after.into_members(),
    })
}

fn pair_with<'a, T>(
    before: &'a Profile,
    after: &'a Profile,
    types: &[SampleType],
    settings: &ViewSettings,
    join: fn(Site<'a>, Site<'a>) -> T,
) -> Result<Vec<T>> {
    let (earlier, later) = rayon::join(
        || sites_of(before, types, settings),
        || sites_of(after, types, settings),
    );
    let mut earlier = earlier?;
    let mut later = later?;
    qualify_bare_names(&mut earlier, &mut later);

    let mut names = StableNames::default();
    let mut buckets = BTreeMap::<BucketKey, Bucket>::new();
    for site in earlier {
        let bucket = buckets
            .entry(site.key(settings.by, &mut names))
            .or_default();
        merge_by_file(&mut bucket.before, site);
    }
    for site in later {
        let bucket = buckets
            .entry(site.key(settings.by, &mut names))
            .or_default();
        merge_by_file(&mut bucket.after, site);
    }
    let mut rows = Vec::new();
    for bucket in buckets.into_values() {
        bucket.pair(&mut |before, after| rows.push(join(before, after)));
    }
    Ok(rows)
}

/// The sites of one profile, heaviest first.
fn sites_of<'a>(
    profile: &'a Profile,
    types: &[SampleType],
    settings: &ViewSettings,
) -> Result<Vec<Site<'a>>> {
    // A function's lines are merged later, which leaves its row at the heaviest of them.
    let by = match settings.by {
        Grouping::Function => Grouping::Line,
        other => other,
    };
    let summary = Summary::new(profile, &settings.grouped_by(by))?;
    let positions: Vec<_> = types
        .iter()
        .filter_map(|shared| profile.sample_types.iter().position(|own| own == shared))
        .collect();

    let mut stable_names = FxHashMap::default();
    let mut sites = Vec::with_capacity(summary.rows.len());
    for row in summary.rows {
        let name = if by.has_names_as_rows() {
            row.site.function.to_owned()
        } else {
            let stable = stable_names.entry(row.site.function);
            stable.or_insert_with_key(|name| stable_name(name)).clone()
        };
        sites.push(Site {
            name,
            module: row.module.filter(|_| row.site.file.is_empty()),
            place: row.site,
            callers: row.callers,
            merged: Vec::new(),
            values: positions.iter().map(|&own| row.values[own]).collect(),
            holding: row.holding.unwrap_or_default(),
        });
    }
    Ok(sites)
}

impl<'a> Site<'a> {
    fn key(&self, by: Grouping, names: &mut StableNames<'a>) -> BucketKey<'a> {
        let callers = self.callers.iter();
        BucketKey {
            name: self.name.clone(),
            line: match by {
                Grouping::Line | Grouping::Caller => self.place.line,
                _ => 0,
            },
            callers: callers.map(|caller| names.id_of(caller.function)).collect(),
            module: self.module,
        }
    }

    /// Stands for the site in a profile that lacks it.
    fn without_figures(&self) -> Self {
        Self {
            name: String::new(),
            module: self.module,
            place: self.place,
            callers: Vec::new(),
            merged: Vec::new(),
            values: vec![0; self.values.len()],
            holding: Holding::default(),
        }
    }

    /// There are none for what [`Self::without_figures`] gives.
    fn into_members(mut self) -> Vec<Member<'a>> {
        if self.values.iter().any(|&value| value != 0) {
            self.merged.push((self.place, self.module));
        }
        self.merged
    }

    fn is_qualified(&self) -> bool {
        self.name.contains("::")
    }

    /// The function's name without its path, and the file's name without its folder.
    fn bare_names(&self) -> (String, &'a str) {
        let file_name = self.place.file.rsplit(['/', '\\']).next();
        (
            bare_name(&self.name).to_owned(),
            file_name.unwrap_or_default(),
        )
    }
}

/// Line tables name an inlined function without its path, as in `parse` for `app::Row::parse`.
/// Where only one full name in that file fits, the site is given it.
fn qualify_bare_names<'a>(before: &mut [Site<'a>], after: &mut [Site<'a>]) {
    // A bare name that several full names fit leads to `None`.
    let mut full_names = BTreeMap::<_, Option<String>>::new();
    for site in before.iter().chain(after.iter()) {
        if !site.is_qualified() || site.place.file.is_empty() {
            continue;
        }
        let full_name = full_names
            .entry(site.bare_names())
            .or_insert_with(|| Some(site.name.clone()));
        if full_name.as_ref() != Some(&site.name) {
            *full_name = None;
        }
    }
    for site in before.iter_mut().chain(after) {
        if !site.is_qualified()
            && let Some(Some(full_name)) = full_names.get(&site.bare_names())
        {
            site.name.clone_from(full_name);
        }
    }
}

/// Adds a site to the entry for its file. The first site of a file gives the entry its place.
fn merge_by_file<'a>(entries: &mut Vec<Site<'a>>, site: Site<'a>) {
    let file = site.place.file;
    match entries.iter_mut().find(|entry| entry.place.file == file) {
        Some(entry) => {
            add_values(&mut entry.values, &site.values);
            entry.holding += site.holding;
            entry.merged.push((site.place, site.module));
        }
        None => entries.push(site),
    }
}

fn row_of<'a>(before: Site<'a>, after: Site<'a>) -> Row<'a> {
    Row {
        site: after.place,
        callers: after.callers,
        change: Change {
            before: before.values,
            after: after.values,
        },
        holdings: Holdings {
            before: before.holding,
            after: after.holding,
        },
    }
}

/// Two sites of a bucket that could be one. The best candidates sort first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    likeness: Reverse<usize>,
    before: usize,
    after: usize,
}

impl<'a> Bucket<'a> {
    /// Gives both sides of the sites that stayed or are new, and then of those that vanished.
    fn pair(self, add: &mut dyn FnMut(Site<'a>, Site<'a>)) {
        let candidates = self.candidates();
        let mut unpaired: Vec<_> = self.before.into_iter().map(Some).collect();
        let mut partners: Vec<_> = self.after.iter().map(|_| None).collect();
        for candidate in candidates {
            if partners[candidate.after].is_none() {
                partners[candidate.after] = unpaired[candidate.before].take();
            }
        }

        for (site, partner) in self.after.into_iter().zip(partners) {
            let partner = partner.unwrap_or_else(|| site.without_figures());
            add(partner, site);
        }
        for site in unpaired.into_iter().flatten() {
            let mut gone = site.without_figures();
            gone.callers.clone_from(&site.callers);
            add(site, gone);
        }
    }

    /// The most alike come first.
    fn candidates(&self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for (before, earlier) in self.before.iter().enumerate() {
            for (after, later) in self.after.iter().enumerate() {
                if let Some(likeness) = path_likeness(earlier.place.file, later.place.file) {
                    candidates.push(Candidate {
                        likeness: Reverse(likeness),
                        before,
                        after,
                    });
                }
            }
        }
        candidates.sort_unstable();
        candidates
    }
}
