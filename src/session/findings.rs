//! What a reader of the figures must know about them.

use crate::instrument::Manifest;
use crate::module::Layout;
use crate::profile::{CUT_FRAME, Profile, Run};
use crate::record::Recording;
use crate::symbols::rust_dependencies;

pub fn add(run: &mut Run, recording: &Recording, manifest: &Manifest, ended_in_warmup: bool) {
    run.linear_memory = Some(recording.linear_memory);
    run.doubts.extend(manifest.doubts.iter().cloned());
    if ended_in_warmup {
        run.doubts.push("the run ended during warm-up, so nothing was measured; lower --warmup".to_owned());
    }
    if !manifest.sees_frees {
        let note = "no free function is known, so live, peak and temporary figures are left out; \
                    name it with --allocator free=FUNCTION";
        run.notes.push(note.to_owned());
    } else if recording.unseen_frees > 0 {
        run.doubts.push(format!(
            "{} blocks were handed out again without a free that memprofile saw, so live and peak figures are \
             too high; name every function that frees with --allocator",
            recording.unseen_frees
        ));
    }
    if recording.unknown_frees > 0 {
        run.notes.push(format!(
            "{} frees named no live block: a double free, or a block from an allocator that memprofile does not see",
            recording.unknown_frees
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
    let is_rust =
        profile.functions.iter().any(|function| ["alloc::", "core::"].iter().any(|name| function.name.contains(name)));
    let lacks_files = profile.functions.iter().any(|function| function.file.is_empty() && function.name.contains("::"));
    let names: Vec<_> = profile.functions.iter().map(|function| function.name.as_str()).collect();
    if is_rust && lacks_files { rust_dependencies(layout, &names) } else { Vec::new() }
}
