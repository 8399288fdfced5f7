//! An offset in the original module to its functions, files and lines.
//!
//! Each frame takes the best source that covers it: DWARF, a source map, the name section, the
//! function's index. A source that is missing or damaged costs detail and leaves a note.

mod demangle;
mod dependencies;
mod dwarf;
mod ownership;
mod source_map;

use std::borrow::Cow;
use std::path::Path;

use rustc_hash::FxHashSet;

use crate::module::Layout;
pub use demangle::demangle;
pub use dependencies::rust_dependencies;
use dwarf::Dwarf;
pub use ownership::is_library;
use source_map::SourceMap;

/// An empty file and a line of zero mean that they are not known.
#[derive(Clone, Debug, Default)]
pub struct Frame<'a> {
    /// As the module has it, mangled or not.
    pub symbol: Cow<'a, str>,
    pub file: &'a str,
    pub line: u32,
}

pub struct Symbolizer<'a> {
    layout: &'a Layout<'a>,
    dwarf: Dwarf<'a>,
    source_map: Result<Option<SourceMap>, String>,
}

impl<'a> Symbolizer<'a> {
    /// `path` is where the module is, and so where its source map is looked for.
    pub fn new(path: &Path, bytes: &[u8], layout: &'a Layout<'a>) -> Self {
        let source_map = SourceMap::find(path, bytes, layout).map_err(|error| format!("{error:#}"));
        Self { layout, dwarf: Dwarf::new(layout), source_map }
    }

    /// The frames at an instruction, innermost first. All but the last were inlined.
    pub fn frames(&self, offset: u32) -> Vec<Frame<'_>> {
        let Some((function, body)) = self.layout.function_at(offset).and_then(|at| Some((at, self.layout.body(at)?)))
        else {
            return vec![Frame { symbol: format!("{offset:#x}").into(), ..Frame::default() }];
        };
        let mut frames = self.dwarf.frames(offset, &body);
        let mut outermost = frames.pop().unwrap_or_default();
        if frames.is_empty()
            && outermost.line == 0
            && let Ok(Some(map)) = &self.source_map
            && let Some(place) = map.place(offset, body.start)
        {
            (outermost.file, outermost.line) = place;
        }
        // Line tables alone give a function's bare name, where the name section has its whole path.
        let is_qualified = |name: &str| name.contains("::") || demangle(name) != name;
        match self.layout.name(function) {
            Some(name) if outermost.symbol.is_empty() || !is_qualified(&outermost.symbol) && is_qualified(name) => {
                outermost.symbol = name.into();
            }
            None if outermost.symbol.is_empty() => outermost.symbol = format!("wasm-function[{function}]").into(),
            _ => {}
        }
        frames.push(outermost);
        frames
    }

    /// Whether the code of a function with a wanted symbol is in the module, inlined or not.
    pub fn has_function(&self, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        let bodies = || self.layout.defined_functions().filter_map(|function| self.layout.body(function));
        let mut seen = FxHashSet::default();
        let mut is_at = |offset| {
            self.frames(offset).into_iter().any(|frame| seen.insert(frame.symbol.clone()) && is_wanted(&frame.symbol))
        };
        bodies().any(|body| is_at(body.start)) || bodies().flat_map(|body| self.dwarf.line_starts(&body)).any(is_at)
    }

    pub fn is_inlined(&self, offset: u32) -> bool {
        self.frames(offset).len() > 1
    }

    /// What was wrong with the debug information that has been asked for so far.
    pub fn notes(&self) -> Vec<String> {
        let names = self.layout.names_are_damaged.then(|| "the name section is damaged; build the module again".into());
        [self.dwarf.note(), self.source_map.as_ref().err().cloned(), names].into_iter().flatten().collect()
    }
}
