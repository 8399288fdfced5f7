//! Advice, in words and for programs.

use serde_json::{Value, json};

use crate::analysis::advice::{Advice, Remedy};
use crate::render::places::brief_mention;
use crate::render::{Span, Style, json, units};

pub fn describe(advice: &Advice) -> Vec<Span> {
    let saved = advice.saves;
    let largest = units::size(advice.largest_bytes);
    let finding = match advice.remedy {
        Remedy::Reserve => format!(
            " grows {}, up to {largest}; reserve it",
            units::how_many(saved.objects, "time")
        ),
        Remedy::Reuse => " holds one block at a time; reuse it".to_owned(),
    };
    let saving = format!(
        " and save {} and {}.",
        units::how_many(saved.objects, "allocation"),
        units::size(saved.bytes)
    );
    let mut spans = vec![Style::Strong.of("Advice: ")];
    spans.push(brief_mention(advice.site));
    spans.extend([finding.into(), saving.into()]);
    spans
}

pub fn to_json(advice: &Advice) -> Value {
    json::joined([
        json!({"kind": advice.remedy.word()}),
        json::place(advice.site),
        json!({
            "saves": {"objects": advice.saves.objects, "bytes": advice.saves.bytes},
            "largest_bytes": advice.largest_bytes,
        }),
    ])
}
