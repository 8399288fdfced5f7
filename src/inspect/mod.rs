//! What can be said of a module without running it.

mod visibility;

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use wasmparser::{ComponentExternalKind, KnownCustom, Parser, Payload, TypeRef};

use crate::diagnostic::Diagnostic;
use crate::hosts::wasmtime::{self as runtime, Mode};
use crate::instrument::{FoundFunction, Options, Strategy};
use crate::module::{Layout, Original, Wasm};
use crate::symbols::{Symbolizer, demangle, is_library};
pub use visibility::{Visibility, visibility};

#[derive(Serialize)]
pub struct Inspection {
    pub module: String,
    pub is_component: bool,
    pub toolchain: Option<&'static str>,
    /// The languages and tools that the module says it was made with.
    pub producers: Vec<String>,
    pub allocator: Vec<AllocatorFunction>,
    pub allocator_found_by: &'static str,
    pub sees_frees: bool,
    pub has_names: bool,
    /// Whether any function of the user's has a source line.
    pub has_lines: bool,
    pub debug_information: Vec<&'static str>,
    pub entry_points: Vec<String>,
    /// These trap when they are called.
    pub missing_imports: Vec<String>,
    /// Why a run would be refused.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    pub advice: Vec<String>,
}

#[derive(Serialize)]
pub struct AllocatorFunction {
    pub role: &'static str,
    pub index: u32,
    pub name: Option<String>,
}

pub fn inspect(original: &Original, options: &Options) -> Result<Inspection> {
    let wasm = original.wasm();
    let layout = original.layout();
    let symbolizer = Symbolizer::new(original);
    let runs = runtime::validate(&runtime::engine(Mode::Plain, None)?, layout.bytes)
        .and_then(|()| runtime::check_imports(layout));
    let strategy = Strategy::choose(layout, options);
    let problems = [runs.as_ref().err(), strategy.as_ref().err()]
        .into_iter()
        .flatten()
        .map(|error| format!("{error:#}"))
        .collect();
    let strategy = strategy.ok();
    let manifest = strategy
        .as_ref()
        .map(|strategy| strategy.manifest(Vec::new()))
        .unwrap_or_default();
    let toolchain = strategy
        .as_ref()
        .and_then(|strategy| strategy.built_with(layout));
    let name = |index| {
        let frame = symbolizer
            .frames(layout.body(index)?.start)
            .pop()
            .filter(|frame| !frame.file.is_empty());
        layout
            .name(index)
            .or(frame.as_ref().map(|frame| &*frame.symbol))
            .map(|name| demangle(name).into_owned())
    };
    let function = |FoundFunction { index, role }| AllocatorFunction {
        role,
        index: index.0,
        name: name(index),
    };

    let (entry_points, missing_imports) = if wasm.is_component() {
        component_interface(wasm)?
    } else {
        core_interface(layout)?
    };
    let debug_information = symbolizer.sources();
    let has_lines = symbolizer.has_runtime_tables() || has_own_lines(layout, &symbolizer);
    let mut advice = Vec::new();
    if !has_lines {
        let how = toolchain
            .and_then(|toolchain| toolchain.debug_build_advice)
            .unwrap_or("build with debug information, or pass --debug-file");
        advice.push(format!("to see source lines, {how}"));
    }
    if !entry_points
        .iter()
        .any(|name| name == "_start" || name.starts_with("wasi:cli/run@"))
    {
        advice.push("it is no command, so choose an export with --invoke 'NAME(ARGS)'".to_owned());
    }
    if !missing_imports.is_empty() {
        advice.push(
            "for code that calls the missing imports, profile it in its own host: memprofile exec -- node APP"
                .to_owned(),
        );
    }
    let mut diagnostics = manifest.diagnostics;
    diagnostics.extend(wasm.diagnostic());
    diagnostics.extend(symbolizer.diagnostics());
    diagnostics.sort_by_key(Diagnostic::severity);
    Ok(Inspection {
        module: wasm.file_name(),
        is_component: wasm.is_component(),
        toolchain: toolchain.map(|toolchain| toolchain.name),
        producers: producers(layout),
        allocator: strategy
            .iter()
            .flat_map(|strategy| strategy.functions(layout))
            .map(function)
            .collect(),
        allocator_found_by: strategy.as_ref().map_or("", Strategy::found_by),
        sees_frees: manifest.sees_frees,
        has_names: layout.has_names(),
        has_lines,
        debug_information,
        entry_points,
        missing_imports,
        problems,
        notes: diagnostics.iter().map(Diagnostic::to_string).collect(),
        advice,
    })
}

/// A standard library brings its own DWARF, which says nothing of the user's code.
fn has_own_lines(layout: &Layout, symbolizer: &Symbolizer) -> bool {
    let mut ends = layout
        .defined_functions()
        .filter_map(|function| layout.body(function))
        .flat_map(|body| [body.start, body.end.minus(1)]);
    ends.any(|offset| {
        symbolizer.frames(offset).last().is_some_and(|frame| {
            !frame.file.is_empty() && !is_library(&frame.symbol, frame.file, &[])
        })
    })
}

fn core_interface(layout: &Layout) -> Result<(Vec<String>, Vec<String>)> {
    let provided = runtime::provided_imports()?;
    let functions = layout
        .imports
        .iter()
        .filter(|import| matches!(import.ty, TypeRef::Func(_)));
    let missing: BTreeSet<_> = functions
        .map(|import| format!("{}.{}", import.module, import.name))
        .filter(|name| !provided.contains(name))
        .collect();
    Ok((
        layout
            .exported_functions
            .iter()
            .map(|export| export.0.to_owned())
            .collect(),
        missing.into_iter().collect(),
    ))
}

fn component_interface(wasm: &Wasm) -> Result<(Vec<String>, Vec<String>)> {
    let (mut exports, mut missing, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(&wasm.bytes) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentExportSection(section) if depth == 1 => {
                let callable = section.into_iter().flatten().filter(|export| {
                    matches!(
                        export.kind,
                        ComponentExternalKind::Func | ComponentExternalKind::Instance
                    )
                });
                exports.extend(callable.map(|export| export.name.name.to_owned()));
            }
            Payload::ComponentImportSection(section) if depth == 1 => {
                let names = section.into_iter().flatten().map(|import| import.name.name);
                missing.extend(
                    names
                        .filter(|name| !runtime::is_provided_to_components(name))
                        .map(str::to_owned),
                );
            }
            _ => {}
        }
    }
    Ok((exports, missing))
}

fn producers(layout: &Layout) -> Vec<String> {
    let sections = Parser::new(0)
        .parse_all(layout.bytes)
        .flatten()
        .filter_map(|payload| match payload {
            Payload::CustomSection(section) => {
                if let KnownCustom::Producers(fields) = section.as_known() {
                    Some(fields)
                } else {
                    None
                }
            }
            _ => None,
        });
    let values = sections
        .flatten()
        .map_while(Result::ok)
        .flat_map(|field| field.values.into_iter().map_while(Result::ok));
    // A version may be followed by where it was built from.
    values
        .map(|value| {
            format!(
                "{} {}",
                value.name,
                value.version.split(" (").next().unwrap_or_default()
            )
            .trim()
            .to_owned()
        })
        .collect()
}
