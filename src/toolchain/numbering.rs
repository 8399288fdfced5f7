//! Takes the numbers that compilers hand out away from names, so that two builds can be compared.

use regex::Regex;

use super::interface::{Numbering, Toolchain};

/// The copies that LLVM and Binaryen make of any language's functions, and the clashes that they
/// rename. These suffixes follow a toolchain's own, so they are taken away last.
const OPTIMISER_SUFFIXES: Numbering = Numbering {
    pattern: r"(?:\.(?:llvm|cold|isra|constprop|part|specialized|\d+))+$| \((?:\.\w+)+\)$",
    replacement: "",
};

/// The compiled patterns of the toolchains' numberings, in the order in which they are applied.
pub struct Renumbering {
    rules: Vec<Rule>,
}

struct Rule {
    pattern: Regex,
    replacement: &'static str,
}

impl Renumbering {
    pub fn new(toolchains: &[&dyn Toolchain]) -> Self {
        let rules = toolchains
            .iter()
            .flat_map(|toolchain| toolchain.numberings())
            .chain([&OPTIMISER_SUFFIXES])
            .map(|numbering| Rule {
                pattern: Regex::new(numbering.pattern).expect("a valid pattern"),
                replacement: numbering.replacement,
            })
            .collect();
        Self { rules }
    }

    /// Replaces each numbered part of a readable name.
    pub fn apply(&self, mut name: String) -> String {
        for rule in &self.rules {
            if rule.pattern.is_match(&name) {
                name = rule
                    .pattern
                    .replace_all(&name, rule.replacement)
                    .into_owned();
            }
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use crate::toolchain::without_numbering;

    #[test]
    fn numbers_that_a_compiler_chose_are_taken_away() {
        for (name, stable) in [
            ("app::parse::{closure#0}", "app::parse::{closure}"),
            ("app::parse::{{closure}}", "app::parse::{closure}"),
            ("app::{impl#3}::parse", "app::{impl}::parse"),
            ("pkg::make::{closure:42}", "pkg::make::{closure}"),
            ("main::$_0::operator()()", "main::{lambda}::operator()()"),
            ("f()::'lambda2'(int)", "f()::{lambda}(int)"),
            ("f()::{lambda(int)#1}", "f()::{lambda(int)}"),
            ("grow[abi:ne180100]() [clone .1]", "grow()"),
            ("main.load.func1.2", "main.load.func"),
            ("list.append__anon_8611", "list.append"),
            ("helper.llvm.123456", "helper"),
            ("step1", "step1"),
        ] {
            assert_eq!(without_numbering(name.to_owned()), stable);
        }
    }
}
