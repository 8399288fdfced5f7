//! Where things are in a module, read without decoding any instruction.

use std::ops::Range;

use anyhow::{Result, anyhow, bail};
use wasmparser::{
    BinaryReaderError, CompositeInnerType, Encoding, ExternalKind, FuncType, KnownCustom, Name, NameSectionReader,
    Parser, Payload, TypeRef,
};

/// An index of a core module. Offsets count from the start of the file.
#[derive(Default)]
pub struct Layout<'a> {
    /// Where the code section's contents start. DWARF addresses count from here.
    pub code_start: u32,
    pub imported_functions: u32,
    /// The body of each function that the module defines, without its length prefix.
    bodies: Vec<Range<u32>>,
    /// By type index. None for a type that is no function's.
    types: Vec<Option<FuncType>>,
    function_types: Vec<u32>,
    names: Vec<Option<&'a str>>,
    pub exported_functions: Vec<(&'a str, u32)>,
    pub data_segments: Vec<&'a [u8]>,
    custom_sections: Vec<(&'a str, &'a [u8])>,
    pub names_are_damaged: bool,
}

impl<'a> Layout<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut layout = Self::default();
        let mut name_section = None;
        let damaged = |error: BinaryReaderError| {
            anyhow!("the module is cut short or damaged: {error}; build or download it again")
        };
        for payload in Parser::new(0).parse_all(bytes) {
            match payload.map_err(damaged)? {
                Payload::Version { encoding: Encoding::Component, .. } => {
                    bail!("this is a component, and only core modules can be profiled; build for wasm32-wasip1")
                }
                Payload::CustomSection(section) => match section.as_known() {
                    KnownCustom::Name(names) => name_section = Some(names),
                    _ => layout.custom_sections.push((section.name(), section.data())),
                },
                payload => layout.add(payload).map_err(damaged)?,
            }
        }
        layout.names = vec![None; layout.function_count() as usize];
        layout.names_are_damaged = name_section.is_some_and(|names| layout.add_names(names).is_err());
        Ok(layout)
    }

    fn add(&mut self, payload: Payload<'a>) -> Result<(), BinaryReaderError> {
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    if let TypeRef::Func(ty) | TypeRef::FuncExact(ty) = import?.ty {
                        self.imported_functions += 1;
                        self.function_types.push(ty);
                    }
                }
            }
            Payload::TypeSection(groups) => {
                for group in groups {
                    self.types.extend(group?.into_types().map(|ty| match ty.composite_type.inner {
                        CompositeInnerType::Func(function) => Some(function),
                        _ => None,
                    }));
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
                    if export.kind == ExternalKind::Func {
                        self.exported_functions.push((export.name, export.index));
                    }
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    self.data_segments.push(segment?.data);
                }
            }
            Payload::CodeSectionStart { range, .. } => self.code_start = range.start as u32,
            Payload::CodeSectionEntry(body) => {
                self.bodies.push(body.range().start as u32..body.range().end as u32);
            }
            _ => {}
        }
        Ok(())
    }

    fn add_names(&mut self, section: NameSectionReader<'a>) -> Result<(), BinaryReaderError> {
        for subsection in section {
            let Name::Function(names) = subsection? else { continue };
            for naming in names {
                let naming = naming?;
                if let Some(slot) = self.names.get_mut(naming.index as usize) {
                    *slot = Some(naming.name).filter(|name| !name.is_empty());
                }
            }
        }
        Ok(())
    }

    pub fn function_count(&self) -> u32 {
        self.imported_functions + self.bodies.len() as u32
    }

    pub fn defined_functions(&self) -> Range<u32> {
        self.imported_functions..self.function_count()
    }

    /// The function's entry in the name section.
    pub fn name(&self, function: u32) -> Option<&'a str> {
        *self.names.get(function as usize)?
    }

    pub fn signature(&self, function: u32) -> Option<&FuncType> {
        self.types.get(*self.function_types.get(function as usize)? as usize)?.as_ref()
    }

    pub fn has_names(&self) -> bool {
        self.defined_functions().any(|function| self.name(function).is_some())
    }

    pub fn export(&self, name: &str) -> Option<u32> {
        self.exported_functions.iter().find(|export| export.0 == name).map(|export| export.1)
    }

    pub fn body(&self, function: u32) -> Option<Range<u32>> {
        self.bodies.get(function.checked_sub(self.imported_functions)? as usize).cloned()
    }

    pub fn function_at(&self, offset: u32) -> Option<u32> {
        let position = self.bodies.partition_point(|body| body.end <= offset);
        self.bodies.get(position)?.contains(&offset).then_some(self.imported_functions + position as u32)
    }

    pub fn custom_section(&self, name: &str) -> Option<&'a [u8]> {
        self.custom_sections.iter().find(|section| section.0 == name).map(|section| section.1)
    }
}
