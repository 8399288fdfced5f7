//! Which test each stack is in.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Ending, Profile, Sample, TrapFrame};
use crate::diagnostic::Diagnostic;
use crate::toolchain::{self, HarnessPart, NamedFunction, TestAnswer, TestFrames};

/// A function that does something for a harness.
#[derive(Clone, Copy)]
struct HarnessFrame {
    harness: &'static dyn TestFrames,
    part: HarnessPart,
}

impl HarnessFrame {
    fn find(name: &str, file: &str) -> Option<Self> {
        let mut harnesses = toolchain::ALL.iter().filter_map(|it| it.test_frames());
        harnesses.find_map(|harness| {
            let part = harness.part_of(&NamedFunction { name, file })?;
            Some(Self { harness, part })
        })
    }
}

fn is_part(part: HarnessPart, name: &str, file: &str) -> bool {
    HarnessFrame::find(name, file).is_some_and(|it| it.part == part)
}

/// How far a stack has come, read from its outermost frame.
#[derive(Clone, Copy)]
enum Progress<'a> {
    Seeking(&'static dyn TestFrames),
    Answered(TestAnswer<'a>),
    /// The test with this answer is printing.
    Printing(TestAnswer<'a>),
}

impl<'a> Progress<'a> {
    const START: Self = Self::Answered(TestAnswer::Outside);

    fn enter(self, name: &'a str, frame: Option<HarnessFrame>) -> Self {
        match (self, frame.map(|it| (it.part, it.harness))) {
            (Self::Printing(_), Some((HarnessPart::KeepsOutput, _))) => Self::START,
            (_, Some((HarnessPart::CapturesOutput, _))) => Self::Printing(self.answer()),
            (Self::Printing(_) | Self::Answered(TestAnswer::Named(_)), _) => self,
            (_, Some((HarnessPart::CallsTests, harness))) => Self::Seeking(harness),
            (Self::Seeking(harness), _) => harness.test_at(name).map_or(self, Self::Answered),
            (Self::Answered(_), _) => self,
        }
    }

    fn answer(self) -> TestAnswer<'a> {
        match self {
            Self::Seeking(_) => TestAnswer::Unnamed,
            Self::Answered(answer) | Self::Printing(answer) => answer,
        }
    }
}

pub struct Tests<'a> {
    by_stack: Vec<Progress<'a>>,
    /// Empty unless the program has listed its tests.
    listed: FxHashSet<&'a str>,
}

impl<'a> Tests<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let functions = profile.functions.iter();
        let harnesses: Vec<_> = functions
            .map(|it| HarnessFrame::find(&it.name, &it.file))
            .collect();
        let mut by_stack = vec![Progress::START];
        for stack in profile.nonempty_stacks() {
            let mut progress = by_stack[stack.parent.index()];
            for line in profile.location(stack.location).lines.iter().rev() {
                let name = &profile.function(line.function).name;
                progress = progress.enter(name, harnesses[line.function.index()]);
            }
            by_stack.push(progress);
        }
        let listed = profile.run.iter().flat_map(|run| &run.tests);
        Self {
            by_stack,
            listed: listed.map(String::as_str).collect(),
        }
    }

    pub fn of(&self, sample: Sample) -> TestAnswer<'a> {
        match self.by_stack[sample.stack.index()].answer() {
            // With the test's own closure inlined, the next one in the stack can pass for it.
            TestAnswer::Named(name) if !self.listed.is_empty() && !self.listed.contains(name) => {
                TestAnswer::Unnamed
            }
            answer => answer,
        }
    }
}

impl Profile {
    /// Whether tests have run, and a stack would show it if one had allocated.
    pub fn is_of_tests(&self) -> bool {
        let has = |part| {
            self.functions
                .iter()
                .any(|it| is_part(part, &it.name, &it.file))
        };
        let has_announced_tests = self.run.as_ref().is_some_and(|run| !run.tests.is_empty());
        has(HarnessPart::CallsTests) || (has_announced_tests && has(HarnessPart::Main))
    }

    /// The warning for tests that cannot be told apart, such as two packages' `it::smoke`.
    pub fn tests_that_share_names(&self) -> Option<Diagnostic> {
        let tests = self.run.iter().flat_map(|run| &run.tests);
        let shared: Vec<_> = tests.duplicates().cloned().collect();
        (!shared.is_empty()).then_some(Diagnostic::TestsShareNames(shared))
    }
}

impl Ending {
    /// The stack of a trap, without the harness's frames around a test.
    pub fn stack_to_show(&self) -> &[TrapFrame] {
        let mut frames = self.stack.iter();
        let end = frames.position(|it| is_part(HarnessPart::CallsTests, &it.function, &it.file));
        &self.stack[..end.unwrap_or(self.stack.len())]
    }

    /// The test in which the guest has trapped.
    pub fn test(&self) -> Option<&str> {
        let mut progress = Progress::START;
        for frame in self.stack.iter().rev() {
            progress = progress.enter(
                &frame.function,
                HarnessFrame::find(&frame.function, &frame.file),
            );
        }
        match progress.answer() {
            TestAnswer::Named(name) => Some(name),
            TestAnswer::Unnamed | TestAnswer::Outside => None,
        }
    }
}
