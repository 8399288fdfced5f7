//! What changed between two profiles, site by site.

mod caveats;
mod change;
mod pairing;

use std::cmp::Reverse;

use anyhow::{Result, ensure};

pub use caveats::{Caveat, Side, different_calls, mismatch};
pub use change::{Change, Holdings, Row};
pub(super) use pairing::{Member, pair_lines};

use super::holding::Derived;
use super::measure::Measure;
use super::metric;
use super::settings::{Grouping, ViewSettings};
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE, Profile, SampleType, TEMP_OBJECTS,
};

/// The sample types that a diff always gives the totals of.
const HEADLINE_TYPES: [&str; 4] = [ALLOC_SPACE, ALLOC_OBJECTS, PEAK_SPACE, INUSE_SPACE];

/// One figure of both runs, each taken as a whole.
pub struct Headline {
    /// What the user calls the figure.
    pub word: String,
    pub unit: String,
    pub before: i64,
    pub after: i64,
    pub is_linear_memory: bool,
}

impl Headline {
    pub fn change(&self) -> i64 {
        self.after.saturating_sub(self.before)
    }
}

pub struct Diff<'a> {
    pub before: &'a Profile,
    pub after: &'a Profile,
    /// Those that both profiles have. All values here follow this order.
    pub sample_types: Vec<SampleType>,
    /// The position of the sample type that the rows are ranked by.
    pub sort: usize,
    /// If present, the rows are ranked by this first.
    pub derived_sort: Option<Derived>,
    /// Whether both profiles have the figures of the rows' holdings.
    pub has_holdings: bool,
    pub by: Grouping,
    pub totals: Change,
    /// The totals that matter most, then linear memory, stack and fuel where both runs have them.
    pub headlines: Vec<Headline>,
    /// The sites that changed, largest change first.
    pub rows: Vec<Row<'a>>,
    /// Reasons to distrust the comparison.
    pub caveats: Vec<Caveat>,
}

impl<'a> Diff<'a> {
    pub fn new(before: &'a Profile, after: &'a Profile, settings: &ViewSettings) -> Result<Self> {
        let sample_types = shared_sample_types(before, after)?;
        let sort = metric::find_sort(&sample_types, &[before, after], settings)?;
        let sort = sort.unwrap_or_else(|| usual_sort(&sample_types, after));
        let ranked = settings.sorted_by(&sample_types[sort].name);
        let mut rows = pairing::pair_sites(before, after, &sample_types, &ranked)?;
        let totals = Change::sum_of(&rows, sample_types.len());
        let has_holdings = before.holdings().is_some() && after.holdings().is_some();
        let derived_sort = settings.derived_sort().filter(|_| has_holdings);
        match derived_sort {
            Some(derived) => keep_and_rank_by_derived(&mut rows, derived),
            None => keep_and_rank_changes(&mut rows, &sample_types, sort, has_holdings),
        }

        let mut headlines = sampled_headlines(&sample_types, sort, &totals);
        for measure in [Measure::Memory, Measure::Stack, Measure::Fuel] {
            headlines.extend(run_headline(measure, before, after));
        }
        Ok(Self {
            before,
            after,
            sample_types,
            sort,
            derived_sort,
            has_holdings,
            by: settings.by,
            totals,
            headlines,
            rows,
            caveats: caveats::of_comparison(before, after),
        })
    }

    /// The sum of the rows from `first` on.
    pub fn remainder(&self, first: usize) -> Change {
        Change::sum_of(&self.rows[first..], self.sample_types.len())
    }
}

fn shared_sample_types(before: &Profile, after: &Profile) -> Result<Vec<SampleType>> {
    let mut shared = after.sample_types.clone();
    shared.retain(|sample_type| before.sample_types.contains(sample_type));
    ensure!(
        !shared.is_empty(),
        "the profiles have no metric in common: one has {}, the other {}; compare two of the same \
         kind",
        list_sample_types(before),
        list_sample_types(after)
    );
    Ok(shared)
}

fn list_sample_types(profile: &Profile) -> String {
    let types = profile.sample_types.iter();
    let names: Vec<_> = types.map(|each| each.name.as_str()).collect();
    names.join(", ")
}

/// Allocated bytes, or else the later profile's default, or else the last type as pprof has it.
fn usual_sort(types: &[SampleType], after: &Profile) -> usize {
    let default_name = &after.sample_types[after.default_type].name;
    metric::position(types, ALLOC_SPACE)
        .or_else(|| metric::position(types, default_name))
        .unwrap_or(types.len() - 1)
}

fn keep_and_rank_changes(
    rows: &mut Vec<Row>,
    types: &[SampleType],
    sort: usize,
    has_holdings: bool,
) {
    // Whether a block is temporary depends on its neighbours, so that is no change of its site.
    let others = (0..types.len()).filter(|&position| types[position].name != TEMP_OBJECTS);
    let mut compared = vec![sort];
    compared.extend(others);

    rows.retain(|row| {
        compared.iter().any(|&metric| row.change.of(metric) != 0)
            || (has_holdings && row.holdings.has_other_maximum())
    });
    rows.sort_by(|one, other| {
        let size = |row: &Row, metric: usize| row.change.of(metric).abs();
        let mut by_size = compared
            .iter()
            .map(|&it| size(other, it).cmp(&size(one, it)));
        by_size
            .find(|order| order.is_ne())
            .unwrap_or_else(|| (one.site, &one.callers).cmp(&(other.site, &other.callers)))
    });
}

fn keep_and_rank_by_derived(rows: &mut Vec<Row>, derived: Derived) {
    rows.retain(|row| row.holdings.change_of(derived) != 0);
    rows.sort_by_key(|row| (Reverse(row.holdings.change_of(derived).abs()), row.site));
}

fn sampled_headlines(types: &[SampleType], sort: usize, totals: &Change) -> Vec<Headline> {
    let mut positions = metric::positions(types, &HEADLINE_TYPES);
    if !positions.contains(&sort) {
        positions.insert(0, sort);
    }
    positions
        .into_iter()
        .map(|position| Headline {
            word: metric::word(&types[position].name).to_owned(),
            unit: types[position].unit.clone(),
            before: totals.before[position],
            after: totals.after[position],
            is_linear_memory: false,
        })
        .collect()
}

fn run_headline(measure: Measure, before: &Profile, after: &Profile) -> Option<Headline> {
    Some(Headline {
        word: measure.word().to_owned(),
        unit: measure.unit().to_owned(),
        before: measure.total(before)?,
        after: measure.total(after)?,
        is_linear_memory: measure == Measure::Memory,
    })
}
