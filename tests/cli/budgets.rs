//! `check` passes, fails and refuses at the right places.

use serde_json::Value;

use crate::support::{Scratch, assert_has, finish};

fn with_profile() -> Scratch {
    let scratch = Scratch::new();
    scratch.run("@native/c-exact-O2.wasm -o p.pb.gz");
    scratch
}

#[test]
fn each_limit_holds_at_its_figure_and_fails_just_below() {
    let scratch = with_profile();
    for (start, figure) in [
        ("[total]\nbytes", 1_100_134),
        ("[total]\ncount", 234),
        ("[total]\nlive", 2648),
        ("[total]\npeak", 1_048_664),
        ("[total]\nmemory", 1_179_648),
        ("[[site]]\nmatch = 'two_lines'\ncount", 26),
        ("[[site]]\nmatch = '^calls_inlined$'\nbytes", 680),
    ] {
        for (status, limit) in [(0, figure), (1, figure - 1)] {
            scratch.write("memprofile.toml", format!("{start} = {limit}"));
            scratch.ends_with(status, "check p.pb.gz");
        }
    }
}

#[test]
fn a_failure_says_which_limit_by_how_much_and_which_lines() {
    let scratch = with_profile();
    scratch.write(
        "memprofile.toml",
        "[total]\ncount = '1k'\n[[site]]\nmatch = 'two_lines'\nbytes = '13kb'",
    );
    let text = scratch.ends_with(1, "check p.pb.gz").stdout;
    assert_has(
        &text,
        &[
            "1 of 2 limits",
            "site \"two_lines\" bytes is 12.8 KiB, which is 130 B over",
            "exact.c:136",
        ],
    );
    let annotated = finish(
        scratch
            .command("check p.pb.gz")
            .env("GITHUB_ACTIONS", "true"),
        1,
    )
    .stdout;
    assert_has(
        &annotated,
        &["\n::error file=src/exact.c,line=136,title=Over budget::site"],
    );
    let as_json = finish(
        scratch
            .command("check p.pb.gz --format json")
            .env("GITHUB_ACTIONS", "true"),
        1,
    )
    .stdout;
    assert_eq!(
        serde_json::from_str::<Value>(&as_json).unwrap()["passed"],
        false
    );
}

#[test]
fn a_budget_saved_on_windows_works() {
    let scratch = with_profile();
    let text = "\u{feff}[total]\r\npeak = \"1 MiB\" # größe\r\n";
    for content in [
        text.as_bytes().to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        scratch.write("memprofile.toml", content);
        assert_has(
            &scratch.ends_with(1, "check p.pb.gz").stdout,
            &["88 B over"],
        );
    }
}

#[test]
fn whatever_would_pass_by_accident_is_refused() {
    let scratch = with_profile();
    scratch.refuses("check p.pb.gz", &["memprofile.toml", "--init"]);
    for (budget, message) in [
        ("", "sets no limit"),
        ("[total]", "sets no limit"),
        ("[total]\nbyets = 1", "unknown key \"byets\""),
        ("[totals]\nbytes = 1", "unknown key \"totals\""),
        ("bytes = 1", "under [total]"),
        ("[total]\nbytes = 24 MiB", "line 2 (bytes = 24 MiB)"),
        ("[total]\nbytes = -1", "below zero"),
        ("[total]\nbytes = '5%'", "[increase]"),
        ("[total]\ncount = '3 MiB'", "not a size"),
        ("[site]\nmatch = 'a'\ncount = 1", "[[site]]"),
        ("[[site]]\ncount = 1", "add match"),
        ("[[site]]\nmatch = 'a'", "sets no limit"),
        (
            "[[site]]\nmatch = 'a('\ncount = 1",
            "not a regular expression",
        ),
        ("[[site]]\nmatch = 'a'\nfuel = 1", "unknown key \"fuel\""),
        ("[increase]\nbytes = '5%'", "--baseline"),
        ("[total]\nfuel = 1", "--fuel"),
    ] {
        scratch.write("memprofile.toml", budget);
        scratch.refuses("check p.pb.gz", &[message]);
    }
}

#[test]
fn only_a_run_that_did_all_its_work_counts() {
    let scratch = Scratch::new();
    scratch.write("memprofile.toml", "[total]\nbytes = '1 GiB'");
    scratch.refuses("check @native/c-crash-O2.wasm -- trap", &["trapped"]);
    scratch.refuses(
        "check @native/c-crash-O2.wasm --expect-status 134 -- trap",
        &["trapped"],
    );
    scratch.refuses(
        "check @native/c-crash-O2.wasm --timeout 100ms -- loop",
        &["timeout"],
    );
    scratch.refuses(
        "check @native/c-crash-O2.wasm -- exit",
        &["--expect-status 3"],
    );
    scratch.run("check @native/c-crash-O2.wasm --expect-status 3 -- exit");
    scratch.refuses(
        "check @native/c-crash-O2.wasm --expect-status 3 --iterations 3 -- exit",
        &["0 of 3 calls"],
    );
    scratch.refuses(
        "check @native/c-crash-O2.wasm --baseline @formats/profile-v1.pb.gz",
        &["profile-v1.pb.gz", "trapped"],
    );
}

#[test]
fn a_pattern_must_fit_a_function_of_the_module_even_an_inlined_one() {
    let scratch = with_profile();
    scratch.write(
        "memprofile.toml",
        "[[site]]\nmatch = '^no_such$'\ncount = 0",
    );
    scratch.refuses(
        "check @native/c-exact-O2.wasm",
        &["^no_such$", "fits no function"],
    );
    assert_has(&scratch.run("check p.pb.gz").stderr, &["warning: match"]);
    for quiet in ["^do_trap$", "^say$"] {
        scratch.write(
            "memprofile.toml",
            format!("[[site]]\nmatch = '{quiet}'\ncount = 0"),
        );
        assert_eq!(
            scratch.run("check @native/c-crash-O2.wasm").stderr,
            "allocated\n"
        );
    }
}

#[test]
fn an_increase_is_a_percentage_or_an_amount_and_names_what_grew() {
    let scratch = Scratch::new();
    let guest = |size| {
        format!(r#"(func $grower (export "_start") (drop (call $malloc (i32.const {size}))))"#)
    };
    scratch.guest("", &guest(100));
    scratch.run("guest.wat -o base.pb.gz");
    scratch.guest("", &guest(107));
    for (status, limit) in [(0, "'7%'"), (1, "'6.9 %'"), (0, "7"), (1, "'6 B'")] {
        scratch.write("memprofile.toml", format!("[increase]\nbytes = {limit}"));
        let text = scratch
            .ends_with(status, "check guest.wat --baseline base.pb.gz")
            .stdout;
        assert_eq!(text.contains("grower"), status == 1, "{text}");
    }
}

#[test]
fn fuel_comes_from_a_second_run_on_the_same_input() {
    let scratch = crate::diff::reading_guest();
    let input = || std::fs::File::open(scratch.path("input")).unwrap();
    finish(scratch.command("guest.wat --fuel").stdin(input()), 0);
    let fuel = scratch.json("summary", "guest.pb.gz")["run"]["fuel"]
        .as_i64()
        .unwrap();
    assert!((100_000..101_000).contains(&fuel), "{fuel}");
    for (status, limit) in [(0, fuel), (1, fuel - 1)] {
        scratch.write("memprofile.toml", format!("[total]\nfuel = {limit}"));
        finish(scratch.command("check guest.wat").stdin(input()), status);
    }
    assert_eq!(
        scratch.run("@native/c-crash-O2.wasm --fuel").stdout,
        "allocated\n"
    );
}

#[test]
fn init_writes_a_budget_that_today_passes_and_never_replaces_one() {
    let scratch = Scratch::new();
    scratch.run("check @native/c-exact-O2.wasm --init --fuel");
    assert_has(
        &scratch.read("memprofile.toml"),
        &[
            "bytes = \"1182 KiB\"",
            "count = 258",
            "live = 2_913",
            "fuel = ",
        ],
    );
    scratch.run("check @native/c-exact-O2.wasm");
    scratch.ends_with(1, "check @native/c-exact-O2.wasm --iterations 2");
    scratch.refuses("check @native/c-exact-O2.wasm --init", &["already exists"]);
}

#[test]
fn a_limit_that_could_not_have_failed_is_refused_or_warned_of() {
    let scratch = Scratch::new();
    scratch.guest(
        r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#,
        r#"(func $again (param i32) (if (local.get 0) (then (return_call $again (i32.const 0)))) (drop (call $malloc (i32.const 1))))
           (func $hot (return_call $again (i32.const 1)))
           (func (export "_start") (call $hot) (drop (memory.grow (i32.const 9))))
           (func (export "quit") (call $exit (i32.const 256)))"#,
    );
    scratch.write("memprofile.toml", "[[site]]\nmatch = '^malloc$'\ncount = 0");
    scratch.refuses("check guest.wat", &["only the allocator"]);
    scratch.write("memprofile.toml", "[[site]]\nmatch = 'hot'\ncount = 0");
    assert_has(
        &scratch
            .run("check guest.wat --max-memory 64KiB --save one.pb.gz")
            .stderr,
        &["tail calls", "made memory.grow fail"],
    );
    scratch.refuses("check guest.wat --invoke quit", &["status 256"]);
    scratch.refuses(
        "check guest.wat --max-memory 64KiB --iterations 2 --baseline one.pb.gz",
        &["--iterations 1 and 2"],
    );
    scratch.refuses("check guest.wat --save same -o same", &["two outputs"]);
}

#[test]
fn the_stored_budget_of_each_version_opens_whole() {
    let profile = "@native/c-exact-O2.wasm";
    let output = Scratch::new().run(&format!(
        "check {profile} --baseline {profile} --budget @formats/budget-v1.toml"
    ));
    assert_has(&output.stdout, &["8 limits", "make_peak"]);
}
