//! Makes whole profiles out of recordings, wherever the guest ran.

use std::time::Duration;

use anyhow::Result;

use super::{assemble, findings};
use crate::instrument::Manifest;
use crate::module::{Layout, Wasm};
use crate::profile::{Blocks, FORMAT_VERSION, INUSE_SPACE, Mark, Moment, Profile, Program, Run};
use crate::record::{self, Amount, Recording};
use crate::symbols::Symbolizer;

/// The original module, with its index.
pub struct Original<'a> {
    pub wasm: &'a Wasm,
    pub layout: Layout<'a>,
    pub hash: blake3::Hash,
}

impl<'a> Original<'a> {
    pub fn new(wasm: &'a Wasm, debug_files: &[std::path::PathBuf]) -> Result<Self> {
        Ok(Self {
            wasm,
            layout: wasm.layout(debug_files)?,
            hash: blake3::hash(&wasm.bytes),
        })
    }

    pub fn symbolizer(&self) -> Symbolizer<'_> {
        Symbolizer::new(self.wasm, &self.layout)
    }

    /// Adds what every kind of profile says of its module and its run, which has just ended.
    pub fn sign(&self, profile: &mut Profile, mut run: Run, duration: Duration) {
        profile.end_now(duration);
        profile.program = Program {
            name: self.wasm.file_name(),
            build_id: self.hash.to_hex()[..32].to_owned(),
        };
        run.format_version = FORMAT_VERSION;
        run.dependencies = findings::dependencies(profile, &self.layout);
        profile.run = Some(run);
    }
}

pub struct Author<'a> {
    pub module: &'a Original<'a>,
    pub manifest: &'a Manifest,
    pub symbolizer: Symbolizer<'a>,
    demangles: bool,
}

pub fn blocks(amount: Amount) -> Blocks {
    Blocks {
        objects: amount.objects,
        bytes: amount.bytes,
    }
}

impl<'a> Author<'a> {
    pub fn new(module: &'a Original<'a>, manifest: &'a Manifest, demangles: bool) -> Self {
        let mut symbolizer = module.symbolizer();
        symbolizer.wrappers = &manifest.wrappers;
        Self {
            module,
            manifest,
            symbolizer,
            demangles,
        }
    }

    /// A profile with nothing but its samples, and the sample of each context that has one.
    pub fn stacks(&self, recording: &Recording) -> (Profile, Vec<u32>) {
        let (mut profile, samples) =
            assemble::allocations(recording, self.manifest, &self.symbolizer, self.demangles);
        self.module
            .sign(&mut profile, Run::default(), Duration::ZERO);
        (profile, samples)
    }

    /// The same with all the rest. `run` says how the run ended.
    pub fn profile(
        &self,
        recording: &Recording,
        mut run: Run,
        duration: Duration,
    ) -> (Profile, Vec<u32>) {
        let (mut profile, samples) =
            assemble::allocations(recording, self.manifest, &self.symbolizer, self.demangles);
        run.notes.splice(..0, self.symbolizer.notes());
        run.doubts.extend(self.module.wasm.doubts());
        findings::add(&mut run, recording, self.manifest, &self.module.layout);

        let has_live = profile.type_index(INUSE_SPACE).is_some();
        let moment = |&record::Moment {
                          micros,
                          live,
                          highest,
                          linear_memory,
                      }| match has_live {
            true => Moment {
                micros,
                live,
                highest,
                linear_memory,
            },
            false => Moment {
                micros,
                linear_memory,
                ..Moment::default()
            },
        };
        run.timeline = recording.timeline.iter().map(moment).collect();
        run.sizes = recording.sizes.iter().copied().map(blocks).collect();
        for mark in &recording.phases.marks {
            let live = || mark.live.iter().filter(|_| has_live);
            run.marks.push(Mark {
                name: recording.phases.names[mark.phase as usize].clone(),
                micros: mark.micros,
                samples: live()
                    .map(|(context, _)| samples[*context as usize])
                    .collect(),
                objects: live().map(|(_, amount)| amount.objects).collect(),
                bytes: live().map(|(_, amount)| amount.bytes).collect(),
            });
        }
        self.module.sign(&mut profile, run, duration);
        (profile, samples)
    }
}
