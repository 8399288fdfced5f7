//! The top-level sections of a module or a component. Each is an id byte, a length and contents.

use std::ops::Range;

use wasm_encoder::{Encode, SectionId};
use wasmparser::BinaryReader;

/// The magic number and the version, which come before the first section.
pub const HEADER_BYTES: usize = 8;

/// Where a section lies in its binary.
pub struct Section {
    id: u8,
    /// The position of the id byte.
    start: usize,
    pub contents: Range<usize>,
}

impl Section {
    /// The first section of a core module that has the id.
    pub fn with_id(module: &[u8], id: SectionId) -> Option<Self> {
        sections(module).find(|section| section.has_id(id))
    }

    pub fn has_id(&self, id: SectionId) -> bool {
        self.id == u8::from(id)
    }

    pub fn is_dwarf(&self, binary: &[u8]) -> bool {
        let mut contents = BinaryReader::new(&binary[self.contents.clone()], 0);
        self.has_id(SectionId::Custom)
            && contents
                .read_string()
                .is_ok_and(|it| it.starts_with(".debug"))
    }

    /// With its id and its length.
    pub fn whole(&self) -> Range<usize> {
        self.start..self.contents.end
    }

    /// The section whose contents hold the byte at `position`.
    pub fn holding(binary: &[u8], position: usize) -> Option<Self> {
        sections(binary).find(|section| section.contents.contains(&position))
    }

    /// Copies `binary`, in which the section was found, with `contents` in place of the old ones.
    pub fn replace_contents(&self, binary: &[u8], contents: &[u8]) -> Vec<u8> {
        let mut copy = binary[..=self.start].to_vec();
        // Encoding a slice writes its length first.
        contents.encode(&mut copy);
        copy.extend(&binary[self.contents.end..]);
        copy
    }
}

/// The sections in order, up to the first that is cut short.
pub fn sections(binary: &[u8]) -> impl Iterator<Item = Section> {
    let mut reader = BinaryReader::new(&binary[HEADER_BYTES..], HEADER_BYTES);
    std::iter::from_fn(move || read_section(&mut reader).ok())
}

fn read_section(reader: &mut BinaryReader) -> wasmparser::Result<Section> {
    let start = reader.original_position();
    let id = reader.read_u8()?;
    let contents = reader.read_reader()?.range();
    Ok(Section {
        id,
        start,
        contents,
    })
}
