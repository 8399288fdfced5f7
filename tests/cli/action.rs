//! The GitHub Action's script, against a temporary repository and a mock of GitHub on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Output, Scratch, assert_has, finish, path_with_memprofile};

type Comments = Arc<Mutex<Vec<Value>>>;

/// Serves one pull request's comments, and returns its address.
fn mock_github(comments: Comments) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> = stream
                .by_ref()
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
            let mut body =
                vec![0; header("Content-Length: ").map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body).unwrap();
            let text = || serde_json::from_slice::<Value>(&body).unwrap()["body"].clone();
            let (request, mut comments) = (
                head[0].trim_end_matches(" HTTP/1.1"),
                comments.lock().unwrap(),
            );
            let (mut status, mut answer) = (200, json!({}));
            if header("Authorization: ") != Some("Bearer secret") {
                status = 403;
            } else if let Some(page) =
                request.strip_prefix("GET /repos/a/b/issues/7/comments?per_page=100&page=")
            {
                answer = comments
                    .iter()
                    .skip((page.parse::<usize>().unwrap() - 1) * 100)
                    .take(100)
                    .cloned()
                    .collect();
            } else if let Some(id) = request.strip_prefix("PATCH /repos/a/b/issues/comments/") {
                comments[id.parse::<usize>().unwrap()]["body"] = text();
            } else {
                assert_eq!(request, "POST /repos/a/b/issues/7/comments");
                let id = comments.len();
                comments.push(json!({"id": id, "body": text()}));
            }
            write!(
                stream.get_mut(),
                "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{answer}"
            )
            .unwrap();
        }
    });
    address
}

pub fn git(scratch: &Scratch, line: &str) -> String {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    finish(
        scratch.program("git").args(identity).args(line.split(' ')),
        0,
    )
    .stdout
    .trim()
    .to_owned()
}

fn commit_guest(scratch: &Scratch, size: u32) {
    scratch.guest(
        "",
        &format!(r#"(func $load (export "load") (param i32 i32) (drop (call $malloc (i32.const {size}))))"#),
    );
    git(scratch, "add guest.wat");
    git(scratch, "commit --quiet --message change");
}

pub fn review(scratch: &Scratch, status: i32, variables: &[(&str, &str)]) -> Output {
    let mut command = scratch.program("bash");
    command
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("action/review.sh"))
        .env("PATH", path_with_memprofile());
    command.envs([
        ("INPUT_MODULE", "built.wat"),
        (
            "INPUT_BUILD",
            "test -z \"${INPUT_TOKEN:-}\"; cp guest.wat built.wat",
        ),
        ("INPUT_ARGS", "--invoke 'load(1, 2)'"),
        ("INPUT_BASE", "base"),
        ("GITHUB_STEP_SUMMARY", "summary.md"),
        ("GITHUB_REPOSITORY", "a/b"),
        ("PULL_REQUEST", "7"),
        ("NO_PROXY", "127.0.0.1"),
        ("no_proxy", "127.0.0.1"),
    ]);
    finish(command.envs(variables.iter().copied()), status)
}

#[test]
#[ignore = "needs bash, git, curl and jq"]
fn it_reports_keeps_one_comment_and_fails_on_the_budget() {
    let comments: Comments = Arc::new(Mutex::new(
        (0..120)
            .map(|id| json!({"id": id, "body": "fine"}))
            .collect(),
    ));
    let (scratch, address) = (Scratch::new(), mock_github(comments.clone()));
    let with_token = |token| [("GITHUB_API_URL", address.as_str()), ("INPUT_TOKEN", token)];
    git(&scratch, "init --quiet");
    commit_guest(&scratch, 100);
    git(&scratch, "tag base");
    scratch.write("memprofile.toml", "[increase]\nbytes = '5%'\nfuel = 0");

    commit_guest(&scratch, 150);
    review(&scratch, 1, &with_token("secret"));
    assert_has(
        &scratch.read("summary.md"),
        &[
            "**More allocation:** bytes +50 B",
            "`load`",
            "**Over budget:**",
        ],
    );
    commit_guest(&scratch, 90);
    review(&scratch, 0, &with_token("secret"));
    let ours = comments.lock().unwrap()[120..].to_vec();
    assert_eq!(ours.len(), 1);
    assert_has(
        ours[0]["body"].as_str().unwrap(),
        &["**Less allocation:**", "**Within budget:**"],
    );

    assert_has(
        &review(&scratch, 0, &with_token("read-only")).stdout,
        &["::warning", "could not be posted"],
    );
}

#[test]
#[ignore = "needs bash and git"]
fn a_base_without_the_module_costs_the_diff_and_passes_no_increase() {
    let scratch = Scratch::new();
    git(&scratch, "init --quiet");
    git(&scratch, "commit --quiet --allow-empty --message start");
    git(&scratch, "tag base");
    commit_guest(&scratch, 100);
    assert_has(
        &review(&scratch, 0, &[]).stdout,
        &["no diff", "Total: **100 B**"],
    );
    scratch.write("memprofile.toml", "[increase]\nbytes = '5%'");
    assert_has(&review(&scratch, 2, &[]).stdout, &["could not do its job"]);
}

#[test]
#[ignore = "needs bash, git and jq"]
fn a_head_that_crashes_is_not_shown_as_an_improvement_alone() {
    let scratch = Scratch::new();
    git(&scratch, "init --quiet");
    commit_guest(&scratch, 100);
    git(&scratch, "tag base");
    assert!(!review(&scratch, 0, &[]).stdout.contains("has failed"));
    scratch.guest(
        "",
        r#"(func (export "load") (param i32 i32) (drop (call $malloc (i32.const 1))) unreachable)"#,
    );
    assert_has(
        &review(&scratch, 0, &[]).stdout,
        &[
            "::warning title=memprofile::The run has failed",
            "**The run has failed,**",
        ],
    );
}

/// The pull request changes nothing, and the main branch has grown since the event's base.
#[test]
#[ignore = "needs bash and git"]
fn the_work_of_others_does_not_show_as_the_pull_requests() {
    let origin = Scratch::new();
    git(&origin, "init --quiet --initial-branch main");
    git(&origin, "config uploadpack.allowAnySHA1InWant true");
    commit_guest(&origin, 100);
    let old_base = git(&origin, "rev-parse HEAD");
    git(&origin, "switch --quiet --create topic");
    git(&origin, "commit --quiet --allow-empty --message topic");
    let head = git(&origin, "rev-parse HEAD");
    git(&origin, "switch --quiet main");
    commit_guest(&origin, 900);
    let new_base = git(&origin, "rev-parse HEAD");
    git(&origin, "switch --quiet --create merged");
    git(&origin, "merge --quiet --no-edit topic");

    // A workflow checks the merge commit out, unless it asks for the head.
    for (branch, base) in [("merged", &old_base), ("topic", &new_base)] {
        let clone = Scratch::new();
        let url = format!("file://{}", origin.path("").display());
        git(
            &clone,
            &format!("clone --quiet --depth=1 --branch {branch} {url} ."),
        );
        let event = [
            ("INPUT_BASE", &**base),
            ("PULL_REQUEST_BASE", base),
            ("PULL_REQUEST_HEAD", &head),
        ];
        assert_has(&review(&clone, 0, &event).stdout, &["No site changed"]);
    }
}

#[test]
#[ignore = "needs bash and git"]
fn the_base_is_recorded_with_all_that_the_budget_limits() {
    let scratch = Scratch::new();
    git(&scratch, "init --quiet");
    commit_guest(&scratch, 100);
    git(&scratch, "tag base");
    scratch.write("memprofile.toml", "[increase]\nlost = 0\nfuel = 0");
    assert_has(&review(&scratch, 0, &[]).stdout, &["2 limits held"]);
    commit_guest(&scratch, 150);
    assert_has(
        &review(&scratch, 1, &[]).stdout,
        &["`increase lost` is +50 B"],
    );
}

#[test]
#[ignore = "needs bash, git, curl, jq and node"]
fn modules_and_commands_share_one_comment_and_have_their_own_budgets() {
    let comments = Comments::default();
    let address = mock_github(comments.clone());
    let scratch = crate::exec::program("load().work(100);");
    git(&scratch, "init --quiet");
    scratch.guest(
        "",
        r#"(func (export "_start") (drop (call $malloc (i32.const 7))))"#,
    );
    git(&scratch, "add .");
    git(&scratch, "commit --quiet --message start");
    git(&scratch, "tag base");
    scratch.write("app.cjs", scratch.read("app.cjs").replace("100", "300"));
    scratch.write("small.toml", "[total]\nbytes = 7");
    scratch.write("no rise.toml", "[increase]\nbytes = 0");

    let inputs = [
        ("INPUT_MODULE", "built.wat\nguest.wat\n"),
        ("INPUT_COMMAND", "node app.cjs"),
        ("INPUT_BUDGET", "small.toml\nno rise.toml\nno rise.toml\n"),
        ("INPUT_ARGS", ""),
        ("GITHUB_API_URL", &address),
        ("INPUT_TOKEN", "secret"),
    ];
    review(&scratch, 1, &inputs);
    let comments = comments.lock().unwrap();
    assert_eq!(comments.len(), 1);
    let sections: Vec<_> = comments[0]["body"]
        .as_str()
        .unwrap()
        .split("### ")
        .collect();
    assert_has(
        sections[1],
        &["`built.wat`", "total bytes", "**Within budget:**"],
    );
    assert_has(
        sections[2],
        &["`guest.wat`", "increase bytes", "**Within budget:**"],
    );
    assert_has(
        sections[3],
        &["`node app.cjs`", "bytes +200 B", "**Over budget:**"],
    );
}

/// rustup is a stand-in that writes down how it is called.
#[test]
#[cfg(unix)]
#[ignore = "needs bash and git"]
fn memprofile_is_built_by_its_own_compiler_whatever_the_project_asks_for() {
    use std::os::unix::fs::PermissionsExt;

    let scratch = Scratch::new();
    let record = r#"echo "$* | $PWD | ${RUSTFLAGS:-}${RUSTUP_TOOLCHAIN:-}${CARGO_BUILD_TARGET:-}." >>"$RUNNER_TEMP/calls""#;
    scratch.write("bin/rustup", format!("#!/bin/sh\n{record}\n"));
    std::fs::set_permissions(scratch.path("bin/rustup"), PermissionsExt::from_mode(0o755)).unwrap();
    let root = env!("CARGO_MANIFEST_DIR");
    for step in ["find", "build"] {
        let mut command = scratch.program("bash");
        command.arg(format!("{root}/action/install.sh")).arg(step);
        command.env(
            "PATH",
            format!("{}:/usr/bin:/bin", scratch.path("bin").display()),
        );
        for (name, file) in [
            ("RUNNER_TEMP", ""),
            ("GITHUB_OUTPUT", "output"),
            ("GITHUB_PATH", "path"),
        ] {
            command.env(name, scratch.path(file));
        }
        command.envs([
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
            ("RUSTUP_TOOLCHAIN", "1.70"),
        ]);
        command.envs([
            ("RUSTFLAGS", "-Dwarnings"),
            ("CARGO_BUILD_TARGET", "wasm32-wasip1"),
        ]);
        finish(&mut command, 0);
    }
    assert_has(&scratch.read("output"), &["key=memprofile-Linux-X64-"]);
    assert_has(&scratch.read("path"), &["memprofile/bin"]);
    let run = format!(
        "run {} cargo install --locked",
        env!("CARGO_PKG_RUST_VERSION")
    );
    assert_has(
        &scratch.read("calls"),
        &[&run, &format!("-build | {root} | .")],
    );
}

/// The module names its source `./src/exact.c`.
#[test]
#[ignore = "needs git"]
fn an_annotation_has_the_path_that_the_repository_has() {
    let annotated = |files: &[&str], folder: &str| {
        let scratch = Scratch::new();
        git(&scratch, "init --quiet");
        for file in files {
            scratch.write(file, "");
        }
        git(&scratch, "add .");
        scratch.write(&format!("{folder}/memprofile.toml"), "[total]\nbytes = 1");
        let mut check = scratch.command("check @native/c-exact-O2.wasm");
        check
            .current_dir(scratch.path(folder))
            .env("GITHUB_ACTIONS", "true");
        let output = finish(check.env("GITHUB_WORKSPACE", scratch.path("")), 1).stdout;
        let (_, first) = output.split_once("::error file=").unwrap();
        first.split(',').next().unwrap().to_owned()
    };
    assert_eq!(
        annotated(&["libs/c/src/exact.c", "old/exact.c"], "ci"),
        "libs/c/src/exact.c"
    );
    assert_eq!(
        annotated(&["a/src/exact.c", "b/src/exact.c"], "b"),
        "b/src/exact.c"
    );
    assert_eq!(annotated(&["exact.c"], "ci"), "exact.c");
}
