//! `--request`, on handlers of wasi:http 0.2 and 0.3.

use serde_json::json;

use super::{class, on_line};
use crate::support::{Scratch, assert_has};

const SHOP: &str = "@components/shop.wasm";
const SERVICE: &str = "@components/service.wasm";

#[test]
fn what_each_request_leaves_behind_is_one_command() {
    let scratch = Scratch::new();
    let line = format!("{SHOP} --request 'GET /cart' --request /none --warmup 2 --iterations 10");
    let output = scratch.run(&format!("leaks {line}"));
    assert_eq!(
        output.stderr,
        "GET /cart: 200 OK, 21 B (12 times)\nGET /none: 404 Not Found, 0 B (12 times)\n"
    );
    assert_eq!(
        class(&scratch.json("leaks", &line), "definitely_lost"),
        (10, 50)
    );
    let summary = scratch.json("summary", &line);
    assert_eq!(on_line(&summary, "shop.rs", 20, "inuse_space"), 10_000);
}

#[test]
fn a_budget_holds_a_handler_to_its_growth() {
    let scratch = Scratch::new();
    scratch.run(&format!(
        "check {SHOP} --init --request /none --header 'Cookie: secret'"
    ));
    assert_has(
        &scratch.read("memprofile.toml"),
        &["--header 'Cookie: ...'"],
    );
    scratch.write("memprofile.toml", "[total]\ngrowth = \"100 B\"\n");
    scratch.run(&format!("check {SHOP} --request /none --iterations 20"));
    scratch.ends_with(1, &format!("check {SHOP} --request /cart --iterations 20"));
}

#[test]
fn headers_go_to_all_requests_and_bodies_to_those_that_take_one() {
    let scratch = Scratch::new();
    scratch.write("one", "1");
    scratch.write("large", vec![7; 300_000]);
    let output = scratch.run(&format!(
        "{SHOP} -q --request 'post /echo HTTP/1.1' --request https://a.test/echo --request 'PUT /echo' \
         --header 'X-Key: a: b' --body one --body large"
    ));
    assert_eq!(
        output.stdout,
        "Method::Post Some(Scheme::Http) Some(\"localhost\") x-key=a: b content-length=1 1\n\
         Method::Get Some(Scheme::Https) Some(\"a.test\") x-key=a: b 0\n\
         Method::Put Some(Scheme::Http) Some(\"localhost\") x-key=a: b content-length=300000 300000\n"
    );
}

#[test]
fn a_response_larger_than_any_buffer_is_read_and_gives_the_same_figures_each_time() {
    let scratch = Scratch::new();
    let line = format!("{SHOP} --request /large");
    assert_has(&scratch.run(&line).stderr, &["GET /large: 200 OK, 8.0 MiB"]);
    let totals = |input| scratch.json("summary", input)["totals"].clone();
    assert_eq!(totals("shop.pb.gz"), totals(&line));
}

#[test]
fn a_request_of_the_guests_own_fails_inside_it() {
    let scratch = Scratch::new();
    let output = scratch.run(&format!("{SHOP} --request /fetch"));
    assert_has(&output.stdout, &["HttpRequestDenied"]);
    assert_has(
        &output.stderr,
        &["502 Bad Gateway", "the guest has no network"],
    );
    assert_has(
        &scratch
            .ends_with(1, &format!("{SERVICE} --request /fetch"))
            .stderr,
        &["the error HttpRequestDenied", "no network"],
    );
}

#[test]
fn an_error_stays_text_and_a_handler_that_gives_up_passes_no_budget() {
    let scratch = Scratch::new();
    let output = scratch.ends_with(1, &format!("{SHOP} -q --request /error"));
    assert_has(&output.stderr, &[r#"InternalError(Some("\u{1b}[2J"))"#]);

    scratch.write("memprofile.toml", "[total]\ncount = 1000\n");
    let line = format!("{SHOP} --request /cart --request /silent");
    assert_has(
        &scratch.ends_with(134, &line).stderr,
        &["GET /cart: 200 OK", "with no response"],
    );
    scratch.ends_with(2, &format!("check {line}"));
    scratch.ends_with(2, &format!("check {SHOP} --request /error"));
    scratch.run(&format!("check {SHOP} --request /error --expect-status 1"));
}

#[test]
fn a_path_can_be_scaled() {
    let scratch = Scratch::new();
    let scale = scratch.json(
        "scale",
        &format!("{SHOP} --sizes 1,2,4 --request '/cart?n={{n}}'"),
    );
    assert_eq!(scale["sizes"], json!([1, 2, 4]));
}

#[test]
fn a_request_that_cannot_be_sent_is_refused() {
    let scratch = Scratch::new();
    scratch.write("body", "");
    scratch.guest("", r#"(func (export "_start"))"#);
    for (line, cause) in [
        (SHOP.to_owned(), "--request 'GET /'"),
        (
            format!("{SHOP} --request 'GET cart'"),
            "a method and a path",
        ),
        (
            format!("{SHOP} --request / --header Accept"),
            "a name and a value",
        ),
        (
            format!("{SHOP} --request / --header 'Host: a b'"),
            "the host is not valid",
        ),
        (
            format!("{SHOP} --request / --body missing"),
            "--body missing",
        ),
        (
            format!("{SHOP} --request / --body body --body body"),
            "given 2 times",
        ),
        (format!("{SHOP} --body body"), "--request"),
        (
            "@components/plugin.wasm --request /".to_owned(),
            "this one has none",
        ),
        ("guest.wat --request /".to_owned(), "this is a core module"),
        (
            "summary --request / -- node app.js".to_owned(),
            "not for a command",
        ),
    ] {
        assert_has(&scratch.ends_with(2, &line).stderr, &[cause]);
    }
}
