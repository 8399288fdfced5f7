//! Which crates came from a package manager, for a module that has names but no files.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::names::crate_of;
use crate::module::Layout;
use crate::toolchain::interface::NamedFunction;

/// Matches `registry/src/INDEX/serde_json-1.0.1/`, with the crate's name as its group.
static CRATE_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)registry[/\\](?:src[/\\][\w.-]+[/\\])?([\w-]+?)-\d+\.\d+\.\d+[\w.+-]*[/\\]")
        .expect("a valid pattern")
});

/// Matches `vendor/slab/src/` and `vendor/slab-0.4.12/src/`, with the crate's name as its group.
static VENDORED_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)vendor[/\\]([\w-]+?)(?:-\d+\.\d+\.\d+[\w.+-]*)?[/\\]src[/\\]")
        .expect("a valid pattern")
});

/// The names of the crates that are not the user's, sorted. `functions` are those of a profile.
pub fn find(layout: &Layout, functions: &[NamedFunction]) -> Vec<String> {
    if !is_worth_searching(functions) {
        return Vec::new();
    }
    let mut dependencies = crates_in_panic_messages(layout);
    dependencies.extend(relatives_of(&dependencies, functions));
    dependencies.retain(|name| !has_main(name, functions));
    dependencies.into_iter().collect()
}

/// The search is spared where every Rust frame has a file to be judged by.
fn is_worth_searching(functions: &[NamedFunction]) -> bool {
    let is_rust = functions
        .iter()
        .any(|function| function.name.contains("alloc::") || function.name.contains("core::"));
    let lacks_files = functions
        .iter()
        .any(|function| function.file.is_empty() && function.name.contains("::"));
    is_rust && lacks_files
}

/// Panic messages keep the paths of source files in the data, whatever else was stripped.
fn crates_in_panic_messages(layout: &Layout) -> BTreeSet<String> {
    layout
        .data_segments
        .iter()
        .flat_map(|segment| {
            let cached = CRATE_FOLDER.captures_iter(segment.bytes);
            cached.chain(VENDORED_FOLDER.captures_iter(segment.bytes))
        })
        .map(|folder| String::from_utf8_lossy(&folder[1]).replace('-', "_"))
        .collect()
}

/// A crate that never panics is told by its family, as `serde_core` is by `serde_json`.
fn relatives_of(known: &BTreeSet<String>, functions: &[NamedFunction]) -> Vec<String> {
    let families: BTreeSet<_> = known.iter().map(|name| family(name)).collect();
    let relatives: BTreeSet<_> = functions
        .iter()
        .filter_map(|function| crate_of(function.name.trim_start_matches('<')))
        .filter(|name| families.contains(family(name)))
        .collect();
    relatives.into_iter().map(str::to_owned).collect()
}

fn family(crate_name: &str) -> &str {
    crate_name.split('_').next().unwrap_or(crate_name)
}

/// The crate with `main` is the program that is profiled, wherever it came from.
fn has_main(crate_name: &str, functions: &[NamedFunction]) -> bool {
    let main = format!("{crate_name}::main");
    functions.iter().any(|function| function.name == main)
}
