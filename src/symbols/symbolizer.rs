//! Combines all the debug information that a module has.

use std::borrow::Cow;
use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use super::demangle::demangle;
use super::dwarf::Dwarf;
use super::frame::{Frame, OBJECT_PREFIX, WRAPPER_SUFFIX};
use super::source_map::SourceMap;
use crate::diagnostic::{Diagnostic, Naming};
use crate::module::{BodyRange, DebugFile, FunctionIndex, Layout, Original, OriginalOffset};
use crate::toolchain::{self, RuntimeTables};

/// Gives the frames at the offsets of one module.
pub struct Symbolizer<'a> {
    layout: &'a Layout<'a>,
    debug_file: Option<&'a DebugFile>,
    dwarf: Dwarf<'a>,
    /// The error says why a map that the module should have is not used.
    source_map: Result<Option<SourceMap>, Diagnostic>,
    /// Looked for on first use, since that can mean copying all the module's data.
    runtime_tables: OnceCell<Option<Box<dyn RuntimeTables>>>,
    /// The functions to label as wrappers of the allocator, if they have no name.
    pub wrappers: &'a [FunctionIndex],
}

impl<'a> Symbolizer<'a> {
    /// Reads the module's source map from disk, if it has one. DWARF is read as it is needed.
    pub fn new(original: &'a Original) -> Self {
        let wasm = original.wasm();
        let layout = original.layout();
        let debug_file = wasm.debug_file();
        let source_map = match debug_file.and_then(|file| file.source_map.as_ref()) {
            Some(path) => SourceMap::from_file(path, layout).map(Some),
            None => SourceMap::find(&wasm.path, layout),
        };
        Self {
            layout,
            debug_file,
            dwarf: Dwarf::new(layout),
            source_map,
            runtime_tables: OnceCell::new(),
            wrappers: &[],
        }
    }

    /// The frames at an instruction, innermost first. There is at least one, and all but the last
    /// were inlined.
    pub fn frames(&self, offset: OriginalOffset) -> Vec<Frame<'_>> {
        if let Some(function) = self.layout.function_at(offset)
            && let Some(body) = self.layout.body(function)
        {
            self.frames_in_function(offset, function, body)
        } else {
            vec![Frame::with_name_only(format!("{:#x}", offset.0))]
        }
    }

    /// Whether the instruction at `offset` comes from a function that was inlined.
    pub fn is_inlined(&self, offset: OriginalOffset) -> bool {
        self.frames(offset).len() > 1
    }

    /// The frames that the runtime's own tables give for a place that a stack walk can find.
    pub fn walked_frames(&self, offset: OriginalOffset) -> Option<Vec<Frame<'_>>> {
        let frames = self.runtime_tables()?.frames_at(self.layout, offset)?;
        Some(frames.into_iter().map(Frame::from).collect())
    }

    /// A frame for the type of the object that the instruction at `offset` makes, if it makes one.
    pub fn object_frame(&self, offset: OriginalOffset) -> Option<Frame<'static>> {
        let object_type = self.layout.type_created_at(offset)?;
        let name = match object_type.name {
            Some(symbol) => format!("{OBJECT_PREFIX}{}", demangle(symbol)),
            None => format!("{OBJECT_PREFIX}type{}", object_type.index),
        };
        Some(Frame::with_name_only(name))
    }

    /// Whether the code of a function with a wanted symbol is in the module, inlined or not.
    pub fn has_function(&self, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        // Only an inlined function takes the slow search through every line.
        let function_starts = self.layout.bodies().map(|body| body.start);
        let line_starts = self
            .layout
            .bodies()
            .flat_map(|body| self.dwarf.line_starts(body));

        let mut seen_symbols = FxHashSet::default();
        for offset in function_starts.chain(line_starts) {
            for frame in self.frames(offset) {
                let is_new = seen_symbols.insert(frame.symbol.clone());
                if is_new && is_wanted(&frame.symbol) {
                    return true;
                }
            }
        }
        false
    }

    /// Whether the module's runtime keeps the names and the lines of all its functions.
    pub fn has_runtime_tables(&self) -> bool {
        self.runtime_tables().is_some()
    }

    /// The kinds of debug information that the module has, as the user is told of them.
    pub fn kinds_of_debug_information(&self) -> Vec<&'static str> {
        let mut kinds = Vec::new();
        if let Some(tables) = self.runtime_tables() {
            kinds.push(tables.wording().debug_information);
        }
        if self.layout.custom_section(".debug_info").is_some() {
            kinds.push("DWARF");
        }
        if matches!(self.source_map, Ok(Some(_))) {
            kinds.push("source map");
        }
        if self.layout.has_names() {
            kinds.push("function names");
        }
        kinds
    }

    /// What is wrong with the debug information. A fault in DWARF shows only after a lookup has met
    /// it, so ask for the frames first.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        if let Some(debug_file) = self.debug_file {
            diagnostics.extend(debug_file.diagnostic.clone());
        }
        diagnostics.extend(self.dwarf.diagnostic());
        if let Err(diagnostic) = &self.source_map {
            diagnostics.push(diagnostic.clone());
        }
        if self.layout.names_are_damaged {
            diagnostics.push(Diagnostic::Naming(Naming::SectionDamaged));
        }
        diagnostics
    }

    /// Starts from DWARF's frames, and fills what the outermost one lacks from the other sources.
    fn frames_in_function(
        &self,
        offset: OriginalOffset,
        function: FunctionIndex,
        body: BodyRange,
    ) -> Vec<Frame<'_>> {
        let mut frames = self.dwarf.frames(offset, body);
        let mut outermost = frames.pop().unwrap_or_default();

        let dwarf_has_line = !frames.is_empty() || outermost.line != 0;
        if !dwarf_has_line
            && let Ok(Some(map)) = &self.source_map
            && let Some(location) = map.location(offset, body)
        {
            outermost.file = location.file;
            outermost.line = location.line;
        }

        // A runtime's tables come before the name section, which in Go has lost the punctuation.
        // They also have the file, which tells the runtime from the user's code.
        let is_unknown = outermost.symbol.is_empty() && outermost.file.is_empty();
        if is_unknown && let Some(frame) = self.frame_from_runtime_tables(body) {
            return vec![frame];
        }

        outermost.symbol = self.best_symbol(function, outermost.symbol);
        frames.push(outermost);
        frames
    }

    /// A function's name and file. The tables have no line for an arbitrary instruction.
    fn frame_from_runtime_tables(&self, body: BodyRange) -> Option<Frame<'_>> {
        let outermost = self.walked_frames(body.start)?.pop()?;
        Some(Frame {
            line: 0,
            ..outermost
        })
    }

    /// Chooses between DWARF's symbol for a function, which may be empty, and the name section's.
    fn best_symbol<'s>(
        &'s self,
        function: FunctionIndex,
        from_dwarf: Cow<'s, str>,
    ) -> Cow<'s, str> {
        let from_name_section = self.layout.name(function);
        if from_dwarf.is_empty() {
            return match from_name_section {
                Some(symbol) => symbol.into(),
                None => self.name_by_index(function).into(),
            };
        }
        // Line tables alone give a function's bare name, where the name section has its whole path.
        match from_name_section {
            Some(symbol) if !has_path(&from_dwarf) && has_path(symbol) => symbol.into(),
            _ => from_dwarf,
        }
    }

    fn name_by_index(&self, function: FunctionIndex) -> String {
        let mut name = format!("wasm-function[{function}]");
        if self.wrappers.contains(&function) {
            name.push_str(WRAPPER_SUFFIX);
        }
        name
    }

    /// Tables that cannot be read count as none.
    fn runtime_tables(&self) -> Option<&dyn RuntimeTables> {
        self.runtime_tables
            .get_or_init(|| toolchain::find_runtime_tables(self.layout).ok().flatten())
            .as_deref()
    }
}

/// Whether a symbol says which module or namespace its function is in, as a mangled one does.
fn has_path(symbol: &str) -> bool {
    symbol.contains("::") || demangle(symbol) != symbol
}
