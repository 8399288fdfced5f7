//! Builds a [`Layout`] in one pass over a module's sections.

use anyhow::{Result, bail};
use wasmparser::{
    CompositeInnerType, ConstExpr, CustomSectionReader, DataKind, DataSectionReader, Encoding,
    ExportSectionReader, ExternalKind, FunctionBody, GlobalType, ImportSectionReader, KnownCustom,
    Name, NameMap, NameSectionReader, Operator, Parser, Payload, TypeRef, TypeSectionReader,
    ValType,
};

use super::{CustomSection, DataSegment, FunctionExport, Global, Layout};
use crate::module::format::damaged;
use crate::module::ids::{BodyRange, FunctionIndex, OriginalOffset};

/// How the name of each of DWARF's custom sections starts.
const DWARF_PREFIX: &str = ".debug";

impl<'a> Layout<'a> {
    /// Indexes a core module. Damage to the name section costs only names, and any other that is
    /// met is an error.
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut layout = Self {
            bytes,
            ..Self::default()
        };
        for payload in Parser::new(0).parse_all(bytes) {
            let payload = payload.map_err(damaged)?;
            if let Payload::Version { encoding, .. } = payload
                && encoding == Encoding::Component
            {
                bail!("this is a component, and a core module is needed here");
            }
            layout.add_payload(payload).map_err(damaged)?;
        }

        layout.place_passive_segments();
        // The name section may come anywhere, so it is read once all that it names is counted.
        layout.function_names = vec![None; layout.function_count() as usize];
        layout.type_names = vec![None; layout.types.len()];
        if let Some(names) = layout.name_section.clone() {
            layout.add_names(names);
        }
        Ok(layout)
    }

    /// Takes the names and the DWARF of a separate debug file in preference to the module's own.
    pub fn add_debug_file(&mut self, debug: Self) {
        if let Some(names) = debug.name_section {
            self.add_names(names);
        }
        let dwarf_sections = debug
            .custom_sections
            .into_iter()
            .filter(|section| section.name.starts_with(DWARF_PREFIX));
        // They go in front, because a lookup takes the first section with a name.
        self.custom_sections.splice(..0, dwarf_sections);
    }

    fn add_payload(&mut self, payload: Payload<'a>) -> wasmparser::Result<()> {
        match payload {
            Payload::TypeSection(groups) => self.add_types(groups)?,
            Payload::ImportSection(imports) => self.add_imports(imports)?,
            Payload::FunctionSection(type_indices) => {
                for type_index in type_indices {
                    self.function_type_indices.push(type_index?);
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.memories.push(memory?);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    self.globals.push(Global {
                        is_variable: is_variable(global.ty),
                        first_value: constant_value(&global.init_expr)?,
                        names: Vec::new(),
                    });
                }
            }
            Payload::ExportSection(exports) => self.add_exports(exports)?,
            Payload::StartSection { func, .. } => self.start = Some(FunctionIndex(func)),
            Payload::CodeSectionStart { range, .. } => {
                self.code_start = OriginalOffset(range.start as u32);
            }
            Payload::CodeSectionEntry(body) => self.add_body(&body),
            Payload::DataSection(segments) => self.add_data_segments(segments)?,
            Payload::CustomSection(section) => self.add_custom_section(&section),
            _ => {}
        }
        Ok(())
    }

    fn add_types(&mut self, groups: TypeSectionReader<'a>) -> wasmparser::Result<()> {
        for group in groups {
            for ty in group?.into_types() {
                let signature = match ty.composite_type.inner {
                    CompositeInnerType::Func(signature) => Some(signature),
                    _ => None,
                };
                self.types.push(signature);
            }
        }
        Ok(())
    }

    fn add_imports(&mut self, imports: ImportSectionReader<'a>) -> wasmparser::Result<()> {
        for import in imports.into_imports() {
            let import = import?;
            self.imports.push(import);
            match import.ty {
                TypeRef::Func(type_index) | TypeRef::FuncExact(type_index) => {
                    self.imported_functions += 1;
                    self.function_type_indices.push(type_index);
                }
                TypeRef::Memory(memory) => self.memories.push(memory),
                TypeRef::Global(ty) => self.globals.push(Global {
                    is_variable: is_variable(ty),
                    first_value: None,
                    names: vec![import.name],
                }),
                _ => {}
            }
        }
        Ok(())
    }

    fn add_exports(&mut self, exports: ExportSectionReader<'a>) -> wasmparser::Result<()> {
        for export in exports {
            let export = export?;
            self.export_names.push(export.name);
            if export.name == "memory" {
                self.exports_memory = true;
            }
            if export.kind == ExternalKind::Global {
                self.name_global(export.index, export.name);
            }
            if export.kind == ExternalKind::Func {
                let function = FunctionIndex(export.index);
                self.exported_functions.push(FunctionExport {
                    name: export.name,
                    function,
                });
            }
        }
        Ok(())
    }

    fn name_global(&mut self, index: u32, name: &'a str) {
        if let Some(global) = self.globals.get_mut(index as usize) {
            global.names.push(name);
        }
    }

    fn add_body(&mut self, body: &FunctionBody) {
        let range = body.range();
        self.bodies.push(BodyRange {
            start: OriginalOffset(range.start as u32),
            end: OriginalOffset(range.end as u32),
        });
    }

    fn add_data_segments(&mut self, segments: DataSectionReader<'a>) -> wasmparser::Result<()> {
        for segment in segments {
            let segment = segment?;
            let address = constant_address(&segment.kind)?;
            self.data_segments.push(DataSegment {
                address,
                bytes: segment.data,
            });
        }
        Ok(())
    }

    fn add_custom_section(&mut self, section: &CustomSectionReader<'a>) {
        match section.as_known() {
            KnownCustom::Name(names) => self.name_section = Some(names),
            _ => self.custom_sections.push(CustomSection {
                name: section.name(),
                data: section.data(),
            }),
        }
    }

    /// Keeps the names that come before any damage.
    fn add_names(&mut self, section: NameSectionReader<'a>) {
        if self.try_add_names(section).is_err() {
            self.names_are_damaged = true;
        }
    }

    fn try_add_names(&mut self, section: NameSectionReader<'a>) -> wasmparser::Result<()> {
        for subsection in section {
            match subsection? {
                Name::Module { name, .. } if !name.is_empty() => self.module_name = Some(name),
                Name::Function(names) => fill_names(&mut self.function_names, names)?,
                Name::Type(names) => fill_names(&mut self.type_names, names)?,
                Name::Global(names) => {
                    for naming in names {
                        let naming = naming?;
                        self.name_global(naming.index, naming.name);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Puts each name at its index in `table`. An empty name counts as none, and an index that is out
/// of range is passed over.
fn fill_names<'a>(table: &mut [Option<&'a str>], names: NameMap<'a>) -> wasmparser::Result<()> {
    for naming in names {
        let naming = naming?;
        if let Some(slot) = table.get_mut(naming.index as usize) {
            *slot = Some(naming.name).filter(|name| !name.is_empty());
        }
    }
    Ok(())
}

/// The address in the first memory that a data segment is copied to, if it is a constant.
fn constant_address(kind: &DataKind) -> wasmparser::Result<Option<u64>> {
    let DataKind::Active {
        memory_index: 0,
        offset_expr,
    } = kind
    else {
        return Ok(None);
    };
    constant_value(offset_expr)
}

fn constant_value(expression: &ConstExpr) -> wasmparser::Result<Option<u64>> {
    Ok(match expression.get_operators_reader().read()? {
        Operator::I32Const { value } => Some(u64::from(value as u32)),
        Operator::I64Const { value } => Some(value as u64),
        _ => None,
    })
}

fn is_variable(ty: GlobalType) -> bool {
    ty.mutable && matches!(ty.content_type, ValType::I32 | ValType::I64)
}
