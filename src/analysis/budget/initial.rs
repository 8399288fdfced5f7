//! A first budget, from today's figures.

use anyhow::{Result, ensure};

use crate::analysis::measure::Measure;
use crate::profile::Profile;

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

/// The text of a budget that leaves `headroom` percent above each total.
pub fn initial_budget(profile: &Profile, headroom: u32) -> Result<String> {
    let lines: String = Measure::ALL
        .into_iter()
        .filter(|&measure| is_worth_a_limit(measure, profile))
        .filter_map(|measure| limit_line(measure, profile, headroom))
        .collect();
    ensure!(
        !lines.is_empty(),
        "the profile has no figure that a budget can limit; pass a heap profile"
    );
    Ok(format!(
        "# Each limit is a measured figure plus {headroom}%.\n[total]\n{lines}{EXAMPLES}"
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

/// Gives nothing if the profile lacks the figure.
fn limit_line(measure: Measure, profile: &Profile, headroom: u32) -> Option<String> {
    let today = measure.total(profile)?.max(0) as u128;
    let limit = (today * (100 + u128::from(headroom))).div_ceil(100);
    let value = if measure.is_size() {
        rounded_size(limit)
    } else {
        with_underscores(limit)
    };
    Some(format!("{} = {value}\n", measure.word()))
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
