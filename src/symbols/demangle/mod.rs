//! Symbols to readable names.

pub mod moonbit;

use std::borrow::Cow;
use std::fmt::{self, Write};

/// Back-references let a short symbol stand for an enormous name. Such a symbol stays as it is.
const MAX_NAME_BYTES: usize = 64 << 10;

/// The readable form of a Rust, C++ or MoonBit symbol, without hashes. Any other name stays as it is.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    let readable = match symbol.starts_with('_') {
        // Clang gives this name to a `main` that takes arguments.
        true if symbol == "__main_argc_argv" => Some("main".to_owned()),
        true => moonbit::demangle(symbol)
            .or_else(|| rust(symbol))
            .or_else(|| cpp(symbol)),
        false => None,
    };
    readable
        .or_else(|| without_rust_hashes(symbol))
        .map_or(Cow::Borrowed(symbol), Cow::Owned)
}

fn rust(symbol: &str) -> Option<String> {
    let name = rustc_demangle::try_demangle(symbol).ok()?;
    bounded(|text| write!(text, "{name:#}"))
}

fn cpp(symbol: &str) -> Option<String> {
    let mangled = symbol
        .starts_with("_Z")
        .then(|| symbol.split(".llvm.").next())??;
    let name = cpp_demangle::BorrowedSymbol::new(mangled.as_bytes()).ok()?;
    bounded(|text| name.structured_demangle(text, &cpp_demangle::DemangleOptions::default()))
}

/// wasm-bindgen writes names demangled, but as `core[8068f81614cfe5c]::f` or `f::h0123456789abcdef`.
fn without_rust_hashes(name: &str) -> Option<String> {
    let is_hash = |text: &str| {
        (12..=16).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let unsuffixed = name.split(".llvm.").next().unwrap_or(name);
    let path = unsuffixed
        .rsplit_once("::h")
        .filter(|(_, hash)| is_hash(hash))
        .map_or(unsuffixed, |(path, _)| path);
    let mut parts = path.split('[');
    let mut clean = parts.next()?.to_owned();
    for part in parts {
        match part.split_once(']').filter(|(hash, _)| is_hash(hash)) {
            Some((_, rest)) => clean.push_str(rest),
            None => clean.extend(["[", part]),
        }
    }
    (clean.len() < name.len() && !clean.is_empty()).then_some(clean)
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_NAME_BYTES {
            Err(fmt::Error)
        } else {
            Ok(())
        }
    }
}

fn bounded(write: impl FnOnce(&mut Bounded) -> fmt::Result) -> Option<String> {
    let mut text = Bounded(String::new());
    write(&mut text).ok().map(|()| text.0)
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
            ("_Znwm", "operator new(unsigned long)"),
            ("_start", "_start"),
            ("Render", "Render"),
            ("i", "i"),
        ] {
            assert_eq!(demangle(symbol), readable);
        }
    }
}
