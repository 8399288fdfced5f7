//! What stays the same about a site from one build to the next.

use crate::symbols::demangle;
use crate::toolchain::without_numbering;

/// The name without hashes, closure numbers and the suffixes of copies.
pub fn stable_name(name: &str) -> String {
    without_numbering(demangle(name).into_owned())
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
