//! What stays the same about a site from one build to the next.

use std::sync::LazyLock;

use regex::Regex;

use crate::symbols::demangle;

/// The numbers that compilers hand out, and what takes their place.
static NUMBERINGS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [
        // Rust and MoonBit
        (r"\{\{closure\}\}|\{closure[#:]\d+\}", "{closure}"),
        (r"\{([a-z_ ]+)#\d+\}", "{$1}"),
        // C++
        (r"\$_\d+", "{lambda}"),
        (r"'lambda\d*'", "{lambda}"),
        (r"\)#\d+\}", ")}"),
        (r"\[abi:\w+\]| \[clone [\w.]+\]", ""),
        // Go and Zig
        (r"\.(func|gowrap|deferwrap)\d+", ".$1"),
        (r"__(anon|struct)_\d+", ""),
        // Copies that LLVM and Binaryen make, and clashes that they rename
        (
            r"(?:\.(?:llvm|cold|isra|constprop|part|specialized|\d+))+$| \((?:\.\w+)+\)$",
            "",
        ),
    ]
    .map(|(pattern, replacement)| (Regex::new(pattern).expect("a valid pattern"), replacement))
    .into()
});

/// The name without hashes, closure numbers and the suffixes of copies.
pub fn stable_name(name: &str) -> String {
    let mut name = demangle(name).into_owned();
    for (pattern, replacement) in NUMBERINGS.iter() {
        if pattern.is_match(&name) {
            name = pattern.replace_all(&name, *replacement).into_owned();
        }
    }
    name
}

/// The name as line tables give it for an inlined function: `app::Row::parse(int)` gives `parse`.
pub fn bare_name(name: &str) -> &str {
    let name = name.split('(').next().unwrap_or(name);
    let last = name
        .split("::<")
        .next()
        .unwrap_or(name)
        .rsplit("::")
        .next()
        .unwrap_or(name);
    last.split('<').next().unwrap_or(last)
}

/// How alike two paths are from their ends, or None if they cannot be one file. The checkout's folder
/// differs between builds, and a build without debug information has no paths at all.
pub fn path_likeness(first: &str, second: &str) -> Option<usize> {
    let parts = |path| str::rsplit(path, ['/', '\\']).filter(|part| *part != ".");
    let shared = parts(first)
        .zip(parts(second))
        .take_while(|(a, b)| a == b)
        .count();
    (shared > 0 || first.is_empty() || second.is_empty()).then_some(shared)
}

#[cfg(test)]
mod tests {
    use super::stable_name;

    #[test]
    fn a_rebuild_keeps_the_name() {
        for (first, second) in [
            (
                "_ZN3app5parse17h0123456789abcdefE",
                "app::parse::hfedcba9876543210",
            ),
            ("app::parse::{closure#0}", "app::parse::{{closure}}"),
            ("pkg::make::{closure:42}", "pkg::make::{closure:57}"),
            ("helper.llvm.123456", "helper.7"),
            (
                "main::$_0::operator()() const",
                "main::$_3::operator()() const",
            ),
            (
                "f()::{lambda(int)#1}::operator()(int)",
                "f()::{lambda(int)#2}::operator()(int)",
            ),
            ("main.load.func1.2", "main.load.func3.1"),
            ("list.append__anon_8611", "list.append__anon_912"),
        ] {
            assert_eq!(stable_name(first), stable_name(second));
        }
        assert_ne!(stable_name("step1"), stable_name("step2"));
    }
}
