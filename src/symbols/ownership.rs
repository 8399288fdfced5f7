//! Whether a frame is the user's own code, or a runtime's, a standard library's or a dependency's.
//!
//! It is judged from what a pprof file holds, so it works for any producer's.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::demangle::demangle;
use super::frame::{
    INTERPRETER_TAG, LIBRARY_TAG, NAMELESS_PREFIX, OBJECT_PREFIX, PACKAGE_TAG, SCRIPT_LIBRARY_TAG,
    SCRIPT_TAG, WRAPPER_SUFFIX, WRAPPER_TAG,
};
use crate::toolchain::{self, NamedFunction, Owner, Toolchain, without_return_type};

/// Code in any language can come as an npm package.
const NPM_PACKAGES: &str = "/node_modules/";

/// Whether a frame is known not to be the user's code. `file` may be empty. `dependencies` are the
/// names of packages that are not the user's.
pub fn is_library(symbol: &str, file: &str, dependencies: &[String]) -> bool {
    matches!(
        owner(symbol, file, dependencies),
        Some(Owner::Library | Owner::Vendored)
    )
}

/// [`is_library`] for each function of a profile, whose `name` is its symbol.
///
/// A whole project may lie in a folder called `vendor`. So a file counts as vendored only beside
/// one of the user's in the same language.
pub fn library_functions(functions: &[NamedFunction], dependencies: &[String]) -> Vec<bool> {
    let owners: Vec<_> = functions
        .iter()
        .map(|function| owner(function.name, function.file, dependencies))
        .collect();
    let users_extensions: FxHashSet<_> = functions
        .iter()
        .zip(&owners)
        .filter(|(_, owner)| **owner == Some(Owner::User))
        .map(|(function, _)| Path::new(function.file).extension())
        .collect();
    let is_library = |(function, owner): (&NamedFunction, Option<Owner>)| match owner {
        Some(Owner::Library) => true,
        Some(Owner::Vendored) => users_extensions.contains(&Path::new(function.file).extension()),
        Some(Owner::User) | None => false,
    };
    functions.iter().zip(owners).map(is_library).collect()
}

/// Whether a function was found to do no more than pass a size on to the allocator.
pub fn is_wrapper(symbol: &str) -> bool {
    symbol.ends_with(WRAPPER_SUFFIX) || symbol.ends_with(WRAPPER_TAG)
}

/// Whether a function is an interpreter's, at work for the program that it runs.
pub fn is_interpreters(symbol: &str) -> bool {
    symbol.ends_with(INTERPRETER_TAG)
}

/// Whether a function is JavaScript.
pub fn is_script(symbol: &str) -> bool {
    is_own_script(symbol) || symbol.ends_with(SCRIPT_LIBRARY_TAG)
}

pub const JAVASCRIPT: &str = "JavaScript";

/// The language of a function that is not the module's own code: one of its host's, or one that it
/// interprets.
pub fn language_of(symbol: &str, file: &str) -> Option<&'static str> {
    if is_script(symbol) {
        return Some(JAVASCRIPT);
    }
    let path = as_path(file);
    let mut toolchains = toolchain::ALL.iter();
    Some(toolchains.find(|it| it.interprets(&path))?.name())
}

/// Whether a function is in the user's own JavaScript.
pub fn is_own_script(symbol: &str) -> bool {
    symbol.ends_with(SCRIPT_TAG)
}

/// Whether a function gives way to the JavaScript that has called its module.
pub fn is_packaged(symbol: &str) -> bool {
    symbol.ends_with(PACKAGE_TAG)
}

/// Whether a path lies in an installed npm package.
pub fn is_in_npm_package(file: &str) -> bool {
    as_path(file).contains(NPM_PACKAGES)
}

/// Whether a function is known only by its index.
pub fn is_nameless(symbol: &str) -> bool {
    symbol.starts_with(NAMELESS_PREFIX)
}

/// Whether a function is exported so that others can get blocks for values of their own.
pub fn is_allocator_export(symbol: &str) -> bool {
    if symbol.ends_with(WRAPPER_TAG) {
        return true;
    }
    if is_script(symbol) {
        return false;
    }
    let name = demangle(symbol);
    let last_part = name.rsplit("::").next().unwrap_or(&name);
    toolchain::ALL
        .iter()
        .flat_map(|toolchain| toolchain.host_allocators())
        .any(|start| last_part.starts_with(start))
}

/// Goes through the evidence from the surest to the weakest. None if nothing tells.
fn owner(symbol: &str, file: &str, dependencies: &[String]) -> Option<Owner> {
    if is_own_script(symbol) {
        return Some(Owner::User);
    }
    if is_script(symbol) || is_interpreters(symbol) {
        return Some(Owner::Library);
    }
    let symbol = symbol.strip_suffix(PACKAGE_TAG).unwrap_or(symbol);
    let path = as_path(file);
    if is_library_path(&path) || is_wrapper(symbol) || symbol.ends_with(LIBRARY_TAG) {
        return Some(Owner::Library);
    }
    if let Some(owner) = first_answer(|toolchain| toolchain.owner_by_symbol(symbol)) {
        return Some(owner);
    }
    let name = demangle(symbol);
    // Dart names a constructor as we do an object's type, which has no file.
    if name.starts_with(OBJECT_PREFIX) && file.is_empty() {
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

/// Whether all the code in a file is a library's.
pub fn is_library_file(file: &str) -> bool {
    is_library_path(&as_path(file))
}

/// In this form, a pattern such as `/vendor/` also matches at the start, and on Windows.
pub fn as_path(file: &str) -> String {
    format!("/{}", file.replace('\\', "/"))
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
    use super::{NamedFunction, is_library, library_functions};

    #[test]
    fn a_project_that_lies_in_a_folder_called_vendor_stays_the_users() {
        let function = |file| NamedFunction { name: "load", file };
        let vendored = "/home/vendor/app/src/main.rs";
        for (other, library) in [("app.mjs", false), ("/home/src/main.rs", true)] {
            let functions = [function(vendored), function(other)];
            assert_eq!(library_functions(&functions, &[]), [library, false]);
        }
    }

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
            (
                "runtime.mapassign",
                "internal/runtime/maps/runtime.go",
                true,
            ),
            (
                "runtime.mapassign",
                "/opt/x/src/internal/runtime/maps/runtime.go",
                true,
            ),
            (
                "main.main.Collect[...].func1",
                "/usr/lib/go/src/slices/iter.go",
                true,
            ),
            ("app/internal/db.Open", "app/internal/db/db.go", false),
            (
                "a.io/app/internal/db.Open.func1",
                "/go/src/internal/db/db.go",
                false,
            ),
            ("a.io/x.Parse", "/app/vendor/a.io/x/parse.go", true),
            ("main.main", "/home/vendor/app/main.go", false),
            ("insert<u32>", "/app/vendor/slab/src/lib.rs", true),
            (
                "app::vendor::list::all",
                "/app/src/vendor/list/mod.rs",
                false,
            ),
            ("vendor::list", "/app/vendor/src/lib.rs", false),
            ("list", "/app/vendor/shop/src/list.c", false),
            ("list", "/app/internal/list.c", false),
            (
                "app::_::<impl serde::Serialize for app::Row>::serialize",
                "",
                true,
            ),
            ("app::load::<app::_::Visitor>", "src/main.rs", false),
            (
                "GrowableList.add",
                "org-dartlang-sdk:///lib/core/list.dart",
                true,
            ),
            ("new Row", "file:///app/main.dart", false),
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
