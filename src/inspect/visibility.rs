//! Whether a function of a module would show on the stacks of its allocations.

use wasmparser::Operator;

use crate::diagnostic::HiddenBy;
use crate::module::Original;
use crate::symbols::{Symbolizer, demangle};
use crate::toolchain::is_allocator_name;

pub enum Visibility {
    Absent,
    /// Stacks end at the allocator's caller.
    OnlyTheAllocator,
    MayBeHidden(HiddenBy),
    Visible,
}

/// For the functions whose readable names are wanted.
pub fn visibility(original: &Original, is_wanted: &dyn Fn(&str) -> bool) -> Visibility {
    let layout = original.layout();
    let symbolizer = Symbolizer::new(original);
    let is_named = |symbol: &str| is_wanted(&demangle(symbol));
    if !symbolizer.has_function(&|symbol| is_named(symbol) && !is_allocator_name(symbol)) {
        return if symbolizer.has_function(&is_named) {
            Visibility::OnlyTheAllocator
        } else {
            Visibility::Absent
        };
    }
    let is_tail_call = |instruction| {
        matches!(
            instruction,
            Operator::ReturnCall { .. }
                | Operator::ReturnCallIndirect { .. }
                | Operator::ReturnCallRef { .. }
        )
    };
    let from_compiler = layout.custom_section("producers").is_some();
    for body in layout
        .defined_functions()
        .filter_map(|function| layout.body(function))
    {
        let Some(own) = symbolizer
            .frames(body.start)
            .pop()
            .filter(|frame| is_named(&frame.symbol))
        else {
            continue;
        };
        if layout
            .instructions(body.start)
            .into_iter()
            .flatten()
            .map_while(Result::ok)
            .any(is_tail_call)
        {
            return Visibility::MayBeHidden(HiddenBy::TailCalls);
        }
        if from_compiler && own.file.is_empty() {
            return Visibility::MayBeHidden(HiddenBy::Inlining);
        }
    }
    Visibility::Visible
}
