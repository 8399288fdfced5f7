//! Combines all the debug information that a module has.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::demangle::{demangle, without_tag};
use super::dwarf::Dwarf;
use super::exports::Exports;
use super::frame::{Frame, NAMELESS_PREFIX, OBJECT_PREFIX, WRAPPER_SUFFIX, WRAPPER_TAG};
use super::inlined_lines;
use super::merged::{Twin, TwinSearch};
use super::ownership::is_library;
use super::source_map::{SourceLocation, SourceMap};
use crate::diagnostic::{Diagnostic, Naming};
use crate::module::{BodyRange, DebugFile, FunctionIndex, Layout, Original, OriginalOffset};
use crate::toolchain::{self, GarbageCollector, RuntimeTables};

/// How far from a library's inlined line the user's own is looked for in a source map.
const MOST_BYTES_AWAY: usize = 4096;
/// An export with one of these in its name allocates for its callers, as `PyMem_Malloc` does.
const ALLOCATOR_WORDS: &[&str] = &["malloc", "calloc", "realloc"];

/// Gives the frames at the offsets of one module.
pub struct Symbolizer<'a> {
    original: &'a Original,
    layout: &'a Layout<'a>,
    debug_file: Option<&'a DebugFile>,
    dwarf: Dwarf<'a>,
    /// The error says why a map that the module should have is not used.
    source_map: Result<Option<SourceMap>, Diagnostic>,
    /// Looked for on first use, since that can mean copying all the module's data.
    runtime_tables: OnceCell<Option<Box<dyn RuntimeTables>>>,
    /// Read on first use, since that can mean a search for the module's glue.
    exports: OnceCell<Exports>,
    /// What each call that has been asked about means, if that is not the function that it calls.
    twins: RefCell<FxHashMap<OriginalOffset, Option<Twin>>>,
    /// The groups of functions that were found to share their code.
    merged: RefCell<BTreeSet<Vec<String>>>,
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
            original,
            layout,
            debug_file,
            dwarf: Dwarf::new(layout),
            source_map,
            runtime_tables: OnceCell::new(),
            exports: OnceCell::new(),
            twins: RefCell::default(),
            merged: RefCell::default(),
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
        let body = self.body_at(offset);
        body.is_some_and(|body| self.dwarf.frames(offset, body).len() > 1)
    }

    /// The name by which a host calls the function that starts at `offset`, if one does.
    pub fn export_starting_at(&self, offset: OriginalOffset) -> Option<&str> {
        let function = self.layout.function_at(offset)?;
        let name = self.exports().names(function).first()?;
        (self.layout.body(function)?.start == offset).then_some(name)
    }

    pub fn starts_function(&self, offset: OriginalOffset) -> bool {
        self.body_at(offset)
            .is_some_and(|body| body.start == offset)
    }

    /// Whether a function is exported under a name, which the module's glue may have restored.
    pub fn exports_function(&self, name: &str) -> bool {
        self.exports().function_called(name).is_some()
    }

    /// Whether the module has neither the names of its functions nor any lines.
    pub fn is_stripped(&self) -> bool {
        self.kinds_of_debug_information().is_empty()
    }

    /// Looks up each offset, so that DWARF which one of them shows to be stale names none of them.
    pub fn check_against_code(&self, offsets: &[OriginalOffset]) {
        for &offset in offsets {
            if let Some(body) = self.body_at(offset) {
                self.dwarf.frames(offset, body);
            }
        }
    }

    /// Those of the `calls` that mean a function which was merged into the one that they call. What
    /// is found of merged functions becomes part of [`Self::diagnostics`].
    pub fn merged_callees(&self, calls: &[OriginalOffset]) -> FxHashMap<OriginalOffset, Twin> {
        let mut search = TwinSearch::new(self.original);
        let mut twins = self.twins.borrow_mut();
        let mut found = FxHashMap::default();
        for &call in calls {
            let twin = twins.entry(call).or_insert_with(|| {
                self.note_merged_exports(call);
                self.find_twin(call, &mut search)
            });
            if let Some(twin) = twin {
                let pair = vec![twin.name.clone(), twin.survivor.clone()];
                self.merged.borrow_mut().insert(pair);
                found.insert(call, twin.clone());
            }
        }
        found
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

    /// A function's name as its source declares it, with generic arguments.
    pub fn declared_name_of(&self, body: BodyRange) -> Option<String> {
        let function = self.frames(body.start).pop()?;
        self.dwarf.declared_name(body.start, &function.symbol)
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
        let merged = self.merged.borrow();
        if !merged.is_empty() {
            let groups = merged.iter().cloned().collect();
            diagnostics.push(Diagnostic::Naming(Naming::FunctionsMerged { groups }));
        }
        diagnostics
    }

    fn find_twin(&self, call: OriginalOffset, search: &mut TwinSearch) -> Option<Twin> {
        let callee_body = self.layout.body(self.layout.function_called_at(call)?)?;
        let caller = self.frames(call).into_iter().next()?;
        let ends = [
            callee_body.start,
            callee_body.end.minus(1),
            callee_body.end.minus(2),
        ];
        let mut callee_frames = ends.into_iter().filter_map(|end| self.frames(end).pop());
        search.find(&caller, &callee_frames.find(|frame| frame.line != 0)?)
    }

    /// Notes the function at `offset` if it is the user's, and is exported under several names.
    fn note_merged_exports(&self, offset: OriginalOffset) {
        let Some(function) = self.layout.function_at(offset) else {
            return;
        };
        let names = self.exports().names(function);
        // Bindings name their own exports so, as in `[callback][async-lift]run`.
        let is_glue = |name: &String| name.starts_with('[');
        if names.len() > 1
            && !names.iter().all(is_glue)
            && let Some(frame) = self.frames(offset).pop()
            && !is_library(&frame.symbol, frame.file, &[])
        {
            self.merged.borrow_mut().insert(names.to_vec());
        }
    }

    pub fn original(&self) -> &'a Original {
        self.original
    }

    pub(super) fn dwarf(&self) -> &Dwarf<'a> {
        &self.dwarf
    }

    fn body_at(&self, offset: OriginalOffset) -> Option<BodyRange> {
        self.layout.body(self.layout.function_at(offset)?)
    }

    fn exports(&self) -> &Exports {
        self.exports.get_or_init(|| Exports::new(self.original))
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

        // Code that an optimiser gave no line keeps the file of whatever came before it.
        if outermost.line == 0
            && !outermost.file.is_empty()
            && let Some(file) = self.dwarf.files_in(body).next()
        {
            outermost.file = file;
        }

        let dwarf_has_line = !frames.is_empty() || outermost.line != 0;
        let tells_of_inlining = dwarf_has_line && !outermost.symbol.is_empty();
        if !dwarf_has_line && let Some(location) = self.line_in_map(offset, body) {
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
        if outermost.file.is_empty() {
            frames.push(outermost);
            frames
        } else if tells_of_inlining || !frames.is_empty() {
            let own_file = self.dwarf.files_in(body).take(1);
            frames.extend(inlined_lines::frames(outermost, own_file));
            frames
        } else if dwarf_has_line {
            self.dwarf.tag_by_lines(&mut outermost, body);
            inlined_lines::frames(outermost, self.dwarf.files_in(body))
        } else {
            let earlier = (body.start.0..offset.0).rev().take(MOST_BYTES_AWAY);
            let later = (offset.0..body.end.0).take(MOST_BYTES_AWAY);
            let bytes = earlier.chain(later).map(OriginalOffset);
            let lines = bytes.filter_map(|byte| self.line_in_map(byte, body));
            inlined_lines::frames(outermost, lines.map(|location| location.file))
        }
    }

    fn line_in_map(&self, offset: OriginalOffset, body: BodyRange) -> Option<SourceLocation<'_>> {
        self.source_map
            .as_ref()
            .ok()?
            .as_ref()?
            .location(offset, body)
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
                None => self.name_by_export_or_index(function).into(),
            };
        }
        // Line tables alone give a function's bare name, where the name section has its whole path.
        let bare = without_tag(&from_dwarf);
        let tag = &from_dwarf[bare.len()..];
        match from_name_section {
            Some(symbol) if !has_path(bare) && has_path(symbol) => format!("{symbol}{tag}").into(),
            _ => from_dwarf,
        }
    }

    fn name_by_export_or_index(&self, function: FunctionIndex) -> String {
        let is_wrapper = self.wrappers.contains(&function);
        let Some(name) = self.exports().name_for_frames(function) else {
            let suffix = if is_wrapper { WRAPPER_SUFFIX } else { "" };
            return format!("{NAMELESS_PREFIX}{function}]{suffix}");
        };
        // A small `make_buffer(size)` has the shape of a wrapper too, and its name says more than
        // its caller's index. One that allocates through a pointer has only the name of a wrapper.
        let lower_case = name.to_lowercase();
        let is_named_as_wrapper = ALLOCATOR_WORDS.iter().any(|word| lower_case.contains(word));
        if is_named_as_wrapper || (is_wrapper && lower_case.contains("alloc")) {
            name + WRAPPER_TAG
        } else {
            name
        }
    }

    /// Tables that cannot be read count as none.
    pub fn garbage_collector(&self) -> Option<&dyn GarbageCollector> {
        self.runtime_tables()?.collector()
    }

    pub(super) fn runtime_tables(&self) -> Option<&dyn RuntimeTables> {
        self.runtime_tables
            .get_or_init(|| toolchain::find_runtime_tables(self.layout).ok().flatten())
            .as_deref()
    }
}

/// Whether a symbol says which module or namespace its function is in, as a mangled one does.
fn has_path(symbol: &str) -> bool {
    symbol.contains("::") || demangle(symbol) != symbol
}
