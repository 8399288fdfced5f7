//! Totals, and the sites ranked by one of them.

use std::cmp::{Ordering, Reverse};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::grouper::{GroupKey, Grouper};
use super::holding::{Derived, Holding};
use super::metric;
use super::settings::{Grouping, ViewSettings};
use crate::profile::attribution::{Attribution, Charge, Place};
use crate::profile::{FunctionId, Profile, add_values};

/// A site, a function, a stack or a label's value, with all that was charged to it.
pub struct Row<'a> {
    /// When grouped by a label, its value stands in for the function.
    pub site: Place<'a>,
    /// Present when the profile is of several modules.
    pub module: Option<&'a str>,
    /// False when the stacks have no frame of the user's.
    pub is_own: bool,
    /// The library function through which most of the row went.
    pub via: Option<&'a str>,
    /// Innermost first. Empty unless grouped by stack.
    pub callers: Vec<Place<'a>>,
    /// One for each sample type.
    pub values: Vec<i64>,
    /// Absent if the profile has no such figures.
    pub holding: Option<Holding>,
}

impl Row<'_> {
    fn figure(&self, derived: Derived) -> i64 {
        self.holding.map_or(0, |holding| derived.of(&holding))
    }
}

/// The samples that pass the filters, grouped and ranked.
pub struct Summary<'a> {
    pub profile: &'a Profile,
    pub settings: ViewSettings,
    pub attribution: Attribution<'a>,
    /// The position of the sample type that the rows are ranked by.
    pub sort: usize,
    /// If present, the rows are ranked by this first.
    pub derived_sort: Option<Derived>,
    /// The sum of the rows.
    pub totals: Vec<i64>,
    /// The totals of the whole profile. Present when there are filters.
    pub unfiltered: Option<Vec<i64>>,
    /// How much of the sorted figure fell inside the allocator. Only a CPU profile knows.
    pub in_allocator: Option<i64>,
    /// Largest first. A row whose values are all zero is left out.
    pub rows: Vec<Row<'a>>,
}

impl<'a> Summary<'a> {
    /// Fails only if the profile lacks the metric that the settings rank by.
    pub fn new(profile: &'a Profile, settings: &ViewSettings) -> Result<Self> {
        let sort = metric::find_sort(&profile.sample_types, &[profile], settings)?;
        let sort = sort.unwrap_or(profile.default_type);
        Ok(Self::ranked_by(profile, settings.clone(), sort))
    }

    /// The summary of a whole profile by line, ranked by its default metric.
    pub fn with_defaults(profile: &'a Profile) -> Self {
        Self::ranked_by(profile, ViewSettings::default(), profile.default_type)
    }

    /// A summary of the same samples under another grouping. It walks the profile again.
    pub fn regrouped(&self, by: Grouping) -> Self {
        Self::ranked_by(self.profile, self.settings.grouped_by(by), self.sort)
    }

    fn ranked_by(profile: &'a Profile, settings: ViewSettings, sort: usize) -> Self {
        let attribution = Attribution::new(profile, &settings.rules);
        let mut grouper = Grouper::new(&attribution, settings.by);
        let type_count = profile.sample_types.len();
        let mut groups = Vec::new();
        let mut positions = FxHashMap::<GroupKey, usize>::default();
        let mut group_of_sample = vec![None; profile.samples.len()];
        let mut totals = vec![0; type_count];
        let mut in_allocator = 0;
        for id in profile.sample_ids() {
            if !attribution.passes_filters(id) {
                continue;
            }
            let (charge, values) = (attribution.charge(id), profile.values_of(id));
            let key = grouper.key(profile.sample(id), &charge);
            let position = *positions.entry(key).or_insert_with(|| {
                groups.push(Group::new(type_count));
                groups.len() - 1
            });
            groups[position].add(&charge, values, sort);
            group_of_sample[id.index()] = Some(position);
            add_values(&mut totals, values);
            if charge.in_allocator {
                in_allocator += values[sort];
            }
        }

        let holdings = Holding::of_sets(profile, groups.len(), |id| group_of_sample[id.index()]);
        let mut rows = Vec::with_capacity(groups.len());
        for (key, position) in positions {
            let group = std::mem::take(&mut groups[position]);
            if group.values.iter().any(|&value| value != 0) {
                let holding = holdings.as_ref().map(|holdings| holdings[position]);
                rows.push(row(&grouper, key, group, holding));
            }
        }
        rows.sort_unstable_by(|a, b| largest_first(a, b, sort, profile.default_type));
        let derived_sort = settings.derived_sort().filter(|_| holdings.is_some());
        if let Some(derived) = derived_sort {
            rows.sort_by_key(|row| Reverse(row.figure(derived)));
        }

        let run = profile.run.as_ref();
        let knows_allocator = run.is_some_and(|run| !run.allocator_symbols.is_empty());
        Self {
            profile,
            attribution,
            sort,
            derived_sort,
            totals,
            unfiltered: settings.rules.has_filters().then(|| profile.totals()),
            in_allocator: knows_allocator.then_some(in_allocator),
            rows,
            settings,
        }
    }

    pub fn grouping(&self) -> Grouping {
        self.settings.by
    }

    /// The total of the sample type of this name, if the profile has it.
    pub fn total(&self, sample_type: &str) -> Option<i64> {
        Some(self.totals[self.profile.type_index(sample_type)?])
    }

    /// How many of the first `top` rows are worth showing, which are those with the sorted figure.
    pub fn rows_to_show(&self, top: usize) -> usize {
        let first_rows = self.rows.iter().take(top);
        let has_figure = |row: &&Row| self.derived_sort.is_some() || row.values[self.sort] != 0;
        first_rows.take_while(has_figure).count()
    }

    /// The sum of the rows from `first` on.
    pub fn remainder(&self, first: usize) -> Vec<i64> {
        let mut sum = vec![0; self.totals.len()];
        for row in &self.rows[first..] {
            add_values(&mut sum, &row.values);
        }
        sum
    }
}

/// Ties go by a second metric and then by name, so that the order is the same on every run.
fn largest_first(a: &Row, b: &Row, sort: usize, second_sort: usize) -> Ordering {
    let size = |row: &Row| (row.values[sort].abs(), row.values[second_sort].abs());
    size(b)
        .cmp(&size(a))
        .then_with(|| (a.site, &a.callers, a.module).cmp(&(b.site, &b.callers, b.module)))
}

/// The sums of one row, while its names are still ids.
#[derive(Default)]
struct Group {
    is_own: bool,
    values: Vec<i64>,
    /// How much of the sorted figure went through each function that the site called.
    weight_by_via: FxHashMap<Option<FunctionId>, i64>,
}

impl Group {
    fn new(type_count: usize) -> Self {
        Self {
            is_own: false,
            values: vec![0; type_count],
            weight_by_via: FxHashMap::default(),
        }
    }

    fn add(&mut self, charge: &Charge, values: &[i64], sort: usize) {
        self.is_own |= charge.is_own();
        add_values(&mut self.values, values);
        *self.weight_by_via.entry(charge.via).or_default() += values[sort].abs();
    }

    /// Gives nothing if the site itself called the allocator for most of it.
    fn heaviest_via(&self) -> Option<FunctionId> {
        let weights = self.weight_by_via.iter();
        let (via, _) = weights.max_by_key(|&(via, weight)| (weight, Reverse(via)))?;
        *via
    }
}

fn row<'a>(
    grouper: &Grouper<'_, 'a>,
    key: GroupKey<'a>,
    group: Group,
    holding: Option<Holding>,
) -> Row<'a> {
    if let Some(name) = grouper.name_of(&key) {
        return Row {
            site: name,
            module: None,
            is_own: false,
            via: None,
            callers: Vec::new(),
            values: group.values,
            holding,
        };
    }
    let attribution = grouper.attribution;
    // What the site has called says nothing of a caller further out.
    let via = group
        .heaviest_via()
        .filter(|_| grouper.by != Grouping::Caller);
    let callers = key.own_frames.into_iter().skip(1);
    Row {
        site: attribution.site_place(key.site),
        module: key.label,
        is_own: group.is_own,
        via: via.map(|via| attribution.profile.function(via).name.as_str()),
        callers: callers.map(|frame| attribution.place(frame)).collect(),
        values: group.values,
        holding,
    }
}
