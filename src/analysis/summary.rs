//! Totals, and the sites ranked by one of them.

use std::cmp::Reverse;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::metric;
use crate::profile::attribution::{Attribution, Place, Rules};
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, INSTANCE_LABEL, Line, MODULE_LABEL, PHASE_LABEL, Profile,
    TEMP_OBJECTS, add_values,
};

/// A site is worth pointing out when it has this many allocations of a kind, and this share of all.
const NOTABLE_COUNT: i64 = 100;
const NOTABLE_SHARE: f64 = 0.05;
const VERY_MANY: i64 = 1000;
const TINY_BYTES: i64 = 64;
const UNLABELLED: &str = "[none]";

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Grouping {
    #[default]
    Line,
    Function,
    Stack,
    Phase,
    Module,
    Instance,
}

impl Grouping {
    /// The label whose values are the rows.
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Line | Self::Function | Self::Stack => None,
            Self::Phase => Some(PHASE_LABEL),
            Self::Module => Some(MODULE_LABEL),
            Self::Instance => Some(INSTANCE_LABEL),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ViewSettings {
    pub rules: Rules,
    /// The profile's default type when absent.
    pub sort: Option<String>,
    pub by: Grouping,
}

pub struct Row<'a> {
    /// When grouped by a label, its value stands in for the function.
    pub site: Place<'a>,
    /// Present when the profile is of several modules.
    pub module: Option<&'a str>,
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
    ManyTiny {
        row: usize,
        count: i64,
        mean: i64,
        share: f64,
    },
    Temporaries {
        row: usize,
        in_row: i64,
        total: i64,
        share: f64,
    },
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
    settings: ViewSettings,
}

/// The site, the user's frames, and the label that keeps rows apart.
type Key<'a> = (Option<Line>, Vec<Line>, Option<&'a str>);

#[derive(Default)]
struct Group {
    is_own: bool,
    values: Vec<i64>,
    by_via: FxHashMap<Option<crate::profile::FunctionId>, i64>,
}

impl<'a> Summary<'a> {
    pub fn new(profile: &'a Profile, settings: &ViewSettings) -> Result<Self> {
        let types = &profile.sample_types;
        let sort = settings
            .sort
            .as_ref()
            .map_or(Ok(profile.default_type), |word| metric::find(types, word))?;
        let attribution = Attribution::new(profile, &settings.rules);
        let mut groups: FxHashMap<Key, Group> = FxHashMap::default();
        let mut totals = vec![0; types.len()];
        let label = settings.by.label().or(attribution
            .profile
            .has_several_modules()
            .then_some(MODULE_LABEL));
        for (stack, charge, values) in attribution.samples() {
            let label = label.and_then(|key| profile.label(charge.labels, key));
            let key = match settings.by {
                Grouping::Line => (charge.site, Vec::new(), label),
                Grouping::Function => (
                    charge.site.map(|site| Line { line: 0, ..site }),
                    Vec::new(),
                    label,
                ),
                Grouping::Stack => (charge.site, attribution.own_frames(stack), label),
                Grouping::Phase | Grouping::Module | Grouping::Instance => {
                    (None, Vec::new(), label)
                }
            };
            let group = groups.entry(key).or_insert_with(|| Group {
                values: vec![0; types.len()],
                ..Group::default()
            });
            group.is_own |= charge.is_own();
            add_values(&mut group.values, values);
            add_values(&mut totals, values);
            *group.by_via.entry(charge.via).or_default() += values[sort].abs();
        }

        let by_label = settings.by.label().is_some();
        let row = |((site, stack, label), group): (Key<'a>, Group)| Row {
            site: match by_label {
                true => Place {
                    function: label.unwrap_or(UNLABELLED),
                    ..Place::default()
                },
                false => attribution.site_place(site),
            },
            module: label.filter(|_| !by_label),
            is_own: group.is_own && !by_label,
            via: group
                .by_via
                .into_iter()
                .max_by_key(|&(via, weight)| (weight, Reverse(via)))
                .and_then(|(via, _)| {
                    Some(profile.function(via.filter(|_| !by_label)?).name.as_str())
                }),
            callers: stack
                .into_iter()
                .skip(1)
                .map(|frame| attribution.site_place(Some(frame)))
                .collect(),
            values: group.values,
        };
        let mut rows: Vec<_> = groups
            .into_iter()
            .map(row)
            .filter(|row| row.values.iter().any(|&value| value != 0))
            .collect();
        rows.sort_unstable_by(|a, b| {
            let size = |row: &Row| {
                (
                    row.values[sort].abs(),
                    row.values[profile.default_type].abs(),
                )
            };
            size(b)
                .cmp(&size(a))
                .then_with(|| (a.site, &a.callers, a.module).cmp(&(b.site, &b.callers, b.module)))
        });
        let unfiltered = settings.rules.has_filters().then(|| profile.totals());
        let knows_allocator = profile
            .run
            .as_ref()
            .is_some_and(|run| !run.allocator_symbols.is_empty());
        let in_allocator = knows_allocator.then(|| {
            attribution
                .samples()
                .filter(|sample| sample.1.in_allocator)
                .map(|sample| sample.2[sort])
                .sum()
        });
        Ok(Self {
            profile,
            in_allocator,
            sort,
            by: settings.by,
            totals,
            unfiltered,
            rows,
            settings: settings.clone(),
        })
    }

    /// The same figures by phase and by instance, where there is more than one.
    pub fn breakdowns(&self) -> Vec<Self> {
        let is_labelled = |by: &Grouping| {
            by.label()
                .is_some_and(|key| !self.profile.label_values(key).is_empty())
        };
        let groupings = [Grouping::Instance, Grouping::Phase]
            .into_iter()
            .filter(|by| is_labelled(by) && self.by.label().is_none());
        let summaries = groupings.filter_map(|by| {
            Self::new(
                self.profile,
                &ViewSettings {
                    by,
                    ..self.settings.clone()
                },
            )
            .ok()
        });
        summaries.filter(|summary| summary.rows.len() > 1).collect()
    }

    /// The number of rows, unless those are the values of a label.
    pub fn sites(&self) -> usize {
        let by_line = || {
            Self::new(
                self.profile,
                &ViewSettings {
                    by: Grouping::Line,
                    ..self.settings.clone()
                },
            )
            .ok()
        };
        self.by
            .label()
            .and_then(|_| by_line())
            .as_ref()
            .unwrap_or(self)
            .rows
            .len()
    }

    pub fn total(&self, sample_type: &str) -> Option<i64> {
        self.profile
            .type_index(sample_type)
            .map(|position| self.totals[position])
    }

    /// The sum of the rows from `first` on.
    pub fn remainder(&self, first: usize) -> Vec<i64> {
        let mut sum = vec![0; self.totals.len()];
        self.rows[first..]
            .iter()
            .for_each(|row| add_values(&mut sum, &row.values));
        sum
    }

    pub fn insights(&self) -> Vec<Insight> {
        if self.by.label().is_some() {
            return Vec::new();
        }
        let (Some(count), Some(bytes)) = (
            self.profile.type_index(ALLOC_OBJECTS),
            self.profile.type_index(ALLOC_SPACE),
        ) else {
            return Vec::new();
        };
        let share = |part: i64| part as f64 / self.totals[count] as f64;
        let is_notable = |part: i64| {
            part >= NOTABLE_COUNT && self.totals[count] > 0 && share(part) >= NOTABLE_SHARE
        };
        let rows = || self.rows.iter().map(|row| &row.values).enumerate().rev();

        let tiny = rows()
            .filter(|(_, values)| {
                values[count] >= VERY_MANY && values[bytes] / values[count] <= TINY_BYTES
            })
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
            Some(Insight::Temporaries {
                row,
                in_row: values[temp],
                total,
                share: share(total),
            })
        });
        tiny.into_iter().chain(temporaries).collect()
    }
}

pub fn mean(bytes: i64, count: i64) -> i64 {
    (bytes as f64 / count as f64).round() as i64
}
