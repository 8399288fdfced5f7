//! Where things are in a core module.
//!
//! The index borrows from the module's bytes, and is built without decoding any function's code.
//! Instructions are decoded only for the questions that need them.

mod initial_data;
mod instructions;
mod passive;
mod read;
mod stack;

use wasmparser::{BinaryReader, FuncType, Import, MemoryType, NameSectionReader};

use super::ids::{BodyRange, FunctionIndex, OriginalOffset};
pub use initial_data::InitialData;
pub use stack::StackSize;

#[derive(Clone, Copy)]
pub struct FunctionExport<'a> {
    pub name: &'a str,
    pub function: FunctionIndex,
}

#[derive(Clone, Copy)]
pub struct DataSegment<'a> {
    /// Present only for a segment that goes to a constant address in the first memory.
    pub address: Option<u64>,
    pub bytes: &'a [u8],
}

#[derive(Clone, Default)]
struct Global<'a> {
    /// Whether it is an integer that can be set.
    is_variable: bool,
    /// Present if that is a constant.
    first_value: Option<u64>,
    /// Those of its import, its exports and its entry in the name section.
    names: Vec<&'a str>,
}

impl Global<'_> {
    fn is_called(&self, suffix: &str) -> bool {
        self.names.iter().any(|name| name.ends_with(suffix))
    }
}

/// An index of a core module. Offsets count from its start, also when it lies in a component.
#[derive(Default)]
pub struct Layout<'a> {
    /// The whole core module.
    pub bytes: &'a [u8],
    /// The imports of every kind.
    pub imports: Vec<Import<'a>>,
    /// How many functions are imported, which is also the index of the first defined one.
    pub imported_functions: u32,
    pub exported_functions: Vec<FunctionExport<'a>>,
    /// The names of the exports of every kind.
    pub export_names: Vec<&'a str>,
    /// Whether any export is called `memory`.
    pub exports_memory: bool,
    /// The imported memories, and then the defined ones.
    pub memories: Vec<MemoryType>,
    pub data_segments: Vec<DataSegment<'a>>,
    /// Where the code section's contents start. DWARF addresses count from here.
    pub code_start: OriginalOffset,
    /// Whether a name section could be read only in part.
    pub names_are_damaged: bool,
    /// The contents of the `.dwo` and `.dwp` files that may hold the rest of the DWARF.
    pub split_dwarf: &'a [Vec<u8>],
    /// What the name section calls the module itself.
    pub module_name: Option<&'a str>,
    /// The imports that keep their argument outside its memory, which only its component tells.
    pub keeping_imports: &'a [FunctionIndex],

    /// The body of each defined function, in the order of both indices and offsets.
    bodies: Vec<BodyRange>,
    start: Option<FunctionIndex>,
    /// The imported globals, and then the defined ones.
    globals: Vec<Global<'a>>,
    /// By type index. None for a struct or an array.
    types: Vec<Option<FuncType>>,
    /// By function index.
    function_type_indices: Vec<u32>,
    /// By function index.
    function_names: Vec<Option<&'a str>>,
    /// By type index.
    type_names: Vec<Option<&'a str>>,
    name_section: Option<NameSectionReader<'a>>,
    /// All but the name section.
    custom_sections: Vec<CustomSection<'a>>,
}

struct CustomSection<'a> {
    name: &'a str,
    data: &'a [u8],
}

impl<'a> Layout<'a> {
    /// How many functions there are, imported and defined.
    pub fn function_count(&self) -> u32 {
        self.imported_functions + self.bodies.len() as u32
    }

    pub fn global_count(&self) -> usize {
        self.globals.len()
    }

    /// The imported functions, and then the defined ones.
    pub fn functions(&self) -> impl Iterator<Item = FunctionIndex> + use<> {
        (0..self.function_count()).map(FunctionIndex)
    }

    /// The functions that have a body in the module.
    pub fn defined_functions(&self) -> impl ExactSizeIterator<Item = FunctionIndex> + use<> {
        (self.imported_functions..self.function_count()).map(FunctionIndex)
    }

    /// The defined functions that have an entry in the name section, each with that entry.
    pub fn named_functions(&self) -> impl Iterator<Item = (FunctionIndex, &'a str)> {
        self.defined_functions()
            .filter_map(|function| Some((function, self.name(function)?)))
    }

    /// Whether the module defines any function.
    pub fn has_code(&self) -> bool {
        !self.bodies.is_empty()
    }

    /// The address after the last that a data segment is known to fill.
    pub fn end_of_data(&self) -> u64 {
        let end = |it: &DataSegment| Some(it.address?.saturating_add(it.bytes.len() as u64));
        self.data_segments.iter().filter_map(end).max().unwrap_or(0)
    }

    /// Whether it has all that it takes to allocate: code, and a memory or wasm-gc types.
    pub fn has_heap_and_code(&self) -> bool {
        (!self.memories.is_empty() || self.has_object_types()) && self.has_code()
    }

    /// Whether it gets its blocks from another module's `malloc`. A main module is linked
    /// dynamically too, but it exports the `malloc` that the others import.
    pub fn is_side_module(&self) -> bool {
        let is_linked = ["dylink.0", "dylink"]
            .iter()
            .any(|section| self.custom_section(section).is_some());
        self.imports.iter().any(|import| import.name == "malloc")
            || (is_linked && self.export("malloc").is_none())
    }

    /// Whether any defined function has an entry in the name section.
    pub fn has_names(&self) -> bool {
        self.named_functions().next().is_some()
    }

    /// Whether the module has a type for a wasm-gc struct or array.
    pub fn has_object_types(&self) -> bool {
        self.types.iter().any(Option::is_none)
    }

    /// A function's entry in the name section.
    pub fn name(&self, function: FunctionIndex) -> Option<&'a str> {
        *self.function_names.get(function.index())?
    }

    /// A function's parameters and results. None if there is no such function or type.
    pub fn signature(&self, function: FunctionIndex) -> Option<&FuncType> {
        let type_index = *self.function_type_indices.get(function.index())?;
        self.types.get(type_index as usize)?.as_ref()
    }

    /// The function that is exported under a name.
    pub fn export(&self, wanted: &str) -> Option<FunctionIndex> {
        let mut exports = self.exported_functions.iter();
        Some(exports.find(|export| export.name == wanted)?.function)
    }

    /// Where a function's code lies. None for an import.
    pub fn body(&self, function: FunctionIndex) -> Option<BodyRange> {
        let position = function.0.checked_sub(self.imported_functions)?;
        self.bodies.get(position as usize).copied()
    }

    /// The body of each defined function, in order.
    pub fn bodies(&self) -> impl Iterator<Item = BodyRange> {
        self.bodies.iter().copied()
    }

    /// The function whose body holds `offset`.
    pub fn function_at(&self, offset: OriginalOffset) -> Option<FunctionIndex> {
        let position = self.bodies.partition_point(|body| body.end <= offset);
        if !self.bodies.get(position)?.contains(offset) {
            return None;
        }
        Some(FunctionIndex(self.imported_functions + position as u32))
    }

    /// The code section's contents.
    pub fn code(&self) -> &'a [u8] {
        let end = self.bodies.last().map_or(self.code_start, |body| body.end);
        &self.bytes[self.code_start.index()..end.index()]
    }

    /// The contents of the first custom section with a name. A debug file's DWARF comes first.
    pub fn custom_section(&self, name: &str) -> Option<&'a [u8]> {
        let mut sections = self.custom_sections.iter();
        let section = sections.find(|section| section.name == name)?;
        Some(section.data)
    }

    /// The text of a custom section that holds one string, such as a URL.
    pub fn text_section(&self, name: &str) -> Option<&'a str> {
        let mut reader = BinaryReader::new(self.custom_section(name)?, 0);
        reader.read_unlimited_string().ok()
    }
}
