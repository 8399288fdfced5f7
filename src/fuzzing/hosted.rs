//! Targets for what a page is given and gives back: a module, and a recording.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use wasmparser::{Validator, WasmFeatures};

use super::views::show;
use crate::collect::{Collector, CollectorSettings};
use crate::hosts::{RecordingReader, RecordingState};
use crate::instrument::{Host, HostedModule, Preparation, prepare_for_host};
use crate::module::Wasm;
use crate::profile::{self, Names};
use crate::symbols::Symbolizer;
use crate::wire::recording::{INSTANCE, MODULE_ID_BYTES, ModuleId};

const GUEST: &str = r#"(module (memory 1)
  (func $malloc (param i32) (result i32) (i32.const 8))
  (func $free (param i32))
  (func $inner (drop (call $malloc (i32.const 1))))
  (func $outer (export "outer") (call $inner) (call $inner) (call $outer)))"#;

pub fn module(bytes: &[u8]) {
    let Ok(module) = prepare_for_page(bytes) else {
        return;
    };
    Validator::new_with_features(WasmFeatures::all())
        .validate_all(&module.rewritten)
        .unwrap();
    let symbolizer = Symbolizer::new(&module.prepared.original);
    for site in &module.prepared.manifest.sites {
        symbolizer.frames(site.offset);
    }
}

/// The bytes are tried as the rest of a recording of a small guest, and as a module's description.
pub fn recording(bytes: &[u8]) {
    static MODULE: LazyLock<HostedModule> =
        LazyLock::new(|| prepare_for_page(GUEST.as_bytes()).unwrap());
    let collector = Collector::new(CollectorSettings::with_names(Names::Demangled));
    let mut reader = RecordingReader::new(collector.clone());
    let id = ModuleId([0; MODULE_ID_BYTES]);
    reader.add_module(id, Arc::clone(&MODULE.prepared));

    let recording = [&instance_record(id, &[]), bytes].concat();
    if reader
        .read(&mut &recording[..], &mut RecordingState::default())
        .is_ok()
        && let Ok(profile) = collector.merged_profile()
    {
        let mut stored = Vec::new();
        profile::encode(&profile, &mut stored).unwrap();
        show(&profile::decode(&stored[..]).unwrap());
    }

    // A description is read only if its hash is right.
    let described = instance_record(ModuleId::of_description(bytes), bytes);
    _ = reader.read(&mut &described[..], &mut RecordingState::default());
}

fn prepare_for_page(bytes: &[u8]) -> Result<HostedModule> {
    let wasm = Wasm::new(Path::new("guest.wasm"), bytes.to_vec())?;
    prepare_for_host(wasm, Host::Page, &Preparation::default())
}

/// Announces instance number zero.
fn instance_record(id: ModuleId, description: &[u8]) -> Vec<u8> {
    let length = (id.0.len() + description.len()) as u32;
    [
        &INSTANCE[..],
        &[0; 4],
        &length.to_le_bytes(),
        &id.0,
        description,
    ]
    .concat()
}
