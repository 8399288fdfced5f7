//! `cargo memprofile`, on real builds of `fixtures/cargo/` and of the matrix's workload.
//!
//! The tests need a Rust that builds for wasm32-wasip1, on the PATH or in the folder `WASM_RUST`.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::action::{git, review};
use crate::fixtures::fixture;
use crate::runner::tests_of;
use crate::support::{Output, Scratch, assert_has, finish, path_with_memprofile};

const SOURCES: [&str; 4] = [
    "src/lib.rs",
    "src/main.rs",
    "tests/checkout.rs",
    "benches/totals.rs",
];

const ALLOCATORS_MANIFEST: &str = r#"
bin = [{ name = "workload", path = "src/command.rs" }]
[package]
name = "matrix"
version = "0.0.0"
edition = "2021"
[workspace]
[features]
pool = []
[lints.rust]
unexpected_cfgs = "allow"
[dependencies]
rlsf = { version = "=0.2.3", optional = true }
talc5 = { package = "talc", version = "=5.2.0", optional = true }
wee_alloc = { version = "=0.4.5", optional = true }
[profile.release]
strip = true
[profile.lto]
inherits = "release"
lto = "fat"
codegen-units = 1
"#;

/// Copies the project into a folder of the scratch folder.
fn copy_project(scratch: &Scratch, folder: &str) {
    let copy = |from: &str, to: &str| {
        let content = fs::read(fixture(&format!("cargo/{from}"))).unwrap();
        scratch.write(&format!("{folder}/{to}"), content);
    };
    copy("Cargo.toml.in", "Cargo.toml");
    for source in SOURCES {
        copy(source, source);
    }
}

fn project() -> Scratch {
    let scratch = Scratch::new();
    copy_project(&scratch, ".");
    scratch
}

/// The Cargo that runs the tests must have no say in the builds that they make.
fn with_own_cargo(mut command: Command) -> Command {
    for variable in [
        "CARGO",
        "CARGO_TARGET_DIR",
        "RUSTC",
        "RUSTDOC",
        "RUSTFLAGS",
        "LD_LIBRARY_PATH",
    ] {
        command.env_remove(variable);
    }
    command.env("PATH", path_with_memprofile());
    command
}

fn cargo_command(scratch: &Scratch, line: &str) -> Command {
    let mut command = with_own_cargo(scratch.program("cargo"));
    command.args(shlex::split(line).unwrap());
    command
}

#[track_caller]
fn cargo(scratch: &Scratch, status: i32, line: &str) -> Output {
    finish(&mut cargo_command(scratch, line), status)
}

#[track_caller]
fn memprofile(scratch: &Scratch, status: i32, line: &str) -> Output {
    finish(&mut with_own_cargo(scratch.command(line)), status)
}

fn edit(scratch: &Scratch, file: &str, old: &str, new: &str) {
    assert_has(&scratch.read(file), &[old]);
    scratch.write(file, scratch.read(file).replace(old, new));
}

/// The line and the bytes of what the library allocates.
fn parsed(scratch: &Scratch, profile: &str) -> Value {
    let site = &scratch.json("summary --focus orders::parse", profile)["sites"][0];
    json!([site["line"], site["values"]["alloc_space"]])
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn a_project_that_strips_its_builds_gets_lines_and_keeps_its_own_flags_and_folder() {
    let scratch = project();
    scratch.write(
        ".cargo/config.toml",
        "[build]\nrustflags = ['--cfg', 'ours', '-C', 'link-arg=-s', '-Aunexpected_cfgs']",
    );
    let needs_flag = "#[cfg(not(ours))] compile_error!(\"a flag is lost\");\nfn main";
    edit(&scratch, "src/main.rs", "fn main", needs_flag);
    let output = cargo(&scratch, 0, "memprofile run --release --seed 1 -- 1,2,3");
    assert_eq!(output.stdout, "total 6\n");
    assert_eq!(parsed(&scratch, "orders.pb.gz"), json!([5, 12]));

    let module = cargo(&scratch, 0, "memprofile build --release").stdout;
    assert!(
        module.ends_with("/target/memprofile/wasm32-wasip1/release/orders.wasm\n"),
        "{module}"
    );
    assert!(!scratch.path("target/wasm32-wasip1").exists());
    cargo(&scratch, 0, "memprofile bench -q --bench totals -o b.pb.gz");
    assert_eq!(parsed(&scratch, "b.pb.gz"), json!([5, 80]));
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn every_allocator_is_exact_with_and_without_lto() {
    let scratch = Scratch::new();
    scratch.write("Cargo.toml", ALLOCATORS_MANIFEST);
    scratch.write(
        ".cargo/config.toml",
        "build.target = 'wasm32-unknown-unknown'",
    );
    for file in ["allocators.rs", "command.rs", "pool.rs", "workload.rs"] {
        let source = fs::read(fixture(&format!("matrix/src/{file}"))).unwrap();
        scratch.write(&format!("src/{file}"), source);
    }
    let cells: Value =
        serde_json::from_slice(&fs::read(fixture("matrix/cells.json")).unwrap()).unwrap();
    for allocator in ["", "pool", "rlsf", "talc5", "wee_alloc"] {
        for profile in ["release", "lto"] {
            let build = format!("--profile {profile} --features '{allocator}'");
            cargo(&scratch, 0, &format!("memprofile run -q --verify {build}"));
            let summary = scratch.json("summary --focus workload.rs", "workload.pb.gz");
            assert_eq!(summary["run"]["warnings"], json!([]), "{build}");
            assert_eq!(summary["run"]["verified"], true, "{build}");
            for (key, expected) in cells["programs"]["workload.rs"].as_object().unwrap() {
                assert_eq!(&summary["totals"][key], expected, "{key} with {build}");
            }
        }
    }
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn the_tests_of_all_programs_have_their_figures_in_any_profile() {
    let scratch = project();
    for profile in ["dev", "release"] {
        cargo(
            &scratch,
            0,
            &format!("memprofile test --profile {profile} -- --nocapture"),
        );
        let tests = tests_of(&scratch, "cargo-test.pb.gz");
        assert_eq!(tests.as_object().unwrap().len(), 4, "{tests}");
        assert_eq!(tests["orders::tests::parses"], json!([1, 12]));
        assert_eq!(tests["checkout::adds_receipts"], json!([3, 250]));
    }
    cargo(&scratch, 0, "memprofile test charges");
    assert_eq!(
        tests_of(&scratch, "cargo-test.pb.gz"),
        json!({"checkout::charges": [1, 300]})
    );
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn a_budget_for_each_test_is_written_and_held() {
    let scratch = project();
    memprofile(&scratch, 0, "check --init -- cargo memprofile test");
    memprofile(&scratch, 0, "check -- cargo memprofile test");
    edit(
        &scratch,
        "src/lib.rs",
        "prices.iter().sum()",
        "std::hint::black_box(prices.to_vec()).iter().sum()",
    );
    let over = memprofile(&scratch, 1, "check -- cargo memprofile test").stdout;
    assert_has(
        &over,
        &["test orders::tests::sums count is 1", "src/lib.rs:14"],
    );
    let failed = memprofile(
        &scratch,
        2,
        "check -- cargo memprofile test --env DECLINED=1",
    );
    assert_has(
        &failed.stdout,
        &["orders::tests::sums", "checkout::keeps_a_copy"],
    );
}

#[test]
#[ignore = "needs a Rust for WASI, and node"]
fn the_projects_runner_says_what_a_guest_is_given_and_whether_node_runs_it() {
    let scratch = project();
    let set_runner = |words: Value| {
        scratch.write(
            ".cargo/config.toml",
            format!("target.wasm32-wasip1.runner = {words}"),
        );
    };
    set_runner(json!([
        "wasmtime",
        "run",
        "--dir=.",
        "--env",
        "LIST=prices.txt"
    ]));
    scratch.write("prices.txt", "4,5");
    let from_file = "std::fs::read_to_string(std::env::var(\"LIST\").unwrap()).unwrap()";
    let from_argument = "std::env::args().nth(1).unwrap_or_default()";
    edit(&scratch, "src/main.rs", from_argument, from_file);
    assert_eq!(cargo(&scratch, 0, "memprofile run").stdout, "total 9\n");

    set_runner(json!(["node", "--no-warnings", fixture("js/wasi.mjs")]));
    cargo(&scratch, 0, "memprofile test --lib");
    assert_eq!(
        tests_of(&scratch, "cargo-test.pb.gz"),
        json!({"orders::tests::parses": [1, 12]})
    );
}

/// A project whose only test program is `odd`, with these tests.
fn project_with_tests(tests: &str) -> Scratch {
    let scratch = project();
    let helper =
        "fn buffer(bytes: usize) { std::hint::black_box(Vec::<u8>::with_capacity(bytes)); }";
    scratch.write("tests/odd.rs", format!("{helper}\n{tests}"));
    scratch
}

fn limit_to_nothing(scratch: &Scratch, tests: &[&str]) {
    let table = |test: &&str| format!("[[test]]\nname = \"{test}\"\ncount = 0\n");
    scratch.write("memprofile.toml", tests.iter().map(table).join("\n"));
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn a_test_that_exits_or_returns_an_error_has_failed_and_hides_no_other() {
    let scratch = project_with_tests(
        "#[test] fn a() -> Result<(), u8> { Err(1) }
         #[test] fn b() { std::process::exit(0) }
         #[test] fn r#match() { buffer(30) }
         #[test] #[should_panic] fn skipped() { panic!() }",
    );
    cargo(&scratch, 101, "memprofile test --test odd -o odd.pb.gz");
    assert_eq!(
        tests_of(&scratch, "odd.pb.gz")["odd::match"],
        json!([1, 30])
    );
    let run = &scratch.json("summary", "odd.pb.gz")["run"];
    assert_eq!(run["failed_tests"], json!(["odd::a", "odd::b"]));

    limit_to_nothing(&scratch, &["odd::b", "odd::match", "odd::skipped"]);
    let checked = scratch.ends_with(2, "check odd.pb.gz");
    assert_has(&checked.stdout, &["test odd::match count is 1"]);
    assert_has(
        &checked.stderr,
        &["were not checked", "odd::b, odd::skipped"],
    );
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn the_tests_of_a_component_go_on_after_a_failure() {
    let scratch = project();
    let line = "memprofile test --target wasm32-wasip2 --test checkout --env DECLINED=1";
    cargo(&scratch, 134, line);
    let tests = tests_of(&scratch, "cargo-test.pb.gz");
    assert_eq!(tests["checkout::adds_receipts"], json!([3, 250]));
    assert_eq!(tests["checkout::keeps_a_copy"], json!([1, 500]));
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn a_test_that_is_merged_with_its_twin_does_not_pass_as_empty() {
    let scratch = project_with_tests(
        "#[test] fn a() { buffer(1000) }
         #[test] fn b() { buffer(1000) }
         #[test] fn empty() { assert_eq!(std::hint::black_box(1), 1) }",
    );
    let run = cargo(
        &scratch,
        0,
        "memprofile test --test odd --release -o odd.pb.gz",
    );
    assert_has(&run.stderr, &["the optimiser has merged these tests"]);
    let has_figures = |test: &&str| tests_of(&scratch, "odd.pb.gz").get(test).is_some();
    let merged = ["odd::a", "odd::b"].into_iter().find(|it| !has_figures(it));
    limit_to_nothing(&scratch, &[merged.unwrap()]);
    scratch.ends_with(2, "check odd.pb.gz");
    limit_to_nothing(&scratch, &["odd::empty"]);
    scratch.run("check odd.pb.gz");
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn tests_of_one_name_in_two_packages_get_a_warning() {
    let scratch = Scratch::new();
    scratch.write(
        "Cargo.toml",
        "[workspace]\nmembers = [\"one\", \"other\"]\n",
    );
    for package in ["one", "other"] {
        let manifest = format!("[package]\nname = \"{package}\"\nedition = \"2021\"\n");
        scratch.write(&format!("{package}/Cargo.toml"), manifest);
        scratch.write(&format!("{package}/tests/it.rs"), "#[test] fn smoke() {}");
    }
    let warning = "their figures are added up: it::smoke";
    assert_has(&cargo(&scratch, 0, "memprofile test").stderr, &[warning]);
    limit_to_nothing(&scratch, &["it::smoke"]);
    assert_has(&scratch.run("check cargo-test.pb.gz").stderr, &[warning]);
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn plain_cargo_can_use_the_runner() {
    let scratch = project();
    scratch.write(
        ".cargo/config.toml",
        "target.wasm32-wasip1.runner = 'memprofile runner -o profiles/'",
    );
    let output = cargo(
        &scratch,
        0,
        "test --target wasm32-wasip1 --tests copy -- --nocapture",
    );
    assert_has(&output.stdout, &["kept"]);
    assert_eq!(fs::read_dir(scratch.path("profiles")).unwrap().count(), 3);
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn an_export_of_a_library_is_called() {
    let scratch = project();
    edit(
        &scratch,
        "Cargo.toml",
        "[workspace]",
        "[workspace]\n[lib]\ncrate-type = ['cdylib', 'rlib']",
    );
    let export = "#[no_mangle] extern \"C\" fn step() { std::hint::black_box(parse(\"1,2\")); }\n#[cfg(test)]";
    edit(&scratch, "src/lib.rs", "#[cfg(test)]", export);
    cargo(
        &scratch,
        0,
        "memprofile run --lib --target wasm32-unknown-unknown --invoke step --iterations 3",
    );
    assert_eq!(parsed(&scratch, "orders.pb.gz"), json!([5, 24]));
}

#[test]
#[ignore = "needs a Rust for WASI, and git"]
fn a_revision_is_compared_with_the_working_tree_and_leaves_nothing_behind() {
    let scratch = Scratch::new();
    copy_project(&scratch, "crates/orders");
    git(&scratch, "init --quiet");
    git(&scratch, "add .");
    git(&scratch, "commit --quiet --message start");
    edit(
        &scratch,
        "crates/orders/src/lib.rs",
        ".count())",
        ".count() + 25)",
    );

    let mut in_crate = cargo_command(&scratch, "memprofile diff HEAD --release -- 1,2");
    let text = finish(in_crate.current_dir(scratch.path("crates/orders")), 0).stdout;
    assert_has(
        &text,
        &[
            "More allocation: bytes +100 B",
            "8 B → 108 B",
            "orders::parse",
        ],
    );
    let manifest = scratch.path("crates/orders/Cargo.toml");
    let of_tests = format!(
        "diff HEAD test --by test --format json --manifest-path '{}'",
        manifest.display()
    );
    let diff: Value =
        serde_json::from_str(&cargo(&scratch, 0, &format!("memprofile {of_tests}")).stdout)
            .unwrap();
    assert_eq!(diff["sites"][0]["function"], "orders::tests::parses");
    assert_eq!(diff["sites"][0]["after"]["alloc_space"], 112);

    assert_eq!(git(&scratch, "worktree list").lines().count(), 1);
    let unknown = cargo(
        &scratch,
        2,
        &format!("memprofile {}", of_tests.replace("HEAD", "nowhere")),
    );
    assert_has(&unknown.stderr, &["nowhere: there is no such revision"]);
}

#[test]
#[ignore = "needs a Rust for WASI, bash and git"]
fn the_action_takes_the_tests_as_its_command() {
    let scratch = project();
    git(&scratch, "init --quiet");
    git(&scratch, "add .");
    git(&scratch, "commit --quiet --message start");
    git(&scratch, "tag base");
    scratch.write("memprofile.toml", "[increase]\nlost = 0");
    edit(
        &scratch,
        "tests/checkout.rs",
        "receipt(500)",
        "receipt(600)",
    );
    let workspace = scratch.path("");
    let inputs = [
        ("INPUT_MODULE", ""),
        ("INPUT_BUILD", ""),
        ("INPUT_ARGS", ""),
        ("INPUT_COMMAND", "cargo memprofile test"),
        ("CARGO", "cargo"),
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_WORKSPACE", workspace.to_str().unwrap()),
    ];
    let report = review(&scratch, 1, &inputs).stdout;
    assert_has(
        &report,
        &["bytes +100 B", "::error file=tests/checkout.rs,line=4,"],
    );
}

#[test]
#[ignore = "needs a Rust for WASI"]
fn what_cannot_be_built_gets_the_way_out() {
    let scratch = project();
    for (line, hint) in [
        (
            "run --target wasm32v1-none",
            "rustup target add wasm32v1-none",
        ),
        ("run --target x86_64-unknown-linux-gnu", "no WebAssembly"),
        ("build --lib", "crate-type = [\"cdylib\"]"),
        ("test --doc", "memprofile runner"),
        ("diff", "cargo memprofile diff HEAD"),
    ] {
        assert_has(
            &cargo(&scratch, 2, &format!("memprofile {line}")).stderr,
            &[hint],
        );
    }
    assert_has(
        &cargo(&Scratch::new(), 2, "memprofile run").stderr,
        &["no Cargo project"],
    );
}
