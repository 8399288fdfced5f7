//! C and C++, and the C library under any other language. Every `operator new` ends in `malloc` or
//! one of its family.

mod types;

use std::sync::LazyLock;

use cpp_demangle::{BorrowedSymbol, DemangleOptions};
use regex::Regex;

use super::allocators::{malloc, mimalloc};
use super::interface::{
    ArrayCookies, Candidate, FoundAllocator, InlinedTraces, KeptBlocks, ModuleFacts, NamedFunction,
    Numbering, Operation, Owner, Package, Role, Toolchain, TypeEvidence, bounded_name,
};
use crate::module::{FunctionIndex, Layout};

const LIBRARY_PATHS: &[&str] = &[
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
    "/vcpkg_installed/",
    "/vcpkg/installed/",
    "/.conan/",
    "/.conan2/",
    "/_deps/",
];

/// Matches the folder of a library in a package manager's tree or a project's, with the library's
/// name as its group.
static LIBRARY_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) / (?:
          _deps | deps | external | extern | third[_-]?party | 3rdparty | vendor | cache/ports
        | \.conan/data | (?: vcpkg_installed | vcpkg/installed ) / [^/]+ / include
    ) / ([^/]+?) (?: -src | \.[ch]\w* )? (?: / | $ )";
    Regex::new(pattern).expect("a valid pattern")
});

/// The C++ library's headers can be anywhere, so its functions are known by name too.
const LIBRARY_PREFIXES: &[&str] = &[
    "std::",
    "__gnu_cxx::",
    "__cxxabiv1::",
    "__cxa_",
    "operator new",
    "operator delete",
    "operator_new_impl",
    "operator_new_aligned_impl",
    "(anonymous namespace)::itanium_demangle::",
];

/// What in a C library allocates, or lies between the host and `main`, apart from the names that
/// start with `__`.
#[rustfmt::skip]
const LIBRARY_FUNCTIONS: &[&str] = &[
    "_start", "_initialize", "asprintf", "atexit", "fdopen", "fdopendir",
    "fmemopen", "fopen", "fopencookie", "freopen", "fscanf", "getcwd", "getdelim", "getenv",
    "getline", "glob", "hcreate", "hsearch", "iconv_open", "mmap", "newlocale", "open_memstream",
    "opendir", "putenv", "qsort", "readdir", "reallocarray", "realpath", "regcomp", "regexec",
    "scandir", "scanf", "setenv", "setlocale", "sscanf", "strdup", "strndup", "tsearch",
    "vasprintf", "vfscanf", "wcsdup", "internal_register_preopened_fd", "cabi_realloc",
    "dlopen", "duplocale", "getaddrinfo", "open_wmemstream", "pthread_create", "tempnam", "tmpfile",
    "tzset", "wordexp",
];

/// Demanglers write a lambda as `$_0`, `'lambda0'` or `{lambda(int)#1}`.
const NUMBERINGS: &[Numbering] = &[
    Numbering {
        pattern: r"\$_\d+",
        replacement: "{lambda}",
    },
    Numbering {
        pattern: r"'lambda\d*'",
        replacement: "{lambda}",
    },
    Numbering {
        pattern: r"\)#\d+\}",
        replacement: ")}",
    },
    Numbering {
        pattern: r"\[abi:\w+\]| \[clone [\w.]+\]",
        replacement: "",
    },
];

// Clang's names for the user's `main`.
const MAIN_WITH_ARGUMENTS: &str = "__main_argc_argv";
const MAIN_WITHOUT_ARGUMENTS: &str = "__original_main";

pub struct C;

impl Toolchain for C {
    fn name(&self) -> &'static str {
        "C or C++"
    }

    fn debug_build_advice(&self) -> Option<&'static str> {
        Some("pass -g to clang, and do not strip")
    }

    /// A function can have several symbols, and the name section keeps whichever the linker met
    /// first.
    fn allocator_role(&self, candidate: &Candidate) -> Option<Role> {
        match (candidate.name, candidate.parameters) {
            ("internal_memalign", 2) => Some(Operation::allocate(1).into()),
            ("malloc_trim" | "dlmalloc_trim", _) => Some(Operation::Upkeep.into()),
            _ => malloc::role_with_prefix(candidate, &["", "dl", "__libc_", "__interceptor_"])
                .or_else(|| mimalloc::role(candidate)),
        }
    }

    fn other_allocator_functions(&self, found: &FoundAllocator) -> Vec<(FunctionIndex, Operation)> {
        let FoundAllocator { layout, facts, .. } = *found;
        let teardowns = [
            mimalloc::teardown(layout, facts),
            mimalloc::thread_teardown(layout, facts),
        ];
        let teardowns = teardowns.into_iter().flatten();
        teardowns.map(|it| (it, Operation::Upkeep)).collect()
    }

    fn allocator_internals(&self, layout: &Layout, facts: &ModuleFacts) -> Vec<FunctionIndex> {
        Vec::from_iter(mimalloc::slow_path(layout, facts))
    }

    /// A program's own small `malloc` is inlined into the code that lies beside it.
    fn inlined_traces(&self, symbol: &str) -> Option<InlinedTraces> {
        (symbol == "malloc").then_some(InlinedTraces::Statics)
    }

    /// `_gm_` is dlmalloc's state.
    fn is_allocator_variable(&self, name: &str) -> bool {
        name == "_gm_"
    }

    fn kept_blocks(&self) -> &'static [KeptBlocks] {
        &[KeptBlocks {
            allocated_by: "__main_void",
            holder: "the C library's argv",
        }]
    }

    fn array_cookies(&self) -> Option<ArrayCookies> {
        Some(ArrayCookies {
            allocated_by: "operator new",
            file_endings: &[".c++", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx"],
        })
    }

    fn demangle(&self, symbol: &str) -> Option<String> {
        if symbol == MAIN_WITH_ARGUMENTS {
            return Some("main".to_owned());
        }
        if !symbol.starts_with("_Z") {
            return None;
        }
        let mangled = symbol.split(".llvm.").next()?;
        let parsed = BorrowedSymbol::new(mangled.as_bytes()).ok()?;
        bounded_name(|name| parsed.structured_demangle(name, &DemangleOptions::default()))
    }

    fn numberings(&self) -> &'static [Numbering] {
        NUMBERINGS
    }

    fn definition_pattern(&self) -> Option<&'static str> {
        Some(r"[\w*&>:]\s*\bNAME\s*\([^;{}]*\)[\s\w]*\{")
    }

    /// The component model's, under its present name and its earlier one.
    fn host_allocators(&self) -> &'static [&'static str] {
        &["cabi_realloc", "canonical_abi_realloc"]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &[
            "c", "c++", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "inc",
        ]
    }

    fn allocated_type(&self, evidence: &dyn TypeEvidence) -> Option<String> {
        types::allocated_type(evidence)
    }

    fn package(&self, function: &NamedFunction, _symbol: &str) -> Option<Package> {
        let folder = LIBRARY_FOLDER.captures_iter(function.file).last()?;
        Some(Package::Named(folder[1].to_owned()))
    }

    fn library_paths(&self) -> &'static [&'static str] {
        LIBRARY_PATHS
    }

    fn library_prefixes(&self) -> &'static [&'static str] {
        LIBRARY_PREFIXES
    }

    fn owner_by_name(&self, name: &str, _dependencies: &[String]) -> Option<Owner> {
        if name == MAIN_WITHOUT_ARGUMENTS {
            return Some(Owner::User);
        }
        // The linker wraps each export of a command in a function with this suffix.
        let is_library = name.starts_with("__")
            || name.ends_with(".command_export")
            || LIBRARY_FUNCTIONS.contains(&name);
        is_library.then_some(Owner::Library)
    }
}
