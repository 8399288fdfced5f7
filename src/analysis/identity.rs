//! What stays the same about a site from one build to the next.

use std::sync::LazyLock;

use regex::Regex;

use crate::symbols::demangle;

/// The name without hashes, closure numbers and the suffixes of copies.
pub fn stable_name(name: &str) -> String {
    without_compiler_numbering(demangle(name).into_owned())
}

/// Takes out of a readable name the numbers that a compiler hands out afresh in each build.
fn without_compiler_numbering(mut name: String) -> String {
    /// Each pattern with what takes its place. They apply in this order.
    const RULES: [(&str, &str); 9] = [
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
    ];
    static PATTERNS: LazyLock<[Regex; RULES.len()]> =
        LazyLock::new(|| RULES.map(|(pattern, _)| Regex::new(pattern).expect("a valid pattern")));

    for (pattern, (_, replacement)) in PATTERNS.iter().zip(RULES) {
        if pattern.is_match(&name) {
            name = pattern.replace_all(&name, replacement).into_owned();
        }
    }
    name
}

/// The name as line tables give it for an inlined function: `app::Row::parse(int)` gives `parse`.
pub fn bare_name(name: &str) -> &str {
    let path = up_to(up_to(name, "("), "::<");
    let last_part = path.rsplit("::").next().unwrap_or(path);
    up_to(last_part, "<")
}

/// The text before the first `end`, or all of it.
fn up_to<'a>(text: &'a str, end: &str) -> &'a str {
    text.split_once(end).map_or(text, |(start, _)| start)
}

/// How many parts two paths share at their ends. Gives nothing if they cannot be one file.
///
/// The checkout's folder differs between builds, and a build without debug information has no paths
/// at all.
pub fn path_likeness(first: &str, second: &str) -> Option<usize> {
    let shared = parts_from_end(first)
        .zip(parts_from_end(second))
        .take_while(|(a, b)| a == b)
        .count();
    (shared > 0 || first.is_empty() || second.is_empty()).then_some(shared)
}

fn parts_from_end(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit(['/', '\\']).filter(|part| *part != ".")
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
