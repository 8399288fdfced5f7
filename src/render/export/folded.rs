//! Folded stacks, for flamegraph.pl and inferno.

use crate::analysis::stacks::MergedStacks;
use crate::render::printable;

/// A line such as `main;parse;grow 4096` for each stack. `metric` is the position of a sample type.
pub fn folded(stacks: &MergedStacks, metric: usize) -> String {
    // A semicolon would split the frame, as in Rust's `[u8; 4]`.
    let names: Vec<_> = stacks
        .frames
        .iter()
        .map(|frame| printable(frame.function).replace(';', ","))
        .collect();
    let mut lines = Vec::new();
    for (stack, weight) in stacks.weights(metric) {
        let path: Vec<_> = stack
            .iter()
            .map(|frame| names[frame.index()].as_str())
            .collect();
        lines.push(format!("{} {weight}\n", path.join(";")));
    }
    lines.sort_unstable();
    lines.concat()
}
