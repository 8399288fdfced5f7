//! Decides which row a sample belongs to.

use rustc_hash::FxHashMap;

use super::settings::Grouping;
use crate::profile::attribution::{Attribution, Charge, Place};
use crate::profile::{Line, MODULE_LABEL, Packages, Sample, Tests};
use crate::toolchain::TestAnswer;

/// The name of the row for the samples that lack the label or the caller which is grouped by.
const UNLABELLED: &str = "[none]";
const UNKNOWN_TYPE: &str = "[unknown]";
pub const UNNAMED_TEST: &str = "[unnamed test]";
const OUTSIDE_TESTS: &str = "[outside tests]";

/// What the samples of one row have in common.
#[derive(PartialEq, Eq, Hash)]
pub struct GroupKey<'a> {
    pub site: Option<Line>,
    /// The site and the user's frames outside it. Empty unless grouped by stack.
    pub own_frames: Vec<Line>,
    /// The package, the test or the value of the label that is grouped by, or else the module.
    pub label: Option<&'a str>,
}

pub struct Grouper<'attribution, 'a> {
    pub attribution: &'attribution Attribution<'a>,
    pub by: Grouping,
    /// The key of the label that keeps rows apart.
    label_key: Option<&'static str>,
    /// By a file and a line, the frame that stands for all the functions on that line.
    callers: FxHashMap<(&'a str, u32), Line>,
    /// Present if the rows are packages.
    packages: Option<Packages<'a>>,
    /// Present if the rows are tests.
    tests: Option<Tests<'a>>,
}

impl<'attribution, 'a> Grouper<'attribution, 'a> {
    pub fn new(attribution: &'attribution Attribution<'a>, by: Grouping) -> Self {
        // A line of JavaScript is one row, whichever modules it calls.
        let splits_modules = by != Grouping::Caller && attribution.profile.has_several_modules();
        Self {
            attribution,
            by,
            label_key: by.label().or(splits_modules.then_some(MODULE_LABEL)),
            callers: FxHashMap::default(),
            packages: (by == Grouping::Package).then(|| Packages::new(attribution.profile)),
            tests: (by == Grouping::Test).then(|| Tests::new(attribution.profile)),
        }
    }

    fn first_on_line_of(&mut self, caller: Line) -> Line {
        let place = self.attribution.place(caller);
        *self
            .callers
            .entry((place.file, place.line))
            .or_insert(caller)
    }

    pub fn key(&mut self, sample: Sample, charge: &Charge) -> GroupKey<'a> {
        let site = match self.by {
            Grouping::Line | Grouping::Stack => charge.site,
            Grouping::Function => charge.site.map(|site| Line::anywhere_in(site.function)),
            Grouping::Caller => charge.caller.map(|caller| self.first_on_line_of(caller)),
            Grouping::Type
            | Grouping::Package
            | Grouping::Test
            | Grouping::Phase
            | Grouping::Module
            | Grouping::Instance
            | Grouping::Thread => None,
        };
        let own_frames = match self.by {
            Grouping::Stack => self.attribution.own_frames(sample.stack),
            _ => Vec::new(),
        };
        GroupKey {
            site,
            own_frames,
            label: self.label_of(sample),
        }
    }

    fn label_of(&self, sample: Sample) -> Option<&'a str> {
        if let Some(packages) = &self.packages {
            return Some(packages.name_of(sample));
        }
        if let Some(tests) = &self.tests {
            return Some(match tests.of(sample) {
                TestAnswer::Named(name) => name,
                TestAnswer::Unnamed => UNNAMED_TEST,
                TestAnswer::Outside => OUTSIDE_TESTS,
            });
        }
        self.attribution
            .profile
            .label(sample.labels, self.label_key?)
    }

    /// Gives nothing for a row that is a place in the code.
    pub fn name_of(&self, key: &GroupKey<'a>) -> Option<Place<'a>> {
        let otherwise = match self.by {
            Grouping::Type => UNKNOWN_TYPE,
            _ => UNLABELLED,
        };
        let is_name =
            self.by.has_names_as_rows() || (self.by == Grouping::Caller && key.site.is_none());
        is_name.then(|| Place::named(key.label.unwrap_or(otherwise)))
    }
}
