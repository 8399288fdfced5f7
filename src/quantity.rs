//! Sizes, counts and times as people type them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

/// Well above any real figure, and safe to add to another.
const LARGEST: u64 = 1 << 61;

/// Reads a size. `24 MiB` is binary, `24MB` and `3kb` are decimal, and a bare number is bytes.
pub fn parse_size(text: &str) -> Result<u64> {
    let number = text
        .trim()
        .trim_end_matches("bytes")
        .trim_end_matches("byte");
    parse_number(number).context(
        "expected a size such as 1000, 3kB or 24 MiB, with a point for decimals and no commas",
    )
}

/// Reads a count such as `500_000`, `500k` or `1.5M`.
pub fn parse_count(text: &str) -> Result<u64> {
    ensure!(
        !text.contains(['b', 'B', 'i']),
        "this is a number of things, not a size; write it as 500_000 or 500k"
    );
    parse_number(text).context("expected a whole number such as 500_000 or 500k, with no commas")
}

/// Reads a time such as `30s`, `500ms` or `2m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    parse_seconds(text)
        .or_else(|| humantime::parse_duration(text).ok())
        .filter(|duration| !duration.is_zero())
        .context("expected a time above zero, such as 30s, 500ms or 2m")
}

fn parse_seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

/// A number with an optional multiplier. Underscores and spaces are passed over.
fn parse_number(text: &str) -> Option<u64> {
    let text: String = text
        .chars()
        .filter(|&character| character != '_' && !character.is_whitespace())
        .collect();
    if is_fraction_without_multiplier(&text) {
        return None;
    }
    let number = match text.parse::<ByteSize>() {
        Ok(ByteSize(number)) => number,
        Err(_) => text.parse().ok()?,
    };
    (number <= LARGEST).then_some(number)
}

/// Such a number is refused, since `1.500` may be meant as fifteen hundred.
fn is_fraction_without_multiplier(text: &str) -> bool {
    let without_unit = text.trim_end_matches(['b', 'B']);
    text.contains('.') && without_unit.ends_with(|last: char| last.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_counts_are_read_as_typed_or_refused() {
        for (text, bytes) in [
            ("24 MiB", 24 << 20),
            ("24MB", 24_000_000),
            ("3kb", 3000),
            ("1_000", 1000),
            ("1.5\u{a0}kib", 1536),
            ("7 bytes", 7),
        ] {
            assert_eq!(parse_size(text).unwrap(), bytes, "{text}");
        }
        assert_eq!(parse_count("1.5M").unwrap(), 1_500_000);
        for text in [
            "",
            "1,5 MB",
            "1.500",
            "lots",
            "-1",
            "99999999 PB",
            "NaN",
            "inf",
        ] {
            assert!(parse_size(text).is_err(), "{text}");
        }
        assert!(parse_count("3 MiB").is_err());
    }
}
