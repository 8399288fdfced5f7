//! Edits that change one section of a binary, and leave all its other bytes as they are.

mod section;
mod type_groups;

use std::ops::Range;

use anyhow::{Context, Result};
use wasm_encoder::{Encode, ExportKind, SectionId};
use wasmparser::{BinaryReader, TypeRef};

use super::layout::Layout;
use section::Section;
pub use type_groups::spell_out_type_groups;

/// A binary that is or holds the profiled core module.
pub struct Embedded {
    pub bytes: Vec<u8>,
    /// Where the core module lies. An offset in its code, plus `core.start`, is one in `bytes`.
    pub core: Range<usize>,
}

/// Puts `module` in place of the core module at `old`, which may be the whole binary.
///
/// Components nest, and each level states the length of the next. So this goes down through the
/// sections that hold `old`, and writes each of them again on the way back up.
pub fn replace_core(binary: &[u8], old: Range<usize>, module: Vec<u8>) -> Result<Embedded> {
    if old.start == 0 {
        return Ok(Embedded {
            core: 0..module.len(),
            bytes: module,
        });
    }
    let section = Section::holding(binary, old.start).context("a module was lost")?;
    let old_start = section.contents.start;
    let old_in_section = old.start - old_start..old.end - old_start;
    let inner = replace_core(&binary[section.contents.clone()], old_in_section, module)?;

    let replaced = section.replace_contents(binary, &inner.bytes);
    let new_start = replaced.contents_start;
    Ok(Embedded {
        bytes: replaced.binary,
        core: new_start + inner.core.start..new_start + inner.core.end,
    })
}

/// Exports the first memory as `memory`, if WASI would otherwise not find it.
pub fn export_memory(module: Embedded, original: &Layout) -> Embedded {
    if !needs_memory_export(original) {
        return module;
    }
    let Some(section) = Section::with_id(&module.bytes, SectionId::Export) else {
        return module;
    };
    let exports = with_memory_export(&module.bytes[section.contents.clone()]);
    let bytes = section.replace_contents(&module.bytes, &exports).binary;
    // The code comes after the exports, so all of it has moved by the bytes that were added.
    let added_bytes = bytes.len() - module.bytes.len();
    Embedded {
        core: added_bytes..bytes.len(),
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
