//! A module with all that is needed to make profiles of its instances.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use wasm_encoder::{CustomSection, Section};
use wasmparser::{Validator, WasmFeatures};

use super::header::{self, ModuleId};
use crate::instrument::log_memory::RECORDING_SECTION;
use crate::instrument::{self, Embedding, Host, Manifest, Options};
use crate::module::Wasm;
use crate::profile::{Ending, EndingKind, Profile, Run};
use crate::record::Recorder;
use crate::session::{Author, Original};

pub struct Prepared {
    pub wasm: Wasm,
    pub manifest: Manifest,
    pub id: ModuleId,
}

impl Prepared {
    /// Also returns the rewritten module.
    pub fn new(
        wasm: Wasm,
        host: Host,
        options: &Options,
        debug_files: &[PathBuf],
    ) -> Result<(Self, Vec<u8>)> {
        ensure!(
            !wasm.is_component(),
            "this is a component; pass one of its core modules, or run it with memprofile run"
        );
        let original = Original::new(&wasm, debug_files)?;
        // Whether it runs is for the host's engine to say, which may know more than wasmtime does.
        Validator::new_with_features(WasmFeatures::all())
            .validate_all(&wasm.bytes)
            .map_err(|error| {
                anyhow!("the module is not valid: {error}; build or download it again")
            })?;
        ensure!(
            !original.layout.memories.iter().any(|memory| memory.shared),
            "its memory can be shared between threads, whose allocations cannot be put in order; build it without threads"
        );
        let symbolizer = original.symbolizer();
        let is_inlined = |offset| symbolizer.is_inlined(offset);
        let mut rewritten = instrument::instrument(
            &original.layout,
            Embedding::Hosted(host),
            options,
            &is_inlined,
        )?;

        let (id, description) = header::encode(&original, &rewritten.manifest, debug_files);
        // Only a page's recording is read without the rewriter at hand.
        let data = if host == Host::Page {
            [&id[..], &description].concat()
        } else {
            id.to_vec()
        };
        CustomSection {
            name: RECORDING_SECTION.into(),
            data: data.into(),
        }
        .append_to(&mut rewritten.bytes);
        drop(symbolizer);
        Ok((
            Self {
                wasm,
                manifest: rewritten.manifest,
                id,
            },
            rewritten.bytes,
        ))
    }

    pub fn recorder(&self) -> Recorder {
        Recorder::new(self.manifest.sites.len(), false)
    }

    /// The debug files were read when the module was first indexed.
    pub fn original(&self) -> Result<Original<'_>> {
        Original::new(&self.wasm, &[])
    }

    /// One profile for each recorder.
    pub fn profiles<'a>(
        &self,
        recorders: impl Iterator<Item = &'a Recorder>,
        demangles: bool,
    ) -> Result<Vec<Profile>> {
        let original = self.original()?;
        let author = Author::new(&original, &self.manifest, demangles);
        let profile = |recorder: &Recorder| {
            ensure!(
                recorder.allocated().1 < 1 << 56,
                "the event log is damaged: its sizes are too large to add up"
            );
            let recording = recorder.recording();
            let duration =
                Duration::from_micros(recording.timeline.last().map_or(0, |moment| moment.micros));
            let ending = Some(Ending::of_kind(EndingKind::Hosted));
            Ok(author
                .profile(
                    &recording,
                    Run {
                        ending,
                        ..Run::default()
                    },
                    duration,
                )
                .0)
        };
        recorders.map(profile).collect()
    }
}
