//! Folded stacks, for flamegraph.pl and inferno.

use std::io::{self, Write};

use crate::analysis::stacks::{FrameId, MergedStacks};
use crate::render::printable;

/// A line such as `main;parse;grow 4096` for each stack. `metric` is the position of a sample type.
pub fn folded(stacks: &MergedStacks, metric: usize, writer: &mut dyn Write) -> io::Result<()> {
    // A semicolon would split the frame, as in Rust's `[u8; 4]`.
    let names: Vec<_> = stacks
        .frames
        .iter()
        .map(|frame| printable(frame.function).replace(';', ","))
        .collect();
    let name = |frame: &FrameId| names[frame.index()].as_str();
    let mut lines: Vec<_> = stacks.weights(metric).collect();
    lines.sort_by(|(one, _), (other, _)| one.iter().map(name).cmp(other.iter().map(name)));
    for (stack, weight) in lines {
        let path: Vec<_> = stack.iter().map(name).collect();
        writeln!(writer, "{} {weight}", path.join(";"))?;
    }
    Ok(())
}
