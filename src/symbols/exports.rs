//! The names that functions are exported under, for those that have no other.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::demangle::demangle;
use super::ownership::is_library;
use crate::files;
use crate::module::{FunctionIndex, Layout, Original, Wasm};
use crate::toolchain::{self, ExportNames};

/// A minifier has this many names of one or two characters, before it needs a third.
const TWO_CHARACTER_NAMES: usize = 3000;
const LARGEST_SCRIPT_BYTES: u64 = 64 << 20;
/// How many of the scripts in a module's folder are tried as its glue.
const MOST_SCRIPTS: usize = 32;
/// How many names a function takes that is exported under several.
const MOST_JOINED_NAMES: usize = 3;

/// The readable names of a module's exported functions.
pub struct Exports {
    /// The best name is first.
    names: FxHashMap<FunctionIndex, Vec<String>>,
}

impl Exports {
    /// A minified export has the name that the module's glue gives it, or none.
    pub fn new(original: &Original) -> Self {
        let layout = original.layout();
        let from_glue = if are_minified(layout) {
            Some(names_in_glue(original).unwrap_or_default())
        } else {
            None
        };
        let mut names = FxHashMap::<_, Vec<String>>::default();
        for export in &layout.exported_functions {
            let name = match &from_glue {
                Some(glue) => glue.get(export.name).map_or("", String::as_str),
                None => export.name,
            };
            if !name.is_empty() {
                let all = names.entry(export.function).or_default();
                all.push(name.to_owned());
            }
        }
        for all in names.values_mut() {
            put_in_order(all);
        }
        Self { names }
    }

    /// One name for a function. Where it has several, none is to take the blame alone.
    pub fn name_for_frames(&self, function: FunctionIndex) -> Option<String> {
        let symbols = self.names.get(&function)?;
        if let [only] = &symbols[..] {
            return Some(only.clone());
        }
        let first = symbols.iter().take(MOST_JOINED_NAMES);
        let mut names: Vec<_> = first.map(|symbol| demangle(symbol)).collect();
        if symbols.len() > MOST_JOINED_NAMES {
            names.push("...".into());
        }
        Some(names.join("|"))
    }

    pub fn function_called(&self, wanted: &str) -> Option<FunctionIndex> {
        let mut exports = self.names.iter();
        let (&function, _) = exports.find(|(_, names)| names.iter().any(|name| name == wanted))?;
        Some(function)
    }

    /// Several names mean that functions were merged, or that one is an alias of another.
    pub fn names(&self, function: FunctionIndex) -> &[String] {
        self.names.get(&function).map_or(&[], Vec::as_slice)
    }
}

/// The order does not depend on the linker's, so that two builds agree on a name. A library's
/// aliases, such as `__libc_malloc` for `malloc`, are left out.
fn put_in_order(names: &mut Vec<String>) {
    if names.len() == 1 {
        return;
    }
    names.sort_by_key(|name| (name.starts_with('_'), name.len()));
    let plainest = names[0].clone();
    names.retain(|name| !is_library(name, "", &[]) && !toolchain::is_allocator_name(name));
    names.sort();
    if names.is_empty() {
        names.push(plainest);
    }
}

/// A minifier shortens every name, that of the memory too.
fn are_minified(layout: &Layout) -> bool {
    let name_count = layout.export_names.len() + layout.imports.len();
    let longest = if name_count > TWO_CHARACTER_NAMES {
        3
    } else {
        2
    };
    !layout.exported_functions.is_empty()
        && layout.export_names.iter().all(|name| name.len() <= longest)
}

fn names_in_glue(original: &Original) -> Option<ExportNames> {
    let wasm = original.wasm();
    let given = wasm.scripts.iter();
    let mut named = given.filter_map(|path| names_in(&read_script(path)?, original.layout()));
    named.next().or_else(|| names_in_neighbours(original))
}

/// Glue has its module's name, or else mentions it.
fn names_in_neighbours(original: &Original) -> Option<ExportNames> {
    let wasm = original.wasm();
    for path in scripts_beside(&wasm.path) {
        let Some(script) = read_script(&path) else {
            continue;
        };
        let is_related =
            path.file_stem() == wasm.path.file_stem() || script.contains(&wasm.file_name());
        if is_related && let Some(names) = names_in(&script, original.layout()) {
            return Some(names);
        }
    }
    None
}

fn names_in(script: &str, layout: &Layout) -> Option<ExportNames> {
    let mut toolchains = toolchain::ALL.iter();
    toolchains.find_map(|toolchain| toolchain.export_names(layout, script))
}

/// Those with the module's own name come first.
fn scripts_beside(module: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(Path::new(".").join(module).with_file_name("")) else {
        return Vec::new();
    };
    let mut scripts: Vec<_> = entries
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|path| Wasm::is_script(path) && path.is_file())
        .collect();
    scripts.sort_by_key(|path| (path.file_stem() != module.file_stem(), path.clone()));
    scripts.truncate(MOST_SCRIPTS);
    scripts
}

fn read_script(path: &Path) -> Option<String> {
    let content = files::read(path, LARGEST_SCRIPT_BYTES).ok()?;
    Some(String::from_utf8_lossy(&content).into_owned())
}
