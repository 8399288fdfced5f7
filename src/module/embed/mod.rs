//! Edits that change one section of a binary, and leave all its other bytes as they are.

mod code;
mod section;
mod type_groups;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use wasm_encoder::{Encode, ExportKind, SectionId};
use wasmparser::{BinaryReader, Parser, Payload, TypeRef};

use super::{Layout, ModuleNumber, Original};
pub use code::replace_code;
use section::Section;
pub use type_groups::spell_out_type_groups;

const LOST: &str = "a module was lost";

/// A binary that is or holds the core modules that may be profiled.
pub struct Embedded {
    pub bytes: Vec<u8>,
    /// Where each lies, by number. An offset in its code, plus its start, is one in `bytes`.
    pub cores: Vec<Range<usize>>,
}

impl Embedded {
    pub fn of_module(bytes: Vec<u8>) -> Self {
        let cores = std::iter::once(0..bytes.len()).collect();
        Self { bytes, cores }
    }

    /// The component as the user built it.
    pub fn of_component(original: &Arc<Original>) -> Self {
        let modules = original.modules();
        Self {
            bytes: original.wasm().bytes.to_vec(),
            cores: modules.map(|it| it.wasm().core.range.clone()).collect(),
        }
    }

    /// Puts `module` in place of one of a component's.
    pub fn replace_core(&mut self, number: ModuleNumber, module: &[u8]) -> Result<()> {
        let before = module_ranges(&self.bytes)?;
        self.bytes = with_module_at(&self.bytes, self.cores[number.index()].start, module)?;
        let after = module_ranges(&self.bytes)?;
        for core in &mut self.cores {
            let position = before.iter().position(|range| range == core);
            *core = after[position.context(LOST)?].clone();
        }
        Ok(())
    }
}

/// Where each core module lies, in nested components too.
fn module_ranges(component: &[u8]) -> Result<Vec<Range<usize>>> {
    let mut ranges = Vec::new();
    for payload in Parser::new(0).parse_all(component) {
        if let Payload::ModuleSection {
            unchecked_range, ..
        } = payload?
        {
            ranges.push(unchecked_range);
        }
    }
    Ok(ranges)
}

/// Components nest, and each level states the length of the next. So this goes down through the
/// sections that hold the module at `start`, and writes each of them again on the way back up.
fn with_module_at(binary: &[u8], start: usize, module: &[u8]) -> Result<Vec<u8>> {
    if start == 0 {
        return Ok(module.to_vec());
    }
    let section = Section::holding(binary, start).context(LOST)?;
    let contents = &binary[section.contents.clone()];
    let contents = with_module_at(contents, start - section.contents.start, module)?;
    Ok(section.replace_contents(binary, &contents))
}

/// Exports the first memory as `memory`, if WASI would otherwise not find it.
pub fn export_memory(module: Vec<u8>, original: &Layout) -> Embedded {
    if !needs_memory_export(original) {
        return Embedded::of_module(module);
    }
    let Some(section) = Section::with_id(&module, SectionId::Export) else {
        return Embedded::of_module(module);
    };
    let exports = with_memory_export(&module[section.contents.clone()]);
    let bytes = section.replace_contents(&module, &exports);
    // The code comes after the exports, so all of it has moved by the bytes that were added.
    let added_bytes = bytes.len() - module.len();
    Embedded {
        cores: std::iter::once(added_bytes..bytes.len()).collect(),
        bytes,
    }
}

/// WASI finds the guest's memory by an export, which a module that imports its memory may lack.
fn needs_memory_export(layout: &Layout) -> bool {
    let imports = &layout.imports;
    let uses_wasi = imports
        .iter()
        .any(|import| import.module.starts_with("wasi_"));
    let imports_memory = imports
        .iter()
        .any(|import| matches!(import.ty, TypeRef::Memory(_)));
    uses_wasi && imports_memory && !layout.exports_memory
}

/// The contents of an export section, with an entry for the first memory added at the end.
fn with_memory_export(old_contents: &[u8]) -> Vec<u8> {
    let mut reader = BinaryReader::new(old_contents, 0);
    let old_count = reader.read_var_u32().unwrap_or(0);
    let old_entries = &old_contents[reader.current_position()..];
    let memory_index = 0u32;

    let mut contents = Vec::new();
    (old_count + 1).encode(&mut contents);
    contents.extend(old_entries);
    "memory".encode(&mut contents);
    ExportKind::Memory.encode(&mut contents);
    memory_index.encode(&mut contents);
    contents
}
