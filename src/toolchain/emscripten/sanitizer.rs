//! The allocator of LeakSanitizer and AddressSanitizer, which takes the place of `malloc`. The usual
//! allocator stays, to give it chunks and to serve the sanitizer's own needs.

use std::collections::BTreeMap;

use memchr::memmem;

use crate::module::{FunctionIndex, Layout};
use crate::toolchain::interface::{ModuleFacts, Operation, Role};

/// The name of an option that both sanitizers have, and UndefinedBehaviorSanitizer lacks.
const OPTION: &str = "report_objects";

pub fn is_in(layout: &Layout) -> bool {
    let has_text = |text: &str| {
        let finder = memmem::Finder::new(text);
        let mut segments = layout.data_segments.iter();
        segments.any(|segment| finder.find(segment.bytes).is_some())
    };
    has_text("LeakSanitizer") && has_text(OPTION)
}

/// Whether a module has a sanitizer, and `hooks` are those of the allocator beneath it.
pub fn is_missed(
    layout: &Layout,
    facts: &ModuleFacts,
    hooks: &BTreeMap<FunctionIndex, Role>,
) -> bool {
    if !is_in(layout) {
        return false;
    }
    let allocating = hooks.iter().filter(|(_, role)| role.operation.allocates());
    let reached = facts.reach(allocating.map(|(&function, _)| function), |_| true);
    let is_beneath =
        |function| hooks.get(function).map(|role| role.operation) == Some(Operation::Upkeep);
    !reached.iter().any(is_beneath)
}
