//! Sizes, counts and times as people type them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

/// Well above any real figure, and safe to add to another.
const LARGEST: u64 = 1 << 61;

/// `24 MiB` is binary, `24MB` and `3kb` are decimal, and a bare number is bytes.
pub fn parse_size(text: &str) -> Result<u64> {
    let number = text
        .trim()
        .trim_end_matches("bytes")
        .trim_end_matches("byte");
    parse(number).context(
        "expected a size such as 1000, 3kB or 24 MiB, with a point for decimals and no commas",
    )
}

/// `500_000`, `500k` or `1.5M`.
pub fn parse_count(text: &str) -> Result<u64> {
    ensure!(
        !text.contains(['b', 'B', 'i']),
        "this is a number of things, not a size; write it as 500_000 or 500k"
    );
    parse(text).context("expected a whole number such as 500_000 or 500k, with no commas")
}

fn parse(text: &str) -> Option<u64> {
    let text: String = text
        .chars()
        .filter(|&character| character != '_' && !character.is_whitespace())
        .collect();
    // A bare `1.500` may be meant as fifteen hundred.
    let is_bare_fraction = text.contains('.')
        && text
            .trim_end_matches(['b', 'B'])
            .ends_with(|last: char| last.is_ascii_digit());
    let size = text
        .parse::<ByteSize>()
        .ok()
        .map(|size| size.0)
        .or_else(|| text.parse().ok());
    size.filter(|&size| size <= LARGEST && !is_bare_fraction)
}

/// `30s`, `500ms` or `2m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let seconds = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .context("expected a time above zero, such as 30s, 500ms or 2m")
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
