//! Totals, and the sites ranked by one of them.

use std::cmp::Reverse;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::attribution::{Attribution, Place, Rules};
use super::metric;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, Line, Profile, TEMP_OBJECTS, add_values};

/// A site is worth pointing out when it has this many allocations of a kind, and this share of all.
const NOTABLE_COUNT: i64 = 100;
const NOTABLE_SHARE: f64 = 0.05;
const VERY_MANY: i64 = 1000;
const TINY_BYTES: i64 = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Grouping {
    #[default]
    Line,
    Function,
    Stack,
}

#[derive(Clone, Debug, Default)]
pub struct ViewSettings {
    pub rules: Rules,
    /// The profile's default type when absent.
    pub sort: Option<String>,
    pub by: Grouping,
}

pub struct Row<'a> {
    pub site: Place<'a>,
    /// False when the stacks have no frame of the user's.
    pub is_own: bool,
    /// The library function through which most of the row went.
    pub via: Option<&'a str>,
    /// Innermost first. Only when grouped by stack.
    pub callers: Vec<Place<'a>>,
    pub values: Vec<i64>,
}

/// What a ranking by bytes hides. Each names a row by its position.
pub enum Insight {
    ManyTiny { row: usize, count: i64, mean: i64, share: f64 },
    Temporaries { row: usize, in_row: i64, total: i64, share: f64 },
}

pub struct Summary<'a> {
    pub profile: &'a Profile,
    pub sort: usize,
    pub by: Grouping,
    /// Of the samples that pass the filters, as are the rows.
    pub totals: Vec<i64>,
    /// Present when there are filters.
    pub unfiltered: Option<Vec<i64>>,
    /// How much of the sorted figure fell inside the allocator. Only a CPU profile knows.
    pub in_allocator: Option<i64>,
    /// Largest first.
    pub rows: Vec<Row<'a>>,
}

#[derive(Default)]
struct Group {
    is_own: bool,
    values: Vec<i64>,
    by_via: FxHashMap<Option<u32>, i64>,
}

impl<'a> Summary<'a> {
    pub fn new(profile: &'a Profile, settings: &ViewSettings) -> Result<Self> {
        let types = &profile.sample_types;
        let sort = settings.sort.as_ref().map_or(Ok(profile.default_type), |word| metric::find(types, word))?;
        let attribution = Attribution::new(profile, &settings.rules);
        let mut groups: FxHashMap<(Option<Line>, Vec<Line>), Group> = FxHashMap::default();
        let mut totals = vec![0; types.len()];
        for (stack, charge, values) in attribution.samples() {
            let key = match settings.by {
                Grouping::Line => (charge.site, Vec::new()),
                Grouping::Function => (charge.site.map(|site| Line { line: 0, ..site }), Vec::new()),
                Grouping::Stack => (charge.site, attribution.own_frames(stack)),
            };
            let group = groups.entry(key).or_insert_with(|| Group { values: vec![0; types.len()], ..Group::default() });
            group.is_own |= charge.is_own();
            add_values(&mut group.values, values);
            add_values(&mut totals, values);
            *group.by_via.entry(charge.via).or_default() += values[sort].abs();
        }

        let row = |((site, stack), group): ((Option<Line>, Vec<Line>), Group)| Row {
            site: attribution.place(site),
            is_own: group.is_own,
            via: group
                .by_via
                .into_iter()
                .max_by_key(|&(via, weight)| (weight, Reverse(via)))
                .and_then(|(via, _)| Some(attribution.function_name(via?))),
            callers: stack.into_iter().skip(1).map(|frame| attribution.place(Some(frame))).collect(),
            values: group.values,
        };
        let mut rows: Vec<_> =
            groups.into_iter().map(row).filter(|row| row.values.iter().any(|&value| value != 0)).collect();
        rows.sort_unstable_by(|a, b| {
            let size = |row: &Row| (row.values[sort].abs(), row.values[profile.default_type].abs());
            size(b).cmp(&size(a)).then_with(|| (a.site, &a.callers).cmp(&(b.site, &b.callers)))
        });
        let unfiltered = settings.rules.filters().then(|| profile.totals());
        let knows_allocator = profile.run.as_ref().is_some_and(|run| !run.allocator_symbols.is_empty());
        let in_allocator = knows_allocator
            .then(|| attribution.samples().filter(|sample| sample.1.in_allocator).map(|sample| sample.2[sort]).sum());
        Ok(Self { profile, in_allocator, sort, by: settings.by, totals, unfiltered, rows })
    }

    pub fn total(&self, sample_type: &str) -> Option<i64> {
        self.profile.type_index(sample_type).map(|position| self.totals[position])
    }

    /// The sum of the rows from `first` on.
    pub fn remainder(&self, first: usize) -> Vec<i64> {
        let mut sum = vec![0; self.totals.len()];
        self.rows[first..].iter().for_each(|row| add_values(&mut sum, &row.values));
        sum
    }

    pub fn insights(&self) -> Vec<Insight> {
        let (Some(count), Some(bytes)) = (self.profile.type_index(ALLOC_OBJECTS), self.profile.type_index(ALLOC_SPACE))
        else {
            return Vec::new();
        };
        let share = |part: i64| part as f64 / self.totals[count] as f64;
        let is_notable = |part: i64| part >= NOTABLE_COUNT && self.totals[count] > 0 && share(part) >= NOTABLE_SHARE;
        let rows = || self.rows.iter().map(|row| &row.values).enumerate().rev();

        let tiny = rows()
            .filter(|(_, values)| values[count] >= VERY_MANY && values[bytes] / values[count] <= TINY_BYTES)
            .max_by_key(|(_, values)| values[count])
            .filter(|(_, values)| is_notable(values[count]))
            .map(|(row, values)| Insight::ManyTiny {
                row,
                count: values[count],
                mean: mean(values[bytes], values[count]),
                share: share(values[count]),
            });
        let temporaries = self.profile.type_index(TEMP_OBJECTS).and_then(|temp| {
            let total = Some(self.totals[temp]).filter(|&total| is_notable(total))?;
            let (row, values) = rows().max_by_key(|(_, values)| values[temp])?;
            Some(Insight::Temporaries { row, in_row: values[temp], total, share: share(total) })
        });
        tiny.into_iter().chain(temporaries).collect()
    }
}

pub fn mean(bytes: i64, count: i64) -> i64 {
    (bytes as f64 / count as f64).round() as i64
}
