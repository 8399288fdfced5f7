//! Figures as people read them.

use bytesize::ByteSize;

pub fn bytes(value: i64) -> String {
    format!(
        "{}{}",
        if value < 0 { "-" } else { "" },
        ByteSize(value.unsigned_abs())
    )
}

pub fn count(value: i64) -> String {
    let digits = value.unsigned_abs().to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    format!("{}{}", if value < 0 { "-" } else { "" }, groups.join(","))
}

pub fn counted(number: i64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        count(number),
        if number == 1 { "" } else { "s" }
    )
}

/// A value in one of pprof's units.
pub fn amount(value: i64, unit: &str) -> String {
    let nanoseconds_each = match unit {
        "bytes" => return bytes(value),
        "nanoseconds" => 1.0,
        "microseconds" => 1e3,
        "milliseconds" => 1e6,
        "seconds" => 1e9,
        _ => return count(value),
    };
    let time = std::time::Duration::try_from_secs_f64(
        value.unsigned_abs() as f64 * nanoseconds_each / 1e9,
    );
    time.map_or_else(
        |_| count(value),
        |time| format!("{}{time:.2?}", if value < 0 { "-" } else { "" }),
    )
}

/// A share that is neither nothing nor all is never rounded to look so.
pub fn percent(share: f64) -> String {
    match share {
        _ if !share.is_finite() => String::new(),
        _ if share > 0.0 && share < 0.0005 => "<0.1%".to_owned(),
        _ if (0.9995..1.0).contains(&share) => ">99.9%".to_owned(),
        _ => format!("{:.1}%", share * 100.0),
    }
}

/// A change, with its sign.
pub fn signed(change: i64, unit: &str) -> String {
    format!(
        "{}{}",
        if change > 0 { "+" } else { "" },
        amount(change, unit)
    )
}

/// A change as a percentage of what was there before.
pub fn relative(change: i64, before: i64) -> String {
    match (change as f64 / before as f64).abs() {
        share if !share.is_finite() => "new".to_owned(),
        // One significant digit shows that a tiny change is not zero.
        share if share < 0.0005 => {
            format!(
                "{:+.*}%",
                (-share.log10()).ceil() as usize - 2,
                share.copysign(change as f64) * 100.0
            )
        }
        share => format!(
            "{}{}",
            if change > 0 { "+" } else { "-" },
            percent(share).trim_start_matches('>')
        ),
    }
}

/// The first names, and how many more there are.
pub fn listed(names: &[&str], most: usize) -> String {
    match names.split_at(names.len().min(most)) {
        (shown, []) => shown.join(", "),
        (shown, rest) => format!("{} and {} more", shown.join(", "), rest.len()),
    }
}
