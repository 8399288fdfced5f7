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
    /// It is on the stack from start to end.
    Main,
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

/// What a harness says while it runs.
pub enum Announcement {
    Starts(String),
    /// The test that was announced last is not run after all, or is a benchmark.
    Skipped,
    /// That test has failed, and the harness goes on.
    Failed,
    AllDone,
}

/// The command line and the output of a test program that a failing test ends.
///
/// `arguments` are without the program's own name. A test has the name that the harness lists.
pub trait TestProgram: Send + Sync {
    /// The arguments that list the tests which `arguments` would run, and run none.
    fn listing(&self, arguments: &[String]) -> Vec<String>;

    /// The tests in the output of such a run, in the order in which they would run.
    fn tests_in_listing(&self, output: &str) -> Vec<String>;

    /// The name that [`TestFrames`] gives a test.
    fn full_name(&self, test: &str) -> String;

    /// What one write to standard output says, if it is the harness's.
    fn announcement_in(&self, output: &str) -> Option<Announcement>;

    /// Whether a function with this symbol may be one through which the harness calls a test.
    fn may_enter_test(&self, symbol: &str) -> bool;

    /// The full name of the test that such a function calls, from its declared name.
    fn test_entered_by<'a>(&self, declared_name: &'a str) -> Option<&'a str>;

    /// Whether the tests that come after a failing one are known, and the user wants them run.
    fn may_go_on(&self, arguments: &[String]) -> bool;

    /// The arguments that run only these tests, in the manner that `arguments` ask for.
    fn running_only(&self, tests: &[String], arguments: &[String]) -> Vec<String>;
}
