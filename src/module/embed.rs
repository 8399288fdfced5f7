//! The core modules inside a component, and edits to a binary that leave the rest of it as it is.

use std::ops::Range;

use anyhow::{Context, Result};
use wasm_encoder::{Encode, ExportKind};
use wasmparser::{BinaryReader, Parser, Payload, TypeSectionReader};

use super::Layout;
use super::layout::damaged;

const GROUP_OF_ONE: [u8; 2] = [0x4e, 1];
const HEADER_BYTES: usize = 8;
const TYPE_SECTION: u8 = 1;
const EXPORT_SECTION: u8 = 7;

/// Where each core module lies, in nested components too.
pub fn core_modules(component: &[u8]) -> Result<Vec<Range<usize>>> {
    let mut modules = Vec::new();
    for payload in Parser::new(0).parse_all(component) {
        if let Payload::ModuleSection {
            unchecked_range, ..
        } = payload.map_err(damaged)?
        {
            modules.push(unchecked_range);
        }
    }
    Ok(modules)
}

/// A binary that holds the module which is profiled, and where in it that module's offsets count from.
pub struct Embedded {
    pub bytes: Vec<u8>,
    pub core: Range<usize>,
}

/// Each section's id, where the section starts, and its contents.
fn sections(binary: &[u8]) -> impl Iterator<Item = (u8, usize, Range<usize>)> {
    let mut reader = BinaryReader::new(&binary[HEADER_BYTES..], HEADER_BYTES);
    std::iter::from_fn(move || {
        let start = reader.original_position();
        Some((
            reader.read_u8().ok()?,
            start,
            reader.read_reader().ok()?.range(),
        ))
    })
}

/// Returns the new binary, and where the new contents start in it.
fn replace_section(
    binary: &[u8],
    start: usize,
    old: &Range<usize>,
    contents: &[u8],
) -> (Vec<u8>, usize) {
    let mut bytes = binary[..=start].to_vec();
    contents.encode(&mut bytes);
    let position = bytes.len() - contents.len();
    bytes.extend(&binary[old.end..]);
    (bytes, position)
}

/// Puts `module` in place of the core module at `old`, which may be the whole binary.
pub fn replace_core(binary: &[u8], old: Range<usize>, module: Vec<u8>) -> Result<Embedded> {
    if old.start == 0 {
        return Ok(Embedded {
            core: 0..module.len(),
            bytes: module,
        });
    }
    let (_, start, contents) = sections(binary)
        .find(|section| section.2.contains(&old.start))
        .context("a module was lost")?;
    let inner = replace_core(
        &binary[contents.clone()],
        old.start - contents.start..old.end - contents.start,
        module,
    )?;
    let (bytes, position) = replace_section(binary, start, &contents, &inner.bytes);
    Ok(Embedded {
        bytes,
        core: position + inner.core.start..position + inner.core.end,
    })
}

/// Writes each type that is in no recursion group as a group of one, which means the same. Walrus would merge it with any
/// type that looks alike, also with one in a group, which is another type. None for a module that has no need of this.
pub fn spell_out_type_groups(module: &[u8]) -> Option<Vec<u8>> {
    let (_, start, old) = sections(module).find(|section| section.0 == TYPE_SECTION)?;
    let groups = TypeSectionReader::new(BinaryReader::new(&module[old.clone()], old.start)).ok()?;
    let (mut contents, mut copied, mut is_needed) = (Vec::new(), old.start, false);
    for (offset, group) in groups.into_iter_with_offsets().flatten() {
        let is_plain = |ty: &wasmparser::SubType| match &ty.composite_type.inner {
            wasmparser::CompositeInnerType::Func(function) => {
                let mut values = function.params().iter().chain(function.results());
                values.all(|value| {
                    value
                        .as_reference_type()
                        .is_none_or(|reference| !reference.is_concrete_type_ref())
                })
            }
            _ => false,
        };
        is_needed |= group.is_explicit_rec_group() || !group.types().all(is_plain);
        contents.extend(&module[std::mem::replace(&mut copied, offset)..offset]);
        contents.extend(
            GROUP_OF_ONE
                .iter()
                .filter(|_| !group.is_explicit_rec_group()),
        );
    }
    contents.extend(&module[copied..old.end]);
    is_needed.then(|| replace_section(module, start, &old, &contents).0)
}

/// WASI finds the guest's memory by an export, which a module that imports its memory may lack.
pub fn export_memory(module: Embedded, original: &Layout) -> Embedded {
    let uses_wasi = original
        .imports
        .iter()
        .any(|import| import.module.starts_with("wasi_"));
    let imports_memory = original
        .imports
        .iter()
        .any(|import| matches!(import.ty, wasmparser::TypeRef::Memory(_)));
    let exports = sections(&module.bytes).find(|section| section.0 == EXPORT_SECTION);
    let Some((_, start, old)) =
        exports.filter(|_| uses_wasi && imports_memory && !original.exports_memory)
    else {
        return module;
    };
    let mut reader = BinaryReader::new(&module.bytes[old.clone()], 0);
    let mut contents = Vec::new();
    (reader.read_var_u32().unwrap_or(0) + 1).encode(&mut contents);
    contents.extend(&module.bytes[old.start + reader.current_position()..old.end]);
    "memory".encode(&mut contents);
    ExportKind::Memory.encode(&mut contents);
    0u32.encode(&mut contents);
    let (bytes, _) = replace_section(&module.bytes, start, &old, &contents);
    // The code comes after the exports, so all of it has moved by the same amount.
    Embedded {
        core: bytes.len() - module.bytes.len()..bytes.len(),
        bytes,
    }
}
