//! Where linear memory has gone.

use serde_json::{Value, json};

use crate::analysis::memory::{MemoryMap, Pinning};
use crate::profile::MemoryUse;
use crate::render::places::function_and_source;
use crate::render::{Column, Document, Style, Table, json, units};

/// A part of linear memory at the end of the run.
struct Part {
    key: &'static str,
    title: &'static str,
    bytes: u64,
}

/// In the order of the addresses, as far as they have one. They add up to the whole.
fn parts(memory: &MemoryUse) -> Vec<Part> {
    let part = |key, title, bytes| Part { key, title, bytes };
    let mut parts = match memory.stack {
        Some(stack) => vec![
            part(
                "static_data",
                "static data",
                memory.below_heap.saturating_sub(stack),
            ),
            part("stack", "stack", stack),
        ],
        None => vec![part(
            "static_data_and_stack",
            "static data and stack",
            memory.below_heap,
        )],
    };
    parts.push(part("live", "live blocks", memory.live));
    let between = memory.between_blocks;
    match memory.overhead {
        Some(overhead) => parts.extend([
            part("overhead", "the allocator's headers and rounding", overhead),
            part(
                "free",
                "free, where blocks have been or around them",
                between.saturating_sub(overhead),
            ),
        ]),
        None => parts.push(part(
            "overhead_and_free",
            "headers and free gaps, which --leaks tells apart for so many blocks",
            between,
        )),
    }
    parts.push(part(
        "never_used",
        "above the highest block",
        memory.above_heap,
    ));
    if memory.without_blocks > 0 {
        parts.push(part(
            "without_blocks",
            "not known, since its instance made no block",
            memory.without_blocks,
        ));
    }
    parts
}

/// Lists at most `top` sites.
pub fn document(map: &MemoryMap, top: usize) -> Document {
    let memory = map.parts;
    let parts = parts(memory);
    let whole: f64 = parts.iter().map(|part| part.bytes as f64).sum();
    let mut table = Table::new([
        Column::number("bytes"),
        Column::number("share"),
        Column::text("linear memory at the end"),
    ]);
    for part in parts {
        let share = units::percent(part.bytes as f64 / whole);
        table.add_row([
            units::size(part.bytes).into(),
            share.into(),
            part.title.into(),
        ]);
    }

    let mut document = Document::default();
    document.add_table(table);
    document.add_line([
        "At the peak, ".into(),
        Style::Strong.of(units::size(memory.asked_at_peak)),
        " was live, and the heap had spread over ".into(),
        Style::Strong.of(units::size(memory.taken_at_peak)),
        ".".into(),
    ]);
    document.add_table(pinning_table(&map.pinnings, top));
    document
}

fn pinning_table(pinnings: &[Pinning], top: usize) -> Table {
    let mut table = Table::new([
        Column::number("free below"),
        Column::number("live"),
        Column::number("blocks"),
        Column::text("function"),
        Column::text("source"),
    ]);
    for pinning in pinnings.iter().take(top) {
        let figures = [
            units::size(pinning.gap_bytes).into(),
            units::size(pinning.live.bytes).into(),
            units::number(pinning.live.objects).into(),
        ];
        table.add_row(figures.into_iter().chain(function_and_source(pinning.site)));
    }
    if pinnings.len() > top {
        table.add_omitted(pinnings.len() - top, "site");
    }
    table
}

/// Lists at most `top` sites.
pub fn to_json(map: &MemoryMap, top: usize) -> Value {
    let parts = parts(map.parts).into_iter();
    let parts: Value = parts.map(|part| (part.key, part.bytes)).collect();
    let pinned_by = map.pinnings.iter().take(top).map(|pinning| {
        let live = json!({"objects": pinning.live.objects, "bytes": pinning.live.bytes});
        let figures = json!({"free_below": pinning.gap_bytes, "live": live});
        json::joined([json::place(pinning.site), figures])
    });
    json!({"parts": parts, "pinned_by": pinned_by.collect::<Value>()})
}
