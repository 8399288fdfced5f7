//! What a reader of the figures must know about them.

use bytesize::ByteSize;

use crate::instrument::Manifest;
use crate::module::Layout;
use crate::profile::{CUT_FRAME, Profile, Run};
use crate::record::{Anomalies, MOST_PHASES, Recording};
use crate::symbols::{demangle, rust_dependencies};

const WAY_OUT: &str = "profile a less optimised build, or name its functions with --allocator";

pub fn add(run: &mut Run, recording: &Recording, manifest: &Manifest, layout: &Layout) {
    run.linear_memory = Some(recording.linear_memory);
    run.counts_growth = manifest.counts_growth;
    run.doubts.extend(manifest.doubts.iter().cloned());
    run.notes.extend(manifest.notes.iter().cloned());
    let Anomalies {
        double_frees,
        unknown_frees,
        unseen_frees,
        foreign_growth: (growths, grown),
        bypasses,
    } = recording.anomalies;
    if let Some((function, calls)) = bypasses {
        let name = layout.name(function).map_or_else(
            || format!("function {function}"),
            |name| demangle(name).into(),
        );
        run.doubts.push(format!(
            "part of the allocator is inlined, so {calls} calls went past the hook, the first to {name}; {WAY_OUT}"
        ));
    }
    if unknown_frees > 0 {
        run.doubts.push(format!(
            "{unknown_frees} frees named a block that was not seen to be allocated, so the guest frees what it should not or \
             part of the allocator is inlined; {WAY_OUT}"
        ));
    }
    if unseen_frees > 0 && manifest.sees_frees {
        run.doubts.push(format!(
            "{unseen_frees} blocks were handed out again without a free that was seen, so live and peak figures are too high; {WAY_OUT}"
        ));
    }
    if grown > 0 && manifest.explains_growth {
        // A program may well reserve memory once. It is growing again and again that marks another allocator.
        let allocated = recording.figures.iter().fold(0, |sum: u64, (_, figures)| {
            sum.saturating_add(figures.allocated.bytes)
        });
        let is_doubt = recording.figures.is_empty() || growths > 1 && grown > allocated;
        let finding = format!(
            "memory grew by {} outside the allocator that was found; if there is another, {WAY_OUT}",
            ByteSize(grown)
        );
        if is_doubt {
            &mut run.doubts
        } else {
            &mut run.notes
        }
        .push(finding);
    }
    if double_frees > 0 && manifest.heap.is_none() {
        run.notes.push(format!(
            "double frees: {double_frees}. memprofile leaks shows their stacks"
        ));
    }
    if recording.phases.names.len() > MOST_PHASES {
        run.notes.push(format!(
            "the guest named more than {MOST_PHASES} phases, and the rest are taken together"
        ));
    }
    if recording.phases.unrecorded > 0 {
        let marks = recording.phases.unrecorded;
        run.notes.push(format!(
            "{marks} later marks changed the phase, but what was live at them was not kept"
        ));
    }
    if recording.cut_stacks > 0 {
        run.notes.push(format!(
            "the stacks of {} allocations were too many or too deep, and have {CUT_FRAME} in place of their middle; \
             totals are exact",
            recording.cut_stacks
        ));
    }
}

/// The search is spared where every Rust frame has a file to be judged by.
pub fn dependencies(profile: &Profile, layout: &Layout) -> Vec<String> {
    let is_rust = profile.functions.iter().any(|function| {
        ["alloc::", "core::"]
            .iter()
            .any(|name| function.name.contains(name))
    });
    let lacks_files = profile
        .functions
        .iter()
        .any(|function| function.file.is_empty() && function.name.contains("::"));
    let names: Vec<_> = profile
        .functions
        .iter()
        .map(|function| function.name.as_str())
        .collect();
    if is_rust && lacks_files {
        rust_dependencies(layout, &names)
    } else {
        Vec::new()
    }
}
