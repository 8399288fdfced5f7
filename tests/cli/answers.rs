//! Compiled guests against answers that were established without memprofile.

use std::collections::BTreeMap;

use rayon::prelude::*;
use regex::Regex;
use serde::Deserialize;

use crate::fixtures::fixture;
use crate::support::{Frame, Scratch, Stacks, finish};

/// `None` means that the profile must not have the sample type.
type Expected = BTreeMap<String, Option<i64>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    module: String,
    flags: Vec<String>,
    args: Vec<String>,
    status: i32,
    stdout: Option<String>,
    total: Expected,
    lines: Vec<(String, Vec<u64>, Expected)>,
    under: BTreeMap<String, Expected>,
}

#[test]
fn every_guest_gives_its_known_figures() {
    let cases: Vec<Case> =
        serde_json::from_slice(&std::fs::read(fixture("answers.json")).unwrap()).unwrap();
    assert!(!cases.is_empty());
    cases.par_iter().for_each(check);
}

fn check(case: &Case) {
    let scratch = Scratch::new();
    let mut command = scratch.command(&format!("@{} -o out.pb.gz", case.module));
    let output = finish(
        command.args(&case.flags).arg("--").args(&case.args),
        case.status,
    );
    assert!(
        !output.stderr.contains("warning:"),
        "{}: {}",
        case.name,
        output.stderr
    );
    if let Some(stdout) = &case.stdout {
        assert_eq!(&output.stdout, stdout, "{}", case.name);
    }
    let stacks = scratch.stacks("out.pb.gz");
    compare(&stacks, &case.total, &case.name, |_| true);
    for (file, lines, expected) in &case.lines {
        compare(
            &stacks,
            expected,
            &format!("{} {file}:{lines:?}", case.name),
            |frames| {
                let innermost = frames
                    .iter()
                    .find(|frame| frame.file.rsplit('/').next() == Some(file));
                innermost.is_some_and(|frame| lines.contains(&frame.line))
            },
        );
    }
    for (pattern, expected) in &case.under {
        let pattern = Regex::new(pattern).unwrap();
        compare(
            &stacks,
            expected,
            &format!("{} under {pattern}", case.name),
            |frames| frames.iter().any(|frame| pattern.is_match(&frame.function)),
        );
    }
}

fn compare(stacks: &Stacks, expected: &Expected, what: &str, keep: impl Fn(&[Frame]) -> bool) {
    for (sample_type, value) in expected {
        assert_eq!(
            stacks.sum(sample_type, &keep),
            *value,
            "{what}: {sample_type}"
        );
    }
}

#[test]
fn the_same_run_gives_the_same_samples_with_or_without_the_cache() {
    let scratch = Scratch::new();
    let summary = |flags| {
        scratch
            .stacks(&format!("@moonbit/kinds.wasm {flags}"))
            .summary
    };
    assert_eq!(summary(""), summary("--no-cache"));
    assert_eq!(summary(""), summary(""));
}
