//! A row's own maximum and its blocks' lifetime, which summaries and diffs both show.

use serde_json::{Value, json};

use super::{Span, Style, units};
use crate::analysis::holding::{Derived, Holding};

const AT_MOST: &str = "≤ ";

/// Empty for the lifetime of blocks of which none was freed.
pub fn figure(derived: Derived, holding: &Holding) -> String {
    let bytes = units::bytes(derived.of(holding));
    match derived {
        Derived::Max if !holding.most().is_exact() => format!("{AT_MOST}{bytes}"),
        Derived::Lifetime if holding.mean_age().is_none() => String::new(),
        Derived::Max | Derived::Lifetime => bytes,
    }
}

/// Explains the sign of a bound. Gives nothing if no holding has one.
pub fn note_on_bounds(mut holdings: impl Iterator<Item = Holding>) -> Option<Vec<Span>> {
    let text = "≤ marks a row with several lines, instances or parts of a line, which need not have \
                been at their highest together";
    let has_bound = holdings.any(|holding| !holding.most().is_exact());
    has_bound.then(|| vec![Style::Faint.of("Note: "), text.into()])
}

/// Null where the profile has no such figures.
pub fn max_json(holding: Option<&Holding>) -> Value {
    let most = holding.map(Holding::most);
    most.map_or(Value::Null, |most| {
        json!({
            "objects": most.objects,
            "bytes": most.bytes,
            "exact": most.is_exact(),
            "least_bytes": most.least_bytes,
        })
    })
}

/// Also null where no block was freed.
pub fn lifetime_json(holding: Option<&Holding>) -> Value {
    let mean = holding.and_then(Holding::mean_age);
    mean.map_or(Value::Null, |mean| json!({"mean_bytes": mean}))
}
