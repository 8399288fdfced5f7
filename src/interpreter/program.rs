//! What all instances of a module have in common, and where a loader would put it in memory.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use wasmparser::{
    CompositeInnerType, ConstExpr, Data, Dylink0Subsection, Element, ElementItems, ElementKind,
    ExternalKind, Import, KnownCustom, Operator, Parser, Payload, TypeRef,
};

use super::code::Code;
use super::memory::PAGE_BYTES;
use super::{Bits, numeric};
use crate::module::{FunctionIndex, Layout};

// A module that is linked dynamically imports its addresses. These are the ones that it is given.
const MEMORY_BASE: u64 = 1024;
const TABLE_BASE: u64 = 1;
const STACK_BYTES: u64 = 1 << 20;

/// The sections that a [`Layout`] does not index, and the code that has been decoded so far.
pub struct Program<'a> {
    pub(super) layout: &'a Layout<'a>,
    pub(super) globals: Vec<Global>,
    pub(super) data: Vec<Data<'a>>,
    pub(super) start: Option<FunctionIndex>,
    /// By type index.
    types: Vec<Arity>,
    /// The first table, by position.
    table: FxHashMap<u64, FunctionIndex>,
    /// Where the stack ends and the heap starts, if the module is linked dynamically.
    pub(super) heap_base: u64,
    /// Whether each function that was asked about is `memset`.
    pub(super) memsets: RefCell<FxHashMap<FunctionIndex, bool>>,
    decoded: RefCell<FxHashMap<FunctionIndex, Option<Rc<Code<'a>>>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Global {
    pub initial: Bits,
    pub is_mutable: bool,
}

/// How many values a function or a block takes and gives.
#[derive(Clone, Copy, Default)]
pub(super) struct Arity {
    pub parameters: usize,
    pub results: usize,
}

impl<'a> Program<'a> {
    /// Damage ends the reading, and what needs the rest then traps.
    pub fn read(layout: &'a Layout<'a>) -> Self {
        let mut program = Self {
            layout,
            globals: Vec::new(),
            data: Vec::new(),
            start: None,
            types: Vec::new(),
            table: FxHashMap::default(),
            heap_base: 0,
            memsets: RefCell::default(),
            decoded: RefCell::default(),
        };
        _ = program.read_sections();
        program
    }

    /// By global index, the value of each global that never changes.
    pub fn constant_globals(&self) -> Vec<Option<i32>> {
        let constant = |global: &Global| (!global.is_mutable).then_some(global.initial as i32);
        self.globals.iter().map(constant).collect()
    }

    /// The global that compilers use to point to the stack in memory, which is the first variable.
    pub fn stack_pointer(&self) -> Option<u32> {
        let position = self.globals.iter().position(|global| global.is_mutable)?;
        Some(position as u32)
    }

    /// The functions in the first table, in its order.
    pub fn table(&self) -> Vec<FunctionIndex> {
        let mut entries: Vec<_> = self.table.iter().collect();
        entries.sort();
        entries.into_iter().map(|(_, &function)| function).collect()
    }

    pub(super) fn table_entry(&self, position: u64) -> Option<FunctionIndex> {
        self.table.get(&position).copied()
    }

    pub(super) fn arity(&self, type_index: u32) -> Option<Arity> {
        self.types.get(type_index as usize).copied()
    }

    pub(super) fn code(&self, function: FunctionIndex) -> Option<Rc<Code<'a>>> {
        let mut decoded = self.decoded.borrow_mut();
        let decode = || Code::decode(self.layout, function).map(Rc::new);
        decoded.entry(function).or_insert_with(decode).clone()
    }

    /// The value of a global's initialiser or of a segment's offset. A reference counts as zero.
    pub(super) fn evaluate(&self, expression: &ConstExpr) -> Bits {
        let mut stack = Vec::new();
        let reader = expression.get_operators_reader();
        for instruction in reader.into_iter().map_while(Result::ok) {
            if let Operator::GlobalGet { global_index } = instruction {
                let global = self.globals.get(global_index as usize);
                stack.push(global.map_or(0, |global| global.initial));
            } else if numeric::apply(&instruction, &mut stack).is_err() {
                break;
            }
        }
        stack.pop().unwrap_or(0)
    }

    fn read_sections(&mut self) -> wasmparser::Result<()> {
        for payload in Parser::new(0).parse_all(self.layout.bytes) {
            match payload? {
                Payload::CustomSection(section) => self.read_linking(section.as_known())?,
                Payload::TypeSection(groups) => {
                    for group in groups {
                        let types = group?.into_types();
                        self.types
                            .extend(types.map(|ty| arity_of(&ty.composite_type.inner)));
                    }
                }
                Payload::ImportSection(_) => self.add_imported_globals(),
                Payload::GlobalSection(globals) => {
                    for global in globals {
                        let global = global?;
                        self.globals.push(Global {
                            initial: self.evaluate(&global.init_expr),
                            is_mutable: global.ty.mutable,
                        });
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        if export.kind == ExternalKind::Global {
                            self.link_own_variable(export.name, export.index);
                        }
                    }
                }
                Payload::StartSection { func, .. } => self.start = Some(FunctionIndex(func)),
                Payload::ElementSection(segments) => {
                    for segment in segments {
                        self.fill_table(segment?)?;
                    }
                }
                Payload::DataSection(segments) => {
                    self.data = segments.into_iter().collect::<Result<_, _>>()?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_linking(&mut self, section: KnownCustom) -> wasmparser::Result<()> {
        let KnownCustom::Dylink0(subsections) = section else {
            return Ok(());
        };
        for subsection in subsections {
            if let Dylink0Subsection::MemInfo(needs) = subsection? {
                let data_end = MEMORY_BASE + u64::from(needs.memory_size);
                self.heap_base = (data_end + STACK_BYTES).next_multiple_of(PAGE_BYTES);
            }
        }
        Ok(())
    }

    fn add_imported_globals(&mut self) {
        for import in &self.layout.imports {
            if let TypeRef::Global(ty) = import.ty {
                self.globals.push(Global {
                    initial: self.imported_value(import).into(),
                    // The table of addresses is declared mutable, yet only the loader writes to it.
                    is_mutable: ty.mutable && !import.module.starts_with("GOT."),
                });
            }
        }
    }

    fn imported_value(&self, import: &Import) -> u64 {
        match import.name {
            "__memory_base" => MEMORY_BASE,
            "__table_base" => TABLE_BASE,
            "__stack_pointer" | "__stack_high" | "__heap_base" => self.heap_base,
            "__stack_low" => self.heap_base.saturating_sub(STACK_BYTES),
            _ => 0,
        }
    }

    /// A module imports the address of each variable that another could replace, and exports where
    /// its own lies in its data.
    fn link_own_variable(&mut self, name: &str, exported_global: u32) {
        let Some(&exported) = self.globals.get(exported_global as usize) else {
            return;
        };
        let imports = self.layout.imports.iter();
        let position = imports
            .filter(|import| matches!(import.ty, TypeRef::Global(_)))
            .position(|import| import.module == "GOT.mem" && import.name == name);
        if let Some(imported) = position.and_then(|position| self.globals.get_mut(position))
            && imported.initial == 0
        {
            imported.initial = exported.initial.wrapping_add(MEMORY_BASE.into());
        }
    }

    fn fill_table(&mut self, segment: Element) -> wasmparser::Result<()> {
        if let ElementKind::Active {
            table_index: None | Some(0),
            offset_expr,
        } = segment.kind
            && let ElementItems::Functions(functions) = segment.items
        {
            let first = u64::from(self.evaluate(&offset_expr) as u32);
            for (position, function) in (first..).zip(functions) {
                self.table.insert(position, FunctionIndex(function?));
            }
        }
        Ok(())
    }
}

fn arity_of(ty: &CompositeInnerType) -> Arity {
    match ty {
        CompositeInnerType::Func(signature) => Arity {
            parameters: signature.params().len(),
            results: signature.results().len(),
        },
        _ => Arity::default(),
    }
}
