//! Source lines are shown only while the file is the one that was profiled.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use crate::fixtures::fixture;
use crate::support::{Scratch, assert_has, finish};

pub const SOURCE: &str = "build/src/phases.c";
const SITE_TEXT: &str = "return calloc(size, 1);";

/// Has `app.pb.gz`, of a module in a folder of its own, with its source below that.
pub fn profiled_project() -> Scratch {
    let scratch = Scratch::new();
    for (from, to) in [
        ("src/phases.c", SOURCE),
        ("c-phases.wasm", "build/app.wasm"),
    ] {
        scratch.write(to, fs::read(fixture(&format!("native/{from}"))).unwrap());
    }
    scratch.run("build/app.wasm -o app.pb.gz");
    scratch
}

pub fn move_lines_down(scratch: &Scratch) {
    scratch.write(SOURCE, format!("\n\n{}", scratch.read(SOURCE)));
}

/// What `report` says, and the page.
fn report(scratch: &Scratch) -> (String, String) {
    let said = scratch.run("report app.pb.gz -o page.html").stderr;
    (said, scratch.read("page.html"))
}

#[test]
fn a_report_says_why_it_has_no_source() {
    let scratch = profiled_project();
    let (said, page) = report(&scratch);
    assert!(page.contains(SITE_TEXT) && !said.contains("no source"));

    move_lines_down(&scratch);
    let (said, page) = report(&scratch);
    assert_has(&said, &["no source for src/phases.c: changed since"]);
    assert!(!page.contains(SITE_TEXT));

    fs::remove_file(scratch.path(SOURCE)).unwrap();
    assert_has(
        &report(&scratch).0,
        &["src/phases.c: not found", "--source"],
    );
}

#[test]
fn a_checkout_with_other_line_ends_is_the_same_file() {
    let scratch = profiled_project();
    let as_on_windows = scratch.read(SOURCE).replace('\n', "\r\n");
    scratch.write(SOURCE, format!("\u{feff}{as_on_windows}"));
    assert_has(&report(&scratch).1, &[SITE_TEXT]);
}

#[test]
fn a_file_that_was_saved_after_the_build_is_shown_with_a_doubt() {
    let scratch = profiled_project();
    let module = File::options()
        .write(true)
        .open(scratch.path("build/app.wasm"));
    let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
    module.unwrap().set_modified(an_hour_ago).unwrap();
    scratch.run("build/app.wasm -o app.pb.gz");
    assert_has(
        &report(&scratch).1,
        &[SITE_TEXT, "saved after the module was built"],
    );
}

#[test]
fn an_annotation_marks_no_line_of_a_file_that_has_changed() {
    let scratch = profiled_project();
    scratch.write("budget.toml", "[[site]]\nmatch = 'new_row'\nbytes = 1\n");
    let annotations = || {
        let mut check = scratch.command("check app.pb.gz --budget budget.toml");
        let workspace = scratch.path("build");
        check.env("GITHUB_ACTIONS", "true");
        finish(check.env("GITHUB_WORKSPACE", workspace), 1).stdout
    };
    assert_has(&annotations(), &["src/phases.c,line=16,title"]);
    move_lines_down(&scratch);
    assert_has(
        &annotations(),
        &[
            "src/phases.c,title",
            "It was at line 16, but the file has changed",
        ],
    );
}
