//! What every kind of profile says of its module and its run.

use std::path::Path;
use std::time::Duration;

use crate::module::{Layout, Original};
use crate::profile::{FORMAT_VERSION, Profile, Program, Run, SourceStamper};
use crate::symbols::Sources;
use crate::toolchain::{self, NamedFunction};

/// How many hexadecimal digits of the module's hash make its build id.
const BUILD_ID_DIGITS: usize = 32;

/// Completes a profile of a run that has just ended, and that took `duration`.
pub fn set_metadata(profile: &mut Profile, module: &Original, mut run: Run, duration: Duration) {
    profile.end_now(duration);
    profile.program = program_of(module);
    run.format_version = FORMAT_VERSION;
    run.dependencies = dependencies(profile, module.layout());
    profile.run = Some(run);
}

/// Notes where the profile's source files are, and what they are like.
pub fn add_source_stamps(profile: &mut Profile, module: &Original, stamper: &mut SourceStamper) {
    let path = &module.wasm().path;
    let stamps = stamper.stamp(profile, path, &Sources::around(module));
    let folder = path.parent().and_then(Path::to_str);
    let run = profile.run_mut();
    run.source_stamps = stamps;
    run.module_folders = Vec::from_iter(folder.filter(|it| !it.is_empty()).map(str::to_owned));
}

pub fn program_of(module: &Original) -> Program {
    Program {
        name: module.wasm().file_name(),
        build_id: module.hash().to_hex()[..BUILD_ID_DIGITS].to_owned(),
    }
}

/// The packages that are not the user's, for the frames that have no file to be judged by.
fn dependencies(profile: &Profile, layout: &Layout) -> Vec<String> {
    let functions: Vec<_> = profile
        .functions
        .iter()
        .map(|function| NamedFunction {
            name: &function.name,
            file: &function.file,
        })
        .collect();
    toolchain::dependencies(layout, &functions)
}
