//! Holds a profile against a budget.

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::{Allowance, Budget, Limit, Measure, Scope, whole};
use crate::analysis::diff::Diff;
use crate::analysis::summary::{Grouping, ViewSettings};
use crate::profile::attribution::{Attribution, Place, Rules};
use crate::profile::{CUT_FRAME, PEAK_SPACE, Profile};
use crate::symbols::demangle;

/// A line that is responsible for a limit being passed.
pub struct Culprit<'a> {
    pub site: Place<'a>,
    pub amount: i64,
}

pub struct Finding<'a> {
    pub limit: &'a Limit,
    /// For an increase, the rise.
    pub actual: i64,
    pub allowed: i64,
    pub baseline: Option<i64>,
    /// Largest first.
    pub culprits: Vec<Culprit<'a>>,
}

impl Finding<'_> {
    pub fn fails(&self) -> bool {
        self.actual > self.allowed
    }
}

pub struct Verdict<'a> {
    pub findings: Vec<Finding<'a>>,
}

/// Refuses a run whose figures are low because it did not do all its work, or was not all seen.
pub fn ensure_run_counts(
    profile: &Profile,
    expected_status: i32,
    accepts_incomplete: bool,
) -> Result<()> {
    let Some(run) = &profile.run else {
        return Ok(());
    };
    ensure!(
        !run.is_cut_short(),
        "the guest {}, so its figures prove nothing; make it run to the end",
        run.outcome()
    );
    let status = run.ending().exit_status();
    ensure!(
        status == expected_status || status < 0 && i32::from(status as u8) == expected_status,
        "the guest ended with status {status}, not {expected_status}; if that is as it should be, pass --expect-status {status}"
    );
    if let Some(doubt) = run.doubts.first().filter(|_| !accepts_incomplete) {
        bail!(
            "the figures are incomplete: {doubt}. To go by them all the same, pass --accept-incomplete"
        );
    }
    Ok(())
}

impl<'a> Verdict<'a> {
    pub fn new(
        budget: &'a Budget,
        profile: &'a Profile,
        baseline: Option<&'a Profile>,
        rules: &Rules,
    ) -> Result<Self> {
        let attribution = Attribution::new(profile, rules);
        let finding = |limit: &'a Limit| {
            let (total, shares) = measure(budget, profile, limit.measure, "the profile")?;
            let mut finding = Finding {
                limit,
                actual: total,
                allowed: 0,
                baseline: None,
                culprits: Vec::new(),
            };
            match &limit.scope {
                Scope::Total => finding.culprits = culprits(&attribution, &shares),
                Scope::Site(pattern) => {
                    let below = only(
                        &shares,
                        &samples_below(profile, &matching_functions(profile, pattern)),
                        true,
                    );
                    (finding.actual, finding.culprits) =
                        (whole(below.iter().sum()), culprits(&attribution, &below));
                }
                Scope::Increase => {
                    let baseline =
                        baseline.context("[increase] needs a baseline; pass --baseline")?;
                    let (before, _) = measure(budget, baseline, limit.measure, "the baseline")?;
                    (finding.actual, finding.baseline) =
                        (total.saturating_sub(before), Some(before));
                    let compared = limit
                        .measure
                        .sample_type()
                        .or((limit.measure == Measure::Memory).then_some(PEAK_SPACE));
                    let grown = compared.and_then(|name| growers(baseline, profile, name, rules));
                    finding.culprits = grown.unwrap_or_else(|| culprits(&attribution, &shares));
                }
            }
            finding.allowed = match limit.allowance {
                Allowance::Amount(amount) => amount,
                // The small margin keeps 7% of 100 from coming out just below 7.
                Allowance::Percent(percent) => {
                    (finding.baseline.unwrap_or(0) as f64 * percent / 100.0 + 1e-6) as i64
                }
            };
            ensure_no_cut_hides_a_failure(profile, &finding, &shares)?;
            Ok(finding)
        };
        Ok(Self {
            findings: budget.limits.iter().map(finding).collect::<Result<_>>()?,
        })
    }

    pub fn failures(&self) -> impl Iterator<Item = &Finding<'a>> {
        self.findings.iter().filter(|finding| finding.fails())
    }
}

/// The figure, and each sample's share in it where samples have one.
fn measure(
    budget: &Budget,
    profile: &Profile,
    measure: Measure,
    which: &str,
) -> Result<(i64, Vec<f64>)> {
    let way_out = match measure {
        Measure::Fuel => "record it with --fuel, in a run that ends the same way twice",
        Measure::Lost => "record it with --leaks",
        Measure::Growth => "pass --iterations, and record a profile with --leaks too",
        _ => "take that limit out, or check a profile that has it",
    };
    let total = measure
        .total(profile)
        .with_context(|| format!("{which} has no figure for {}; {way_out}", measure.word()))?;
    let mut shares = measure.by_sample(profile).unwrap_or_default();
    if !measure.needs_scan() {
        return Ok((total, shares));
    }
    let is_partial = profile.leaks().is_some_and(|leaks| leaks.partial);
    ensure!(
        !is_partial,
        "the leak scan of {which} was stopped; let it run to the end"
    );
    for pattern in &budget.suppressed {
        shares = only(
            &shares,
            &samples_below(profile, &matching_functions(profile, pattern)),
            false,
        );
    }
    Ok((whole(shares.iter().sum()), shares))
}

pub fn matching_functions(profile: &Profile, pattern: &Regex) -> Vec<bool> {
    profile
        .functions
        .iter()
        .map(|function| pattern.is_match(&demangle(&function.name)))
        .collect()
}

/// For each sample, whether its stack holds one of the functions.
fn samples_below(profile: &Profile, functions: &[bool]) -> Vec<bool> {
    let mut below = vec![false];
    for stack in &profile.stacks[1..] {
        let lines = &profile.locations[stack.location.index()].lines;
        below.push(
            below[stack.parent.index()]
                || lines.iter().any(|line| functions[line.function.index()]),
        );
    }
    profile
        .samples
        .iter()
        .map(|sample| below[sample.stack.index()])
        .collect()
}

/// The shares of the samples whose mark is `wanted`, and zero for the rest.
fn only(shares: &[f64], marks: &[bool], wanted: bool) -> Vec<f64> {
    shares
        .iter()
        .zip(marks)
        .map(|(&share, &mark)| if mark == wanted { share } else { 0.0 })
        .collect()
}

fn ensure_no_cut_hides_a_failure(
    profile: &Profile,
    finding: &Finding,
    shares: &[f64],
) -> Result<()> {
    let Some(pattern) = finding.limit.scope.pattern().filter(|_| !finding.fails()) else {
        return Ok(());
    };
    let mut may_match = matching_functions(profile, pattern);
    may_match
        .iter_mut()
        .zip(&profile.functions)
        .for_each(|(matches, function)| *matches |= function.name == CUT_FRAME);
    ensure!(
        whole(
            only(shares, &samples_below(profile, &may_match), true)
                .iter()
                .sum()
        ) <= finding.allowed,
        "some stacks were cut and may have held \"{pattern}\", so its limit cannot be vouched for; use a smaller input"
    );
    Ok(())
}

fn culprits<'a>(attribution: &Attribution<'a>, shares: &[f64]) -> Vec<Culprit<'a>> {
    let mut by_site = FxHashMap::<_, f64>::default();
    for (sample, share) in (0..).zip(shares) {
        *by_site
            .entry(attribution.charge(crate::profile::SampleId(sample)).site)
            .or_default() += share;
    }
    ranked(by_site.into_iter().map(|(site, amount)| Culprit {
        site: attribution.site_place(site),
        amount: whole(amount),
    }))
}

fn growers<'a>(
    baseline: &'a Profile,
    profile: &'a Profile,
    sample_type: &str,
    rules: &Rules,
) -> Option<Vec<Culprit<'a>>> {
    let settings = ViewSettings {
        rules: rules.clone(),
        sort: Some(sample_type.to_owned()),
        by: Grouping::Function,
    };
    let diff = Diff::new(baseline, profile, &settings).ok()?;
    Some(ranked(diff.rows.iter().map(|row| Culprit {
        site: row.site,
        amount: row.change.of(diff.sort),
    })))
}

fn ranked<'a>(culprits: impl Iterator<Item = Culprit<'a>>) -> Vec<Culprit<'a>> {
    let mut culprits: Vec<_> = culprits.filter(|culprit| culprit.amount > 0).collect();
    culprits.sort_unstable_by_key(|culprit| (-culprit.amount, culprit.site));
    culprits
}
