//! The package `testing`, which calls each test, subtest and benchmark from one of two functions.

use std::sync::LazyLock;

use regex::Regex;

use crate::toolchain::interface::{HarnessPart, NamedFunction, TestAnswer, TestFrames};

/// Finds `shop.TestOrders` in that, and in the subtest `shop.TestOrders.func1`.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(.*/)?[^/.]+\.(Test|Benchmark|Fuzz)\w*").expect("a valid pattern")
});

pub struct TestingFrames;

impl TestFrames for TestingFrames {
    fn part_of(&self, function: &NamedFunction) -> Option<HarnessPart> {
        let calls_tests = matches!(function.name, "testing.tRunner" | "testing.(*B).runN");
        calls_tests.then_some(HarnessPart::CallsTests)
    }

    fn test_at<'a>(&self, name: &'a str) -> Option<TestAnswer<'a>> {
        Some(match TEST.find(name) {
            _ if name.starts_with("testing.") || name.starts_with("runtime.") => {
                TestAnswer::Outside
            }
            Some(test) => TestAnswer::Named(test.as_str()),
            None => TestAnswer::Unnamed,
        })
    }
}
