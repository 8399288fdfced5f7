//! Files and lines from a source map.
//!
//! A map for WebAssembly treats the module as one line of text, whose columns are offsets in the
//! module's file. It does not say which build it is for, so a sample of its offsets is checked
//! against the module's instructions before it is trusted. [`pruned`] mends a map from which files
//! were removed.

mod pruned;

use std::path::Path;

use sourcemap::{DecodedMap, Token};

use crate::diagnostic::{Diagnostic, SourceMapFault};
use crate::files;
use crate::module::{BodyRange, Layout, OriginalOffset, paths_for_url};

/// The custom section in which a module gives the URL of its map.
const URL_SECTION: &str = "sourceMappingURL";
const MAX_BYTES: u64 = 512 << 20;
const SEGMENTS_TO_CHECK: usize = 64;
/// How many of the checked segments may miss the start of an instruction. In the map of another
/// build, about half do.
const MOST_MISPLACED_PERCENT: usize = 10;
/// The most bytes that the length before a function's body can take.
const LENGTH_PREFIX_BYTES: u32 = 5;

/// A source map that fits its module.
pub struct SourceMap {
    /// In the order of their offsets.
    segments: Vec<Segment>,
    /// By the numbers that segments use. None for a file whose name is not known.
    files: Vec<Option<String>>,
}

/// A line of a source file.
pub struct SourceLocation<'a> {
    pub file: &'a str,
    /// Counted from one.
    pub line: u32,
}

/// The code from an offset up to the next segment's.
struct Segment {
    offset: OriginalOffset,
    /// None for code that comes from no source.
    origin: Option<Origin>,
}

#[derive(Clone, Copy)]
struct Origin {
    /// A position in the map's list of files.
    file_index: u32,
    /// Counted from one.
    line: u32,
}

/// A map that has been read, and not yet checked against a module.
struct Decoded {
    map: sourcemap::SourceMap,
    /// By the numbers that the map's tokens use. None for a file whose name is not known.
    files: Vec<Option<String>>,
}

impl SourceMap {
    /// Looks for a module's map inside the module and then beside it. None if there is no sign that
    /// the module has one.
    pub fn find(module_path: &Path, layout: &Layout) -> Result<Option<Self>, Diagnostic> {
        let url = layout.text_section(URL_SECTION);
        if let Some(url) = url
            && url.starts_with("data:")
        {
            return Self::from_data_url(url, layout).map(Some);
        }

        // The module's own name comes first, since a compiler may write one URL into every module.
        let mut paths = vec![module_path.with_added_extension("map")];
        if let Some(url) = url {
            paths.extend(paths_for_url(module_path, url));
        }
        let mut first_fault = None;
        for path in paths.iter().filter(|path| path.is_file()) {
            match Self::from_file(path, layout) {
                // Emscripten writes an empty map for code that was compiled without `-g`.
                Ok(map) if map.segments.is_empty() => return Ok(None),
                Ok(map) => return Ok(Some(map)),
                Err(fault) => {
                    first_fault.get_or_insert(fault);
                }
            }
        }

        if let Some(fault) = first_fault {
            return Err(fault);
        }
        match url {
            Some(url) => Err(Diagnostic::SourceMapNotFound {
                url: url.to_owned(),
            }),
            None => Ok(None),
        }
    }

    /// Reads the map at `path`, and checks that it fits the module.
    pub fn from_file(path: &Path, layout: &Layout) -> Result<Self, Diagnostic> {
        decode_file(path)
            .and_then(|decoded| Self::from_decoded(decoded, layout))
            .map_err(|fault| Diagnostic::SourceMapUnusable {
                path: Some(path.display().to_string()),
                fault,
            })
    }

    fn from_data_url(url: &str, layout: &Layout) -> Result<Self, Diagnostic> {
        decode_data_url(url)
            .and_then(|decoded| Self::from_decoded(decoded, layout))
            .map_err(|fault| Diagnostic::SourceMapUnusable { path: None, fault })
    }

    fn from_decoded(decoded: Decoded, layout: &Layout) -> Result<Self, SourceMapFault> {
        let Decoded { map, files } = decoded;
        let segments = map
            .tokens()
            .filter(|token| token.get_dst_line() == 0)
            .map(Segment::from_token)
            .collect();
        let map = Self { segments, files };
        if !map.fits(layout) {
            return Err(SourceMapFault::OfAnotherBuild);
        }
        Ok(map)
    }

    /// Whether an evenly spread sample of the segments starts where instructions do.
    fn fits(&self, layout: &Layout) -> bool {
        let stride = self.segments.len() / SEGMENTS_TO_CHECK + 1;
        let sample = self.segments.iter().step_by(stride);
        let checked = sample.len();
        let misplaced = sample
            .filter(|segment| !can_start_segment(segment.offset, layout))
            .count();
        misplaced * 100 <= checked * MOST_MISPLACED_PERCENT
    }

    /// The source of the instruction at `offset`, which lies in `body`. It is that of the nearest
    /// segment at or before it that has one. A segment before the body is another function's.
    pub fn location(&self, offset: OriginalOffset, body: BodyRange) -> Option<SourceLocation<'_>> {
        let first_after = self
            .segments
            .partition_point(|segment| segment.offset <= offset);
        let origin = self.segments[..first_after]
            .iter()
            .rev()
            .take_while(|segment| segment.offset >= body.start)
            .find_map(|segment| segment.origin)?;
        Some(SourceLocation {
            file: self.files.get(origin.file_index as usize)?.as_deref()?,
            line: origin.line,
        })
    }
}

impl Segment {
    fn from_token(token: Token) -> Self {
        let origin = token.has_source().then(|| Origin {
            file_index: token.get_src_id(),
            line: token.get_src_line().saturating_add(1),
        });
        Self {
            offset: OriginalOffset(token.get_dst_col()),
            origin,
        }
    }
}

impl Decoded {
    /// For a map that lists every file that it refers to.
    fn whole(decoded: DecodedMap) -> Result<Self, SourceMapFault> {
        let DecodedMap::Regular(map) = decoded else {
            return Err(SourceMapFault::NotPlain);
        };
        let files = map.sources().map(|file| Some(file.to_owned())).collect();
        Ok(Self { map, files })
    }

    /// For a map that refers to more files than it lists, and was read from `path`. None if no
    /// file can be told.
    fn pruned(json: &[u8], path: &Path) -> Option<Self> {
        let map = pruned::decode(json)?;
        let files = pruned::files_by_number(&map, path.parent()?);
        let tells_a_file = files.iter().any(Option::is_some);
        tells_a_file.then_some(Self { map, files })
    }
}

fn decode_file(path: &Path) -> Result<Decoded, SourceMapFault> {
    let content = files::read(path, MAX_BYTES).map_err(unreadable)?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&content);
    match sourcemap::decode_slice(text.as_bytes()) {
        Ok(decoded) => Decoded::whole(decoded),
        Err(sourcemap::Error::BadSourceReference(_)) => Decoded::pruned(text.as_bytes(), path)
            .ok_or_else(|| SourceMapFault::Damaged {
                cause: "it refers to more source files than it lists".to_owned(),
            }),
        Err(error) => Err(SourceMapFault::Damaged {
            cause: error.to_string(),
        }),
    }
}

fn decode_data_url(url: &str) -> Result<Decoded, SourceMapFault> {
    let decoded = sourcemap::decode_data_url(url).map_err(|error| unreadable(error.into()))?;
    Decoded::whole(decoded)
}

fn unreadable(error: anyhow::Error) -> SourceMapFault {
    SourceMapFault::Unreadable {
        cause: format!("{error:#}"),
    }
}

/// Whether a compiler could have put a segment at `offset`: at the start of an instruction, among a
/// function's locals, or at the edge of a function.
fn can_start_segment(offset: OriginalOffset, layout: &Layout) -> bool {
    let Some(mut instructions) = layout.instructions(offset) else {
        return is_at_edge_of_function(offset, layout);
    };
    let first_instruction = instructions.original_position();
    if offset.index() <= first_instruction {
        return true;
    }
    while instructions.original_position() < offset.index() {
        if instructions.read().is_err() {
            break;
        }
    }
    instructions.original_position() == offset.index()
}

/// Whether `offset` is just past the end of a body, or in the length before one.
fn is_at_edge_of_function(offset: OriginalOffset, layout: &Layout) -> bool {
    if offset < layout.code_start {
        return false;
    }
    let function_before = layout.function_at(offset.minus(1));
    let function_after = layout.function_at(offset.plus(LENGTH_PREFIX_BYTES));
    function_before.is_some() || function_after.is_some()
}
