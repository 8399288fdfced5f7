//! An offset in the original module to its functions, files and lines.
//!
//! Each frame takes the best source that covers it: DWARF, a source map, the name section, the
//! function's index. A source that is missing or damaged costs detail and leaves a note.

mod demangle;
mod dwarf;
mod ownership;
mod source_map;
mod sources;
mod statics;

use std::borrow::Cow;
use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use crate::diagnostic::Diagnostic;
use crate::module::{FunctionIndex, Layout, Original, OriginalOffset};
use crate::toolchain::{self, RuntimeTables, TableFrame};
pub use demangle::demangle;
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

impl<'a> From<TableFrame<'a>> for Frame<'a> {
    fn from(frame: TableFrame<'a>) -> Self {
        Self {
            symbol: frame.function.into(),
            file: frame.file,
            line: frame.line,
        }
    }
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
    runtime_tables: OnceCell<Option<Box<dyn RuntimeTables>>>,
    pub wrappers: &'a [FunctionIndex],
}

impl<'a> Symbolizer<'a> {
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
            runtime_tables: OnceCell::new(),
            wrappers: &[],
        }
    }

    fn runtime_tables(&self) -> Option<&dyn RuntimeTables> {
        self.runtime_tables
            .get_or_init(|| toolchain::find_runtime_tables(self.layout).ok().flatten())
            .as_deref()
    }

    /// Whether the module's runtime keeps the names and the lines of all its functions.
    pub fn has_runtime_tables(&self) -> bool {
        self.runtime_tables().is_some()
    }

    /// The kinds of debug information that there are.
    pub fn sources(&self) -> Vec<&'static str> {
        let mut sources = Vec::new();
        if let Some(tables) = self.runtime_tables() {
            sources.push(tables.wording().debug_information);
        }
        if self.layout.custom_section(".debug_info").is_some() {
            sources.push("DWARF");
        }
        if matches!(self.source_map, Ok(Some(_))) {
            sources.push("source map");
        }
        if self.layout.has_names() {
            sources.push("function names");
        }
        sources
    }

    /// The frames that the runtime's own tables give for a place that a stack walk can find.
    pub fn walked_frames(&self, offset: OriginalOffset) -> Option<Vec<Frame<'_>>> {
        let frames = self.runtime_tables()?.frames_at(self.layout, offset)?;
        Some(frames.into_iter().map(Frame::from).collect())
    }

    /// A frame for the type of the object that the instruction at `offset` makes, if it makes one.
    pub fn object_frame(&self, offset: OriginalOffset) -> Option<Frame<'static>> {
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
    pub fn frames(&self, offset: OriginalOffset) -> Vec<Frame<'_>> {
        let Some((function, body)) = self
            .layout
            .function_at(offset)
            .and_then(|at| Some((at, self.layout.body(at)?)))
        else {
            return vec![Frame {
                symbol: format!("{:#x}", offset.0).into(),
                ..Frame::default()
            }];
        };
        let mut frames = self.dwarf.frames(offset, body);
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
        // A runtime's tables come before the name section, which in Go has lost the punctuation.
        // They also have the file, which tells the runtime from the user's code.
        if outermost.symbol.is_empty()
            && outermost.file.is_empty()
            && let Some(own) = self
                .walked_frames(body.start)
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
                .flat_map(|body| self.dwarf.line_starts(body))
                .any(is_at)
    }

    pub fn is_inlined(&self, offset: OriginalOffset) -> bool {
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
