//! The ways in which the reader can group the samples. The page adds up each row itself.

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::analysis::diff::{Member, pair_lines};
use crate::analysis::grouper::Grouper;
use crate::analysis::holding::Holding;
use crate::analysis::settings::{Grouping, ViewSettings};
use crate::analysis::summary::Summary;
use crate::profile::attribution::{Attribution, Place};
use crate::profile::{Profile, SampleId, SampleType};

/// Offered after the sites, each if it tells any samples apart.
const OTHER_GROUPINGS: [Grouping; 9] = [
    Grouping::Function,
    Grouping::Type,
    Grouping::Package,
    Grouping::Caller,
    Grouping::Thread,
    Grouping::Test,
    Grouping::Phase,
    Grouping::Module,
    Grouping::Instance,
];

/// A position in [`Table::rows`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct RowId(pub u32);

#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    pub place: Place<'a>,
    /// Present when the profile is of several modules.
    pub module: Option<&'a str>,
    /// Both are given only for the sites of one profile.
    pub via: Option<&'a str>,
    pub holding: Option<Holding>,
    /// In a comparison, whether only the earlier profile has it, or only the later.
    pub is_gone: bool,
    pub is_new: bool,
}

pub struct Table<'a> {
    pub by: Grouping,
    pub rows: Vec<Row<'a>>,
    /// By the samples that pass the filters.
    pub row_of_sample: Vec<RowId>,
    /// The same for the earlier profile of a comparison.
    pub row_of_earlier_sample: Vec<RowId>,
    ids: FxHashMap<Member<'a>, RowId>,
}

impl<'a> Table<'a> {
    fn new(by: Grouping) -> Self {
        Self {
            by,
            rows: Vec::new(),
            row_of_sample: Vec::new(),
            row_of_earlier_sample: Vec::new(),
            ids: FxHashMap::default(),
        }
    }

    /// `summary` is by line.
    pub(super) fn of_sites(summary: &Summary<'a>) -> Self {
        let mut table = Self::new(Grouping::Line);
        for row in &summary.rows {
            let RowId(position) = table.intern((row.site, row.module));
            let own = &mut table.rows[position as usize];
            (own.via, own.holding) = (row.via, row.holding);
        }
        table.row_of_sample = table.add_samples(&summary.attribution);
        table
    }

    /// The sites as a diff pairs them, which is by function.
    pub(super) fn of_paired_sites(
        [earlier, later]: [&Attribution<'a>; 2],
        types: &[SampleType],
        settings: &ViewSettings,
    ) -> Result<Self> {
        let mut table = Self::new(Grouping::Function);
        let (mut earlier_ids, mut later_ids) = (FxHashMap::default(), FxHashMap::default());
        let by_function = settings.grouped_by(Grouping::Function);
        for pair in pair_lines(earlier.profile, later.profile, types, &by_function)? {
            let id = RowId(table.rows.len() as u32);
            let mut members = pair.after.iter().chain(&pair.before);
            table.rows.push(Row {
                place: pair.site,
                module: members.next().and_then(|&(_, module)| module),
                is_gone: pair.after.is_empty(),
                is_new: pair.before.is_empty(),
                ..Row::default()
            });
            earlier_ids.extend(pair.before.into_iter().map(|member| (member, id)));
            later_ids.extend(pair.after.into_iter().map(|member| (member, id)));
        }
        // A sample whose figures are all zero is in no pair, and adds nothing to any row.
        let rows_of = |attribution, ids: &FxHashMap<Member, RowId>| {
            let lines = members(attribution, Grouping::Line);
            let id_of = |(place, module): Member| {
                let member = (place, module.filter(|_| place.file.is_empty()));
                ids.get(&member).copied().unwrap_or(RowId(0))
            };
            lines.map(id_of).collect()
        };
        table.row_of_earlier_sample = rows_of(earlier, &earlier_ids);
        table.row_of_sample = rows_of(later, &later_ids);
        table.ids = later_ids;
        Ok(table)
    }

    pub(super) fn others(later: &Attribution<'a>, earlier: Option<&Attribution<'a>>) -> Vec<Self> {
        let profiles = || earlier.into_iter().chain([later]).map(|it| it.profile);
        let mut tables = Vec::new();
        for by in OTHER_GROUPINGS {
            let is_first_table = by == Grouping::Function && earlier.is_some();
            if is_first_table || !profiles().any(|profile| may_have_rows(profile, by)) {
                continue;
            }
            let mut table = Self::new(by);
            table.row_of_sample = table.add_samples(later);
            if let Some(earlier) = earlier {
                table.add_earlier_samples(earlier);
            }
            if table.rows.len() > 1 || matches!(by, Grouping::Type | Grouping::Caller) {
                tables.push(table);
            }
        }
        tables
    }

    /// The first row that has a place of the later profile, in any module.
    pub fn find(&self, place: Place) -> Option<RowId> {
        let matching = self.ids.iter().filter(|(member, _)| member.0 == place);
        matching.map(|(_, &id)| id).min()
    }

    fn add_samples(&mut self, attribution: &Attribution<'a>) -> Vec<RowId> {
        let members = members(attribution, self.by);
        members.map(|member| self.intern(member)).collect()
    }

    /// It comes after those of the later profile.
    fn add_earlier_samples(&mut self, earlier: &Attribution<'a>) {
        let later_rows = self.rows.len();
        self.row_of_earlier_sample = self.add_samples(earlier);
        for (position, row) in self.rows.iter_mut().enumerate() {
            (row.is_gone, row.is_new) = (position >= later_rows, true);
        }
        for id in &self.row_of_earlier_sample {
            self.rows[id.0 as usize].is_new = false;
        }
    }

    fn intern(&mut self, (place, module): Member<'a>) -> RowId {
        *self.ids.entry((place, module)).or_insert_with(|| {
            self.rows.push(Row {
                place,
                module,
                ..Row::default()
            });
            RowId(self.rows.len() as u32 - 1)
        })
    }
}

fn may_have_rows(profile: &Profile, by: Grouping) -> bool {
    match (by, by.label()) {
        (_, Some(label)) => !profile.label_values(label).is_empty(),
        (Grouping::Caller, _) => profile.has_own_scripts(),
        (Grouping::Test, _) => profile.is_of_tests(),
        _ => true,
    }
}

/// What the row is of each sample that passes the filters.
fn members<'a>(attribution: &Attribution<'a>, by: Grouping) -> impl Iterator<Item = Member<'a>> {
    let mut grouper = Grouper::new(attribution, by);
    let samples = attribution.profile.sample_ids();
    let passing = samples.filter(|&sample| attribution.passes_filters(sample));
    passing.map(move |sample| member(sample, &mut grouper))
}

fn member<'a>(sample: SampleId, grouper: &mut Grouper<'_, 'a>) -> Member<'a> {
    let attribution = grouper.attribution;
    let key = grouper.key(
        attribution.profile.sample(sample),
        &attribution.charge(sample),
    );
    match grouper.name_of(&key) {
        Some(name) => (name, None),
        None => (attribution.site_place(key.site), key.label),
    }
}
