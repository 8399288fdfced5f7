//! What changed between two profiles, site by site.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::identity::{bare_name, path_likeness, stable_name};
use super::metric;
use super::summary::{Grouping, Summary, ViewSettings};
use crate::profile::attribution::Place;
use crate::profile::{ALLOC_SPACE, Profile, SampleType, TEMP_OBJECTS, add_values};

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub before: Vec<i64>,
    pub after: Vec<i64>,
}

impl Change {
    fn zero(types: usize) -> Self {
        Self {
            before: vec![0; types],
            after: vec![0; types],
        }
    }

    pub fn of(&self, position: usize) -> i64 {
        self.after[position] - self.before[position]
    }

    fn add(&mut self, other: &Self) {
        add_values(&mut self.before, &other.before);
        add_values(&mut self.after, &other.after);
    }
}

pub struct Row<'a> {
    /// Where most of it is in the later profile, or was in the earlier one if it vanished.
    pub site: Place<'a>,
    /// Innermost first. Only when grouped by stack.
    pub callers: Vec<Place<'a>>,
    pub change: Change,
}

pub struct Diff<'a> {
    pub before: &'a Profile,
    pub after: &'a Profile,
    /// Those that both profiles have. All values here follow this order.
    pub sample_types: Vec<SampleType>,
    pub sort: usize,
    pub totals: Change,
    /// The sites that changed, largest change first.
    pub rows: Vec<Row<'a>>,
}

/// A site of one profile.
struct Side<'a> {
    name: String,
    module: Option<&'a str>,
    site: Place<'a>,
    callers: Vec<Place<'a>>,
    values: Vec<i64>,
}

impl<'a> Diff<'a> {
    pub fn new(before: &'a Profile, after: &'a Profile, settings: &ViewSettings) -> Result<Self> {
        let is_shared = |each: &&SampleType| before.sample_types.contains(each);
        let sample_types: Vec<_> = after
            .sample_types
            .iter()
            .filter(is_shared)
            .cloned()
            .collect();
        let list = |profile: &Profile| {
            profile
                .sample_types
                .iter()
                .map(|each| each.name.clone())
                .collect::<Vec<_>>()
                .join(", ")
        };
        ensure!(
            !sample_types.is_empty(),
            "the profiles have no metric in common: one has {}, the other {}; compare two of the same kind",
            list(before),
            list(after)
        );
        let sort = match &settings.sort {
            Some(word) => metric::find(&sample_types, word)?,
            None => [ALLOC_SPACE, &after.sample_types[after.default_type].name]
                .into_iter()
                .find_map(|name| metric::position(&sample_types, name))
                .unwrap_or(sample_types.len() - 1),
        };

        let read = |profile| sites(profile, &sample_types, sort, settings);
        let (earlier, later) = rayon::join(|| read(before), || read(after));
        let mut rows = pair(earlier?, later?, settings.by, sample_types.len());
        let mut totals = Change::zero(sample_types.len());
        rows.iter().for_each(|row| totals.add(&row.change));

        // Whether a block is temporary depends on its neighbours, so that alone is no change of its site.
        let compared = || {
            (0..sample_types.len())
                .filter(|&position| position == sort || sample_types[position].name != TEMP_OBJECTS)
        };
        rows.retain(|row| compared().any(|position| row.change.of(position) != 0));
        rows.sort_by_cached_key(|row| {
            let sizes: Vec<_> = [sort]
                .into_iter()
                .chain(compared())
                .map(|position| row.change.of(position).abs())
                .collect();
            (Reverse(sizes), row.site, row.callers.clone())
        });
        Ok(Self {
            before,
            after,
            sample_types,
            sort,
            totals,
            rows,
        })
    }

    /// The sum of the rows from `first` on.
    pub fn remainder(&self, first: usize) -> Change {
        let mut sum = Change::zero(self.sample_types.len());
        self.rows[first..]
            .iter()
            .for_each(|row| sum.add(&row.change));
        sum
    }
}

/// Heaviest first.
fn sites<'a>(
    profile: &'a Profile,
    types: &[SampleType],
    sort: usize,
    settings: &ViewSettings,
) -> Result<Vec<Side<'a>>> {
    let by = if settings.by == Grouping::Function {
        Grouping::Line
    } else {
        settings.by
    };
    let summary = Summary::new(
        profile,
        &ViewSettings {
            by,
            sort: Some(types[sort].name.clone()),
            ..settings.clone()
        },
    )?;
    let positions: Vec<_> = types
        .iter()
        .filter_map(|each| profile.sample_types.iter().position(|own| own == each))
        .collect();
    let side = |row: super::summary::Row<'a>| Side {
        name: if by.label().is_some() {
            row.site.function.to_owned()
        } else {
            stable_name(row.site.function)
        },
        // Without a file, only the module tells two functions of one name apart.
        module: row.module.filter(|_| row.site.file.is_empty()),
        site: row.site,
        callers: row.callers,
        values: positions
            .iter()
            .map(|&position| row.values[position])
            .collect(),
    };
    Ok(summary.rows.into_iter().map(side).collect())
}

fn pair<'a>(
    mut before: Vec<Side<'a>>,
    mut after: Vec<Side<'a>>,
    by: Grouping,
    types: usize,
) -> Vec<Row<'a>> {
    qualify_bare_names(&mut before, &mut after);
    // For each name, the sites of each profile, merged by file.
    let mut groups = BTreeMap::<_, [Vec<Side>; 2]>::new();
    for (index, sides) in [before, after].into_iter().enumerate() {
        for side in sides {
            let callers: Vec<_> = side
                .callers
                .iter()
                .map(|caller| stable_name(caller.function))
                .collect();
            let line = if by == Grouping::Line {
                side.site.line
            } else {
                0
            };
            let alike = &mut groups
                .entry((side.name.clone(), line, callers, side.module))
                .or_default()[index];
            match alike
                .iter_mut()
                .find(|other| other.site.file == side.site.file)
            {
                Some(other) => add_values(&mut other.values, &side.values),
                None => alike.push(side),
            }
        }
    }
    groups
        .into_values()
        .flat_map(|[before, after]| pair_files(before, after, types))
        .collect()
}

/// Line tables name an inlined function without its path. Where one full name fits, it is that function.
fn qualify_bare_names<'a>(before: &mut [Side<'a>], after: &mut [Side<'a>]) {
    let key = |side: &Side| {
        (
            bare_name(&side.name).to_owned(),
            side.site.file.rsplit(['/', '\\']).next().map(str::to_owned),
        )
    };
    let mut full_names = BTreeMap::<_, Option<String>>::new();
    for side in before
        .iter()
        .chain(&*after)
        .filter(|side| side.name.contains("::") && !side.site.file.is_empty())
    {
        let only = full_names
            .entry(key(side))
            .or_insert_with(|| Some(side.name.clone()));
        only.take_if(|name| *name != side.name);
    }
    for side in before
        .iter_mut()
        .chain(after)
        .filter(|side| !side.name.contains("::"))
    {
        if let Some(Some(full)) = full_names.get(&key(side)) {
            side.name.clone_from(full);
        }
    }
}

/// Functions of one name are paired by their files, the most alike first.
fn pair_files<'a>(before: Vec<Side<'a>>, after: Vec<Side<'a>>, types: usize) -> Vec<Row<'a>> {
    let mut candidates = Vec::new();
    for (earlier, old) in before.iter().enumerate() {
        let likeness = |(later, new): (usize, &Side)| {
            Some((
                Reverse(path_likeness(old.site.file, new.site.file)?),
                earlier,
                later,
            ))
        };
        candidates.extend(after.iter().enumerate().filter_map(likeness));
    }
    candidates.sort_unstable();
    let mut unpaired: Vec<_> = before.into_iter().map(Some).collect();
    let mut partners = vec![None; after.len()];
    for (_, earlier, later) in candidates {
        if partners[later].is_none() {
            partners[later] = unpaired[earlier].take().map(|side| side.values);
        }
    }
    let row = |side: Side<'a>, change| Row {
        site: side.site,
        callers: side.callers,
        change,
    };
    let kept_or_new = after.into_iter().zip(partners).map(|(side, before)| {
        let change = Change {
            before: before.unwrap_or_else(|| vec![0; types]),
            after: side.values.clone(),
        };
        row(side, change)
    });
    let vanished = unpaired.into_iter().flatten().map(|side| {
        let change = Change {
            before: side.values.clone(),
            after: vec![0; types],
        };
        row(side, change)
    });
    kept_or_new.chain(vanished).collect()
}

/// Why two runs' figures do not compare, if they were not made alike.
pub fn mismatch(before: &Profile, after: &Profile) -> Option<String> {
    let (before, after) = (before.run.as_ref()?, after.run.as_ref()?);
    if before.counts_growth != after.counts_growth {
        return Some(
            "only one of the runs used --memory-grow; record both the same way".to_owned(),
        );
    }
    let (earlier, later) = (before.calls_planned, after.calls_planned);
    // A host of the user's makes its own calls, and plans none.
    (earlier != later && earlier.min(later) > 0).then(|| {
        format!("the runs have --iterations {earlier} and {later}; record both the same way")
    })
}

/// A warning for runs that were called differently, which may be meant.
pub fn other_call(before: &Profile, after: &Profile) -> Option<String> {
    let (earlier, later) = (
        before.run.as_ref()?.call_hash?,
        after.run.as_ref()?.call_hash?,
    );
    (earlier != later).then(|| {
        "the runs had different arguments or --invoke, so they may have done different work"
            .to_owned()
    })
}
