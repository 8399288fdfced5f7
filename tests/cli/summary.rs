//! The summary's options and forms.

use std::process::Stdio;

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::support::{Scratch, assert_has, finish};

fn profiled(arguments: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&format!("-o p.pb.gz {arguments}"));
    scratch
}

fn column(summary: &Value, key: &str) -> Vec<Value> {
    summary["sites"]
        .as_array()
        .unwrap()
        .iter()
        .map(|site| site.pointer(key).unwrap().clone())
        .collect()
}

#[test]
fn the_text_has_totals_sites_a_remainder_and_what_the_ranking_hides() {
    let expected = "\
markup_after.wasm ran to the end

Total: 13.3 MiB across 18 sites
Total allocations: 451354
";
    let text = profiled("@moonbit/markup_after.wasm")
        .run("summary p.pb.gz --top 2")
        .stdout;
    assert!(text.starts_with(expected), "{text}");
    assert_has(
        &text,
        &[
            "Peak: 2.7 MiB",
            "Live at exit: 0 B",
            "Linear memory: ",
            "16 other sites",
            "Many tiny",
            "Advice",
        ],
    );
}

#[test]
fn rows_and_remainder_add_up_however_they_are_grouped() {
    let scratch = profiled("@native/c-exact-O2.wasm");
    for by in ["line", "function", "stack"] {
        let summary = scratch.json(
            "summary",
            &format!("p.pb.gz --by {by} --top 3 --sort count"),
        );
        let counts: Vec<_> = column(&summary, "/values/alloc_objects")
            .iter()
            .map(|count| count.as_i64().unwrap())
            .collect();
        assert!(
            counts.len() == 3 && counts.is_sorted_by(|a, b| a >= b),
            "{counts:?}"
        );
        assert_eq!(
            counts.iter().sum::<i64>()
                + summary["remainder"]["values"]["alloc_objects"]
                    .as_i64()
                    .unwrap(),
            234
        );
    }
    let two_lines = |by| {
        column(
            &scratch.json("summary", &format!("p.pb.gz --by {by} --focus two_lines")),
            "/line",
        )
    };
    assert_eq!(
        (two_lines("line"), two_lines("function")),
        (vec![json!(136), json!(135)], vec![json!(0)])
    );
}

#[test]
fn filters_change_the_totals_and_say_so() {
    let scratch = profiled("@native/c-exact-O2.wasm");
    let count = |flags| {
        scratch.json("summary", &format!("p.pb.gz {flags}"))["totals"]["alloc_objects"].clone()
    };
    assert_eq!(
        [
            count("--focus ^calls_inlined$"),
            count("--ignore use_malloc"),
            count("--focus 'exact\\.c'")
        ],
        [17, 134, 234]
    );
    assert_has(
        &scratch.run("summary p.pb.gz --focus nothing").stdout,
        &["Total: 0 B", "the whole profile has 1.0 MiB"],
    );
    scratch.refuses(
        "summary p.pb.gz --sort size",
        &["p.pb.gz", "size", "count, bytes"],
    );
}

#[test]
fn own_and_all_frames_move_the_site_into_libraries() {
    let scratch = profiled("@rust/json-release.wasm -- 1");
    let top = |flags| {
        scratch.json("summary", &format!("p.pb.gz --sort count {flags}"))["sites"][0].clone()
    };
    assert_eq!(top("")["via"], "serde_json::de::from_str");
    assert_has(
        &top("--own serde_json-1")["file"].to_string(),
        &["serde_json-1"],
    );
    assert_has(
        &top("--all-frames")["file"].to_string(),
        &["library/alloc/src/alloc.rs"],
    );
}

#[test]
fn the_text_fits_the_width_and_keeps_the_line() {
    let scratch = profiled("@moonbit/kinds.wasm");
    for width in [40, 60, 80, 120] {
        let text = finish(
            scratch
                .command("summary p.pb.gz --by stack")
                .env("COLUMNS", width.to_string()),
            0,
        )
        .stdout;
        assert!(
            text.lines().all(|line| line.width() <= width) && text.contains(".mbt:"),
            "{width}:\n{text}"
        );
    }
}

#[test]
fn colour_can_be_forced_and_no_color_turns_it_off() {
    let scratch = profiled("@native/c-exact-O2.wasm");
    let is_coloured = |variables: &[&str]| {
        finish(
            scratch
                .command("summary p.pb.gz")
                .envs(variables.iter().map(|name| (name, "1"))),
            0,
        )
        .stdout
        .contains('\x1b')
    };
    assert_eq!(
        [
            &[][..],
            &["CLICOLOR_FORCE"],
            &["CLICOLOR_FORCE", "NO_COLOR"]
        ]
        .map(is_coloured),
        [false, true, false]
    );
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let scratch = profiled("@native/c-exact-O2.wasm");
    assert_eq!(
        finish(
            scratch
                .command("summary p.pb.gz")
                .stdout(Stdio::from(writer)),
            0
        )
        .stderr,
        ""
    );
}

#[test]
fn a_functions_name_stays_text() {
    let scratch = profiled("@wat/odd-names.wat");
    let name = r"</script><img src=x onerror=alert(1)>|`a`\u{1b}[31m\nSPILL";
    assert_has(
        &finish(
            scratch
                .command("summary p.pb.gz")
                .env("CLICOLOR_FORCE", "1"),
            0,
        )
        .stdout,
        &[name],
    );
    assert_has(
        &scratch.run("summary p.pb.gz --format markdown").stdout,
        &[&format!("| `` {} `` |", name.replace('|', r"\|"))],
    );
}

#[test]
fn a_view_of_a_module_keeps_standard_output_for_the_report_and_saves_only_when_told() {
    let scratch = Scratch::new();
    let output = scratch.run("summary @native/c-crash-O2.wasm -- trap");
    assert_eq!(output.stderr, "allocated\n");
    assert_has(&output.stdout, &["trapped"]);
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 0);
    scratch.run("summary @native/c-crash-O2.wasm --save p.pb.gz -o report.txt");
    assert_eq!(
        scratch.run("summary p.pb.gz").stdout,
        scratch.read("report.txt")
    );
}

#[test]
fn a_stored_profile_of_each_format_version_opens_whole() {
    let summary = Scratch::new().json("summary", "@formats/profile-v1.pb.gz");
    assert_eq!(
        summary["totals"],
        json!({
            "alloc_objects": 17, "alloc_space": 11023, "inuse_objects": 12, "inuse_space": 10023,
            "peak_objects": 13, "peak_space": 10223, "temp_objects": 5,
        })
    );
    assert_eq!(
        (
            &summary["sites"][0]["line"],
            &summary["run"]["linear_memory"]
        ),
        (&json!(19), &json!(131072))
    );
    assert_eq!(
        summary["run"]["trap_stack"][0],
        json!({"function": "do_trap", "file": "./src/crash.c", "line": 27})
    );
}
