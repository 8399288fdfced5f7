//! All that a reader can explore in the HTML report.
//!
//! The reader changes the metric and the filters in the browser. So besides the finished answers,
//! the report holds every sample, with its place in a call tree and in a table of sites.

mod call_tree;
mod excerpts;
mod marks;
mod samples;
mod sites;

use anyhow::Result;

pub use call_tree::{CallTree, NodeId};
pub use excerpts::Excerpt;
pub use marks::MarkedSamples;
pub use samples::SampleColumns;
pub use sites::{Site, SiteIndex};

use super::diff::Diff;
use super::leaks::LeakReport;
use super::metric;
use super::remarks::Remarks;
use super::settings::{Grouping, ViewSettings};
use super::summary::Summary;
use crate::profile::attribution::Attribution;
use crate::profile::{INUSE_SPACE, Profile, SampleType};
use crate::symbols::{Sources, is_own_script};
use call_tree::FunctionIdentity;
use sites::SiteTable;

/// What a report of two profiles has besides.
pub struct Comparison<'a> {
    pub diff: Diff<'a>,
    /// The site of each of the diff's rows.
    pub row_sites: Vec<SiteIndex>,
    /// The samples of the earlier profile. Their `sites` are no positions in the report's.
    pub earlier_samples: SampleColumns,
}

pub struct InteractiveReport<'a> {
    /// By line.
    pub summary: Summary<'a>,
    pub remarks: Remarks<'a>,
    pub leaks: Option<LeakReport<'a>>,
    /// Present if JavaScript of the user's is on any stack. The lines that hold most come first.
    pub callers: Option<Summary<'a>>,
    pub comparison: Option<Comparison<'a>>,
    /// In a comparison, those that both profiles have.
    pub sample_types: Vec<SampleType>,
    /// The position of the sample type to show first.
    pub first_metric: usize,
    pub tree: CallTree<'a>,
    pub sites: Vec<Site<'a>>,
    pub samples: SampleColumns,
    pub marks: Vec<MarkedSamples<'a>>,
    /// The source around the sites, for each file that is at hand.
    pub excerpts: Vec<Excerpt<'a>>,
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

        let mut tree = CallTree::new(match diff {
            Some(_) => FunctionIdentity::StableName,
            None => FunctionIdentity::NameAndFile,
        });
        let mut sites = SiteTable::default();
        let attribution = Attribution::new(profile, &settings.rules);
        let samples = SampleColumns::new(&attribution, &sample_types, &mut tree, &mut sites);
        let comparison = diff.map(|diff| Comparison::new(diff, settings, &mut tree, &mut sites));
        let sites = sites.into_list();

        Ok(Self {
            remarks: Remarks::new(&summary, summary.rows.len()),
            summary,
            leaks: LeakReport::new(profile, &settings.rules).ok(),
            callers: callers(profile, settings)?,
            comparison,
            sample_types,
            first_metric,
            tree,
            excerpts: excerpts::around(&sites, sources),
            sites,
            samples,
            marks: marks::of_samples(&attribution),
        })
    }
}

fn callers<'a>(profile: &'a Profile, settings: &ViewSettings) -> Result<Option<Summary<'a>>> {
    let mut functions = profile.functions.iter();
    if !functions.any(|function| is_own_script(&function.symbol)) {
        return Ok(None);
    }
    let mut by_caller = settings.grouped_by(Grouping::Caller);
    by_caller.sort = profile.has_live_figures().then(|| INUSE_SPACE.to_owned());
    Summary::new(profile, &by_caller).map(Some)
}

impl<'a> Comparison<'a> {
    /// Adds the earlier profile's stacks to the tree, and the sites that changed to the table.
    fn new(
        diff: Diff<'a>,
        settings: &ViewSettings,
        tree: &mut CallTree<'a>,
        sites: &mut SiteTable<'a>,
    ) -> Self {
        let earlier = Attribution::new(diff.before, &settings.rules);
        let earlier_sites = &mut SiteTable::default();
        let earlier_samples = SampleColumns::new(&earlier, &diff.sample_types, tree, earlier_sites);
        let changed_sites = diff.rows.iter().map(|row| Site {
            place: row.site,
            module: None,
        });
        Self {
            row_sites: changed_sites.map(|site| sites.intern(site)).collect(),
            diff,
            earlier_samples,
        }
    }
}
