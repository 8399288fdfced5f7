//! The harness behind `#[test]`. It calls each test through a closure that has the test's path.

use std::sync::LazyLock;

use regex::Regex;

use super::build::has_text;
use super::names::demangle;
use crate::module::Layout;
use crate::toolchain::interface::{
    Announcement, HarnessPart, NamedFunction, TestAnswer, TestFrames, TestProgram,
};

/// A variable that only the harness reads, so that it is known in a stripped build too.
const TELLTALE: &str = "RUST_TEST_SHUFFLE_SEED";
/// The options whose value may be a word of its own.
const OPTIONS_WITH_VALUES: [&str; 7] = [
    "--color",
    "--format",
    "--logfile",
    "--shuffle-seed",
    "--skip",
    "--test-threads",
    "-Z",
];

/// Finds `suite::boxes` in `suite::boxes::{{closure}}` and in `call_once<suite::boxes::{closure_env#0}, ()>`.
static CLOSURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|<)((?:[\w#]+::)+[\w#]+)::\{+closure").expect("a valid pattern")
});

pub struct LibtestFrames;

impl TestFrames for LibtestFrames {
    fn part_of(&self, &NamedFunction { name, file }: &NamedFunction) -> Option<HarnessPart> {
        let is_harness = name.starts_with("test::") || file.ends_with("/test/src/lib.rs");
        if is_harness && name.contains("__rust_begin_short_backtrace") {
            Some(HarnessPart::CallsTests)
        } else if is_harness && name.contains("test_main") {
            Some(HarnessPart::Main)
        } else if name.ends_with("print_to_buffer_if_capture_used") {
            Some(HarnessPart::CapturesOutput)
        } else if file.ends_with("/std/src/io/impls.rs") {
            Some(HarnessPart::KeepsOutput)
        } else {
            None
        }
    }

    fn test_at<'a>(&self, name: &'a str) -> Option<TestAnswer<'a>> {
        let path = CLOSURE.captures(name).and_then(|found| found.get(1));
        match path.map(|path| path.as_str()) {
            Some(path) if path.starts_with("test::") => None,
            Some(path) => Some(TestAnswer::Named(path)),
            None if name.contains("call_once") || name.starts_with("{closure") => None,
            None => Some(TestAnswer::Unnamed),
        }
    }
}

pub struct Libtest {
    /// The crate's name and `::`, which the harness leaves out. Empty in a stripped build.
    prefix: String,
}

impl Libtest {
    pub fn find(layout: &Layout) -> Option<Self> {
        has_text(layout, TELLTALE).then(|| Self {
            prefix: crate_prefix(layout).unwrap_or_default(),
        })
    }
}

/// The compiler puts the harness's `main` at the root of the crate.
fn crate_prefix(layout: &Layout) -> Option<String> {
    let symbols = layout.named_functions().map(|(_, symbol)| symbol);
    let mut mains = symbols
        .filter(|it| it.contains("4main"))
        .filter_map(demangle);
    mains.find_map(|name| {
        let root = name.strip_suffix("::main")?;
        (!root.contains("::")).then(|| format!("{root}::"))
    })
}

/// The options among the arguments, each with its value. The other words are filters.
fn options(arguments: &[String]) -> Vec<&[String]> {
    let mut options = Vec::new();
    let mut rest = arguments;
    while let Some(word) = rest.first().filter(|&word| word != "--") {
        let has_value = OPTIONS_WITH_VALUES.contains(&word.as_str());
        let (words, later) = rest.split_at(rest.len().min(1 + usize::from(has_value)));
        if word.starts_with('-') {
            options.push(words);
        }
        rest = later;
    }
    options
}

impl TestProgram for Libtest {
    fn listing(&self, arguments: &[String]) -> Vec<String> {
        [&["--list".to_owned()], arguments].concat()
    }

    fn tests_in_listing(&self, output: &str) -> Vec<String> {
        let name_in = |line: &str| {
            let (name, kind) = line.rsplit_once(": ")?;
            matches!(kind, "test" | "benchmark").then(|| name.to_owned())
        };
        output.lines().filter_map(name_in).collect()
    }

    fn full_name(&self, test: &str) -> String {
        // A symbol has a raw identifier without its `r#`.
        format!("{}{}", self.prefix, test.replace("r#", ""))
    }

    fn announcement_in(&self, output: &str) -> Option<Announcement> {
        // With --nocapture, a write can start with the end of what the test has printed.
        if output.ends_with("test result: ") {
            return Some(Announcement::AllDone);
        }
        if output.ends_with("FAILED") {
            return Some(Announcement::Failed);
        }
        if matches!(output, "ignored" | "bench") || output.starts_with("ignored, ") {
            return Some(Announcement::Skipped);
        }
        let title = output.strip_prefix("test ")?.strip_suffix(" ... ")?;
        // Padding or a mode such as `- should panic` may follow the name.
        let name = title.split(' ').next()?;
        Some(Announcement::Starts(name.to_owned()))
    }

    fn may_enter_test(&self, symbol: &str) -> bool {
        symbol.contains("call_once")
    }

    fn test_entered_by<'a>(&self, declared_name: &'a str) -> Option<&'a str> {
        let closure = declared_name.strip_prefix("call_once<")?;
        let (test, _) = closure.split_once("::{closure")?;
        test.starts_with(&self.prefix).then_some(test)
    }

    fn may_go_on(&self, arguments: &[String]) -> bool {
        let forbids = |word: &String| word == "--fail-fast" || word.starts_with("--shuffle");
        !arguments.iter().any(forbids)
    }

    fn running_only(&self, tests: &[String], arguments: &[String]) -> Vec<String> {
        let mut kept = options(arguments);
        kept.retain(|option| option[0] != "--exact" && !option[0].starts_with("--skip"));
        let mut words = kept.concat();
        words.push("--exact".to_owned());
        words.extend_from_slice(tests);
        words
    }
}
