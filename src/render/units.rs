//! Figures as people read them.

use std::time::Duration;

use bytesize::ByteSize;

/// A smaller share would be rounded to 0.0%.
const LEAST_SHARE: f64 = 0.0005;
/// A share from here on would be rounded to 100.0%.
const NEARLY_ALL: f64 = 0.9995;

fn minus_sign(value: i64) -> &'static str {
    if value < 0 { "-" } else { "" }
}

/// Such as `1.5 MiB`.
pub fn bytes(value: i64) -> String {
    format!("{}{}", minus_sign(value), ByteSize(value.unsigned_abs()))
}

/// As [`bytes`], for a figure that cannot be negative.
pub fn size(value: u64) -> String {
    ByteSize(value).to_string()
}

/// Such as `12,345`.
pub fn count(value: i64) -> String {
    format!("{}{}", minus_sign(value), number(value.unsigned_abs()))
}

/// As [`count`], for a figure that cannot be negative.
pub fn number(value: u64) -> String {
    let digits = value.to_string();
    let mut text = String::new();
    for (position, digit) in digits.char_indices() {
        let digits_left = digits.len() - position;
        if position > 0 && digits_left.is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Such as `1 block` or `2 blocks`.
pub fn counted(number: i64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count(number))
}

/// As [`counted`], for a figure that cannot be negative.
pub fn how_many(number: u64, noun: &str) -> String {
    counted(number.try_into().unwrap_or(i64::MAX), noun)
}

/// A value in one of pprof's units. A unit that is not known is taken for a count.
pub fn amount(value: i64, unit: &str) -> String {
    match unit {
        "bytes" => bytes(value),
        "nanoseconds" => time(value, 1.0),
        "microseconds" => time(value, 1e3),
        "milliseconds" => time(value, 1e6),
        "seconds" => time(value, 1e9),
        _ => count(value),
    }
}

fn time(value: i64, nanoseconds_each: f64) -> String {
    let seconds = value.unsigned_abs() as f64 * nanoseconds_each / 1e9;
    match Duration::try_from_secs_f64(seconds) {
        Ok(duration) => format!("{}{duration:.2?}", minus_sign(value)),
        Err(_) => count(value),
    }
}

/// A change in one of pprof's units, with its sign.
pub fn signed(change: i64, unit: &str) -> String {
    let plus_sign = if change > 0 { "+" } else { "" };
    format!("{plus_sign}{}", amount(change, unit))
}

/// A share that is neither nothing nor all is never rounded to look so. Empty for a share of zero
/// things.
pub fn percent(share: f64) -> String {
    if !share.is_finite() {
        String::new()
    } else if share > 0.0 && share < LEAST_SHARE {
        "<0.1%".to_owned()
    } else if (NEARLY_ALL..1.0).contains(&share) {
        ">99.9%".to_owned()
    } else {
        format!("{:.1}%", share * 100.0)
    }
}

/// A change as a percentage of what was there before. The change must not be zero.
pub fn relative(change: i64, before: i64) -> String {
    let share = (change as f64 / before as f64).abs();
    if !share.is_finite() {
        return "new".to_owned();
    }
    let sign = if change > 0 { "+" } else { "-" };
    if share < LEAST_SHARE {
        // One significant digit shows that a tiny change is not zero.
        let decimals = (-share.log10()).ceil() as usize - 2;
        return format!("{sign}{:.decimals$}%", share * 100.0);
    }
    format!("{sign}{}", percent(share).trim_start_matches('>'))
}

/// The first `most` names, and how many more there are.
pub fn listed(names: &[&str], most: usize) -> String {
    if names.len() <= most {
        return names.join(", ");
    }
    let shown = names[..most].join(", ");
    format!("{shown} and {} more", names.len() - most)
}
