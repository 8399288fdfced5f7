//! Which samples a budget's pattern applies to.

use regex::Regex;

use super::per_test::TestsThatRan;
use crate::profile::{CUT_FRAME, Function, Profile, SampleId, UNKNOWN_CALLER_FRAME};
use crate::symbols::{demangle, is_script};
use crate::toolchain::TestAnswer;

/// A pattern is for the readable name, even in a profile that keeps the raw ones.
fn is_match(pattern: &Regex, function: &Function) -> bool {
    pattern.is_match(&demangle(&function.name))
}

pub fn finds_a_function(pattern: &Regex, profile: &Profile) -> bool {
    let mut functions = profile.functions.iter();
    functions.any(|function| is_match(pattern, function))
}

/// The samples whose stacks hold one of some functions.
pub struct SamplesBelow<'a> {
    profile: &'a Profile,
    /// By stack.
    has_function: Vec<bool>,
}

impl<'a> SamplesBelow<'a> {
    /// The samples below a function that the pattern finds.
    pub fn pattern(profile: &'a Profile, pattern: &Regex) -> Self {
        Self::new(profile, |function| is_match(pattern, function))
    }

    /// The samples that may be below such a function, since a cut can hide one.
    pub fn pattern_or_cut(profile: &'a Profile, pattern: &Regex) -> Self {
        Self::new(profile, |function| {
            function.name == CUT_FRAME || is_match(pattern, function)
        })
    }

    /// The samples that may be below such a function, if the pattern finds one in JavaScript.
    pub fn pattern_or_unknown_caller(profile: &'a Profile, pattern: &Regex) -> Self {
        let mut functions = profile.functions.iter();
        let finds_script = functions.any(|it| is_script(&it.symbol) && is_match(pattern, it));
        Self::new(profile, |function| {
            (finds_script && function.name == UNKNOWN_CALLER_FRAME) || is_match(pattern, function)
        })
    }

    fn new(profile: &'a Profile, is_wanted: impl Fn(&Function) -> bool) -> Self {
        let by_function: Vec<_> = profile.functions.iter().map(is_wanted).collect();
        // The empty stack has none.
        let mut has_function = vec![false];
        for stack in profile.nonempty_stacks() {
            let mut frames = profile.location(stack.location).lines.iter();
            has_function.push(
                has_function[stack.parent.index()]
                    || frames.any(|frame| by_function[frame.function.index()]),
            );
        }
        Self {
            profile,
            has_function,
        }
    }

    /// The samples of one test.
    pub fn test(profile: &'a Profile, tests: &TestsThatRan, name: &str) -> Self {
        let mut has_function = vec![false; profile.stacks.len()];
        for id in profile.sample_ids() {
            let stack = profile.sample(id).stack;
            has_function[stack.index()] = tests.test_of(id) == TestAnswer::Named(name);
        }
        Self {
            profile,
            has_function,
        }
    }

    pub fn contains(&self, sample: SampleId) -> bool {
        self.has_function[self.profile.sample(sample).stack.index()]
    }
}
