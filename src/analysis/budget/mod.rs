//! Allocation budgets: their file, and holding a profile against one.

mod check;
mod file;
mod initial;

use regex::Regex;

pub use check::{Culprit, Finding, Verdict, ensure_run_counts};
pub use file::MAX_BUDGET_BYTES;
pub use initial::initial_budget;

use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE, Profile, TEMP_OBJECTS};

/// A figure that can be limited.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Bytes,
    Count,
    Live,
    Peak,
    Temp,
    Memory,
    Fuel,
}

impl Measure {
    pub const ALL: [Self; 7] = [Self::Bytes, Self::Count, Self::Live, Self::Peak, Self::Temp, Self::Memory, Self::Fuel];

    pub fn word(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Count => "count",
            Self::Live => "live",
            Self::Peak => "peak",
            Self::Temp => "temp",
            Self::Memory => "memory",
            Self::Fuel => "fuel",
        }
    }

    /// None for a figure of the whole run, which no site has a share of.
    pub fn sample_type(self) -> Option<&'static str> {
        match self {
            Self::Bytes => Some(ALLOC_SPACE),
            Self::Count => Some(ALLOC_OBJECTS),
            Self::Live => Some(INUSE_SPACE),
            Self::Peak => Some(PEAK_SPACE),
            Self::Temp => Some(TEMP_OBJECTS),
            Self::Memory | Self::Fuel => None,
        }
    }

    pub fn unit(self) -> &'static str {
        if matches!(self, Self::Count | Self::Temp | Self::Fuel) { "count" } else { "bytes" }
    }

    /// None if the profile does not have it.
    pub fn total(self, profile: &Profile) -> Option<i64> {
        let run = profile.run.as_ref();
        match self {
            Self::Memory => run?.linear_memory?.try_into().ok(),
            Self::Fuel => run?.fuel?.try_into().ok(),
            _ => Some(profile.totals()[profile.type_index(self.sample_type()?)?]),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Scope {
    Total,
    /// All that is allocated in or below a function whose readable name this finds.
    Site(Regex),
    /// The rise over a baseline.
    Increase,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    Amount(i64),
    /// Of the baseline.
    Percent(f64),
}

#[derive(Clone, Debug)]
pub struct Limit {
    pub scope: Scope,
    pub measure: Measure,
    pub allowance: Allowance,
}

/// Never empty.
pub struct Budget {
    pub limits: Vec<Limit>,
}

impl Budget {
    pub fn needs_baseline(&self) -> bool {
        self.limits.iter().any(|limit| matches!(limit.scope, Scope::Increase))
    }

    pub fn needs(&self, measure: Measure) -> bool {
        self.limits.iter().any(|limit| limit.measure == measure)
    }

    /// The patterns that find no function of the profile.
    pub fn unmatched_patterns(&self, profile: &Profile) -> Vec<&Regex> {
        let mut patterns: Vec<_> = self.limits.iter().filter_map(|limit| limit.scope.pattern()).collect();
        patterns.dedup_by_key(|pattern| pattern.as_str());
        patterns.retain(|pattern| !check::matching_functions(profile, pattern).contains(&true));
        patterns
    }
}

impl Scope {
    pub fn pattern(&self) -> Option<&Regex> {
        if let Self::Site(pattern) = self { Some(pattern) } else { None }
    }
}
