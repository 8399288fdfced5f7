//! Whether a frame is the user's own code, or the runtime's, the standard library's or a dependency's.
//!
//! It is judged from what a pprof file holds, so it works for any producer's.

use super::demangle::{demangle, moonbit};

/// Parts of a path, with a slash put before it and backslashes turned.
const LIBRARY_PATHS: &[&str] = &[
    // Rust
    "/rustc/",
    "/rust/deps/",
    "/rustlib/src/rust/",
    "/library/core/src/",
    "/library/alloc/src/",
    "/library/std/src/",
    "cargo/registry/",
    "cargo/git/checkouts/",
    "/registry/src/index.",
    // C and C++
    "/usr/include/",
    "/usr/lib/",
    "/include/c++/",
    "/c++/v1/",
    "/lib/clang/",
    "sysroot/include/",
    "/wasisdk:",
    "/wasi-libc/",
    "/libc-top-half/",
    "/libc-bottom-half/",
    "/dlmalloc/src/",
    "/libcxx/",
    "/libcxxabi/",
    "/compiler-rt/",
    "/emsdk/",
    "/system/lib/",
    "/vcpkg_installed/",
    "/vcpkg/installed/",
    "/.conan/",
    "/.conan2/",
    "/_deps/",
    // MoonBit
    "/.mooncakes/",
    "/.moon/lib/",
    // Zig, AssemblyScript and TinyGo
    "/lib/std/",
    "/lib/zig/",
    "/lib/compiler_rt",
    "/zig/p/",
    "/zig-pkg/",
    "/~lib/",
    "/tinygo/src/",
    // Go and JavaScript
    "/pkg/mod/",
    "/node_modules/",
];

const LIBRARY_PREFIXES: &[&str] = &[
    "std::",
    "__gnu_cxx::",
    "__cxxabiv1::",
    "__cxa_",
    "operator new",
    "operator delete",
    "moonbit.",
    "tlsf/",
    "~lib/",
    "runtime.",
];

const RUST_STANDARD_CRATES: &[&str] = &[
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

/// What in a C library allocates, or lies between the host and `main`, apart from names that start with `__`.
#[rustfmt::skip]
const LIBC_FUNCTIONS: &[&str] = &[
    "_start", "_start.command_export", "_initialize", "asprintf", "atexit", "fdopen", "fdopendir", "fmemopen", "fopen",
    "fopencookie", "freopen", "fscanf", "getcwd", "getdelim", "getenv", "getline", "glob", "hcreate", "hsearch",
    "iconv_open", "mmap", "newlocale", "open_memstream", "opendir", "putenv", "qsort", "readdir", "reallocarray",
    "realpath", "regcomp", "regexec", "scandir", "scanf", "setenv", "setlocale", "sscanf", "strdup", "strndup",
    "tsearch", "vasprintf", "vfscanf", "wcsdup", "internal_register_preopened_fd", "cabi_realloc", "rust_begin_unwind",
];

/// Names for the user's `main` that look like the runtime's.
const MAIN_FUNCTIONS: &[&str] = &["__original_main", "__moonbit_main", "__moonbit_init"];

/// `dependencies` are the names of Rust crates that are not the user's.
pub fn is_library(symbol: &str, file: &str, dependencies: &[String]) -> bool {
    let path = format!("/{}", file.replace('\\', "/"));
    if LIBRARY_PATHS.iter().any(|part| path.contains(part)) {
        return true;
    }
    if let Some(is_core) = moonbit::is_core(symbol) {
        return is_core;
    }
    let name = demangle(symbol);
    if name.ends_with(super::WRAPPER) || name.starts_with(super::OBJECT) {
        return true;
    }
    if path.ends_with(".go") || path.ends_with("_wasm.s") {
        return is_go_library(&name, &path);
    }
    // A file that is the user's settles it, but the C++ library's headers can be anywhere.
    if !file.is_empty() {
        return path
            .rsplit('/')
            .next()
            .is_some_and(|name| !name.ends_with(".rs") && !name.ends_with(".zig"))
            && has_library_prefix(&name);
    }
    has_library_prefix(&name)
        || LIBC_FUNCTIONS.contains(&&*name)
        || name.starts_with("__") && !MAIN_FUNCTIONS.contains(&&*name)
        || is_rust_library(&name, dependencies)
}

fn has_library_prefix(name: &str) -> bool {
    let name = without_return_type(name);
    LIBRARY_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// The name of a C++ template function comes after its return type.
fn without_return_type(name: &str) -> &str {
    let (mut depth, mut start) = (0, 0);
    for (position, byte) in name.bytes().enumerate() {
        let rest = &name.as_bytes()[position..];
        match byte {
            _ if depth == 0 && rest.starts_with(b"operator") => break,
            b'(' if depth == 0 && position > start && !name[..position].ends_with("::") => break,
            b'<' | b'(' | b'[' | b'{' => depth += 1,
            b'>' | b')' | b']' | b'}' => depth -= 1,
            b' ' if depth == 0 => start = position + 1,
            _ => {}
        }
    }
    &name[start..]
}

/// An `impl` is the user's when its type or its trait is. Type arguments say nothing about that.
fn is_rust_library(name: &str, dependencies: &[String]) -> bool {
    let owners = match name.strip_prefix('<') {
        Some(implementation) => implementation.split(" as ").collect(),
        None => vec![without_return_type(name)],
    };
    let mut crates = owners.into_iter().filter_map(crate_of).peekable();
    // `<[T]>::to_vec` names no crate: only the standard library has such an `impl`.
    (crates.peek().is_some() || name.starts_with('<') && name.contains(">::"))
        && crates.all(|name| {
            RUST_STANDARD_CRATES.contains(&name) || dependencies.iter().any(|other| other == name)
        })
}

pub fn crate_of(path: &str) -> Option<&str> {
    let path = ["&", "*", "mut ", "const ", "dyn "]
        .iter()
        .fold(path, |path, prefix| path.trim_start_matches(prefix));
    path.split_once("::")
        .map(|(first, _)| first)
        .filter(|first| first.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

/// A standard package has no dot in its first element, and lies at that path under Go's `src`.
fn is_go_library(name: &str, path: &str) -> bool {
    let name = name.split('[').next().unwrap_or(name);
    let last_slash = name.rfind('/').unwrap_or(0);
    let package = name[last_slash..]
        .find('.')
        .map_or(name, |dot| &name[..last_slash + dot]);
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let is_standard = package != "main"
        && !package
            .split('/')
            .next()
            .is_some_and(|first| first.contains('.'))
        && (folder.ends_with(&format!("/src/{package}"))
            || folder.strip_prefix('/') == Some(package));
    is_standard
        || folder.ends_with("/src/runtime")
        || folder == "/runtime"
        || path.contains("@v")
        || path.contains("/vendor/")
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
