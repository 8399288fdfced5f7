//! Allocation budgets: their file, and holding a profile against one.

mod check;
mod file;
mod initial;

use regex::Regex;

pub use check::{Culprit, Finding, Verdict, ensure_run_counts};
pub use file::MAX_BUDGET_BYTES;
pub use initial::initial_budget;

use super::growth::Trends;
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
    /// Bytes that are definitely or indirectly lost.
    Lost,
    /// Bytes that each call leaves behind.
    Growth,
}

impl Measure {
    pub const ALL: [Self; 9] = [
        Self::Bytes,
        Self::Count,
        Self::Live,
        Self::Peak,
        Self::Temp,
        Self::Memory,
        Self::Fuel,
        Self::Lost,
        Self::Growth,
    ];

    pub fn word(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Count => "count",
            Self::Live => "live",
            Self::Peak => "peak",
            Self::Temp => "temp",
            Self::Memory => "memory",
            Self::Fuel => "fuel",
            Self::Lost => "lost",
            Self::Growth => "growth",
        }
    }

    pub fn sample_type(self) -> Option<&'static str> {
        match self {
            Self::Bytes => Some(ALLOC_SPACE),
            Self::Count => Some(ALLOC_OBJECTS),
            Self::Live => Some(INUSE_SPACE),
            Self::Peak => Some(PEAK_SPACE),
            Self::Temp => Some(TEMP_OBJECTS),
            _ => None,
        }
    }

    pub fn needs_scan(self) -> bool {
        matches!(self, Self::Lost | Self::Growth)
    }

    /// False for a figure of the whole run.
    pub fn has_sites(self) -> bool {
        !matches!(self, Self::Memory | Self::Fuel)
    }

    /// Each sample's share. Linear memory is as large as the peak made it, so that stands in for it.
    fn by_sample(self, profile: &Profile) -> Option<Vec<f64>> {
        let mut shares = vec![0.0; profile.samples.len()];
        match self {
            Self::Fuel => return None,
            Self::Lost => {
                for group in profile
                    .leaks()?
                    .groups
                    .iter()
                    .filter(|group| group.class().is_lost())
                {
                    shares[group.sample as usize] += group.blocks.unwrap_or_default().bytes as f64;
                }
            }
            Self::Growth => {
                let trends = Trends::new(profile.leaks()?)?;
                trends.trends.iter().for_each(|(sample, trend)| {
                    shares[*sample as usize] += trends.per_call(trend.steady.bytes)
                });
            }
            _ => {
                let position = profile.type_index(self.sample_type().unwrap_or(PEAK_SPACE))?;
                shares = profile
                    .samples_and_values()
                    .map(|(_, values)| values[position] as f64)
                    .collect();
            }
        }
        Some(shares)
    }

    pub fn unit(self) -> &'static str {
        if matches!(self, Self::Count | Self::Temp | Self::Fuel) {
            "count"
        } else {
            "bytes"
        }
    }

    /// None if the profile does not have it.
    pub fn total(self, profile: &Profile) -> Option<i64> {
        let run = profile.run.as_ref();
        match self {
            Self::Memory => run?.linear_memory?.try_into().ok(),
            Self::Fuel => run?.fuel?.try_into().ok(),
            _ => Some(whole(self.by_sample(profile)?.iter().sum())),
        }
    }
}

/// Rounds up, so that a fraction of a byte for each call is still growth.
fn whole(amount: f64) -> i64 {
    (amount - 1e-6).ceil() as i64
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
    /// Stacks with a function that one of these finds count as neither lost nor growing.
    pub suppressed: Vec<Regex>,
}

impl Budget {
    pub fn needs_baseline(&self) -> bool {
        self.limits
            .iter()
            .any(|limit| matches!(limit.scope, Scope::Increase))
    }

    pub fn needs(&self, is_wanted: impl Fn(Measure) -> bool) -> bool {
        self.limits.iter().any(|limit| is_wanted(limit.measure))
    }

    /// The patterns that find no function of the profile.
    pub fn unmatched_patterns(&self, profile: &Profile) -> Vec<&Regex> {
        let mut patterns: Vec<_> = self
            .limits
            .iter()
            .filter_map(|limit| limit.scope.pattern())
            .collect();
        patterns.dedup_by_key(|pattern| pattern.as_str());
        patterns.retain(|pattern| !check::matching_functions(profile, pattern).contains(&true));
        patterns
    }
}

impl Scope {
    pub fn pattern(&self) -> Option<&Regex> {
        if let Self::Site(pattern) = self {
            Some(pattern)
        } else {
            None
        }
    }
}
