//! A first budget, from today's figures.

use anyhow::{Result, ensure};
use itertools::Itertools;
use regex::Regex;
use rustc_hash::FxHashMap;

use super::matching::SamplesBelow;
use super::maximum::most_below;
use super::per_test::TestsThatRan;
use crate::analysis::holding::Derived;
use crate::analysis::identity::stable_name;
use crate::analysis::measure::Measure;
use crate::analysis::summary::{Row, Summary};
use crate::analysis::{Grouping, ViewSettings};
use crate::profile::{PEAK_SPACE, Profile};
use crate::symbols::demangle;
use crate::toolchain::TestAnswer;

/// How many functions get a limit of their own.
const MOST_SITES: usize = 3;
/// A function gets none unless it has held more than the peak divided by this.
const PEAK_OVER_LEAST_MAXIMUM: i64 = 10;

const ABOUT_SITES: &str = "\n# The most that each function has live at once, as a saved profile bounds it. Keep up with renames.";

const EXAMPLES: &str = r#"
# Leaks have limits too: `lost = 0`, and with --iterations or marks `growth = 0`.

# A limit on all that is allocated in or below a function. A count of 0 forbids allocating there.
# [[site]]
# match = "parse"
# count = 1000

# A limit on the rise over --baseline, as a percentage or an amount.
# [increase]
# bytes = "5%"
"#;

/// The name and the size of each unit, largest first.
const UNITS: [(&str, u128); 3] = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

/// The text of a budget that leaves `headroom` percent above each total, or each test.
pub fn initial_budget(profile: &Profile, headroom: u32) -> Result<String> {
    let tests = TestsThatRan::new(profile);
    if tests.are_told_apart() && !tests.passed.is_empty() {
        let entries = test_entries(profile, &tests, headroom);
        return Ok(format!(
            "# Each limit is a measured figure plus {headroom}%.\n{entries}"
        ));
    }
    let lines: String = Measure::ALL
        .into_iter()
        .filter(|&measure| is_worth_a_limit(measure, profile))
        .filter_map(|measure| Some(limit_line(measure, measure.total(profile)?, headroom)))
        .collect();
    ensure!(
        !lines.is_empty(),
        "the profile has no figure that a budget can limit; pass a heap profile"
    );
    let mut sites = site_limits(profile, headroom);
    if !sites.is_empty() {
        sites.insert_str(0, ABOUT_SITES);
    }
    Ok(format!(
        "# Each limit is a measured figure plus {headroom}%.\n[total]\n{lines}{sites}{EXAMPLES}"
    ))
}

/// A total would fail whenever a test is added, so each test gets an entry in its place.
fn test_entries(profile: &Profile, tests: &TestsThatRan, headroom: u32) -> String {
    let mut totals = FxHashMap::<(&str, &str), i64>::default();
    let mut measures = Vec::new();
    for measure in [Measure::Bytes, Measure::Count, Measure::Live] {
        let Some(shares) = measure.shares(profile) else {
            continue;
        };
        measures.push(measure);
        for (sample, share) in shares.iter() {
            if let TestAnswer::Named(name) = tests.test_of(sample) {
                *totals.entry((name, measure.word())).or_default() += share as i64;
            }
        }
    }
    let mut text = String::new();
    for &name in &tests.passed {
        text += &format!("\n[[test]]\nname = {}\n", toml::Value::from(name));
        for &measure in &measures {
            let today = totals.get(&(name, measure.word())).copied();
            text += &limit_line(measure, today.unwrap_or(0), headroom);
        }
    }
    text
}

/// An entry with `max` for each of the functions that have held most.
fn site_limits(profile: &Profile, headroom: u32) -> String {
    let settings = ViewSettings::default().grouped_by(Grouping::Function);
    let by_maximum = Summary::new(profile, &settings.sorted_by(Derived::Max.word()));
    let (Ok(summary), true) = (by_maximum, is_worth_a_limit(Measure::Max, profile)) else {
        return String::new();
    };
    let least = summary.total(PEAK_SPACE).unwrap_or(0) / PEAK_OVER_LEAST_MAXIMUM;
    let is_large = |row: &&Row| row.holding.is_some_and(|it| it.most().bytes > least);
    let rows = summary.rows.iter().filter(is_large);
    // A limit on the peak already guards those that make it up.
    let rows = rows
        .filter(|row| row.is_own)
        .sorted_by_key(|row| is_mostly_in_peak(row, profile));
    let names = rows.map(|row| demangle(row.site.function));
    // An index, a marker or a closure's number would find nothing in the next build.
    let lasting = names.filter(|name| !name.contains('[') && stable_name(name) == *name);
    let entries = lasting
        .unique()
        .filter_map(|name| site_entry(profile, &name, headroom));
    entries.take(MOST_SITES).collect()
}

fn is_mostly_in_peak(row: &Row, profile: &Profile) -> bool {
    let at_peak = profile
        .type_index(PEAK_SPACE)
        .map_or(0, |it| row.values[it]);
    row.holding.is_some_and(|it| it.most().bytes / 2 < at_peak)
}

fn site_entry(profile: &Profile, function: &str, headroom: u32) -> Option<String> {
    let pattern = Regex::new(&format!("^{}$", regex::escape(function))).ok()?;
    let perhaps_below = [
        SamplesBelow::pattern_or_cut(profile, &pattern),
        SamplesBelow::pattern_or_unknown_caller(profile, &pattern),
    ];
    let bounds = perhaps_below.map(|samples| most_below(profile, &pattern, &samples));
    let today = bounds.into_iter().flatten().map(|most| most.bytes).max()?;
    Some(format!(
        "\n[[site]]\nmatch = {}\n{}",
        toml::Value::from(pattern.as_str()),
        limit_line(Measure::Max, today, headroom)
    ))
}

/// A figure that varies from run to run would fail a build by chance.
fn is_worth_a_limit(measure: Measure, profile: &Profile) -> bool {
    match measure {
        Measure::Temp => false,
        // Finalizers may run next time, even if they did not this time.
        Measure::Live => profile.script_objects().is_none(),
        _ => !(measure.varies_with_finalizers() && profile.has_finalized_blocks()),
    }
}

fn limit_line(measure: Measure, today: i64, headroom: u32) -> String {
    let today = today.max(0) as u128;
    let limit = (today * (100 + u128::from(headroom))).div_ceil(100);
    let value = if measure.is_size() {
        rounded_size(limit)
    } else {
        with_underscores(limit)
    };
    format!("{} = {value}\n", measure.word())
}

/// Rounds up, in the largest unit that leaves three digits.
fn rounded_size(bytes: u128) -> String {
    for (name, size) in UNITS {
        if bytes / size >= 100 {
            return format!("\"{} {name}\"", bytes.div_ceil(size));
        }
    }
    with_underscores(bytes)
}

fn with_underscores(number: u128) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{}_{:03}", with_underscores(number / 1000), number % 1000)
    }
}
