//! Where CPython's structs have the fields that a stack walk reads.
//!
//! From 3.13 on, it says so itself, in a table for debuggers called `_Py_DebugOffsets`. That is a row
//! of 64-bit numbers after a cookie and a version. Each minor version adds entries to the row.

use crate::module::Layout;

const COOKIE: &[u8] = b"xdebugpy";
const ENTRY_BYTES: usize = 8;
const ENTRIES_READ: usize = 96;
const VERSION: usize = 1;
const IS_FREE_THREADED: usize = 2;
const FIELD_BYTES: u32 = 4;
/// No struct that we read is larger.
const LARGEST_OFFSET: u64 = 4096;

/// Where the table's entries for each struct start. The first of them is the struct's size.
struct Sections {
    minor_version: u64,
    thread: usize,
    frame: usize,
    code: usize,
    bytes: usize,
    text: usize,
}

#[rustfmt::skip]
const KNOWN_VERSIONS: [Sections; 2] = [
    Sections { minor_version: 13, thread: 19, frame: 28, code: 34, bytes: 64, text: 67 },
    Sections { minor_version: 14, thread: 22, frame: 31, code: 39, bytes: 74, text: 77 },
];

pub struct Offsets {
    pub innermost_frame: u32,
    pub frame: FrameOffsets,
    pub code: CodeOffsets,
    pub bytes_length: u32,
    pub bytes_content: u32,
    pub text: TextOffsets,
}

pub struct FrameOffsets {
    pub outer: u32,
    pub code: u32,
    pub instruction: u32,
    pub owner: u32,
}

pub struct CodeOffsets {
    pub file: u32,
    pub qualified_name: u32,
    pub line_table: u32,
    pub first_line: u32,
    pub instructions: u32,
    // The table lacks these two, which lie next to fields that it has.
    pub version: u32,
    pub first_traceable: u32,
}

pub struct TextOffsets {
    pub state: u32,
    pub length: u32,
    pub ascii_content: u32,
}

impl Offsets {
    /// None if the module has no such table. An error completes "since ".
    pub fn find(layout: &Layout) -> Option<Result<Self, String>> {
        let entries = find_table(layout)?;
        let minor_version = entries[VERSION] >> 16 & 0xff;
        let sections = KNOWN_VERSIONS
            .iter()
            .find(|it| it.minor_version == minor_version);
        let is_usual =
            entries[IS_FREE_THREADED] == 0 && layout.memories.iter().all(|it| !it.memory64);
        Some(match sections {
            None => Err(format!(
                "the frames of CPython 3.{minor_version} cannot be read yet"
            )),
            Some(_) if !is_usual => {
                Err("this CPython is free-threaded or has 64-bit addresses".to_owned())
            }
            Some(sections) => Self::read(&entries, sections)
                .ok_or_else(|| "its table of offsets is damaged".to_owned()),
        })
    }

    fn read(entries: &[u64], sections: &Sections) -> Option<Self> {
        let entry = |position: usize| {
            (entries[position] < LARGEST_OFFSET).then_some(entries[position] as u32)
        };
        let Sections {
            thread,
            frame,
            code,
            bytes,
            text,
            ..
        } = *sections;
        let (local_names, instructions) = (entry(code + 7)?, entry(code + 9)?);
        Some(Self {
            innermost_frame: entry(thread + 4)?,
            frame: FrameOffsets {
                outer: entry(frame + 1)?,
                code: entry(frame + 2)?,
                instruction: entry(frame + 3)?,
                owner: entry(frame + 5)?,
            },
            code: CodeOffsets {
                file: entry(code + 1)?,
                qualified_name: entry(code + 3)?,
                line_table: entry(code + 4)?,
                first_line: entry(code + 5)?,
                instructions,
                version: local_names.checked_sub(FIELD_BYTES)?,
                first_traceable: instructions.checked_sub(2 * FIELD_BYTES)?,
            },
            bytes_length: entry(bytes + 1)?,
            bytes_content: entry(bytes + 2)?,
            text: TextOffsets {
                state: entry(text + 1)?,
                length: entry(text + 2)?,
                ascii_content: entry(text + 3)?,
            },
        })
    }
}

/// A program that reads such tables has the cookie too, but no version of Python 3 after it.
fn find_table(layout: &Layout) -> Option<Vec<u64>> {
    for segment in &layout.data_segments {
        for start in memchr::memmem::find_iter(segment.bytes, COOKIE) {
            let mut bytes = [0; ENTRIES_READ * ENTRY_BYTES];
            copy_as_far_as_fits(&mut bytes, &segment.bytes[start..]);
            if let Some(address) = segment.address {
                add_later_segments(&mut bytes, address.saturating_add(start as u64), layout);
            }
            let (entries, _) = bytes.as_chunks();
            let entries: Vec<_> = entries.iter().copied().map(u64::from_le_bytes).collect();
            if entries[VERSION] >> 24 == 3 {
                return Some(entries);
            }
        }
    }
    None
}

/// An optimiser splits a segment at each run of zeros.
fn add_later_segments(bytes: &mut [u8], start: u64, layout: &Layout) {
    for segment in &layout.data_segments {
        if let Some(distance) = segment.address.and_then(|it| it.checked_sub(start))
            && distance < bytes.len() as u64
        {
            copy_as_far_as_fits(&mut bytes[distance as usize..], segment.bytes);
        }
    }
}

fn copy_as_far_as_fits(target: &mut [u8], source: &[u8]) {
    let length = target.len().min(source.len());
    target[..length].copy_from_slice(&source[..length]);
}
