//! Lines from a source map, whose columns are offsets in the module's file.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sourcemap::DecodedMap;

use crate::files;
use crate::module::{Layout, beside};

const MAX_BYTES: u64 = 512 << 20;
const SEGMENTS_TO_CHECK: usize = 64;

struct Segment {
    offset: u32,
    /// The source's index and the line, counted from one.
    place: Option<(u32, u32)>,
}

pub struct SourceMap {
    segments: Vec<Segment>,
    sources: Vec<String>,
}

impl SourceMap {
    /// `module` is the module's path, beside which its map is looked for unless one is `given`.
    pub fn find(module: &Path, given: Option<&Path>, layout: &Layout) -> Result<Option<Self>> {
        if let Some(path) = given {
            return Self::read(path, layout)
                .map(Some)
                .with_context(|| format!("the source map {}", path.display()));
        }
        let url = layout.text_section("sourceMappingURL");
        if let Some(url) = url.filter(|url| url.starts_with("data:")) {
            let map = sourcemap::decode_data_url(url)
                .context("the module's inline source map is damaged")?;
            return Self::checked(map, layout)
                .map(Some)
                .context("the module's inline source map");
        }
        let mut fault = None;
        // The module's own name comes first, because a compiler may write one URL into every module.
        let candidates = [module.with_added_extension("map")]
            .into_iter()
            .chain(url.into_iter().flat_map(|url| beside(module, url)));
        for path in candidates.filter(|path| path.is_file()) {
            match Self::read(&path, layout) {
                Ok(map) => return Ok(Some(map)),
                Err(error) => {
                    fault = fault.or(Some(
                        error.context(format!("the source map {}", path.display())),
                    ))
                }
            }
        }
        let missing = |url| {
            anyhow!(
                "the source map {url} was not found, so lines are missing; put it beside the module"
            )
        };
        fault.or(url.map(missing)).map_or(Ok(None), Err)
    }

    fn read(path: &Path, layout: &Layout) -> Result<Self> {
        let content = files::read(path, MAX_BYTES)?;
        let map = sourcemap::decode_slice(encoding_rs::UTF_8.decode(&content).0.as_bytes())
            .map_err(|error| {
                anyhow!("it is damaged ({error}), so lines are missing; build it again")
            })?;
        Self::checked(map, layout)
    }

    fn checked(map: DecodedMap, layout: &Layout) -> Result<Self> {
        let DecodedMap::Regular(map) = map else {
            bail!("it is not a plain source map, so lines are missing")
        };
        let segments = map
            .tokens()
            .filter(|token| token.get_dst_line() == 0)
            .map(|token| Segment {
                offset: token.get_dst_col(),
                place: token
                    .has_source()
                    .then(|| (token.get_src_id(), token.get_src_line().saturating_add(1))),
            });
        let map = Self {
            segments: segments.collect(),
            sources: map.sources().map(str::to_owned).collect(),
        };
        ensure!(
            map.fits(layout),
            "it belongs to another build, so lines are missing; use this module's own"
        );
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
    pub fn place(&self, offset: u32, function_start: u32) -> Option<(&str, u32)> {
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

fn is_boundary(offset: u32, layout: &Layout) -> bool {
    let Some(mut instructions) = layout.instructions(offset) else {
        return offset >= layout.code_start
            && layout
                .function_at(offset.saturating_sub(1))
                .or(layout.function_at(offset.saturating_add(5)))
                .is_some();
    };
    if (offset as usize) <= instructions.original_position() {
        return true;
    }
    while instructions.original_position() < offset as usize && instructions.read().is_ok() {}
    instructions.original_position() == offset as usize
}
