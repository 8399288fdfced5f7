//! Dart, whose objects are wasm-gc's. Only its names and paths need telling.

use super::interface::{Owner, Toolchain};

/// The compiler passes this hint to the optimiser at the end of a function's name.
const NO_INLINE_HINT: &str = " <noInline>";

/// How the names of the classes that implement the SDK's collections and strings start.
#[rustfmt::skip]
const SDK_CLASSES: &[&str] = &[
    "BoxedDouble.", "BoxedInt.", "DefaultMap.", "DefaultSet.", "GrowableList.", "Iterable.",
    "JSStringImpl.", "JSValue.", "ListBase.", "ListIterable.", "ListIterator.", "MapBase.",
    "ModifiableFixedLengthList.", "OneByteString.", "Sort._", "StringBase.", "StringBuffer.",
    "TwoByteString.", "WasmListBase.", "_Compact", "_DefaultMap&", "_DefaultSet&", "_Future.",
    "_GrowableList", "_TypeUniverse.",
];

pub struct Dart;

impl Toolchain for Dart {
    fn name(&self) -> &'static str {
        "Dart"
    }

    fn remove_hashes(&self, symbol: &str) -> Option<String> {
        symbol.strip_suffix(NO_INLINE_HINT).map(str::to_owned)
    }

    fn is_glue(&self, _path: &str, code: &str) -> bool {
        code.contains("dart2wasm")
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["dart"]
    }

    fn library_paths(&self) -> &'static [&'static str] {
        &[
            "/org-dartlang-sdk:",
            "/dart:",
            "/.pub-cache/",
            "/Pub/Cache/",
            "/flutter/packages/flutter",
        ]
    }

    fn owner_by_name(&self, name: &str, _dependencies: &[String]) -> Option<Owner> {
        let is_sdk = SDK_CLASSES.iter().any(|class| name.starts_with(class));
        is_sdk.then_some(Owner::Library)
    }
}
