//! Finds the last instruction that every path to some others goes through.
//!
//! An inlined `realloc` can keep a block where it is without touching any state. So a check on just
//! the instructions that do would miss it, and one on entry to the function would fire when the copy
//! never runs. The check goes where the paths through the copy part.
//!
//! Control in WebAssembly only jumps forwards out of blocks, or back to the start of a loop. So an
//! instruction is on every path to the rest unless a jump from before it lands among them.

use wasmparser::Operator;

use crate::module::{Layout, OriginalOffset};

/// A way for control to skip forwards.
struct Jump {
    from: OriginalOffset,
    /// The `end`, `else` or `catch` after which it goes on.
    to: OriginalOffset,
}

/// A block whose `end` has not been read yet.
#[derive(Default)]
struct OpenBlock {
    is_loop: bool,
    /// The `if` or `try` that opened it, which can jump to its next part.
    opener: Option<OriginalOffset>,
    branches: Vec<OriginalOffset>,
}

/// `offsets` are of instructions in one function. Gives nothing if there are none.
pub fn dominator(layout: &Layout, offsets: &[OriginalOffset]) -> Option<OriginalOffset> {
    let mut first = *offsets.iter().min()?;
    let last = *offsets.iter().max()?;
    let mut jumps = jumps(layout, first)?;
    jumps.sort_by_key(|jump| std::cmp::Reverse(jump.from));
    for jump in jumps {
        if jump.from < first && (first..last).contains(&jump.to) {
            first = jump.from;
        }
    }
    Some(first)
}

/// The jumps of the function whose body holds `offset`.
fn jumps(layout: &Layout, offset: OriginalOffset) -> Option<Vec<Jump>> {
    use Operator::*;
    let mut jumps = Vec::new();
    let mut open = vec![OpenBlock::default()];
    for entry in layout.instructions(offset)?.into_iter_with_offsets() {
        let (instruction, here) = entry.ok()?;
        let here = OriginalOffset(here as u32);
        for depth in branch_depths(&instruction) {
            if let Some(target) = open.iter_mut().rev().nth(depth as usize) {
                target.branches.push(here);
            }
        }
        match instruction {
            Block { .. } | TryTable { .. } | Loop { .. } | If { .. } | Try { .. } => {
                open.push(OpenBlock {
                    is_loop: matches!(instruction, Loop { .. }),
                    opener: matches!(instruction, If { .. } | Try { .. }).then_some(here),
                    branches: Vec::new(),
                });
            }
            Else | Catch { .. } | CatchAll => {
                let opener = open.last()?.opener;
                jumps.extend(opener.map(|from| Jump { from, to: here }));
            }
            End | Delegate { .. } => {
                let block = open.pop()?;
                let forwards = block.branches.into_iter().filter(|_| !block.is_loop);
                let sources = forwards.chain(block.opener);
                jumps.extend(sources.map(|from| Jump { from, to: here }));
            }
            _ => {}
        }
    }
    Some(jumps)
}

fn branch_depths(instruction: &Operator) -> Vec<u32> {
    match instruction {
        Operator::Br { relative_depth } | Operator::BrIf { relative_depth } => {
            vec![*relative_depth]
        }
        Operator::BrTable { targets } => {
            let listed = targets.targets().flatten();
            listed.chain([targets.default()]).collect()
        }
        _ => Vec::new(),
    }
}
