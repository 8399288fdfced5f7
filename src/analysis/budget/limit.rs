//! One line of a budget.

use regex::Regex;

use crate::analysis::measure::Measure;

/// The most that one figure may be.
#[derive(Clone, Debug)]
pub struct Limit {
    pub scope: Scope,
    pub measure: Measure,
    pub allowance: Allowance,
}

/// What a limit applies to. Each has its own heading in the file.
#[derive(Clone, Debug)]
pub enum Scope {
    Total,
    /// All that is allocated in or below a function whose readable name the pattern finds.
    Site(Regex),
    /// All that is allocated while one test runs.
    Test(TestScope),
    /// The rise over a baseline.
    Increase,
}

impl Scope {
    /// Gives nothing unless the scope is a site.
    pub fn pattern(&self) -> Option<&Regex> {
        match self {
            Self::Site(pattern) => Some(pattern),
            Self::Total | Self::Test(_) | Self::Increase => None,
        }
    }

    pub fn test_name(&self) -> Option<&str> {
        match self {
            Self::Test(test) => Some(&test.name),
            Self::Total | Self::Site(_) | Self::Increase => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct TestScope {
    pub name: String,
    /// Finds the test's own frames. Present only for a limit on its maximum, which a run must watch.
    pub frames: Option<Regex>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    Amount(i64),
    /// A percentage of the baseline.
    Percent(f64),
}
