//! Our profiles in Go's own viewer, and Go's profiles in ours.

use crate::fixtures::fixture;
use crate::support::{Scratch, assert_has, finish};

pub fn pprof(scratch: &Scratch, arguments: &[&str]) -> String {
    let mut command = scratch.program("go");
    command
        .env("PPROF_TMPDIR", scratch.path(""))
        .args(["tool", "pprof"])
        .args(arguments);
    finish(&mut command, 0)
        .stdout
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
#[ignore = "needs go"]
fn go_tool_pprof_shows_our_figures() {
    let scratch = Scratch::new();
    scratch.run("@native/c-exact-O2.wasm -o p.pb.gz");
    let top = pprof(&scratch, &["-top", "-unit=B", "p.pb.gz"]);
    assert_has(
        &top,
        &[
            "Type: alloc_space",
            "of 1100134B total",
            "1048576B 95.31% make_peak",
            "ran to the end",
        ],
    );
    assert_has(
        &pprof(
            &scratch,
            &["-top", "-sample_index=inuse_objects", "p.pb.gz"],
        ),
        &["of 6 total"],
    );
    assert_has(
        &pprof(
            &scratch,
            &["-top", "-sample_index=peak_space", "-unit=B", "p.pb.gz"],
        ),
        &["of 1048664B total"],
    );
    let source = format!("-source_path={}", fixture("native").display());
    let listing = pprof(
        &scratch,
        &["-list=two_lines", "-unit=B", &source, "p.pb.gz"],
    );
    assert_has(
        &listing,
        &["130B 130B 135:", "13000B 13000B 136:", "malloc("],
    );
}

#[test]
#[ignore = "needs go"]
fn go_tool_pprof_leaves_rust_names_whole() {
    let scratch = Scratch::new();
    scratch.run("@rust/exact-debug.wasm -o p.pb.gz");
    assert_has(
        &pprof(&scratch, &["-traces", "p.pb.gz"]),
        &["<exact::Fixed as exact::Maker>::make"],
    );
}

#[test]
#[ignore = "needs go"]
fn a_go_programs_heap_profile_is_charged_to_its_own_line() {
    let scratch = Scratch::new();
    let program = r#"package main
import ("bytes"; "os"; "runtime"; "runtime/pprof")
var kept []byte
func main() {
	runtime.MemProfileRate = 1
	kept = bytes.Repeat([]byte("x"), 8<<20)
	runtime.GC()
	pprof.Lookup("allocs").WriteTo(os.Stdout, 0)
}"#;
    scratch.write("main.go", program);
    scratch.write(
        "go.pb.gz",
        scratch
            .program("go")
            .args(["run", "main.go"])
            .output()
            .unwrap()
            .stdout,
    );
    let site = &scratch.json("summary", "go.pb.gz")["sites"][0];
    assert_eq!(
        (&site["function"], &site["line"], &site["via"]),
        (&"main.main".into(), &6.into(), &"bytes.Repeat".into())
    );
}
