//! Before and after.

use serde_json::{Value, json};

use crate::support::{ALLOCATOR, Scratch, assert_has, finish};

/// A guest whose functions each allocate one block.
fn write_guest(scratch: &Scratch, name: &str, functions: &[(&str, usize)]) {
    let function = |(name, size): &(&str, usize)| {
        format!("(func (@name {name:?}) (drop (call $malloc (i32.const {size}))))")
    };
    let calls: String = (0..functions.len())
        .map(|position| format!("(call {})", position + 2))
        .collect();
    let functions: String = functions.iter().map(function).collect();
    scratch.write(
        name,
        format!(r#"(module {ALLOCATOR} {functions} (func (export "_start") {calls}))"#),
    );
}

fn changes(diff: &Value, sample_type: &str) -> Vec<(String, i64)> {
    let change = |site: &Value| {
        site["after"][sample_type].as_i64().unwrap() - site["before"][sample_type].as_i64().unwrap()
    };
    diff["sites"]
        .as_array()
        .unwrap()
        .iter()
        .map(|site| (site["function"].as_str().unwrap().to_owned(), change(site)))
        .collect()
}

#[test]
fn the_verdict_comes_first_and_the_rows_add_up() {
    let scratch = Scratch::new();
    scratch.run("@moonbit/markup_before.wasm -o before.pb.gz");
    scratch.run("@moonbit/markup_after.wasm -o after.pb.gz");
    let text = scratch
        .run("summary -d before.pb.gz after.pb.gz --top 2")
        .stdout;
    assert!(
        text.starts_with(
            "Less allocation: bytes -28.3 MiB (-68.1%), count -1,814,925 (-80.1%), peak +52 B"
        ),
        "{text}"
    );
    assert_has(&text, &["Cursor::read_until", "other sites"]);
    for by in ["function", "line", "stack"] {
        let diff = scratch.json("diff", &format!("before.pb.gz after.pb.gz --by {by}"));
        assert_eq!(
            changes(&diff, "alloc_objects")
                .iter()
                .map(|row| row.1)
                .sum::<i64>(),
            451_354 - 2_266_279
        );
    }
    // The two revisions lie in different folders, and this function is the same in both.
    assert!(
        !scratch
            .run("diff before.pb.gz after.pb.gz")
            .stdout
            .contains("gen_document")
    );
}

#[test]
fn new_and_vanished_sites_rank_among_the_others_and_renumbering_is_no_change() {
    let scratch = Scratch::new();
    write_guest(
        &scratch,
        "a.wat",
        &[
            ("grown", 10),
            ("gone", 50),
            ("f::{closure#0}", 5),
            ("g.llvm.12", 5),
            ("shrunk", 9),
        ],
    );
    write_guest(
        &scratch,
        "b.wat",
        &[
            ("fresh", 20),
            ("f::{closure#1}", 5),
            ("g", 5),
            ("grown", 110),
            ("shrunk", 8),
        ],
    );
    let expected = [("grown", 100), ("gone", -50), ("fresh", 20), ("shrunk", -1)]
        .map(|(name, change)| (name.to_owned(), change));
    assert_eq!(
        changes(&scratch.json("diff", "a.wat b.wat"), "alloc_space"),
        expected
    );
}

#[test]
fn different_inlining_is_no_change() {
    let scratch = Scratch::new();
    for modules in [
        "@rust/exact-debug.wasm @rust/exact-release.wasm",
        "@native/c-exact-O0.wasm @native/c-exact-O2.wasm",
    ] {
        assert_eq!(
            scratch.json("diff", modules)["sites"],
            json!([]),
            "{modules}"
        );
    }
}

#[test]
fn markdown_fits_a_comment_however_much_changed() {
    let scratch = Scratch::new();
    let names: Vec<_> = (0..600)
        .map(|number| format!("{number}{}", "|界".repeat(300)))
        .collect();
    write_guest(&scratch, "a.wat", &[("one", 1)]);
    write_guest(
        &scratch,
        "b.wat",
        &names
            .iter()
            .map(|name| (name.as_str(), 100))
            .collect::<Vec<_>>(),
    );
    let markdown = scratch
        .run("diff a.wat b.wat --format markdown --top 1000")
        .stdout;
    let (shown, folded) = markdown.split_once("<details>").unwrap();
    assert!(
        markdown.len() <= 30_000 && shown.lines().count() < 16 && folded.ends_with("</details>\n")
    );
    assert_has(
        shown,
        &["**More allocation:** bytes +58.6 KiB", "593 other sites"],
    );
}

#[test]
fn a_run_that_was_cut_short_or_another_kind_of_profile_gets_a_message() {
    let scratch = Scratch::new();
    scratch.run("@native/c-crash-O2.wasm -o whole.pb.gz");
    let output = scratch.run("diff whole.pb.gz @formats/profile-v1.pb.gz --format markdown");
    assert_has(&output.stderr, &["warning: after: the run was cut short"]);
    assert_has(&output.stdout, &["cut short"]);
    scratch.run("cpu @native/c-crash-O2.wasm -o cpu.pb.gz");
    scratch.refuses(
        "diff whole.pb.gz cpu.pb.gz",
        &["whole.pb.gz and cpu.pb.gz", "no metric in common"],
    );
}

/// Allocates a block as large as each read of standard input, and 1000 instructions more for each byte.
pub fn reading_guest() -> Scratch {
    let scratch = Scratch::new();
    scratch.guest(
        r#"(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))"#,
        r#"(data (i32.const 0) "\00\01\00\00\10")
           (func (export "_start") (local $left i32)
             (loop $again
               (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
               (br_if 1 (i32.eqz (local.tee $left (i32.mul (i32.load (i32.const 8)) (i32.const 200)))))
               (drop (call $malloc (i32.load (i32.const 8))))
               (loop (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
               (br $again)))"#,
    );
    scratch.write("input", "x".repeat(100));
    scratch
}

#[test]
fn both_modules_read_the_same_standard_input() {
    let scratch = reading_guest();
    let input = std::fs::File::open(scratch.path("input")).unwrap();
    let output = finish(
        scratch
            .command("diff guest.wat guest.wat --format json")
            .stdin(input),
        0,
    );
    let diff: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(
        [
            &diff["before"]["alloc_space"],
            &diff["after"]["alloc_space"]
        ],
        [100, 100]
    );
}

#[test]
fn runs_that_were_called_differently_get_a_warning() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func (export "step") (param i32 i32) (drop (call $malloc (local.get 0))))"#,
    );
    scratch.run("guest.wat --invoke 'step(100, 1)'");
    assert_has(
        &scratch
            .run("diff guest.pb.gz guest.wat --invoke 'step(10, 1)'")
            .stderr,
        &["different arguments"],
    );
    assert_eq!(
        scratch
            .run("diff guest.pb.gz guest.wat --invoke 'step(100,1)'")
            .stderr,
        ""
    );
}
