//! Symbols to readable names.

use std::borrow::Cow;

use super::frame::TAGS;
use crate::toolchain;

/// The readable form of a symbol, without hashes. A name that no toolchain knows stays as it is.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    let symbol = without_tag(symbol);
    match without_mangling(symbol).or_else(|| without_hashes(symbol)) {
        Some(readable) => Cow::Owned(readable),
        None => Cow::Borrowed(symbol),
    }
}

/// The symbol as the module has it.
pub fn without_tag(symbol: &str) -> &str {
    let stripped = TAGS.iter().find_map(|tag| symbol.strip_suffix(tag));
    stripped.unwrap_or(symbol)
}

fn without_mangling(symbol: &str) -> Option<String> {
    // Every scheme of mangling starts with an underscore.
    if !symbol.starts_with('_') {
        return None;
    }
    let demangled = |symbol| {
        let mut toolchains = toolchain::ALL.iter();
        toolchains.find_map(|toolchain| toolchain.demangle(symbol))
    };
    demangled(symbol).or_else(|| demangled(without_index(symbol)?))
}

/// wasm-opt tells two functions of one name apart by putting an index after the second, as `_294`.
fn without_index(symbol: &str) -> Option<&str> {
    let (name, index) = symbol.rsplit_once('_')?;
    index.parse::<u32>().is_ok().then_some(name)
}

/// For a symbol that a tool has already demangled, and left its hashes in.
fn without_hashes(symbol: &str) -> Option<String> {
    toolchain::ALL
        .iter()
        .find_map(|toolchain| toolchain.remove_hashes(symbol))
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_lose_their_mangling_and_their_hashes() {
        for (symbol, readable) in [
            ("_ZN5exact5boxes17h0123456789abcdefE", "exact::boxes"),
            (
                "_ZN5exact5boxes17h0123456789abcdefE.llvm.1234",
                "exact::boxes",
            ),
            (
                "_RNvCsGIExRX8pES_7___rustc12___rust_alloc",
                "__rustc::__rust_alloc",
            ),
            (
                "__rustc[8068f81614cfe5c]::__rust_alloc",
                "__rustc::__rust_alloc",
            ),
            (
                "<[T] as app::Join>::join::h0123456789abcdef",
                "<[T] as app::Join>::join",
            ),
            ("_ZN4demo4fillEi", "demo::fill(int)"),
            ("_ZN5exact5boxes17h0123456789abcdefE_294", "exact::boxes"),
            ("_step_2", "_step_2"),
            ("_Znwm", "operator new(unsigned long)"),
            ("_start", "_start"),
            ("Render", "Render"),
            ("i", "i"),
        ] {
            assert_eq!(demangle(symbol), readable);
        }
    }
}
