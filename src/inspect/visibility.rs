//! Whether a function of a module would show on the stacks of its allocations.

use std::sync::Arc;

use crate::diagnostic::HiddenBy;
use crate::module::{Layout, Original};
use crate::symbols::{Symbolizer, demangle, without_tag};
use crate::toolchain::is_allocator_name;

/// How far a profile can be relied on to show the functions that match a name.
pub enum Visibility {
    /// The module has no such function.
    Absent,
    /// Only functions of the allocator match. They never show, since stacks end at their caller.
    OnlyTheAllocator,
    /// A function matches, but it may be missing from the stacks of what it allocates.
    MayBeHidden(HiddenBy),
    /// A function matches, and nothing is known to hide it.
    Visible,
}

/// Judges the functions whose readable names pass `is_wanted`.
pub fn visibility(original: &Arc<Original>, is_wanted: &dyn Fn(&str) -> bool) -> Visibility {
    let mut found = Visibility::Absent;
    for module in original.modules() {
        match visibility_in(module, is_wanted) {
            hidden @ Visibility::MayBeHidden(_) => return hidden,
            Visibility::Absent => {}
            Visibility::OnlyTheAllocator if matches!(found, Visibility::Visible) => {}
            other => found = other,
        }
    }
    found
}

fn visibility_in(original: &Original, is_wanted: &dyn Fn(&str) -> bool) -> Visibility {
    let symbolizer = Symbolizer::new(original);
    let is_match = |symbol: &str| is_wanted(&demangle(symbol));
    let is_match_outside_allocator =
        |symbol: &str| is_match(symbol) && !is_allocator_name(without_tag(symbol));

    if symbolizer.has_function(&is_match_outside_allocator) {
        match what_may_hide(original.layout(), &symbolizer, &is_match) {
            Some(cause) => Visibility::MayBeHidden(cause),
            None => Visibility::Visible,
        }
    } else if symbolizer.has_function(&is_match) {
        Visibility::OnlyTheAllocator
    } else {
        Visibility::Absent
    }
}

/// The first thing that may keep a function whose symbol passes `is_match` off a stack.
fn what_may_hide(
    layout: &Layout,
    symbolizer: &Symbolizer,
    is_match: &dyn Fn(&str) -> bool,
) -> Option<HiddenBy> {
    // A module that names no producer is taken to be written by hand, with nothing inlined.
    let is_from_compiler = layout.custom_section("producers").is_some();
    for body in layout.bodies() {
        let Some(function) = symbolizer.frames(body.start).pop() else {
            continue;
        };
        if !is_match(&function.symbol) {
            continue;
        }
        // A tail call takes the caller's frame off the stack.
        if layout.makes_tail_calls(body.start) {
            return Some(HiddenBy::TailCalls);
        }
        // Without debug information, an inlined copy passes for a part of its caller.
        if is_from_compiler && function.file.is_empty() {
            return Some(HiddenBy::Inlining);
        }
    }
    None
}
