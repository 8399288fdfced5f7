//! The findings of `memprofile inspect`.

use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use super::interface::Interface;
use super::producers::producers;
use crate::diagnostic::Diagnostic;
use crate::hosts::wasmtime::{self as runtime, Mode};
use crate::instrument::{FoundFunction, Options, Strategy};
use crate::module::{FunctionIndex, Layout, Original, OriginalOffset};
use crate::symbols::{Symbolizer, demangle, is_library};

/// How to get source lines where the toolchain is not known. Completes "to see source lines, ".
const GENERAL_DEBUG_BUILD_ADVICE: &str = "build with debug information, or pass --debug-file";

/// How well a module can be profiled. The fields are the keys of the JSON output, in order.
#[derive(Serialize)]
pub struct Inspection {
    /// The name of the module's file.
    pub module: String,
    pub is_component: bool,
    /// What the module was built with, as far as its allocator tells.
    pub toolchain: Option<&'static str>,
    /// The languages and tools that the module says it was made with.
    pub producers: Vec<String>,
    /// The functions whose calls a run would count.
    pub allocator: Vec<AllocatorFunction>,
    /// Completes "the allocator was found by ". Empty if none was found.
    pub allocator_found_by: &'static str,
    /// Whether a run would see blocks being freed, and so could tell which are live.
    pub sees_frees: bool,
    /// Whether it could tell that by following the runtime's garbage collector instead.
    pub follows_collector: bool,
    /// Whether the name section names any function that the module defines.
    pub has_names: bool,
    /// Whether any function of the user's has a source line.
    pub has_lines: bool,
    /// The kinds of debug information that the module has, such as `DWARF`.
    pub debug_information: Vec<&'static str>,
    /// The exports that can be called.
    pub entry_points: Vec<String>,
    /// The imports that memprofile does not provide, which trap when they are called.
    pub missing_imports: Vec<String>,
    /// Why a run would be refused.
    pub problems: Vec<String>,
    /// What would limit a profile's figures or its detail.
    pub notes: Vec<String>,
    /// What the user can do to get a profile, or a better one.
    pub advice: Vec<String>,
    /// Present in a component with several modules that may have a heap. All of the above that is
    /// about code is about this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub core_module: Option<String>,
    /// The same for each of the others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_modules: Vec<Inspection>,
}

/// One of the functions that make up a module's allocator.
#[derive(Serialize)]
pub struct AllocatorFunction {
    /// `malloc`, `calloc`, `realloc` or `free`.
    pub role: &'static str,
    /// The function's index in the module.
    pub index: u32,
    /// The readable name, if the module has one for it.
    pub name: Option<String>,
}

/// Finds what a run with `options` would count and show. A module that cannot be profiled is no
/// error: the reasons are in [`Inspection::problems`].
pub fn inspect(original: &Arc<Original>, options: &Options) -> Result<Inspection> {
    let mut inspection = inspect_module(original, options)?;
    let interface = Interface::of(original)?;
    inspection
        .advice
        .extend(advice_on_running(&interface, inspection.is_component));
    inspection.entry_points = interface.entry_points;
    inspection.missing_imports = interface.missing_imports;
    for other in original.modules().skip(1) {
        inspection
            .other_modules
            .push(inspect_module(other, options)?);
    }
    Ok(inspection)
}

/// Leaves out all that is about running it.
fn inspect_module(original: &Original, options: &Options) -> Result<Inspection> {
    let wasm = original.wasm();
    let layout = original.layout();
    let symbolizer = Symbolizer::new(original);

    let mut problems = Vec::new();
    let engine = runtime::engine(Mode::Plain, None)?;
    let can_run = runtime::validate(&engine, layout.bytes)
        .and_then(|()| runtime::refuse_threads(original, &Default::default()));
    if let Err(error) = can_run {
        problems.push(format!("{error:#}"));
    }
    let strategy = Strategy::choose(layout, &options.for_module(original));
    if let Err(error) = &strategy {
        problems.push(format!("{error:#}"));
    }

    let strategy = strategy.as_ref().ok();
    let manifest = strategy
        .map(|strategy| strategy.manifest(Vec::new()))
        .unwrap_or_default();
    let toolchain = strategy.and_then(|strategy| strategy.built_with(layout));
    let has_lines = symbolizer.has_runtime_tables() || has_user_lines(layout, &symbolizer);
    let allocator = match strategy {
        Some(strategy) => allocator_functions(strategy, layout, &symbolizer),
        None => Vec::new(),
    };
    // Only a lookup brings a fault in DWARF to light, so the notes are taken after all of them.
    let notes = notes(manifest.diagnostics, &symbolizer);

    let mut advice = Vec::new();
    if !has_lines {
        let how = toolchain
            .and_then(|toolchain| toolchain.debug_build_advice)
            .unwrap_or(GENERAL_DEBUG_BUILD_ADVICE);
        advice.push(format!("to see source lines, {how}"));
    }

    Ok(Inspection {
        module: wasm.file_name(),
        is_component: wasm.is_component(),
        toolchain: toolchain.map(|toolchain| toolchain.name),
        producers: producers(layout),
        allocator,
        allocator_found_by: strategy.map_or("", Strategy::found_by),
        sees_frees: manifest.sees_frees,
        follows_collector: manifest.has_collector,
        has_names: layout.has_names(),
        has_lines,
        debug_information: symbolizer.kinds_of_debug_information(),
        entry_points: Vec::new(),
        missing_imports: Vec::new(),
        problems,
        notes,
        advice,
        core_module: wasm.core.name.clone(),
        other_modules: Vec::new(),
    })
}

/// Whether any function starts or ends in one of the user's source files. Having DWARF is not
/// enough, since a standard library brings its own.
fn has_user_lines(layout: &Layout, symbolizer: &Symbolizer) -> bool {
    layout.bodies().any(|body| {
        is_in_user_file(body.start, symbolizer) || is_in_user_file(body.end.minus(1), symbolizer)
    })
}

fn is_in_user_file(offset: OriginalOffset, symbolizer: &Symbolizer) -> bool {
    let Some(outermost) = symbolizer.frames(offset).pop() else {
        return false;
    };
    !outermost.file.is_empty() && !is_library(&outermost.symbol, outermost.file, &[])
}

/// The text of the diagnostics about the allocator, the module and its debug information, sorted
/// by severity.
fn notes(about_allocator: Vec<Diagnostic>, symbolizer: &Symbolizer) -> Vec<String> {
    let mut diagnostics = about_allocator;
    diagnostics.extend(symbolizer.diagnostics());
    diagnostics.sort_by_key(Diagnostic::severity);
    diagnostics.iter().map(Diagnostic::to_string).collect()
}

fn allocator_functions(
    strategy: &Strategy,
    layout: &Layout,
    symbolizer: &Symbolizer,
) -> Vec<AllocatorFunction> {
    strategy
        .functions(layout)
        .into_iter()
        .map(|FoundFunction { index, role }| AllocatorFunction {
            role,
            index: index.0,
            name: readable_name(index, layout, symbolizer),
        })
        .collect()
}

/// A defined function's name, from the name section or else from other debug information.
fn readable_name(
    function: FunctionIndex,
    layout: &Layout,
    symbolizer: &Symbolizer,
) -> Option<String> {
    // The lookup is made for a named function too, so that damage to its DWARF gets a note.
    let outermost = symbolizer.frames(layout.body(function)?.start).pop()?;
    if let Some(symbol) = layout.name(function) {
        return Some(demangle(symbol).into_owned());
    }
    // A frame with no file is taken to have only the name that is made up from the index.
    if outermost.file.is_empty() {
        return None;
    }
    Some(demangle(&outermost.symbol).into_owned())
}

fn advice_on_running(interface: &Interface, is_component: bool) -> Vec<String> {
    let mut advice = Vec::new();
    if interface.is_http_handler() {
        advice
            .push("it is an HTTP handler, so send it a request with --request 'GET /'".to_owned());
    } else if !interface.is_command() {
        advice.push("it is no command, so choose an export with --invoke 'NAME(ARGS)'".to_owned());
    }
    if !interface.missing_imports.is_empty() && is_component {
        advice
            .push("to have the missing imports return empty values, pass --stub REGEX".to_owned());
    } else if !interface.missing_imports.is_empty() {
        advice.push(
            "for code that calls the missing imports, profile it in its own host: memprofile exec \
             -- node APP"
                .to_owned(),
        );
    }
    advice
}
