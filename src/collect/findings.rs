//! What the replay has shown that a reader of the figures must know.

use crate::diagnostic::{AllocatorDoubt, Diagnostic, Doubt, Severity};
use crate::instrument::Manifest;
use crate::module::{FunctionIndex, Layout};
use crate::profile::CUT_FRAME;
use crate::record::{MOST_PHASES, Recorded};
use crate::symbols::demangle;
use crate::toolchain;
use crate::wire::threads::Disorder;

/// Less garbage than this, or than a tenth of what is live, is not worth a note.
const LEAST_KEPT_BY_CHANCE: u64 = 256 << 10;

/// Completes "For exact figures, ".
const NAME_THE_REST: &str = "name the allocator's other functions too, or add those that \
                             memprofile finds by itself with --allocator auto";
const NAME_THE_ARENAS_FREE: &str = "name the function that gives the blocks back too: \
                                    --allocator 'free=FUNCTION(_, ptr)' if it frees one, or \
                                    --allocator 'reset=FUNCTION(arena)' if it frees them all";

/// `disorder` says why events of threads are missing from the record, if any are.
pub fn diagnose(
    recorded: &Recorded,
    disorder: Option<Disorder>,
    manifest: &Manifest,
    layout: &Layout,
) -> Vec<Diagnostic> {
    let anomalies = &recorded.anomalies;
    let mut found = Vec::new();
    // Frees of unknown or freed blocks follow from that, and say nothing of the guest.
    if let Some(cause) = disorder {
        found.push(match cause {
            Disorder::TicketsNotPassed => Diagnostic::TicketsNotPassed,
            Disorder::EventsMissing => Diagnostic::ThreadEventsMissing,
            Disorder::InLibrary => Diagnostic::ThreadsInLibrary,
        });
    } else if let Some(doubt) = first_doubt(recorded, manifest, layout) {
        let is_reuse = matches!(doubt, Doubt::AddressesReused { .. });
        let remedy = if is_reuse && anomalies.unseen_arena_frees > 0 {
            NAME_THE_ARENAS_FREE.to_owned()
        } else if manifest.is_named_by_user {
            NAME_THE_REST.to_owned()
        } else {
            toolchain::keeping_allocator_whole(layout)
        };
        found.push(Diagnostic::AllocatorDoubt(AllocatorDoubt { doubt, remedy }));
    } else if anomalies.foreign_bytes > 0 && manifest.explains_growth && !has_doubt(manifest) {
        found.push(Diagnostic::MemoryReserved {
            bytes: anomalies.foreign_bytes,
        });
    }
    // A leak scan lists them itself.
    if anomalies.double_frees > 0 && manifest.heap.is_none() && disorder.is_none() {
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
    if let Some(collections) = &recorded.collections {
        if collections.may_hold_garbage {
            found.push(Diagnostic::GarbageAmongLive);
        } else if collections.has_stale_words {
            found.push(Diagnostic::GarbageOnStoppedStack);
        }
        let bytes = collections.bytes_kept_by_chance;
        if bytes >= LEAST_KEPT_BY_CHANCE.max(collections.kept_bytes / 10) {
            found.push(Diagnostic::GarbageKeptByChance { bytes });
        }
        if let count @ 1.. = collections.marks_with_garbage {
            found.push(Diagnostic::GarbageAtMarks { count });
        }
    }
    if recorded.cut_stacks > 0 {
        found.push(Diagnostic::StacksCut {
            allocations: recorded.cut_stacks,
            marker: CUT_FRAME.to_owned(),
        });
    }
    found
}

/// The surest sign that a part of the allocator was not seen. The others follow from it.
fn first_doubt(recorded: &Recorded, manifest: &Manifest, layout: &Layout) -> Option<Doubt> {
    let anomalies = &recorded.anomalies;
    if has_doubt(manifest) {
        None
    } else if let Some((&first, others)) = anomalies.copies_run.split_first() {
        Some(Doubt::CopiesRan {
            first: function_name(layout, FunctionIndex(first)),
            others: others.len(),
        })
    } else if anomalies.unknown_frees > 0 {
        Some(Doubt::UnknownFrees {
            count: anomalies.unknown_frees,
        })
    } else if anomalies.unseen_frees > 0 && manifest.sees_frees {
        Some(Doubt::AddressesReused {
            count: anomalies.unseen_frees,
        })
    } else if manifest.explains_growth && suggests_other_allocator(recorded) {
        Some(Doubt::GrewElsewhere {
            bytes: anomalies.foreign_bytes,
        })
    } else {
        None
    }
}

/// Whether the user is told of a doubt already, with the same remedy.
fn has_doubt(manifest: &Manifest) -> bool {
    let mut diagnostics = manifest.diagnostics.iter();
    diagnostics.any(|diagnostic| diagnostic.severity() == Severity::Incomplete)
}

fn function_name(layout: &Layout, function: FunctionIndex) -> String {
    match layout.name(function) {
        Some(name) => demangle(name).into_owned(),
        None => format!("wasm-function[{function}]"),
    }
}

/// A program may well reserve memory once. What marks another allocator is growth again and again,
/// by more than the known one has handed out, or a known one that handed out nothing.
fn suggests_other_allocator(recorded: &Recorded) -> bool {
    let anomalies = &recorded.anomalies;
    let keeps_growing =
        anomalies.foreign_growths > 1 && anomalies.foreign_bytes > recorded.allocated().bytes;
    keeps_growing || (anomalies.foreign_bytes > 0 && recorded.figures.is_empty())
}
