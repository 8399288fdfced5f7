//! Holds a profile against a budget.

use std::cell::OnceCell;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::Regex;
use rustc_hash::FxHashMap;

use super::Budget;
use super::limit::{Allowance, Limit, Scope, TestScope};
use super::matching::SamplesBelow;
use super::maximum::most_below;
use super::per_test::TestsThatRan;
use crate::analysis::diff::Diff;
use crate::analysis::holding::Holding;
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
    /// Present if `actual` is only a bound. The figure is at least this.
    pub at_least: Option<i64>,
    /// Present if a site's share of the peak is within the limit, and its own maximum, which is at
    /// least this, is not.
    pub own_maximum: Option<i64>,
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
    /// One for each limit, in the budget's order, apart from those of tests that did not pass.
    pub findings: Vec<Finding<'a>>,
    /// The run then does not pass, whatever the findings are.
    pub has_failed_test: bool,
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
            tests: OnceCell::new(),
        };
        if !budget.limited_tests().is_empty() {
            checker.vouch_for_tests()?;
        }
        let limits = budget.limits.iter().filter(|it| checker.can_judge(it));
        let findings = limits.map(|limit| checker.check(limit));
        Ok(Self {
            findings: findings.collect::<Result<_>>()?,
            has_failed_test: false,
        })
    }

    pub fn passes(&self) -> bool {
        !self.has_failed_test && self.failures().next().is_none()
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
    tests: OnceCell<TestsThatRan<'a>>,
}

impl<'a> Checker<'_, 'a> {
    fn check(&self, limit: &'a Limit) -> Result<Finding<'a>> {
        if let (Measure::Max, Some(pattern)) = (limit.measure, limit.scope.pattern()) {
            return self.check_maximum(limit, pattern);
        }
        if let (Measure::Max, Scope::Test(test)) = (limit.measure, &limit.scope) {
            return self.check_maximum_of_test(limit, test);
        }
        let measured = self.measure(limit.measure, self.profile, "the profile")?;
        match &limit.scope {
            Scope::Total => Ok(self.finding(limit, measured.total, &measured.shares)),
            Scope::Site(pattern) => self.check_site(limit, pattern, &measured.shares),
            Scope::Test(test) => {
                let own = SamplesBelow::test(self.profile, self.tests(), &test.name);
                let shares = measured.shares.only(|sample| own.contains(sample));
                Ok(self.finding(limit, shares.total(), &shares))
            }
            Scope::Increase => self.check_increase(limit, &measured),
        }
    }

    fn tests(&self) -> &TestsThatRan<'a> {
        self.tests.get_or_init(|| TestsThatRan::new(self.profile))
    }

    fn can_judge(&self, limit: &Limit) -> bool {
        let test = limit.scope.test_name();
        test.is_none_or(|name| self.tests().passed.contains(name))
    }

    fn vouch_for_tests(&self) -> Result<()> {
        let limited = self.budget.limited_tests();
        ensure!(
            !self.tests().passed.is_disjoint(&limited),
            "no test that the budget names has run and passed; memprofile summary --by test shows \
             the names"
        );
        ensure!(
            self.tests().are_told_apart(),
            "some allocations are in a test that cannot be named, so no test's limit can be vouched \
             for; build with debug information, as cargo memprofile test does"
        );
        Ok(())
    }

    fn finding(&self, limit: &'a Limit, actual: i64, shares: &Shares) -> Finding<'a> {
        Finding {
            limit,
            actual,
            allowed: allowed(limit.allowance, 0),
            baseline: None,
            culprits: self.largest_sites(limit.measure, shares),
            at_least: None,
            own_maximum: None,
        }
    }

    fn check_site(&self, limit: &'a Limit, pattern: &Regex, all: &Shares) -> Result<Finding<'a>> {
        let below = SamplesBelow::pattern(self.profile, pattern);
        let shares = all.only(|sample| below.contains(sample));
        let mut finding = self.finding(limit, shares.total(), &shares);
        if finding.fails() {
            return Ok(finding);
        }
        self.vouch_for(pattern, finding.allowed, |samples| {
            all.only(|sample| samples.contains(sample)).total()
        })?;
        if limit.measure == Measure::Peak && !self.has_maximum_for(pattern) {
            let least = most_below(self.profile, pattern, &below).map(|most| most.least_bytes);
            finding.own_maximum = least.filter(|&bytes| bytes > finding.allowed);
        }
        Ok(finding)
    }

    fn has_maximum_for(&self, pattern: &Regex) -> bool {
        self.budget.limits.iter().any(|limit| {
            let own_pattern = limit.scope.pattern().map(Regex::as_str);
            limit.measure == Measure::Max && own_pattern == Some(pattern.as_str())
        })
    }

    fn check_maximum(&self, limit: &'a Limit, pattern: &Regex) -> Result<Finding<'a>> {
        let below = SamplesBelow::pattern(self.profile, pattern);
        let finding = self.maximum_of(limit, pattern, &below)?;
        if !finding.fails() {
            self.vouch_for(pattern, finding.allowed, |samples| {
                most_below(self.profile, pattern, samples).map_or(0, |most| most.bytes)
            })?;
        }
        Ok(finding)
    }

    fn check_maximum_of_test(&self, limit: &'a Limit, test: &TestScope) -> Result<Finding<'a>> {
        let frames = test.frames.as_ref().expect("a test with max has a pattern");
        let own = SamplesBelow::test(self.profile, self.tests(), &test.name);
        let mut finding = self.maximum_of(limit, frames, &own)?;
        // A run watches the test together with what it prints, which can be the closer bound.
        let with_output = SamplesBelow::pattern(self.profile, frames);
        let watched = self.maximum_of(limit, frames, &with_output)?;
        finding.actual = finding.actual.min(watched.actual);
        Ok(finding)
    }

    fn maximum_of(
        &self,
        limit: &'a Limit,
        pattern: &Regex,
        samples: &SamplesBelow,
    ) -> Result<Finding<'a>> {
        let most = most_below(self.profile, pattern, samples).context(
            "the profile has no figure for max; record it again, from a guest whose frees are seen",
        )?;
        Ok(Finding {
            at_least: (!most.is_exact()).then_some(most.least_bytes),
            culprits: self.sites_that_held_most(samples),
            ..self.finding(limit, most.bytes, &Shares::default())
        })
    }

    /// Fails if frames that are not known may hide enough to pass a limit. `figure_of` gives the
    /// limited figure of a set of samples.
    fn vouch_for(
        &self,
        pattern: &Regex,
        allowed: i64,
        figure_of: impl Fn(&SamplesBelow) -> i64,
    ) -> Result<()> {
        ensure!(
            figure_of(&SamplesBelow::pattern_or_cut(self.profile, pattern)) <= allowed,
            "some stacks were cut and may have held \"{pattern}\", so its limit cannot be vouched \
             for; use a smaller input"
        );
        ensure!(
            figure_of(&SamplesBelow::pattern_or_unknown_caller(
                self.profile,
                pattern
            )) <= allowed,
            "some of JavaScript's frames were not captured and may have held \"{pattern}\", so its \
             limit cannot be vouched for; pass --all-js-stacks"
        );
        Ok(())
    }

    fn sites_that_held_most(&self, samples: &SamplesBelow) -> Vec<Culprit<'a>> {
        let site_of = |sample| self.attribution.charge(sample).site;
        let ids = self.profile.sample_ids().filter(|&id| samples.contains(id));
        let sites: Vec<_> = ids.map(site_of).unique().collect();
        let positions: FxHashMap<_, _> = sites.iter().copied().zip(0..).collect();
        let set_of = |sample| {
            samples
                .contains(sample)
                .then(|| positions[&site_of(sample)])
        };
        let holdings = Holding::of_sets(self.profile, sites.len(), set_of).unwrap_or_default();
        ranked(sites.iter().zip(holdings).map(|(&site, holding)| Culprit {
            site: self.attribution.site_place(site),
            amount: holding.most().bytes,
        }))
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
            at_least: None,
            own_maximum: None,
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
        Measure::Stack => "record it with --stack, from a guest that keeps a stack in its memory",
        Measure::Lost => "record it with --leaks",
        Measure::Growth => {
            "pass --iterations, and record a profile with --leaks too, or have the program make one mark three times or more"
        }
        Measure::Unfreed => "record it under JavaScript without --no-js-stacks, or limit live",
        Measure::Forgotten => {
            "no object of wasm-bindgen or embind was seen, so limit unfreed or live"
        }
        Measure::Peak => "take that limit out, and limit live if the module is Go's",
        _ => "take that limit out, or check a profile that has it",
    }
}

/// Keeps the sites that add to the figure, largest first.
fn ranked<'a>(culprits: impl Iterator<Item = Culprit<'a>>) -> Vec<Culprit<'a>> {
    let mut culprits: Vec<_> = culprits.filter(|culprit| culprit.amount > 0).collect();
    culprits.sort_unstable_by_key(|culprit| (-culprit.amount, culprit.site));
    culprits
}
