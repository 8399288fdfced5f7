//! What is asked about a toolchain's test harness.

use super::NamedFunction;

/// Tells from a stack which test it is in.
pub trait TestFrames: Sync {
    fn part_of(&self, function: &NamedFunction) -> Option<HarnessPart>;

    /// Is asked about the frames inside one that calls tests, from the outermost on, until one answers.
    fn test_at<'a>(&self, name: &'a str) -> Option<TestAnswer<'a>>;
}

/// What a function does for the harness.
#[derive(Clone, Copy, PartialEq)]
pub enum HarnessPart {
    CallsTests,
    /// Formats what a test prints, which may call the test's own code.
    CapturesOutput,
    /// Within such a function, it adds to the harness's buffer, which is no part of the test.
    KeepsOutput,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestAnswer<'a> {
    Named(&'a str),
    /// The stack is in a test, and the frame that would name it has been inlined away.
    Unnamed,
    /// The stack is the harness's own.
    Outside,
}

/// The command line and the output of a test program that a failing test ends.
///
/// `arguments` are without the program's own name. A test has the name that [`TestFrames`] gives it.
pub trait TestProgram: Send + Sync {
    /// The arguments that list the tests which `arguments` would run, and run none.
    fn listing(&self, arguments: &[String]) -> Vec<String>;

    /// The tests in the output of such a run, in the order in which they would run.
    fn tests_in_listing(&self, output: &str) -> Vec<String>;

    /// The test that starts, if one write to standard output announces that.
    fn test_announced_by(&self, output: &str) -> Option<String>;

    /// Whether one such write says that the test which was announced last is not run after all.
    fn skips_test(&self, output: &str) -> bool;

    /// Whether the tests that come after a failing one are known, and the user wants them run.
    fn may_go_on(&self, arguments: &[String]) -> bool;

    /// The arguments that run only these tests, in the manner that `arguments` ask for.
    fn running_only(&self, tests: &[String], arguments: &[String]) -> Vec<String>;
}
