//! Whether a function of a module would show on the stacks of its allocations.

use anyhow::Result;
use wasmparser::Operator;

use crate::instrument::is_allocator_name;
use crate::module::Wasm;
use crate::symbols::{Symbolizer, demangle};

pub enum Visibility {
    Absent,
    /// Stacks end at the allocator's caller.
    OnlyTheAllocator,
    /// With the reason.
    MayBeHidden(&'static str),
    Visible,
}

/// For the functions whose readable names are wanted.
pub fn visibility(wasm: &Wasm, is_wanted: &dyn Fn(&str) -> bool) -> Result<Visibility> {
    let layout = wasm.layout(&[])?;
    let symbolizer = Symbolizer::new(wasm, &layout);
    let is_named = |symbol: &str| is_wanted(&demangle(symbol));
    if !symbolizer.has_function(&|symbol| is_named(symbol) && !is_allocator_name(symbol)) {
        return Ok(if symbolizer.has_function(&is_named) {
            Visibility::OnlyTheAllocator
        } else {
            Visibility::Absent
        });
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
            return Ok(Visibility::MayBeHidden(
                "it makes tail calls, which can take it off the stack; build without them",
            ));
        }
        if from_compiler && own.file.is_empty() {
            return Ok(Visibility::MayBeHidden(
                "copies of it that were inlined cannot be seen; build with debug information",
            ));
        }
    }
    Ok(Visibility::Visible)
}
