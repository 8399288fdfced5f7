//! Tells a Rust module from others, and how to build it so that its allocator is never inlined.

use memchr::memmem;

use crate::module::Layout;

/// What follows the hash of the crate that the shim's symbols have been in since Rust 1.88.
const SHIM_CRATE: &str = "_7___rustc";
const SYMBOL_START: &str = "_RNvCs";
const SHIM_FUNCTIONS: [&str; 4] = [
    "__rust_alloc",
    "__rust_dealloc",
    "__rust_realloc",
    "__rust_alloc_zeroed",
];
const COLLECTION_TEXTS: [&str; 2] = ["capacity overflow", "library/alloc/src/"];
const LIBRARY_PATHS: [&str; 2] = ["/rustc/", "library/std/src/"];
/// Prints the start of the shim's symbols for the compiler at hand.
const FIND_PREFIX: &str = "$(cat \"$(rustc --print target-libdir)\"/libstd-*.rlib | grep -aoE \
                           '_RNvCs[0-9A-Za-z]+_7___rustc' | head -1)";

/// Whether a module holds Rust code, with or without names.
pub fn is_rust(layout: &Layout) -> bool {
    let producers = layout.custom_section("producers").unwrap_or_default();
    memmem::find(producers, b"rustc").is_some()
        || layout.export("__wbindgen_malloc").is_some()
        || uses_collections(layout)
        || LIBRARY_PATHS.iter().any(|path| has_text(layout, path))
}

/// Whether a module has the panics of a vector or a string, as only one that allocates does.
pub fn uses_collections(layout: &Layout) -> bool {
    COLLECTION_TEXTS.iter().any(|text| has_text(layout, text))
}

pub(super) fn has_text(layout: &Layout, text: &str) -> bool {
    let finder = memmem::Finder::new(text);
    let mut segments = layout.data_segments.iter();
    segments.any(|segment| finder.find(segment.bytes).is_some())
}

/// Completes "For exact figures, ".
pub fn keeping_allocator_whole(layout: &Layout) -> String {
    let advice = "use cargo memprofile, or build with the allocator out of line, with names, and without wasm-opt";
    let build = "CARGO_PROFILE_RELEASE_STRIP=false cargo build --release --target";
    let target = target(layout);
    let (set_prefix, prefix) = match shim_prefix(layout) {
        Some(prefix) => (String::new(), Some(prefix)),
        None if has_unmangled_shim(layout) => (String::new(), None),
        None => (format!("shim={FIND_PREFIX}; "), Some("${shim}".to_owned())),
    };
    let flags = SHIM_FUNCTIONS.map(|function| {
        let symbol = match &prefix {
            Some(prefix) => format!("{prefix}{}_{function}", function.len()),
            None => function.to_owned(),
        };
        format!("-Cllvm-args=-force-attribute={symbol}:noinline")
    });
    format!(
        "{advice}: {set_prefix}RUSTFLAGS=\"{}\" {build} {target}",
        flags.join(" ")
    )
}

fn target(layout: &Layout) -> &'static str {
    let imports_from = |start: &str| layout.imports.iter().any(|it| it.module.starts_with(start));
    if imports_from("wasi:") {
        "wasm32-wasip2"
    } else if imports_from("wasi_snapshot_preview1") {
        "wasm32-wasip1"
    } else {
        "wasm32-unknown-unknown"
    }
}

/// The start of the shim's symbols, from any name or DWARF string of the same crate.
fn shim_prefix(layout: &Layout) -> Option<String> {
    let names = layout.named_functions().map(|(_, name)| name.as_bytes());
    names
        .chain(layout.custom_section(".debug_str"))
        .find_map(|text| mangled_prefix(text).or_else(|| demangled_prefix(text)))
}

fn mangled_prefix(text: &[u8]) -> Option<String> {
    let before_crate = &text[..memmem::find(text, SHIM_CRATE.as_bytes())?];
    let start = memmem::rfind(before_crate, SYMBOL_START.as_bytes())?;
    let hash = str::from_utf8(&before_crate[start + SYMBOL_START.len()..]).ok()?;
    let is_hash = hash.len() <= 11 && hash.chars().all(|digit| digit.is_ascii_alphanumeric());
    is_hash.then(|| format!("{SYMBOL_START}{hash}{SHIM_CRATE}"))
}

/// wasm-bindgen writes `__rustc[8068f81614cfe5c]::`. The mangling has that number, less two, in
/// base 62.
fn demangled_prefix(text: &[u8]) -> Option<String> {
    const DIGITS: &[u8; 62] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let after_crate = str::from_utf8(text.strip_prefix(b"__rustc[")?).ok()?;
    let (hexadecimal, _) = after_crate.split_once(']')?;
    let mut rest = u64::from_str_radix(hexadecimal, 16).ok()?.checked_sub(2)?;
    let mut hash = String::new();
    while rest > 0 {
        hash.insert(0, DIGITS[(rest % 62) as usize].into());
        rest /= 62;
    }
    Some(format!("{SYMBOL_START}{hash}{SHIM_CRATE}"))
}

/// An older compiler does not mangle the shim, nor the panic handler.
fn has_unmangled_shim(layout: &Layout) -> bool {
    let mut names = layout.named_functions();
    names.any(|(_, name)| name.starts_with("__rust_") || name.starts_with("rust_"))
}
