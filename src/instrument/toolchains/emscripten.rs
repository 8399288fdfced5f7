//! Emscripten, where an alias takes the C function's name.

use super::{Toolchain, libc};

pub const EMSCRIPTEN: Toolchain = Toolchain {
    name: "Emscripten",
    recognise: |candidate| libc::with_prefix(candidate, &["emscripten_builtin_", "emmalloc_"]),
    is_inner: |name| matches!(name, "emmalloc_aligned_realloc" | "attempt_region_resize"),
    debug_build: "pass -g to emcc, and -sSTANDALONE_WASM to run without JavaScript",
};
