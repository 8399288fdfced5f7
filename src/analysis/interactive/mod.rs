//! All that a reader can explore in the HTML report.
//!
//! The reader changes the metric and the filters in the browser. So besides the finished answers,
//! the report holds every sample, with its place in a call tree and in each table.

mod bands;
mod call_tree;
mod excerpts;
mod marks;
mod samples;
mod tables;

use anyhow::Result;

pub use bands::Bands;
pub use call_tree::{CallTree, NodeId};
pub use excerpts::{Excerpts, FileVersion, SourceState};
pub use marks::MarkedSamples;
pub use samples::SampleColumns;
pub use tables::{Row, RowId, Table};

use super::diff::Diff;
use super::incidents::{FailedAllocations, StackUse};
use super::leaks::LeakReport;
use super::memory::MemoryMap;
use super::metric;
use super::remarks::Remarks;
use super::settings::{Grouping, ViewSettings};
use super::summary::Summary;
use crate::profile::attribution::Attribution;
use crate::profile::{INUSE_SPACE, Profile, SampleId, SampleType};
use crate::symbols::Sources;
use call_tree::FunctionIdentity;

/// What a report of two profiles has besides.
pub struct Comparison<'a> {
    pub diff: Diff<'a>,
    pub earlier_samples: SampleColumns,
}

pub struct InteractiveReport<'a> {
    /// By line.
    pub summary: Summary<'a>,
    pub remarks: Remarks<'a>,
    pub failed: Option<FailedAllocations<'a>>,
    pub stack: Option<StackUse<'a>>,
    pub memory: Option<MemoryMap<'a>>,
    pub leaks: Option<LeakReport<'a>>,
    /// Present if JavaScript of the user's is on any stack. The lines that hold most come first.
    pub callers: Option<Summary<'a>>,
    pub comparison: Option<Comparison<'a>>,
    /// In a comparison, those that both profiles have.
    pub sample_types: Vec<SampleType>,
    /// The position of the sample type to show first.
    pub first_metric: usize,
    pub tree: CallTree<'a>,
    /// The first is that of the sites.
    pub tables: Vec<Table<'a>>,
    pub samples: SampleColumns,
    pub marks: Vec<MarkedSamples<'a>>,
    pub bands: Bands,
    pub excerpts: Excerpts<'a>,
}

impl<'a> InteractiveReport<'a> {
    /// `before` is what to compare the profile with.
    pub fn new(
        profile: &'a Profile,
        before: Option<&'a Profile>,
        settings: &ViewSettings,
        sources: &Sources,
    ) -> Result<Self> {
        // The page adds up samples as the reader filters them, so it ranks by sample types alone.
        if let Some(word) = &settings.sort {
            metric::find(&profile.sample_types, word)?;
        }
        let summary = Summary::new(profile, &settings.grouped_by(Grouping::Line))?;
        let by_function = settings.grouped_by(Grouping::Function);
        let diff = match before {
            Some(before) => Some(Diff::new(before, profile, &by_function)?),
            None => None,
        };
        let sample_types = match &diff {
            Some(diff) => diff.sample_types.clone(),
            None => profile.sample_types.clone(),
        };
        let first_metric = diff.as_ref().map_or(summary.sort, |diff| diff.sort);

        let later = &summary.attribution;
        let earlier = before.map(|before| Attribution::new(before, &settings.rules));
        let mut tree = CallTree::new(match diff {
            Some(_) => FunctionIdentity::StableName,
            None => FunctionIdentity::NameAndFile,
        });
        let samples = SampleColumns::new(later, &sample_types, &mut tree);
        let comparison = diff
            .zip(earlier.as_ref())
            .map(|(diff, earlier)| Comparison {
                diff,
                earlier_samples: SampleColumns::new(earlier, &sample_types, &mut tree),
            });
        let mut tables = vec![match &earlier {
            Some(earlier) => Table::of_paired_sites([earlier, later], &sample_types, settings)?,
            None => Table::of_sites(&summary),
        }];
        tables.extend(Table::others(later, earlier.as_ref()));
        // Bands are drawn only where no filter has taken a sample out.
        let row_of = |sample: SampleId| tables[0].row_of_sample.get(sample.index()).copied();

        Ok(Self {
            remarks: Remarks::new(&summary, summary.rows.len()),
            failed: FailedAllocations::new(later),
            stack: StackUse::new(later),
            memory: MemoryMap::new(later).ok(),
            leaks: LeakReport::new(profile, &settings.rules).ok(),
            callers: callers(profile, settings)?,
            marks: marks::of_samples(later),
            bands: Bands::new(later, settings, row_of),
            excerpts: Excerpts::around(&tables, profile, before, sources),
            summary,
            comparison,
            sample_types,
            first_metric,
            tree,
            tables,
            samples,
        })
    }
}

fn callers<'a>(profile: &'a Profile, settings: &ViewSettings) -> Result<Option<Summary<'a>>> {
    if !profile.has_own_scripts() {
        return Ok(None);
    }
    let mut by_caller = settings.grouped_by(Grouping::Caller);
    by_caller.sort = profile.has_live_figures().then(|| INUSE_SPACE.to_owned());
    Summary::new(profile, &by_caller).map(Some)
}
