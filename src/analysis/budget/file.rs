//! Reads a budget file. Whatever could make a gate pass by accident is an error.

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;
use toml::{Table, Value};

use super::Budget;
use super::limit::{Allowance, Limit, Scope, TestScope};
use super::patterns::Patterns;
use crate::analysis::measure::Measure;
use crate::quantity::{parse_count, parse_size};

/// The largest budget file that is read.
pub const MAX_BUDGET_BYTES: u64 = 1 << 20;
/// How much of a faulty line an error repeats, in characters.
const LONGEST_QUOTE: usize = 80;

impl Budget {
    /// Reads TOML. A byte order mark may name another encoding than UTF-8.
    pub fn parse(content: &[u8]) -> Result<Self> {
        let (text, _, _) = encoding_rs::UTF_8.decode(content);
        let file: Table = text.parse().map_err(|error| syntax_error(&text, &error))?;
        let mut budget = Self {
            limits: Vec::new(),
            suppressed: Vec::new(),
        };
        let mut patterns = Patterns::default();
        for (heading, content) in &file {
            budget.add_section(heading, content, &mut patterns)?;
        }
        ensure!(
            !budget.limits.is_empty(),
            "the budget sets no limit; write one with: memprofile check --init"
        );
        Ok(budget)
    }

    fn add_section(
        &mut self,
        heading: &str,
        content: &Value,
        patterns: &mut Patterns,
    ) -> Result<()> {
        match (heading, content) {
            ("total", Value::Table(table)) => {
                let limits = read_limits(table, &Scope::Total).context("[total]")?;
                self.limits.extend(limits);
            }
            ("increase", Value::Table(table)) => {
                let limits = read_limits(table, &Scope::Increase).context("[increase]")?;
                self.limits.extend(limits);
            }
            ("site", Value::Array(entries)) => {
                for (number, entry) in (1..).zip(entries) {
                    let limits = read_site(entry, patterns)
                        .with_context(|| format!("[[site]] number {number}"))?;
                    self.limits.extend(limits);
                }
            }
            ("test", Value::Array(entries)) => {
                for (number, entry) in (1..).zip(entries) {
                    let limits = read_test(entry, patterns)
                        .with_context(|| format!("[[test]] number {number}"))?;
                    self.limits.extend(limits);
                }
            }
            ("suppress", Value::Array(entries)) => {
                for (number, entry) in (1..).zip(entries) {
                    let pattern = read_suppression(entry, patterns)
                        .with_context(|| format!("[[suppress]] number {number}"))?;
                    self.suppressed.push(pattern);
                }
            }
            ("site" | "test" | "suppress", _) => {
                bail!("that heading takes double brackets; write [[{heading}]]")
            }
            ("total" | "increase", _) => {
                bail!("{heading} is a heading with single brackets; write [{heading}]")
            }
            _ => {
                bail!(
                    "unknown key \"{heading}\"; limits go under [total], [[site]], [[test]] or [increase]"
                )
            }
        }
        Ok(())
    }
}

fn syntax_error(text: &str, error: &toml::de::Error) -> anyhow::Error {
    let text_before = error.span().and_then(|span| text.get(..span.start));
    let lines_before = text_before.unwrap_or_default().matches('\n').count();
    let line = text.lines().nth(lines_before).unwrap_or_default().trim();
    let quote: String = line.chars().take(LONGEST_QUOTE).collect();
    anyhow!(
        "line {} ({quote}) is not valid TOML: {}; {}",
        lines_before + 1,
        error.message().trim(),
        syntax_advice(line, error)
    )
}

fn syntax_advice(line: &str, error: &toml::de::Error) -> &'static str {
    // The parser tells the kind of an error only in words.
    if error.message().contains("duplicate") {
        return "keep one of them";
    }
    if line.contains(['\u{a0}', '\r']) {
        return "retype the line, which has a no-break space or a stray carriage return";
    }
    match line.split_once('=') {
        Some((_, value)) if value.contains('\\') => {
            "put a pattern that has backslashes in 'single quotes'"
        }
        Some(_) => "write a value as 1000, or in straight quotes as \"24 MiB\" or \"5%\"",
        None => "write a heading such as [total], or key = value",
    }
}

/// An entry of `[[site]]` or `[[suppress]]`.
struct MatchEntry {
    pattern: Regex,
    other_keys: Table,
}

impl MatchEntry {
    fn read(entry: &Value, patterns: &mut Patterns) -> Result<Self> {
        let table = entry.as_table().context("it is not a table of keys")?;
        let mut other_keys = table.clone();
        let pattern = match other_keys.remove("match") {
            Some(Value::String(text)) if !text.is_empty() => patterns.compile(&text)?,
            _ => bail!("it names no function; add match = \"NAME\""),
        };
        Ok(Self {
            pattern,
            other_keys,
        })
    }
}

fn read_suppression(entry: &Value, patterns: &mut Patterns) -> Result<Regex> {
    let entry = MatchEntry::read(entry, patterns)?;
    if let Some(key) = entry.other_keys.keys().next() {
        bail!("unknown key \"{key}\"; it takes only match");
    }
    Ok(entry.pattern)
}

fn read_site(entry: &Value, patterns: &mut Patterns) -> Result<Vec<Limit>> {
    let entry = MatchEntry::read(entry, patterns)?;
    ensure!(
        !entry.other_keys.is_empty(),
        "it sets no limit; add one, such as count = 0"
    );
    read_limits(&entry.other_keys, &Scope::Site(entry.pattern))
}

fn read_test(entry: &Value, patterns: &mut Patterns) -> Result<Vec<Limit>> {
    let table = entry.as_table().context("it is not a table of keys")?;
    let mut limits = table.clone();
    let name = match limits.remove("name") {
        Some(Value::String(name)) if !name.is_empty() => name,
        _ => bail!("it names no test; add name = \"NAME\", as --by test shows it"),
    };
    ensure!(
        !limits.is_empty(),
        "it sets no limit; add one, such as count = 0"
    );
    let has_maximum = limits.contains_key(Measure::Max.word());
    let own_frames = || patterns.compile(&format!("(^|<){}($|::|[.])", regex::escape(&name)));
    let frames = has_maximum.then(own_frames).transpose()?;
    read_limits(&limits, &Scope::Test(TestScope { name, frames }))
}

/// The limits come in the order of [`Measure::ALL`].
fn read_limits(table: &Table, scope: &Scope) -> Result<Vec<Limit>> {
    let mut limits = Vec::new();
    for (key, value) in table {
        let measure = find_measure(key, scope)?;
        let allowance =
            read_allowance(value, measure, scope).with_context(|| format!("{key} = {value}"))?;
        limits.push(Limit {
            scope: scope.clone(),
            measure,
            allowance,
        });
    }
    limits.sort_by_key(|limit| limit.measure);
    Ok(limits)
}

fn find_measure(key: &str, scope: &Scope) -> Result<Measure> {
    let mut choices = Measure::ALL.to_vec();
    if matches!(scope, Scope::Site(_)) {
        choices.retain(|measure| measure.has_sites());
    } else if matches!(scope, Scope::Test(_)) {
        ensure!(
            key != Measure::Peak.word(),
            "the peak is that of all tests; for the most that this one holds, write max"
        );
        choices.retain(|&measure| measure.has_sites() && measure != Measure::Peak);
    } else {
        ensure!(
            key != Measure::Max.word(),
            "max is a site's own; move it under [[site]], or limit peak here"
        );
        choices.retain(|measure| measure.has_total());
    }
    if let Some(&found) = choices.iter().find(|measure| measure.word() == key) {
        return Ok(found);
    }
    let words: Vec<_> = choices.into_iter().map(Measure::word).collect();
    bail!("unknown key \"{key}\"; use {}", words.join(", "))
}

fn read_allowance(value: &Value, measure: Measure, scope: &Scope) -> Result<Allowance> {
    let text = match value {
        Value::String(text) => text.trim().trim_start_matches('+').to_owned(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        _ => bail!("expected a number, or a size in quotes"),
    };
    ensure!(!text.starts_with('-'), "a limit cannot be below zero");
    if let Some(number) = text.strip_suffix('%') {
        ensure!(
            matches!(scope, Scope::Increase),
            "a percentage needs a baseline; move it under [increase]"
        );
        return match number.trim().parse::<f64>() {
            Ok(percent) if percent.is_finite() => Ok(Allowance::Percent(percent)),
            _ => bail!("expected a percentage such as \"5%\" or \"0.5%\""),
        };
    }
    let amount = if measure.is_size() {
        parse_size(&text)?
    } else {
        parse_count(&text)?
    };
    Ok(Allowance::Amount(amount as i64))
}
