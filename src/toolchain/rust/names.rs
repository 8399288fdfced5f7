//! Rust's symbols, and the crates that they belong to.

use std::borrow::Cow;
use std::fmt::Write;

use crate::toolchain::interface::{bounded_name, without_return_type};

pub const STANDARD_CRATES: &[&str] = &[
    "core",
    "alloc",
    "std",
    "hashbrown",
    "dlmalloc",
    "compiler_builtins",
    "panic_abort",
    "panic_unwind",
    "__rustc",
];

/// The crates between a module and its host, which may have no panic message to be found by.
const BINDING_CRATES: &[&str] = &[
    "js_sys",
    "wasm_bindgen",
    "wasm_bindgen_futures",
    "web_sys",
    "wit_bindgen",
    "wit_bindgen_rt",
];

/// The standard library exports it without a path.
const PANIC_HANDLER: &str = "rust_begin_unwind";

/// The readable form of a symbol in the legacy mangling or in v0, without its hashes.
pub fn demangle(symbol: &str) -> Option<String> {
    // The demangler also takes `ZN` and `R` as a start, which ordinary names can have.
    if !symbol.starts_with('_') {
        return None;
    }
    let parsed = rustc_demangle::try_demangle(symbol).ok()?;
    bounded_name(|name| write!(name, "{parsed:#}"))
}

/// A demangled name without its hashes, or None if it has none.
///
/// wasm-bindgen writes names demangled, but as `core[8068f81614cfe5c]::f` or as
/// `f::h0123456789abcdef`.
pub fn remove_hashes(symbol: &str) -> Option<String> {
    let unsuffixed = symbol.split(".llvm.").next().unwrap_or(symbol);
    let path = match unsuffixed.rsplit_once("::h") {
        Some((path, hash)) if is_hash(hash) => path,
        _ => unsuffixed,
    };
    let mut parts = path.split('[');
    let mut clean = parts.next()?.to_owned();
    for part in parts {
        match part.split_once(']') {
            Some((hash, rest)) if is_hash(hash) => clean.push_str(rest),
            _ => clean.extend(["[", part]),
        }
    }
    (clean.len() < symbol.len() && !clean.is_empty()).then_some(clean)
}

fn is_hash(text: &str) -> bool {
    (12..=16).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A symbol without its mangling and its hashes.
pub fn readable(symbol: &str) -> Cow<'_, str> {
    demangle(symbol)
        .or_else(|| remove_hashes(symbol))
        .map_or(Cow::Borrowed(symbol), Cow::Owned)
}

/// Whether a symbol may be Rust's. A demangled C++ name passes too.
pub fn looks_like_rust(symbol: &str) -> bool {
    rustc_demangle::try_demangle(symbol).is_ok()
        || symbol.contains("::")
        || symbol.starts_with("__rust_")
}

/// Whether a readable name is that of a function in a standard crate or in one of `dependencies`.
/// An `impl` is the user's when its type or its trait is. Type arguments say nothing about that.
pub fn is_library(name: &str, dependencies: &[String]) -> bool {
    let paths = match name.strip_prefix('<') {
        Some(implementation) => implementation.split(" as ").collect(),
        None => vec![without_return_type(name)],
    };
    let mut crates = paths.into_iter().filter_map(crate_of).peekable();
    if crates.peek().is_none() {
        // Only the standard library has an `impl` that names no crate, such as `<[T]>::to_vec`.
        return name == PANIC_HANDLER || (name.starts_with('<') && name.contains(">::"));
    }
    crates.all(|name| {
        STANDARD_CRATES.contains(&name)
            || BINDING_CRATES.contains(&name)
            || dependencies.iter().any(|other| other == name)
    })
}

/// The first part of the path of a function or a type.
pub fn crate_of(mut path: &str) -> Option<&str> {
    for qualifier in ["&", "*", "mut ", "const ", "dyn "] {
        path = path.trim_start_matches(qualifier);
    }
    let (first, _) = path.split_once("::")?;
    let is_identifier = first.chars().all(|c| c.is_alphanumeric() || c == '_');
    is_identifier.then_some(first)
}
