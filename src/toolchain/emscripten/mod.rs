//! What Emscripten adds to C and C++: its own names for the allocator, and a few imports.

mod glue;
mod sanitizer;

use std::collections::BTreeMap;

use wasmtime::{Caller, Linker, Result};

use super::allocators::malloc;
use super::interface::{
    Candidate, ExportNames, ImportHost, ImportName, ModuleFacts, Operation, Owner, Role, Toolchain,
    elapsed_millis, exported_memory, unix_millis,
};
use crate::module::{FunctionIndex, Layout};

const ENV: &str = "env";
const RESIZE_HEAP: &str = "emscripten_resize_heap";

pub struct Emscripten;

impl Toolchain for Emscripten {
    fn name(&self) -> &'static str {
        "Emscripten"
    }

    fn debug_build_advice(&self) -> Option<&'static str> {
        Some("pass -g to emcc, and -sSTANDALONE_WASM to run without JavaScript")
    }

    /// The name section may have an alias in place of the C function's name.
    fn allocator_role(&self, candidate: &Candidate) -> Option<Role> {
        if candidate.name == "emmalloc_trim" {
            return Some(Operation::Upkeep.into());
        }
        let role = malloc::role_with_prefix(candidate, &["emscripten_builtin_", "emmalloc_"])?;
        if sanitizer::is_in(candidate.layout) {
            return Some(Operation::Upkeep.into());
        }
        Some(role)
    }

    fn is_allocator_inlined_away(
        &self,
        layout: &Layout,
        facts: &ModuleFacts,
        hooks: &BTreeMap<FunctionIndex, Role>,
    ) -> bool {
        sanitizer::is_missed(layout, facts, hooks)
    }

    /// With DWARF to keep, Emscripten does not let `wasm-opt` inline.
    fn keeping_allocator_whole(&self, layout: &Layout) -> Option<String> {
        is_from_emscripten(layout)
            .then(|| "keep your other flags, and add this one where emcc links: -g".to_owned())
    }

    fn add_imports<T: ImportHost>(&self, linker: &mut Linker<T>) -> Result<()> {
        linker
            .func_wrap(ENV, "emscripten_date_now", unix_millis)?
            .func_wrap(ENV, "emscripten_get_now", elapsed_millis)?
            .func_wrap(ENV, "emscripten_notify_memory_growth", |_memory: u32| {})?
            .func_wrap(ENV, RESIZE_HEAP, resize_heap::<T>)?;
        Ok(())
    }

    fn memory_growing_import(&self) -> Option<ImportName> {
        Some(ImportName {
            module: ENV,
            name: RESIZE_HEAP,
        })
    }

    fn is_glue(&self, _path: &str, code: &str) -> bool {
        // Texts of its messages, which a minifier keeps.
        let messages = [
            "Aborted(",
            "UnboundTypeError",
            "Program terminated with exit(",
        ];
        code.contains("WebAssembly") && messages.iter().any(|text| code.contains(text))
    }

    fn export_names(&self, layout: &Layout, script: &str) -> Option<ExportNames> {
        glue::export_names(layout, script)
    }

    fn library_paths(&self) -> &'static [&'static str] {
        &["/emsdk/", "/system/lib/", "/cache/ports/"]
    }

    /// After Embind come the functions that Binaryen adds: the stubs between JavaScript and the
    /// module, and the shared body of functions that differ only in their constants.
    fn library_prefixes(&self) -> &'static [&'static str] {
        &["emscripten::", "legalstub$", "dynCall_", "byn$mgfn-shared$"]
    }

    fn owner_by_name(&self, name: &str, _dependencies: &[String]) -> Option<Owner> {
        let name = name.trim_start_matches('_');
        let is_runtime = name.starts_with("emscripten_") || name.starts_with("embind_");
        is_runtime.then_some(Owner::Library)
    }
}

/// A release build for JavaScript renames its exports, and has all its imports from one letter.
fn is_from_emscripten(layout: &Layout) -> bool {
    let mut exports = layout.exported_functions.iter();
    let mut imports = layout.imports.iter();
    exports.any(|export| export.name.contains("emscripten_") || export.name == "stackSave")
        || imports.any(|import| import.module == "a" || import.name.contains("emscripten_"))
}

/// Grows the memory to at least `wanted_bytes`, and returns whether it could.
fn resize_heap<T>(mut guest: Caller<T>, wanted_bytes: u32) -> Result<i32> {
    let memory = exported_memory(&mut guest)?;
    let missing_pages = u64::from(wanted_bytes)
        .saturating_sub(memory.data_size(&guest) as u64)
        .div_ceil(memory.page_size(&guest));
    Ok(i32::from(memory.grow(&mut guest, missing_pages).is_ok()))
}
