//! What a run has to say of each test that a budget may limit.

use std::collections::BTreeSet;

use crate::diagnostic::Diagnostic;
use crate::profile::{Profile, SampleId, Tests};
use crate::toolchain::TestAnswer;

pub struct TestsThatRan<'a> {
    profile: &'a Profile,
    tests: Tests<'a>,
    /// Those that the program has listed or that have allocated, and that have not failed.
    pub passed: BTreeSet<&'a str>,
}

impl<'a> TestsThatRan<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let tests = Tests::new(profile);
        let mut passed = BTreeSet::new();
        for &sample in &profile.samples {
            if let TestAnswer::Named(name) = tests.of(sample) {
                passed.insert(name);
            }
        }
        if let Some(run) = &profile.run {
            passed.extend(run.tests.iter().map(String::as_str));
            passed.retain(|name| !run.failed_tests.iter().any(|failed| failed == name));
        }
        Self {
            profile,
            tests,
            passed,
        }
    }

    pub fn test_of(&self, sample: SampleId) -> TestAnswer<'a> {
        self.tests.of(self.profile.sample(sample))
    }

    /// False if there are allocations that may be any test's.
    pub fn are_told_apart(&self) -> bool {
        let mut samples = self.profile.sample_ids();
        self.profile.is_of_tests() && !samples.any(|it| self.test_of(it) == TestAnswer::Unnamed)
    }

    /// What to say of a budget that has limits for these tests.
    pub fn caveats(&self, limited: &BTreeSet<&str>) -> Vec<Diagnostic> {
        let names = |tests: Vec<&&str>| tests.into_iter().map(|it| (*it).to_owned()).collect();
        let unjudged: Vec<_> = limited.difference(&self.passed).collect();
        let unlimited: Vec<_> = self.passed.difference(limited).collect();
        let mut caveats = Vec::from_iter(self.profile.tests_that_share_names());
        if !unjudged.is_empty() {
            caveats.push(Diagnostic::TestsNotJudged(names(unjudged)));
        }
        if !unlimited.is_empty() {
            caveats.push(Diagnostic::TestsWithoutLimits(names(unlimited)));
        }
        caveats
    }
}
