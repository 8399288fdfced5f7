//! The GitHub Action's script, against a temporary repository and a mock of GitHub on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{BINARY, Output, Scratch, assert_has, finish};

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

fn git(scratch: &Scratch, line: &str) {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    finish(
        scratch.program("git").args(identity).args(line.split(' ')),
        0,
    );
}

fn commit_guest(scratch: &Scratch, size: u32) {
    scratch.guest(
        "",
        &format!(r#"(func $load (export "load") (param i32 i32) (drop (call $malloc (i32.const {size}))))"#),
    );
    git(scratch, "add guest.wat");
    git(scratch, "commit --quiet --message change");
}

fn review(scratch: &Scratch, status: i32, variables: &[(&str, &str)]) -> Output {
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(
        [Path::new(BINARY).parent().unwrap().to_owned()]
            .into_iter()
            .chain(std::env::split_paths(&path)),
    );
    let mut command = scratch.program("bash");
    command
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("action/review.sh"))
        .env("PATH", path.unwrap());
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
