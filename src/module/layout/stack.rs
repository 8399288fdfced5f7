//! Finds the stack that compiled code keeps in linear memory.
//!
//! A linker puts it in one of two places, and it grows down in both:
//!
//! ```text
//! | stack ← | data | zeroed data | heap ...       Rust, Zig, Emscripten at -O0
//! | data | zeroed data | stack ← | heap ...       clang, Emscripten, AssemblyScript
//! ```

use wasmparser::Operator;

use super::{Global, Layout};

/// The globals that hold the address at which the stack ends, where a linker keeps them.
const STACK_END_NAMES: [&str; 2] = ["__stack_low", "__data_end"];
/// A function takes its frame within this many instructions of its start.
const PROLOGUE_LENGTH: usize = 24;
/// Linkers align the stack to this.
const STACK_ALIGNMENT: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StackSize {
    Exactly(u64),
    /// The stack follows zeroed data, and nothing says where that ends.
    AtMost(u64),
    Unknown,
}

impl Layout<'_> {
    /// The index of the global that points to the stack. Without a name it is the first, if a
    /// function takes its frame from that.
    pub fn stack_pointer(&self) -> Option<u32> {
        let is_named = |it: &Global| it.is_variable && it.is_called("__stack_pointer");
        if let Some(index) = self.globals.iter().position(is_named) {
            return Some(index as u32);
        }
        let first = self.globals.first()?;
        let is_aligned = |top: u64| top > 0 && top.is_multiple_of(STACK_ALIGNMENT);
        let may_be = first.is_variable && first.first_value.is_none_or(is_aligned);
        (may_be && self.takes_frames_from(0)).then_some(0)
    }

    /// Gives nothing for a module without such a stack.
    pub fn stack_size(&self) -> Option<StackSize> {
        let Some(top) = self.globals[self.stack_pointer()? as usize].first_value else {
            return Some(StackSize::Unknown);
        };
        let segments = self.data_segments.iter();
        let placed = segments.filter_map(|it| Some((it.address?, it.bytes.len() as u64)));
        let has_placed_data = placed.clone().next().is_some();
        let below = placed.filter(|&(address, _)| address < top);
        let end_of_data_below = below
            .map(|(address, bytes)| address.saturating_add(bytes))
            .max();
        let named_end = STACK_END_NAMES.iter().find_map(|name| {
            let global = self.globals.iter().find(|it| it.is_called(name))?;
            global.first_value.filter(|&end| end < top)
        });
        Some(match (named_end, end_of_data_below) {
            (Some(end), _) => StackSize::Exactly(top - end),
            (None, Some(end)) => StackSize::AtMost(top.saturating_sub(end)),
            // A stack that follows only zeroed data would not end at so round an address.
            (None, None) if has_placed_data || top.is_power_of_two() => StackSize::Exactly(top),
            (None, None) => StackSize::AtMost(top),
        })
    }

    /// Whether any function starts by reading a global, subtracting, and then setting it.
    fn takes_frames_from(&self, global: u32) -> bool {
        let steps: [&dyn Fn(&Operator) -> bool; 3] = [
            &|it| matches!(it, Operator::GlobalGet { global_index } if *global_index == global),
            &|it| match it {
                Operator::I32Const { value } => *value < 0,
                other => matches!(other, Operator::I32Sub | Operator::I64Sub),
            },
            &|it| matches!(it, Operator::GlobalSet { global_index } if *global_index == global),
        ];
        let bodies = self.bodies();
        bodies
            .filter_map(|body| self.instructions(body.start))
            .any(|instructions| {
                let instructions = instructions.into_iter().map_while(Result::ok);
                let mut prologue = instructions.take(PROLOGUE_LENGTH);
                steps.iter().all(|is_step| prologue.any(|it| is_step(&it)))
            })
    }
}
