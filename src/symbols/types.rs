//! Names what a stack allocates, from its innermost frames.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::frame::OBJECT_PREFIX;
use super::sources::Sources;
use super::symbolizer::Symbolizer;
use crate::module::OriginalOffset;
use crate::toolchain::{self, AllocatingFrame, TypeEvidence};

/// A longer name is cut to this many characters, since the type of a closure can fill pages.
const LONGEST_TYPE: usize = 200;

/// Where a frame's call is.
#[derive(Clone, Copy)]
pub struct CallPlace {
    pub offset: OriginalOffset,
    pub line: u32,
}

pub struct TypeNamer<'s, 'module> {
    symbolizer: &'s Symbolizer<'module>,
    class_names: OnceCell<BTreeMap<u32, String>>,
    /// By path. A file that cannot be read has no lines.
    source_lines: RefCell<FxHashMap<String, Vec<String>>>,
}

impl<'s, 'module> TypeNamer<'s, 'module> {
    pub fn new(symbolizer: &'s Symbolizer<'module>) -> Self {
        Self {
            symbolizer,
            class_names: OnceCell::new(),
            source_lines: RefCell::default(),
        }
    }

    /// `frames` are innermost first, and `places` has one for each. `number` is that by which the
    /// runtime knows the type.
    pub fn name(
        &self,
        frames: &[AllocatingFrame],
        places: &[CallPlace],
        number: Option<u32>,
    ) -> Option<String> {
        let evidence = Evidence {
            namer: self,
            frames,
            places,
            runtime_type: number.and_then(|number| self.runtime_type(number)),
        };
        let from_toolchain = || {
            let mut toolchains = toolchain::ALL.iter();
            toolchains.find_map(|toolchain| toolchain.allocated_type(&evidence))
        };
        let name = object_type(frames)
            .or_else(from_toolchain)
            .or(evidence.runtime_type.clone())?;
        Some(name.chars().take(LONGEST_TYPE).collect())
    }

    fn runtime_type(&self, number: u32) -> Option<String> {
        if let Some(tables) = self.symbolizer.runtime_tables() {
            return tables.type_name(number).map(str::to_owned);
        }
        let names = self.class_names.get_or_init(|| {
            let toolchains = toolchain::ALL.iter();
            let layout = self.symbolizer.original().layout();
            toolchains.flat_map(|it| it.class_names(layout)).collect()
        });
        let known = names.get(&number).cloned();
        Some(known.unwrap_or_else(|| format!("class {number}")))
    }

    fn source_line(&self, file: &str, line: u32) -> Option<String> {
        let mut files = self.source_lines.borrow_mut();
        let lines = files.entry(file.to_owned()).or_insert_with(|| {
            let text = Sources::around(self.symbolizer.original()).text(file);
            let text = text.unwrap_or_default();
            text.lines().map(str::to_owned).collect()
        });
        lines.get(line.checked_sub(1)? as usize).cloned()
    }
}

/// The innermost frame of a wasm-gc object is its type.
fn object_type(frames: &[AllocatingFrame]) -> Option<String> {
    let frame = frames.first().filter(|frame| frame.file.is_empty())?;
    Some(frame.name.strip_prefix(OBJECT_PREFIX)?.to_owned())
}

struct Evidence<'a, 's, 'module> {
    namer: &'a TypeNamer<'s, 'module>,
    frames: &'a [AllocatingFrame<'a>],
    places: &'a [CallPlace],
    runtime_type: Option<String>,
}

impl TypeEvidence for Evidence<'_, '_, '_> {
    fn frames(&self) -> &[AllocatingFrame<'_>] {
        self.frames
    }

    fn runtime_type(&self) -> Option<&str> {
        self.runtime_type.as_deref()
    }

    fn declared_name(&self, frame: usize) -> Option<String> {
        let dwarf = self.namer.symbolizer.dwarf();
        dwarf.declared_name(self.places[frame].offset, self.frames[frame].symbol)
    }

    fn variable_type(&self, frame: usize, variable: &str) -> Option<String> {
        let dwarf = self.namer.symbolizer.dwarf();
        dwarf.variable_type(
            self.places[frame].offset,
            self.frames[frame].symbol,
            variable,
        )
    }

    fn source_text(&self, frame: usize) -> Option<String> {
        let CallPlace { offset, line } = self.places[frame];
        let AllocatingFrame { symbol, file, .. } = self.frames[frame];
        let column = self.namer.symbolizer.dwarf().column(offset, symbol)?;
        let text = self.namer.source_line(file, line)?;
        Some(text.get(column.checked_sub(1)? as usize..)?.to_owned())
    }
}
