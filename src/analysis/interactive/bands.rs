//! What the largest sites had live over time, at times that all have in common.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::tables::RowId;
use crate::analysis::settings::ViewSettings;
use crate::profile::attribution::Attribution;
use crate::profile::{SampleId, SiteHistory};

/// More colours than this cannot be told apart.
const MOST_BANDS: usize = 7;
const MOST_TIMES: usize = 400;

#[derive(Default)]
pub struct Bands {
    pub micros: Vec<u64>,
    /// The one that has held most comes first.
    pub bands: Vec<Band>,
}

pub struct Band {
    /// In the table of sites.
    pub row: RowId,
    /// One for each of the times.
    pub bytes: Vec<u64>,
}

impl Bands {
    /// There are none under rules that choose other sites or samples than those that were recorded.
    pub(super) fn new(
        attribution: &Attribution,
        settings: &ViewSettings,
        row_of: impl Fn(SampleId) -> Option<RowId>,
    ) -> Self {
        let rules = &settings.rules;
        let run = attribution.profile.run.as_ref();
        let is_as_recorded = !rules.has_filters() && !rules.all_frames && rules.own.is_none();
        let Some(run) = run.filter(|_| is_as_recorded) else {
            return Self::default();
        };
        let micros = common_times(&run.site_histories);
        let mut by_row = BTreeMap::<RowId, Vec<u64>>::new();
        for history in &run.site_histories {
            let Some(row) = row_of(SampleId(history.sample)) else {
                continue;
            };
            let sums = by_row.entry(row).or_insert_with(|| vec![0; micros.len()]);
            for (sum, &time) in sums.iter_mut().zip(&micros) {
                *sum = sum.saturating_add(bytes_at(history, time));
            }
        }
        let band = |(row, bytes)| Band { row, bytes };
        let mut bands: Vec<_> = by_row.into_iter().map(band).collect();
        bands.sort_by_cached_key(|band| Reverse(band.bytes.iter().copied().max()));
        bands.truncate(MOST_BANDS);
        Self { micros, bands }
    }
}

/// All the times of the histories, thinned out evenly. The last stays.
fn common_times(histories: &[SiteHistory]) -> Vec<u64> {
    let mut times: Vec<_> = histories
        .iter()
        .flat_map(|it| &it.micros)
        .copied()
        .collect();
    times.sort_unstable();
    times.dedup();
    let step = times.len().div_ceil(MOST_TIMES).max(1);
    let mut thinned: Vec<_> = times.into_iter().rev().step_by(step).collect();
    thinned.reverse();
    thinned
}

/// A site keeps its latest figure until it has another.
fn bytes_at(history: &SiteHistory, micros: u64) -> u64 {
    let known = history.micros.partition_point(|&time| time <= micros);
    let latest = known.checked_sub(1).and_then(|it| history.bytes.get(it));
    latest.copied().unwrap_or(0)
}
