//! An offset in the original module to its functions, files and lines.
//!
//! Each frame takes the best source that covers it: DWARF, a source map, the name section, the
//! function's index. A source that is missing or damaged costs detail and leaves a note.

mod demangle;
mod dependencies;
mod dwarf;
mod ownership;
mod source_map;
mod sources;
mod statics;

use std::borrow::Cow;
use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use crate::diagnostic::Diagnostic;
use crate::module::go::GoTables;
use crate::module::{Layout, Original};
pub use demangle::demangle;
pub use dependencies::rust_dependencies;
use dwarf::Dwarf;
pub use ownership::is_library;
use source_map::SourceMap;
pub use sources::Sources;
pub use statics::statics;

/// An empty file and a line of zero mean that they are not known.
#[derive(Clone, Debug, Default)]
pub struct Frame<'a> {
    /// As the module has it, mangled or not.
    pub symbol: Cow<'a, str>,
    pub file: &'a str,
    pub line: u32,
}

/// The name of the frame that stands for a component's WASI adapter.
pub const ADAPTER: &str = "[WASI preview 1 adapter]";
/// Ends the name of a nameless function that only passes a size on to the allocator.
const WRAPPER: &str = " (allocator wrapper)";
/// Starts the name of the frame that gives a wasm-gc object's type.
const OBJECT: &str = "new ";

pub struct Symbolizer<'a> {
    layout: &'a Layout<'a>,
    dwarf: Dwarf<'a>,
    source_map: Result<Option<SourceMap>, Diagnostic>,
    debug_file_fault: Option<Diagnostic>,
    go: OnceCell<Option<GoTables>>,
    pub wrappers: &'a [u32],
}

impl<'a> Symbolizer<'a> {
    pub const GO_TABLES: &'static str = "Go's tables";

    pub fn new(original: &'a Original) -> Self {
        let wasm = original.wasm();
        let layout = original.layout();
        let given = wasm
            .debug_file()
            .and_then(|file| file.source_map.as_deref());
        let source_map = SourceMap::find(&wasm.path, given, layout);
        let debug_file_fault = wasm.debug_file().and_then(|file| file.diagnostic.clone());
        Self {
            layout,
            dwarf: Dwarf::new(layout),
            source_map,
            debug_file_fault,
            go: OnceCell::new(),
            wrappers: &[],
        }
    }

    fn go(&self) -> Option<&GoTables> {
        self.go
            .get_or_init(|| GoTables::find(self.layout).ok().flatten())
            .as_ref()
    }

    /// The kinds of debug information that there are.
    pub fn sources(&self) -> Vec<&'static str> {
        let sources = [
            (Self::GO_TABLES, self.go().is_some()),
            ("DWARF", self.layout.custom_section(".debug_info").is_some()),
            ("source map", matches!(self.source_map, Ok(Some(_)))),
            ("function names", self.layout.has_names()),
        ];
        sources
            .into_iter()
            .filter(|source| source.1)
            .map(|source| source.0)
            .collect()
    }

    /// The frames at one of Go's blocks, which is given as an offset from its function's body.
    pub fn go_frames(&self, offset: u32) -> Option<Vec<Frame<'_>>> {
        let function = self.layout.function_at(offset)?;
        let frames = self.go()?.frames(
            function - self.layout.imported_functions,
            offset - self.layout.body(function)?.start,
        )?;
        Some(
            frames
                .into_iter()
                .map(|frame| Frame {
                    symbol: frame.function.into(),
                    file: frame.file,
                    line: frame.line,
                })
                .collect(),
        )
    }

    /// A frame for the type of the object that the instruction at `offset` makes, if it makes one.
    pub fn object_frame(&self, offset: u32) -> Option<Frame<'static>> {
        let symbol = match self.layout.type_created_at(offset)? {
            (_, Some(name)) => format!("{OBJECT}{}", demangle(name)),
            (index, None) => format!("{OBJECT}type{index}"),
        };
        Some(Frame {
            symbol: symbol.into(),
            ..Frame::default()
        })
    }

    /// The frames at an instruction, innermost first. All but the last were inlined.
    pub fn frames(&self, offset: u32) -> Vec<Frame<'_>> {
        let Some((function, body)) = self
            .layout
            .function_at(offset)
            .and_then(|at| Some((at, self.layout.body(at)?)))
        else {
            return vec![Frame {
                symbol: format!("{offset:#x}").into(),
                ..Frame::default()
            }];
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
        // Go's name section has lost the punctuation, and the file tells its runtime from the user's code.
        if outermost.symbol.is_empty()
            && outermost.file.is_empty()
            && let Some(own) = self
                .go_frames(body.start)
                .and_then(|mut frames| frames.pop())
        {
            return vec![Frame { line: 0, ..own }];
        }
        match self.layout.name(function) {
            Some(name)
                if outermost.symbol.is_empty()
                    || !is_qualified(&outermost.symbol) && is_qualified(name) =>
            {
                outermost.symbol = name.into();
            }
            None if outermost.symbol.is_empty() => {
                let kind = if self.wrappers.contains(&function) {
                    WRAPPER
                } else {
                    ""
                };
                outermost.symbol = format!("wasm-function[{function}]{kind}").into();
            }
            _ => {}
        }
        frames.push(outermost);
        frames
    }

    /// Whether the code of a function with a wanted symbol is in the module, inlined or not.
    pub fn has_function(&self, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        let bodies = || {
            self.layout
                .defined_functions()
                .filter_map(|function| self.layout.body(function))
        };
        let mut seen = FxHashSet::default();
        let mut is_at = |offset| {
            self.frames(offset)
                .into_iter()
                .any(|frame| seen.insert(frame.symbol.clone()) && is_wanted(&frame.symbol))
        };
        bodies().any(|body| is_at(body.start))
            || bodies()
                .flat_map(|body| self.dwarf.line_starts(&body))
                .any(is_at)
    }

    pub fn is_inlined(&self, offset: u32) -> bool {
        self.frames(offset).len() > 1
    }

    /// What was wrong with the debug information that has been asked for so far.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let faults = [
            self.debug_file_fault.clone(),
            self.dwarf.diagnostic(),
            self.source_map.as_ref().err().cloned(),
            self.layout
                .names_are_damaged
                .then_some(Diagnostic::NameSectionDamaged),
        ];
        faults.into_iter().flatten().collect()
    }
}
