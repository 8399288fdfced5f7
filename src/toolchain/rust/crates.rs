//! Which crate a function belongs to.

use std::sync::LazyLock;

use regex::Regex;

use super::names::{STANDARD_CRATES, crate_of};
use crate::toolchain::interface::{NamedFunction, Package};

/// Parts of the paths of files that are not the user's.
pub const LIBRARY_PATHS: &[&str] = &[
    "/rustc/",
    "/rust/deps/",
    "/rustlib/src/rust/",
    "/library/core/src/",
    "/library/alloc/src/",
    "/library/std/src/",
    "cargo/registry/",
    "cargo/git/checkouts/",
    "/registry/src/index.",
];
/// Those of the standard library, and of the crates that it is built with.
const STANDARD_PATHS: &[&str] = LIBRARY_PATHS.split_at(6).0;

/// Matches `/serde_json-1.0.1/`, with the crate's name as its group.
static VERSIONED_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"/([\w-]+?)-\d+\.\d+\.\d+[\w.+-]*/").expect("a valid pattern"));

/// `function.file` is a path with a slash before it.
pub fn package(function: &NamedFunction, symbol: &str) -> Option<Package> {
    let NamedFunction { name, file } = *function;
    if file == "/" {
        return is_rust_name(name, symbol).then(|| by_name(name))?;
    }
    if !file.ends_with(".rs") {
        return None;
    }
    if STANDARD_PATHS.iter().any(|part| file.contains(part)) {
        return Some(Package::Standard);
    }
    let is_fetched = file.contains("/registry/") || file.contains("/vendor/");
    if let Some(folder) = VERSIONED_FOLDER
        .captures_iter(file)
        .last()
        .filter(|_| is_fetched)
    {
        return Some(crate_named(&folder[1]));
    }
    let named = by_name(name).filter(|package| *package != Package::Standard);
    named.or_else(|| {
        let (root, _) = file.rsplit_once("/src/")?;
        let (_, folder) = root.rsplit_once('/')?;
        Some(crate_named(folder))
    })
}

/// C++ has paths too, but ends a name with its parameters.
fn is_rust_name(name: &str, symbol: &str) -> bool {
    let is_mangled_otherwise = symbol.starts_with('_') && !symbol.starts_with("__rustc");
    let has_parameters = name.ends_with(')') || name.ends_with(" const");
    super::names::demangle(symbol).is_some() || !(is_mangled_otherwise || has_parameters)
}

/// An `impl` belongs to the crate of its type, unless that is a standard one and its trait's is not.
fn by_name(name: &str) -> Option<Package> {
    // Line tables name a function as `parse<app::Row>`.
    let paths = name.trim_start_matches('<').split(" as ").take(2);
    let mut crates = paths.filter_map(crate_of).peekable();
    crates.peek()?;
    let other = crates.find(|name| !STANDARD_CRATES.contains(name));
    Some(other.map_or(Package::Standard, crate_named))
}

/// As code names it, so that a folder and a symbol give the same.
fn crate_named(name: &str) -> Package {
    Package::Named(name.replace('-', "_"))
}
