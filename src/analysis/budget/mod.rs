//! Allocation budgets: their file, and holding a profile against one.

mod file;
mod gate;
mod initial;
mod limit;
mod matching;
mod maximum;
mod patterns;
mod per_test;
mod verdict;

use std::collections::BTreeSet;

use itertools::Itertools;
use regex::Regex;

pub use file::MAX_BUDGET_BYTES;
pub use gate::Gate;
pub use initial::initial_budget;
pub use limit::{Allowance, Limit, Scope};
pub use verdict::{Culprit, Finding, Verdict};

use super::diff::different_calls;
use super::measure::Measure;
use crate::diagnostic::Diagnostic;
use crate::profile::{Profile, Run};
use per_test::TestsThatRan;

/// The content of a budget file.
pub struct Budget {
    /// Never empty.
    pub limits: Vec<Limit>,
    /// Stacks with a function that one of these finds count as no leak of any kind.
    pub suppressed: Vec<Regex>,
}

impl Budget {
    pub fn needs_baseline(&self) -> bool {
        let mut limits = self.limits.iter();
        limits.any(|limit| matches!(limit.scope, Scope::Increase))
    }

    pub fn needs_leak_scan(&self) -> bool {
        self.limits.iter().any(|limit| limit.measure.needs_scan())
    }

    pub fn has_limit_on(&self, measure: Measure) -> bool {
        self.limits.iter().any(|limit| limit.measure == measure)
    }

    pub fn limited_tests(&self) -> BTreeSet<&str> {
        let limits = self.limits.iter();
        limits.filter_map(|it| it.scope.test_name()).collect()
    }

    /// Whether a run has failed, though some tests that the budget limits have passed.
    pub fn can_judge_tests_of_failed(&self, profile: &Profile) -> bool {
        let has_failed = |run: &Run| !run.went_well() && run.doubts.is_empty();
        profile.run.as_ref().is_some_and(has_failed)
            && !TestsThatRan::new(profile)
                .passed
                .is_disjoint(&self.limited_tests())
    }

    /// Drops all other limits, for a run in which a test has failed. Those of the tests that have
    /// passed can still be judged.
    pub fn keep_only_tests(&mut self) {
        self.limits.retain(|it| it.scope.test_name().is_some());
    }

    /// The patterns of the sites whose own maximum a run should record.
    pub fn patterns_to_watch(&self) -> Vec<Regex> {
        let limits = self.limits.iter();
        let of_maxima =
            limits.filter(|limit| matches!(limit.measure, Measure::Max | Measure::Peak));
        let patterns = of_maxima.filter_map(|limit| match &limit.scope {
            Scope::Test(test) => test.frames.as_ref(),
            other => other.pattern(),
        });
        patterns.unique_by(|it| it.as_str()).cloned().collect()
    }

    /// The patterns of sites that find no function of the profile.
    pub fn unmatched_patterns(&self, profile: &Profile) -> Vec<&Regex> {
        let mut patterns: Vec<_> = self
            .limits
            .iter()
            .filter_map(|limit| limit.scope.pattern())
            .collect();
        patterns.dedup_by_key(|pattern| pattern.as_str());
        patterns.retain(|pattern| !matching::finds_a_function(pattern, profile));
        patterns
    }

    /// The reasons, in the runs themselves, to distrust a verdict on this budget.
    pub fn caveats(&self, profile: &Profile, baseline: Option<&Profile>) -> Vec<Diagnostic> {
        let mut caveats = profile.doubts();
        if let Some(leaks) = profile.leaks()
            && self.has_limit_on(Measure::Lost)
        {
            caveats.extend(leaks.stored_caveats());
        }
        if profile.run.as_ref().is_some_and(|run| run.hit_memory_limit) {
            caveats.push(Diagnostic::MemoryLimitHit);
        }
        let mut measures = self.limits.iter().map(|limit| limit.measure);
        if profile.has_finalized_blocks() && measures.any(Measure::varies_with_finalizers) {
            caveats.push(Diagnostic::LimitVariesWithFinalizers);
        }
        if let Some(baseline) = baseline {
            caveats.extend(different_calls(baseline, profile));
        }
        let limited_tests = self.limited_tests();
        if !limited_tests.is_empty() {
            caveats.extend(TestsThatRan::new(profile).caveats(&limited_tests));
        }
        caveats
    }
}
