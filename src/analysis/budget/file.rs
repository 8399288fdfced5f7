//! Reads a budget file. Whatever could make a gate pass by accident is an error.

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;
use toml::{Table, Value};

use super::{Allowance, Budget, Limit, Measure, Scope};
use crate::quantity::{parse_count, parse_size};

pub const MAX_BUDGET_BYTES: u64 = 1 << 20;

impl Budget {
    pub fn parse(content: &[u8]) -> Result<Self> {
        let (text, _, _) = encoding_rs::UTF_8.decode(content);
        let file: Table = text.parse().map_err(|error| syntax_error(&text, &error))?;
        let (mut limits, mut suppressed) = (Vec::new(), Vec::new());
        for (key, value) in &file {
            match (key.as_str(), value) {
                ("total", Value::Table(table)) => {
                    limits.extend(read_limits(table, &Scope::Total).context("[total]")?)
                }
                ("increase", Value::Table(table)) => {
                    limits.extend(read_limits(table, &Scope::Increase).context("[increase]")?)
                }
                ("site", Value::Array(sites)) => {
                    for (number, site) in (1..).zip(sites) {
                        limits.extend(
                            read_site(site).with_context(|| format!("[[site]] number {number}"))?,
                        );
                    }
                }
                ("suppress", Value::Array(sites)) => {
                    for (number, site) in (1..).zip(sites) {
                        suppressed.push(
                            read_suppression(site)
                                .with_context(|| format!("[[suppress]] number {number}"))?,
                        );
                    }
                }
                ("site" | "suppress", _) => {
                    bail!("that heading takes double brackets; write [[{key}]]")
                }
                ("total" | "increase", _) => {
                    bail!("{key} is a heading with single brackets; write [{key}]")
                }
                _ => {
                    bail!("unknown key \"{key}\"; limits go under [total], [[site]] or [increase]")
                }
            }
        }
        ensure!(
            !limits.is_empty(),
            "the budget sets no limit; write one with: memprofile check --init"
        );
        Ok(Self { limits, suppressed })
    }
}

fn syntax_error(text: &str, error: &toml::de::Error) -> anyhow::Error {
    let before = error
        .span()
        .and_then(|span| text.get(..span.start))
        .unwrap_or_default();
    let number = before.matches('\n').count();
    let line = text.lines().nth(number).unwrap_or_default().trim();
    let advice = match line.split_once('=') {
        _ if error.message().contains("duplicate") => "keep one of them",
        _ if line.contains(['\u{a0}', '\r']) => {
            "retype the line, which has a no-break space or a stray carriage return"
        }
        Some((_, value)) if value.contains('\\') => {
            "put a pattern that has backslashes in 'single quotes'"
        }
        Some(_) => "write a value as 1000, or in straight quotes as \"24 MiB\" or \"5%\"",
        None => "write a heading such as [total], or key = value",
    };
    let shown: String = line.chars().take(80).collect();
    anyhow!(
        "line {} ({shown}) is not valid TOML: {}; {advice}",
        number + 1,
        error.message().trim()
    )
}

/// Returns the pattern and the other keys.
fn read_match(site: &Value) -> Result<(Regex, Table)> {
    let mut table = site
        .as_table()
        .context("it is not a table of keys")?
        .clone();
    let pattern = table.remove("match");
    let pattern = pattern
        .as_ref()
        .and_then(Value::as_str)
        .filter(|pattern| !pattern.is_empty());
    let pattern = pattern.context("it names no function; add match = \"NAME\"")?;
    let pattern = Regex::new(pattern).map_err(|error| {
        let cause = error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
        anyhow!("match = \"{pattern}\" is not a regular expression: {cause}; put \\ before a literal bracket")
    })?;
    Ok((pattern, table))
}

fn read_suppression(site: &Value) -> Result<Regex> {
    let (pattern, rest) = read_match(site)?;
    rest.keys().next().map_or(Ok(pattern), |key| {
        Err(anyhow!("unknown key \"{key}\"; it takes only match"))
    })
}

fn read_site(site: &Value) -> Result<Vec<Limit>> {
    let (pattern, table) = read_match(site)?;
    ensure!(
        !table.is_empty(),
        "it sets no limit; add one, such as count = 0"
    );
    read_limits(&table, &Scope::Site(pattern))
}

fn read_limits(table: &Table, scope: &Scope) -> Result<Vec<Limit>> {
    let measures = || {
        Measure::ALL
            .into_iter()
            .filter(|measure| scope.pattern().is_none() || measure.has_sites())
    };
    let limit = |(key, value): (&String, &Value)| {
        let Some(measure) = measures().find(|measure| measure.word() == key) else {
            bail!(
                "unknown key \"{key}\"; use {}",
                measures().map(Measure::word).collect::<Vec<_>>().join(", ")
            );
        };
        let allowance =
            read_allowance(value, measure, scope).with_context(|| format!("{key} = {value}"))?;
        Ok(Limit {
            scope: scope.clone(),
            measure,
            allowance,
        })
    };
    let mut limits = table.iter().map(limit).collect::<Result<Vec<_>>>()?;
    limits.sort_by_key(|limit| limit.measure as usize);
    Ok(limits)
}

fn read_allowance(value: &Value, measure: Measure, scope: &Scope) -> Result<Allowance> {
    let text = match value {
        Value::String(text) => text.trim().trim_start_matches('+').to_owned(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        _ => bail!("expected a number, or a size in quotes"),
    };
    ensure!(!text.starts_with('-'), "a limit cannot be below zero");
    if let Some(percent) = text.strip_suffix('%') {
        ensure!(
            matches!(scope, Scope::Increase),
            "a percentage needs a baseline; move it under [increase]"
        );
        let percent = percent
            .trim()
            .parse()
            .ok()
            .filter(|percent: &f64| percent.is_finite());
        return Ok(Allowance::Percent(
            percent.context("expected a percentage such as \"5%\" or \"0.5%\"")?,
        ));
    }
    let amount = if measure.unit() == "bytes" {
        parse_size(&text)?
    } else {
        parse_count(&text)?
    };
    Ok(Allowance::Amount(amount as i64))
}
