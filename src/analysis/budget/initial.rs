//! A first budget, from today's figures.

use anyhow::{Result, ensure};

use super::Measure;
use crate::profile::Profile;

const EXAMPLES: &str = r#"
# Leaks have limits too: `lost = 0`, and with --iterations `growth = 0`.

# A limit on all that is allocated in or below a function. A count of 0 forbids allocating there.
# [[site]]
# match = "parse"
# count = 1000

# A limit on the rise over --baseline, as a percentage or an amount.
# [increase]
# bytes = "5%"
"#;

/// The text of a budget that leaves `headroom` percent above each total.
pub fn initial_budget(profile: &Profile, headroom: u32) -> Result<String> {
    let line = |measure: Measure| {
        let today = measure
            .total(profile)
            .filter(|_| measure != Measure::Temp)?
            .max(0) as u128;
        let limit = (today * (100 + u128::from(headroom))).div_ceil(100);
        let value = if measure.unit() == "bytes" {
            rounded_size(limit)
        } else {
            grouped(limit)
        };
        Some(format!("{} = {value}\n", measure.word()))
    };
    let lines: String = Measure::ALL.into_iter().filter_map(line).collect();
    ensure!(
        !lines.is_empty(),
        "the profile has no figure that a budget can limit; pass a heap profile"
    );
    Ok(format!(
        "# Each limit is a measured figure plus {headroom}%.\n[total]\n{lines}{EXAMPLES}"
    ))
}

/// Rounds up, in the largest unit that leaves three digits.
fn rounded_size(bytes: u128) -> String {
    let unit = [("GiB", 30), ("MiB", 20), ("KiB", 10)]
        .into_iter()
        .find(|(_, bits)| bytes >> bits >= 100);
    unit.map_or_else(
        || grouped(bytes),
        |(name, bits)| format!("\"{} {name}\"", bytes.div_ceil(1 << bits)),
    )
}

fn grouped(number: u128) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{}_{:03}", grouped(number / 1000), number % 1000)
    }
}
