//! Holds a profile against a budget.

use anyhow::{Context, Result, ensure};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::Budget;
use super::limit::{Allowance, Limit, Scope};
use super::matching::SamplesBelow;
use crate::analysis::diff::Diff;
use crate::analysis::measure::{Measure, ROUNDING_MARGIN, Shares, round_up};
use crate::analysis::settings::{Grouping, ViewSettings};
use crate::profile::Profile;
use crate::profile::attribution::{Attribution, Place, Rules};

/// A line that has a part in a limited figure.
pub struct Culprit<'a> {
    pub site: Place<'a>,
    pub amount: i64,
}

/// How a run fared against one limit.
pub struct Finding<'a> {
    pub limit: &'a Limit,
    /// For an increase, the rise.
    pub actual: i64,
    pub allowed: i64,
    /// The baseline's figure. Present only for an increase.
    pub baseline: Option<i64>,
    /// Largest first.
    pub culprits: Vec<Culprit<'a>>,
}

impl Finding<'_> {
    pub fn fails(&self) -> bool {
        self.actual > self.allowed
    }

    /// How far the figure is over its limit.
    pub fn excess(&self) -> i64 {
        self.actual - self.allowed
    }
}

/// How a run fared against a whole budget.
pub struct Verdict<'a> {
    /// One for each limit, in the budget's order.
    pub findings: Vec<Finding<'a>>,
}

impl<'a> Verdict<'a> {
    /// Fails if a limit cannot be judged, so that none passes by accident.
    pub fn new(
        budget: &'a Budget,
        profile: &'a Profile,
        baseline: Option<&'a Profile>,
        rules: &Rules,
    ) -> Result<Self> {
        let checker = Checker {
            budget,
            profile,
            baseline,
            rules,
            attribution: Attribution::new(profile, rules),
        };
        let findings = budget.limits.iter().map(|limit| checker.check(limit));
        Ok(Self {
            findings: findings.collect::<Result<_>>()?,
        })
    }

    pub fn passes(&self) -> bool {
        self.failures().next().is_none()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Finding<'a>> {
        self.findings.iter().filter(|finding| finding.fails())
    }

    pub fn successes(&self) -> impl Iterator<Item = &Finding<'a>> {
        self.findings.iter().filter(|finding| !finding.fails())
    }
}

/// One figure of one profile.
struct Measurement {
    total: i64,
    /// Empty where the samples have no part in the figure.
    shares: Shares,
}

struct Checker<'rules, 'a> {
    budget: &'a Budget,
    profile: &'a Profile,
    baseline: Option<&'a Profile>,
    rules: &'rules Rules,
    attribution: Attribution<'a>,
}

impl<'a> Checker<'_, 'a> {
    fn check(&self, limit: &'a Limit) -> Result<Finding<'a>> {
        let measured = self.measure(limit.measure, self.profile, "the profile")?;
        match &limit.scope {
            Scope::Total => Ok(self.finding(limit, measured.total, &measured.shares)),
            Scope::Site(pattern) => self.check_site(limit, pattern, &measured.shares),
            Scope::Increase => self.check_increase(limit, &measured),
        }
    }

    fn finding(&self, limit: &'a Limit, actual: i64, shares: &Shares) -> Finding<'a> {
        Finding {
            limit,
            actual,
            allowed: allowed(limit.allowance, 0),
            baseline: None,
            culprits: self.largest_sites(limit.measure, shares),
        }
    }

    fn check_site(&self, limit: &'a Limit, pattern: &Regex, all: &Shares) -> Result<Finding<'a>> {
        let below = SamplesBelow::pattern(self.profile, pattern);
        let shares = all.only(|sample| below.contains(sample));
        let finding = self.finding(limit, shares.total(), &shares);
        if !finding.fails() {
            let perhaps_below = SamplesBelow::pattern_or_cut(self.profile, pattern);
            let at_most = all.only(|sample| perhaps_below.contains(sample)).total();
            ensure!(
                at_most <= finding.allowed,
                "some stacks were cut and may have held \"{pattern}\", so its limit cannot be \
                 vouched for; use a smaller input"
            );
            let perhaps_below = SamplesBelow::pattern_or_unknown_caller(self.profile, pattern);
            let at_most = all.only(|sample| perhaps_below.contains(sample)).total();
            ensure!(
                at_most <= finding.allowed,
                "some of JavaScript's frames were not captured and may have held \"{pattern}\", so \
                 its limit cannot be vouched for; pass --all-js-stacks"
            );
        }
        Ok(finding)
    }

    fn check_increase(&self, limit: &'a Limit, measured: &Measurement) -> Result<Finding<'a>> {
        let baseline = self
            .baseline
            .context("[increase] needs a baseline; pass --baseline")?;
        let before = self.measure(limit.measure, baseline, "the baseline")?.total;
        let culprits = self
            .sites_that_grew(limit.measure, baseline)
            .unwrap_or_else(|| self.largest_sites(limit.measure, &measured.shares));
        Ok(Finding {
            limit,
            actual: measured.total.saturating_sub(before),
            allowed: allowed(limit.allowance, before),
            baseline: Some(before),
            culprits,
        })
    }

    /// `which` is what an error calls the profile.
    fn measure(&self, measure: Measure, profile: &Profile, which: &str) -> Result<Measurement> {
        let total = measure.total(profile).with_context(|| {
            let word = measure.word();
            format!("{which} has no figure for {word}; {}", way_to_get(measure))
        })?;
        let mut shares = measure.shares(profile).unwrap_or_default();
        if !measure.is_of_leaks() {
            return Ok(Measurement { total, shares });
        }

        if let Some(leaks) = profile.leaks().filter(|_| measure.needs_scan()) {
            ensure!(
                leaks.unscanned_instances == 0,
                "{which} lacks the leak scan of an instance whose process was killed; let it end \
                 by itself"
            );
            ensure!(
                !leaks.partial,
                "the leak scan of {which} was stopped; let it run to the end"
            );
        }
        for pattern in &self.budget.suppressed {
            let suppressed = SamplesBelow::pattern(profile, pattern);
            shares = shares.only(|sample| !suppressed.contains(sample));
        }
        Ok(Measurement {
            total: shares.total(),
            shares,
        })
    }

    fn largest_sites(&self, measure: Measure, shares: &Shares) -> Vec<Culprit<'a>> {
        let mut by_site = FxHashMap::<_, f64>::default();
        for (sample, share) in shares.iter() {
            let charge = self.attribution.charge(sample);
            // An object is forgotten by the JavaScript that has made it.
            let caller = charge.caller.filter(|_| measure == Measure::Forgotten);
            let site = caller.or(charge.site);
            *by_site.entry(site).or_default() += share;
        }
        ranked(by_site.into_iter().map(|(site, amount)| Culprit {
            site: self.attribution.site_place(site),
            amount: round_up(amount),
        }))
    }

    /// Gives nothing where the two profiles cannot be compared by site for this measure.
    fn sites_that_grew(&self, measure: Measure, baseline: &'a Profile) -> Option<Vec<Culprit<'a>>> {
        let settings = ViewSettings {
            rules: self.rules.clone(),
            sort: Some(measure.sample_type()?.to_owned()),
            by: Grouping::Function,
        };
        let diff = Diff::new(baseline, self.profile, &settings).ok()?;
        Some(ranked(diff.rows.iter().map(|row| Culprit {
            site: row.site,
            amount: row.change.of(diff.sort),
        })))
    }
}

fn allowed(allowance: Allowance, baseline: i64) -> i64 {
    match allowance {
        Allowance::Amount(amount) => amount,
        // The margin keeps 7% of 100 from coming out just below 7.
        Allowance::Percent(percent) => (baseline as f64 * percent / 100.0 + ROUNDING_MARGIN) as i64,
    }
}

/// The advice for a profile that lacks a figure.
fn way_to_get(measure: Measure) -> &'static str {
    match measure {
        Measure::Fuel => "record it with --fuel, in a run that ends the same way twice",
        Measure::Lost => "record it with --leaks",
        Measure::Growth => {
            "pass --iterations, and record a profile with --leaks too, or have the program make one mark three times or more"
        }
        Measure::Unfreed => "record it under JavaScript without --no-js-stacks, or limit live",
        Measure::Forgotten => {
            "no object of wasm-bindgen or embind was seen, so limit unfreed or live"
        }
        _ => "take that limit out, or check a profile that has it",
    }
}

/// Keeps the sites that add to the figure, largest first.
fn ranked<'a>(culprits: impl Iterator<Item = Culprit<'a>>) -> Vec<Culprit<'a>> {
    let mut culprits: Vec<_> = culprits.filter(|culprit| culprit.amount > 0).collect();
    culprits.sort_unstable_by_key(|culprit| (-culprit.amount, culprit.site));
    culprits
}
