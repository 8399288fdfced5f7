//! What the replay has shown that a reader of the figures must know.

use crate::diagnostic::Diagnostic;
use crate::instrument::Manifest;
use crate::module::{FunctionIndex, Layout};
use crate::profile::CUT_FRAME;
use crate::record::{MOST_PHASES, Recorded};
use crate::symbols::demangle;

pub fn diagnose(recorded: &Recorded, manifest: &Manifest, layout: &Layout) -> Vec<Diagnostic> {
    let anomalies = &recorded.anomalies;
    let mut found = Vec::new();
    if let Some(bypasses) = anomalies.bypasses {
        found.push(Diagnostic::HookBypassed {
            calls: bypasses.calls,
            first_callee: function_name(layout, FunctionIndex(bypasses.first_function)),
        });
    }
    if anomalies.unknown_frees > 0 {
        found.push(Diagnostic::UnknownFrees {
            count: anomalies.unknown_frees,
        });
    }
    if anomalies.unseen_frees > 0 && manifest.sees_frees {
        found.push(Diagnostic::AddressesReusedWithoutFree {
            count: anomalies.unseen_frees,
        });
    }
    if anomalies.foreign_bytes > 0 && manifest.explains_growth {
        found.push(Diagnostic::MemoryGrewOutsideAllocator {
            bytes: anomalies.foreign_bytes,
            suggests_other_allocator: suggests_other_allocator(recorded),
        });
    }
    // A leak scan lists them itself.
    if anomalies.double_frees > 0 && manifest.heap.is_none() {
        found.push(Diagnostic::DoubleFrees {
            count: anomalies.double_frees,
        });
    }
    if recorded.phases.has_too_many() {
        found.push(Diagnostic::TooManyPhases { limit: MOST_PHASES });
    }
    if recorded.phases.marks_not_kept > 0 {
        found.push(Diagnostic::MarksNotKept {
            count: recorded.phases.marks_not_kept,
        });
    }
    if recorded.cut_stacks > 0 {
        found.push(Diagnostic::StacksCut {
            allocations: recorded.cut_stacks,
            marker: CUT_FRAME.to_owned(),
        });
    }
    found
}

fn function_name(layout: &Layout, function: FunctionIndex) -> String {
    match layout.name(function) {
        Some(name) => demangle(name).into_owned(),
        None => format!("function {function}"),
    }
}

/// A program may well reserve memory once. What marks another allocator is growth again and again,
/// by more than the known one has handed out, or a known one that handed out nothing.
fn suggests_other_allocator(recorded: &Recorded) -> bool {
    let anomalies = &recorded.anomalies;
    let keeps_growing =
        anomalies.foreign_growths > 1 && anomalies.foreign_bytes > recorded.allocated().bytes;
    keeps_growing || recorded.figures.is_empty()
}
