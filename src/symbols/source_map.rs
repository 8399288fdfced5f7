//! Lines from a source map, whose columns are offsets in the module's file.

use std::path::Path;

use sourcemap::DecodedMap;

use crate::diagnostic::{Diagnostic, SourceMapFault};
use crate::files;
use crate::module::{Layout, OriginalOffset, beside};

const MAX_BYTES: u64 = 512 << 20;
const SEGMENTS_TO_CHECK: usize = 64;

struct Segment {
    offset: OriginalOffset,
    /// The source's index and the line, counted from one.
    place: Option<(u32, u32)>,
}

pub struct SourceMap {
    segments: Vec<Segment>,
    sources: Vec<String>,
}

impl SourceMap {
    /// `module` is the module's path, beside which its map is looked for unless one is `given`.
    pub fn find(
        module: &Path,
        given: Option<&Path>,
        layout: &Layout,
    ) -> Result<Option<Self>, Diagnostic> {
        if let Some(path) = given {
            return Self::from_file(path, layout).map(Some);
        }
        let url = layout.text_section("sourceMappingURL");
        if let Some(url) = url.filter(|url| url.starts_with("data:")) {
            return Self::from_data_url(url, layout).map(Some);
        }
        let mut first_fault = None;
        // The module's own name comes first, because a compiler may write one URL into every module.
        let candidates = [module.with_added_extension("map")]
            .into_iter()
            .chain(url.into_iter().flat_map(|url| beside(module, url)));
        for path in candidates.filter(|path| path.is_file()) {
            match Self::from_file(&path, layout) {
                Ok(map) => return Ok(Some(map)),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        match (first_fault, url) {
            (Some(fault), _) => Err(fault),
            (None, Some(url)) => Err(Diagnostic::SourceMapNotFound {
                url: url.to_owned(),
            }),
            (None, None) => Ok(None),
        }
    }

    fn from_file(path: &Path, layout: &Layout) -> Result<Self, Diagnostic> {
        let unusable = |fault| Diagnostic::SourceMapUnusable {
            path: Some(path.display().to_string()),
            fault,
        };
        let content = files::read(path, MAX_BYTES).map_err(|error| {
            unusable(SourceMapFault::Unreadable {
                cause: format!("{error:#}"),
            })
        })?;
        let map = sourcemap::decode_slice(encoding_rs::UTF_8.decode(&content).0.as_bytes())
            .map_err(|error| {
                unusable(SourceMapFault::Damaged {
                    cause: error.to_string(),
                })
            })?;
        Self::checked(map, layout).map_err(unusable)
    }

    fn from_data_url(url: &str, layout: &Layout) -> Result<Self, Diagnostic> {
        let unusable = |fault| Diagnostic::SourceMapUnusable { path: None, fault };
        let map = sourcemap::decode_data_url(url).map_err(|error| {
            unusable(SourceMapFault::Unreadable {
                cause: format!("{:#}", anyhow::Error::new(error)),
            })
        })?;
        Self::checked(map, layout).map_err(unusable)
    }

    fn checked(map: DecodedMap, layout: &Layout) -> Result<Self, SourceMapFault> {
        let DecodedMap::Regular(map) = map else {
            return Err(SourceMapFault::NotPlain);
        };
        let segments = map
            .tokens()
            .filter(|token| token.get_dst_line() == 0)
            .map(|token| Segment {
                offset: OriginalOffset(token.get_dst_col()),
                place: token
                    .has_source()
                    .then(|| (token.get_src_id(), token.get_src_line().saturating_add(1))),
            });
        let map = Self {
            segments: segments.collect(),
            sources: map.sources().map(str::to_owned).collect(),
        };
        if !map.fits(layout) {
            return Err(SourceMapFault::OfAnotherBuild);
        }
        Ok(map)
    }

    /// About half of another build's segments fall inside an instruction.
    fn fits(&self, layout: &Layout) -> bool {
        let sample = self
            .segments
            .iter()
            .step_by(self.segments.len() / SEGMENTS_TO_CHECK + 1);
        let total = sample.len();
        sample
            .filter(|segment| !is_boundary(segment.offset, layout))
            .count()
            * 10
            <= total
    }

    /// The last segment at or before `offset`. One from before the function's start is another's.
    pub fn place(
        &self,
        offset: OriginalOffset,
        function_start: OriginalOffset,
    ) -> Option<(&str, u32)> {
        let before = &self.segments[..self
            .segments
            .partition_point(|segment| segment.offset <= offset)];
        let inside = before
            .iter()
            .rev()
            .take_while(|segment| segment.offset >= function_start);
        let (source, line) = inside.filter_map(|segment| segment.place).next()?;
        Some((self.sources.get(source as usize)?, line))
    }
}

fn is_boundary(offset: OriginalOffset, layout: &Layout) -> bool {
    let Some(mut instructions) = layout.instructions(offset) else {
        return offset >= layout.code_start
            && layout
                .function_at(offset.minus(1))
                .or(layout.function_at(offset.plus(5)))
                .is_some();
    };
    if offset.index() <= instructions.original_position() {
        return true;
    }
    while instructions.original_position() < offset.index() && instructions.read().is_ok() {}
    instructions.original_position() == offset.index()
}
