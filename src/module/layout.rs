//! Where things are in a module, read without decoding any instruction.

use anyhow::{Result, anyhow, bail};
use wasmparser::{
    BinaryReader, BinaryReaderError, CompositeInnerType, DataKind, Encoding, ExternalKind,
    FuncType, FunctionBody, Import, KnownCustom, MemoryType, Name, NameSectionReader, Operator,
    OperatorsReader, Parser, Payload, TypeRef,
};

use super::ids::{BodyRange, FunctionIndex, OriginalOffset};

/// An index of a core module. Offsets count from its start, also when it lies in a component.
#[derive(Default)]
pub struct Layout<'a> {
    pub bytes: &'a [u8],
    pub imports: Vec<Import<'a>>,
    pub exports_memory: bool,
    /// Imported or defined.
    pub memories: Vec<MemoryType>,
    type_names: Vec<Option<&'a str>>,
    name_section: Option<NameSectionReader<'a>>,
    /// Where the code section's contents start. DWARF addresses count from here.
    pub code_start: OriginalOffset,
    pub imported_functions: u32,
    /// The body of each function that the module defines, without its length prefix.
    bodies: Vec<BodyRange>,
    /// By type index. None for a type that is no function's.
    types: Vec<Option<FuncType>>,
    function_types: Vec<u32>,
    names: Vec<Option<&'a str>>,
    pub exported_functions: Vec<(&'a str, FunctionIndex)>,
    /// Each with its address, if that is a constant.
    pub data_segments: Vec<(Option<u64>, &'a [u8])>,
    custom_sections: Vec<(&'a str, &'a [u8])>,
    pub names_are_damaged: bool,
}

impl<'a> Layout<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut layout = Self {
            bytes,
            ..Self::default()
        };
        for payload in Parser::new(0).parse_all(bytes) {
            match payload.map_err(damaged)? {
                Payload::Version {
                    encoding: Encoding::Component,
                    ..
                } => {
                    bail!("this is a component, and a core module is needed here")
                }
                Payload::CustomSection(section) => match section.as_known() {
                    KnownCustom::Name(names) => layout.name_section = Some(names),
                    _ => layout
                        .custom_sections
                        .push((section.name(), section.data())),
                },
                payload => layout.add(payload).map_err(damaged)?,
            }
        }
        layout.names = vec![None; layout.function_count() as usize];
        layout.type_names = vec![None; layout.types.len()];
        layout.use_names(layout.name_section.clone());
        Ok(layout)
    }

    /// Takes the names and the DWARF of a separate debug file in preference to the module's own.
    pub fn add_debug_file(&mut self, debug: Self) {
        self.use_names(debug.name_section);
        self.custom_sections.splice(
            ..0,
            debug
                .custom_sections
                .into_iter()
                .filter(|section| section.0.starts_with(".debug")),
        );
    }

    fn use_names(&mut self, section: Option<NameSectionReader<'a>>) {
        self.names_are_damaged |= section.is_some_and(|names| self.add_names(names).is_err());
    }

    fn add(&mut self, payload: Payload<'a>) -> Result<(), BinaryReaderError> {
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    self.imports.push(import);
                    if let TypeRef::Func(ty) | TypeRef::FuncExact(ty) = import.ty {
                        self.imported_functions += 1;
                        self.function_types.push(ty);
                    } else if let TypeRef::Memory(ty) = import.ty {
                        self.memories.push(ty);
                    }
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.memories.push(memory?);
                }
            }
            Payload::TypeSection(groups) => {
                for group in groups {
                    self.types.extend(group?.into_types().map(
                        |ty| match ty.composite_type.inner {
                            CompositeInnerType::Func(function) => Some(function),
                            _ => None,
                        },
                    ));
                }
            }
            Payload::FunctionSection(types) => {
                for ty in types {
                    self.function_types.push(ty?);
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    self.exports_memory |= export.name == "memory";
                    if export.kind == ExternalKind::Func {
                        self.exported_functions
                            .push((export.name, FunctionIndex(export.index)));
                    }
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let address = match segment.kind {
                        DataKind::Active {
                            memory_index: 0,
                            offset_expr,
                        } => match offset_expr.get_operators_reader().read()? {
                            Operator::I32Const { value } => Some(u64::from(value as u32)),
                            Operator::I64Const { value } => Some(value as u64),
                            _ => None,
                        },
                        _ => None,
                    };
                    self.data_segments.push((address, segment.data));
                }
            }
            Payload::CodeSectionStart { range, .. } => {
                self.code_start = OriginalOffset(range.start as u32)
            }
            Payload::CodeSectionEntry(body) => {
                self.bodies.push(BodyRange {
                    start: OriginalOffset(body.range().start as u32),
                    end: OriginalOffset(body.range().end as u32),
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn add_names(&mut self, section: NameSectionReader<'a>) -> Result<(), BinaryReaderError> {
        for subsection in section {
            let (names, table) = match subsection? {
                Name::Function(names) => (names, &mut self.names),
                Name::Type(names) => (names, &mut self.type_names),
                _ => continue,
            };
            for naming in names {
                let naming = naming?;
                if let Some(slot) = table.get_mut(naming.index as usize) {
                    *slot = Some(naming.name).filter(|name| !name.is_empty());
                }
            }
        }
        Ok(())
    }

    pub fn function_count(&self) -> u32 {
        self.imported_functions + self.bodies.len() as u32
    }

    /// Imported and defined.
    pub fn functions(&self) -> impl Iterator<Item = FunctionIndex> + use<> {
        (0..self.function_count()).map(FunctionIndex)
    }

    pub fn defined_functions(&self) -> impl ExactSizeIterator<Item = FunctionIndex> + use<> {
        (self.imported_functions..self.function_count()).map(FunctionIndex)
    }

    /// The defined functions that have an entry in the name section, each with that entry.
    pub fn named_functions(&self) -> impl Iterator<Item = (FunctionIndex, &'a str)> {
        self.defined_functions()
            .filter_map(|function| Some((function, self.name(function)?)))
    }

    pub fn has_code(&self) -> bool {
        !self.bodies.is_empty()
    }

    /// The function's entry in the name section.
    pub fn name(&self, function: FunctionIndex) -> Option<&'a str> {
        *self.names.get(function.index())?
    }

    pub fn signature(&self, function: FunctionIndex) -> Option<&FuncType> {
        self.types
            .get(*self.function_types.get(function.index())? as usize)?
            .as_ref()
    }

    pub fn has_names(&self) -> bool {
        self.named_functions().next().is_some()
    }

    pub fn export(&self, name: &str) -> Option<FunctionIndex> {
        self.exported_functions
            .iter()
            .find(|export| export.0 == name)
            .map(|export| export.1)
    }

    /// None for an import.
    pub fn body(&self, function: FunctionIndex) -> Option<BodyRange> {
        self.bodies
            .get(function.0.checked_sub(self.imported_functions)? as usize)
            .copied()
    }

    pub fn function_at(&self, offset: OriginalOffset) -> Option<FunctionIndex> {
        let position = self.bodies.partition_point(|body| body.end <= offset);
        self.bodies
            .get(position)?
            .contains(offset)
            .then_some(FunctionIndex(self.imported_functions + position as u32))
    }

    /// The code section's contents.
    pub fn code(&self) -> &'a [u8] {
        let end = self.bodies.last().map_or(self.code_start, |body| body.end);
        &self.bytes[self.code_start.index()..end.index()]
    }

    /// The instructions of the function whose body holds `offset`.
    pub fn instructions(&self, offset: OriginalOffset) -> Option<OperatorsReader<'a>> {
        let body = self.body(self.function_at(offset)?)?;
        let reader = BinaryReader::new(
            &self.bytes[body.start.index()..body.end.index()],
            body.start.index(),
        );
        FunctionBody::new(reader).get_operators_reader().ok()
    }

    pub fn has_object_types(&self) -> bool {
        self.types.contains(&None)
    }

    /// Whether the function whose body holds `offset` makes wasm-gc objects.
    pub fn creates_objects(&self, offset: OriginalOffset) -> bool {
        self.instructions(offset)
            .into_iter()
            .flatten()
            .map_while(Result::ok)
            .any(|instruction| created_type(&instruction).is_some())
    }

    /// The type of the object that the instruction at `offset` makes, and its name if it has one.
    pub fn type_created_at(&self, offset: OriginalOffset) -> Option<(u32, Option<&'a str>)> {
        let ty = created_type(
            &OperatorsReader::new(BinaryReader::new(self.bytes.get(offset.index()..)?, 0))
                .read()
                .ok()?,
        )?;
        Some((ty, self.type_names.get(ty as usize).copied().flatten()))
    }

    /// A custom section that holds one string.
    pub fn text_section(&self, name: &str) -> Option<&'a str> {
        BinaryReader::new(self.custom_section(name)?, 0)
            .read_unlimited_string()
            .ok()
    }

    pub fn custom_section(&self, name: &str) -> Option<&'a [u8]> {
        self.custom_sections
            .iter()
            .find(|section| section.0 == name)
            .map(|section| section.1)
    }
}

pub fn damaged(error: BinaryReaderError) -> anyhow::Error {
    anyhow!("the module is cut short or damaged: {error}; build or download it again")
}

fn created_type(instruction: &Operator) -> Option<u32> {
    match *instruction {
        Operator::StructNew {
            struct_type_index: ty,
        }
        | Operator::StructNewDefault {
            struct_type_index: ty,
        }
        | Operator::ArrayNew {
            array_type_index: ty,
        }
        | Operator::ArrayNewDefault {
            array_type_index: ty,
        }
        | Operator::ArrayNewFixed {
            array_type_index: ty,
            ..
        }
        | Operator::ArrayNewData {
            array_type_index: ty,
            ..
        }
        | Operator::ArrayNewElem {
            array_type_index: ty,
            ..
        } => Some(ty),
        _ => None,
    }
}
