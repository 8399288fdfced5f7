//! What a module offers to its host, and what it needs that memprofile cannot give it.

use std::collections::BTreeSet;

use anyhow::Result;
use wasmparser::{
    ComponentExportSectionReader, ComponentExternalKind, ComponentImportSectionReader, Parser,
    Payload, TypeRef,
};

use crate::hosts::wasmtime as runtime;
use crate::module::{Layout, Original};

/// The exports and the imports that decide how a module or a component can be run.
#[derive(Default)]
pub struct Interface {
    /// The exports that can be called.
    pub entry_points: Vec<String>,
    /// The imports that a run under wasmtime does not provide.
    pub missing_imports: Vec<String>,
}

impl Interface {
    /// For a component, the interface is the component's own, and not its core module's.
    pub fn of(original: &Original) -> Result<Self> {
        let wasm = original.wasm();
        if wasm.is_component() {
            Self::of_component(&wasm.bytes)
        } else {
            Self::of_core_module(original.layout())
        }
    }

    /// Whether there is an entry point that WASI runs as a program.
    pub fn is_command(&self) -> bool {
        self.entry_points
            .iter()
            .any(|name| name == "_start" || name.starts_with("wasi:cli/run@"))
    }

    pub fn is_http_handler(&self) -> bool {
        let mut names = self.entry_points.iter();
        names.any(|name| name.starts_with("wasi:http/") && name.contains("handler@"))
    }

    fn of_core_module(layout: &Layout) -> Result<Self> {
        let provided = runtime::provided_imports()?;
        let missing_imports: BTreeSet<_> = layout
            .imports
            .iter()
            .filter(|import| matches!(import.ty, TypeRef::Func(_)))
            .map(|import| format!("{}.{}", import.module, import.name))
            .filter(|name| !provided.contains(name))
            .collect();
        let entry_points = layout
            .exported_functions
            .iter()
            .map(|export| export.name.to_owned())
            .collect();
        Ok(Self {
            entry_points,
            missing_imports: missing_imports.into_iter().collect(),
        })
    }

    fn of_component(component: &[u8]) -> Result<Self> {
        let mut interface = Self::default();
        // The parser also goes through nested modules and components, which the host never sees.
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(component) {
            let is_outermost = depth == 1;
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentExportSection(exports) if is_outermost => {
                    interface.add_component_exports(exports);
                }
                Payload::ComponentImportSection(imports) if is_outermost => {
                    interface.add_component_imports(imports);
                }
                _ => {}
            }
        }
        Ok(interface)
    }

    fn add_component_exports(&mut self, exports: ComponentExportSectionReader) {
        for export in exports.into_iter().flatten() {
            // An instance is a set of functions, such as `wasi:cli/run`.
            let is_callable = matches!(
                export.kind,
                ComponentExternalKind::Func | ComponentExternalKind::Instance
            );
            if is_callable {
                self.entry_points.push(export.name.name.to_owned());
            }
        }
    }

    fn add_component_imports(&mut self, imports: ComponentImportSectionReader) {
        for import in imports.into_iter().flatten() {
            let name = import.name.name;
            if !runtime::is_provided_to_components(name) {
                self.missing_imports.push(name.to_owned());
            }
        }
    }
}
