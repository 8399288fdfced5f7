//! Whether a frame is the user's own code, or a runtime's, a standard library's or a dependency's.
//!
//! It is judged from what a pprof file holds, so it works for any producer's.

use super::demangle::demangle;
use super::frame::{OBJECT_PREFIX, WRAPPER_SUFFIX};
use crate::toolchain::{self, Owner, Toolchain, without_return_type};

/// Code in any language can come as an npm package.
const NPM_PACKAGES: &str = "/node_modules/";

/// Whether a frame is known not to be the user's code. `file` may be empty. `dependencies` are the
/// names of packages that are not the user's.
pub fn is_library(symbol: &str, file: &str, dependencies: &[String]) -> bool {
    owner(symbol, file, dependencies) == Some(Owner::Library)
}

/// Goes through the evidence from the surest to the weakest. None if nothing tells.
fn owner(symbol: &str, file: &str, dependencies: &[String]) -> Option<Owner> {
    // In this form, a pattern such as `/vendor/` also matches at the start, and on Windows.
    let path = format!("/{}", file.replace('\\', "/"));
    if is_library_path(&path) {
        return Some(Owner::Library);
    }
    if let Some(owner) = first_answer(|toolchain| toolchain.owner_by_symbol(symbol)) {
        return Some(owner);
    }
    let name = demangle(symbol);
    if name.ends_with(WRAPPER_SUFFIX) || name.starts_with(OBJECT_PREFIX) {
        return Some(Owner::Library);
    }
    if let Some(owner) = first_answer(|toolchain| toolchain.owner_by_file(&name, &path)) {
        return Some(owner);
    }
    if has_library_prefix(&name) {
        return Some(Owner::Library);
    }
    if !file.is_empty() {
        return Some(Owner::User);
    }
    first_answer(|toolchain| toolchain.owner_by_name(&name, dependencies))
}

/// Asks each toolchain in turn, until one knows the owner.
fn first_answer(ask: impl Fn(&dyn Toolchain) -> Option<Owner>) -> Option<Owner> {
    toolchain::ALL.iter().find_map(|&toolchain| ask(toolchain))
}

fn is_library_path(path: &str) -> bool {
    let mut library_paths = toolchain::ALL
        .iter()
        .flat_map(|toolchain| toolchain.library_paths());
    library_paths.any(|part| path.contains(part)) || path.contains(NPM_PACKAGES)
}

fn has_library_prefix(name: &str) -> bool {
    let name = without_return_type(name);
    toolchain::ALL
        .iter()
        .flat_map(|toolchain| toolchain.library_prefixes())
        .any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::is_library;

    #[test]
    fn frames_are_told_apart_by_file_then_by_name() {
        for (symbol, file, library) in [
            ("push<u8>", "/rustc/ac68/library/alloc/src/vec/mod.rs", true),
            (
                "from_str",
                r"C:\Users\a\.cargo\registry\src\x\serde_json-1.0.1\src\de.rs",
                true,
            ),
            ("core::parse", "/home/a/core/src/lib.rs", false),
            ("alloc::vec::Vec<app::Row>::push", "", true),
            ("<app::Row as core::clone::Clone>::clone", "", false),
            ("<alloc::string::String as app::Render>::render", "", false),
            ("<&T as core::fmt::Display>::fmt", "", true),
            ("<[app::Row]>::to_vec", "", true),
            ("serde_json::de::from_str", "", true),
            ("std::__2::string app::name<int>(int)", "", false),
            ("int* std::__2::__allocate<int>(unsigned long)", "", true),
            ("(anonymous namespace)::fill(std::__2::string&)", "", false),
            ("operator new[](unsigned long)", "", true),
            ("strdup", "", true),
            ("strdup", "src/compat.c", false),
            ("__original_main", "", false),
            (
                "_M0MPB3Map4growGsiE",
                "core/builtin/linked_hash_map.mbt",
                true,
            ),
            ("_M0FP24demo4core4read", "core/read.mbt", false),
            ("bytes.makeSlice", "/usr/local/go/src/bytes/buffer.go", true),
            ("main.load", "/go/src/main/load.go", false),
            ("example.com/app/store.(*DB).Get", "/app/store/db.go", false),
        ] {
            assert_eq!(
                is_library(symbol, file, &["serde_json".to_owned()]),
                library,
                "{symbol} in {file}"
            );
        }
    }
}
