//! `--serve`, and what pprof's tools and collectors expect of it.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::SystemTime;

use prost::Message;

use crate::exec::program;
use crate::pprof_tool::pprof;
use crate::support::{Running, Scratch, assert_has, eventually};

const ALLOY: &str = "Alloy/v1.8.1 (linux; binary)";

/// The fields of pprof's format that a collector subtracts scrapes by.
#[derive(Message)]
struct Scrape {
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
}

#[derive(Message)]
struct Sample {
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "3")]
    address: u64,
    #[prost(bytes, repeated, tag = "4")]
    lines: Vec<Vec<u8>>,
}

#[track_caller]
fn scrape(agent: &str, address: &str, route: &str) -> Scrape {
    let (status, body) = request_as(agent, address, &format!("GET /debug/pprof/{route}"));
    assert_eq!(status, "200", "{}", String::from_utf8_lossy(&body));
    let mut message = Vec::new();
    flate2::read::GzDecoder::new(&body[..])
        .read_to_end(&mut message)
        .unwrap();
    Scrape::decode(&message[..]).unwrap()
}

fn now_nanos() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64
}

/// Returns the address, once the guest is in its last phase.
fn serve(scratch: &Scratch) -> (Running, String) {
    serve_until_a_line(scratch, "@native/c-phases.wasm --serve 0 -- forever")
}

/// Returns the address, once the guest has printed a line.
fn serve_until_a_line(scratch: &Scratch, line: &str) -> (Running, String) {
    let mut command = scratch.command(line);
    let mut guest = Running(
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut note = String::new();
    BufReader::new(guest.0.stderr.as_mut().unwrap())
        .read_line(&mut note)
        .unwrap();
    BufReader::new(guest.0.stdout.as_mut().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    (guest, note.split('/').nth(2).unwrap().to_owned())
}

fn request(address: &str, line: &str) -> (String, Vec<u8>) {
    request_as("curl/8.5.0", address, line)
}

fn request_as(agent: &str, address: &str, line: &str) -> (String, Vec<u8>) {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), Vec::new());
    write!(stream, "{line} HTTP/1.0\r\nUser-Agent: {agent}\r\n\r\n").unwrap();
    stream.read_to_end(&mut answer).unwrap();
    let body = answer.split_off(memchr::memmem::find(&answer, b"\r\n\r\n").unwrap() + 4);
    (
        String::from_utf8(answer)
            .unwrap()
            .split(' ')
            .nth(1)
            .unwrap()
            .to_owned(),
        body,
    )
}

#[test]
fn the_server_answers_on_loopback_with_the_figures_so_far() {
    let scratch = Scratch::new();
    let (_guest, address) = serve(&scratch);
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    let _silent_client = TcpStream::connect(&address).unwrap();
    for (route, first) in [("heap?gc=1", "inuse_space"), ("allocs", "alloc_space")] {
        scratch.write(
            "served.pb.gz",
            request(&address, &format!("GET /debug/pprof/{route}")).1,
        );
        let summary = scratch.json("summary", "served.pb.gz --focus new_row");
        assert_eq!(
            (&summary["sort"], &summary["totals"]["inuse_space"]),
            (&first.into(), &1_100_000.into())
        );
    }
    for (line, status) in [
        ("GET /", "404"),
        ("POST /debug/pprof/heap", "405"),
        ("GET /debug/pprof/heap?seconds=0", "400"),
        ("GET /debug/pprof/heap?seconds=1.5", "400"),
    ] {
        assert_eq!(request(&address, line).0, status);
    }
    scratch.refuses(
        &format!("@native/c-phases.wasm --serve {address}"),
        &[&address, "cannot listen"],
    );
}

#[test]
fn the_server_outlasts_huge_requests_and_idle_clients() {
    let scratch = Scratch::new();
    let (_guest, address) = serve(&scratch);
    let huge_body = "POST /x HTTP/1.1\r\nContent-Length: 1000000000000\r\nX-Version:";
    assert_eq!(request(&address, huge_body).0, "404");

    let mut endless_line = TcpStream::connect(&address).unwrap();
    let is_cut_off = (0..10_000).any(|_| endless_line.write_all(&[b'a'; 1 << 16]).is_err());
    assert!(is_cut_off);

    let mut idle: Vec<_> = (0..100)
        .map(|_| TcpStream::connect(&address).unwrap())
        .collect();
    assert_eq!(request(&address, "GET /debug/pprof/heap").0, "200");
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}

#[test]
#[ignore = "needs go"]
fn go_tool_pprof_reads_a_live_guest_and_its_phases() {
    let scratch = Scratch::new();
    let (_guest, address) = serve(&scratch);
    let url = |route| format!("http://{address}/debug/pprof/{route}");
    assert_has(
        &pprof(&scratch, &["-top", "-unit=B", &url("heap")]),
        &["Type: inuse_space", "1100000B", "checkpoint"],
    );
    let parse = pprof(
        &scratch,
        &["-top", "-unit=B", "-tagfocus=phase=parse", &url("allocs")],
    );
    assert_has(&parse, &["Type: alloc_space", "accounting for 200000B"]);
}

/// Alloy keeps four values for each sample, and panics on a fifth.
#[test]
fn alloy_gets_the_four_types_of_go_and_any_other_client_all_seven() {
    let scratch = Scratch::new();
    let (_guest, address) = serve(&scratch);
    for route in ["allocs", "heap"] {
        for (agent, count) in [
            (ALLOY, 4),
            ("GrafanaAgent/v0.44.2", 4),
            ("Go-http-client/1.1", 7),
        ] {
            let samples = scrape(agent, &address, route).samples;
            let counts: BTreeSet<_> = samples.iter().map(|it| it.values.len()).collect();
            assert_eq!(counts, [count].into(), "{agent}");
        }
    }
    scratch.write(
        "p.pb.gz",
        request_as(ALLOY, &address, "GET /debug/pprof/allocs").1,
    );
    let totals = &scratch.json("summary", "p.pb.gz --focus new_row")["totals"];
    let types: Vec<_> = totals.as_object().unwrap().keys().collect();
    assert_eq!(
        types,
        [
            "alloc_objects",
            "alloc_space",
            "inuse_objects",
            "inuse_space"
        ]
    );
    assert_eq!(totals["inuse_space"], 1_100_000);
}

/// Alloy knows a stack by its addresses alone, which frames of JavaScript otherwise lack.
#[test]
#[ignore = "needs node"]
fn alloy_gets_an_address_for_each_frame_that_lasts_from_scrape_to_scrape() {
    let scratch = program(
        r#"const guest = load();
        guest.work(1);
        guest.work(2);
        console.log("started");
        setInterval(() => fs.existsSync("more") && guest.work(3), 10);
        "#,
    );
    let (_guest, address) =
        serve_until_a_line(&scratch, "exec --serve 0 --timeout 20s -- node app.cjs");
    let addresses_past = |count: usize| {
        eventually(|| {
            let locations = scrape(ALLOY, &address, "allocs").locations;
            let addresses: BTreeSet<_> = locations.iter().map(|it| it.address).collect();
            let frames = locations.iter().map(|it| (it.address, &it.lines));
            assert_eq!(addresses.len(), BTreeSet::from_iter(frames).len());
            Some(addresses)
                .filter(|it| it.len() > count)
                .ok_or("too few frames".to_owned())
        })
    };
    let first = addresses_past(2);
    scratch.write("more", "");
    assert!(addresses_past(first.len()).is_superset(&first));
}

#[test]
fn a_scrape_has_its_own_moment_and_no_duration() {
    let (_guest, address) = serve(&Scratch::new());
    for agent in [ALLOY, "parca"] {
        let asked = now_nanos();
        let scrape = scrape(agent, &address, "heap");
        assert!(
            (asked..=now_nanos()).contains(&scrape.time_nanos),
            "{agent}"
        );
        assert_eq!(scrape.duration_nanos, 0);
    }
}

/// In its last phase, the guest allocates only in `serve`.
#[test]
fn seconds_gives_what_has_changed_meanwhile() {
    let scratch = Scratch::new();
    let (_guest, address) = serve(&scratch);
    let count_now = || -> i64 {
        let samples = scrape("curl", &address, "allocs").samples;
        samples.iter().map(|sample| sample.values[0]).sum()
    };
    let before = count_now();
    let (status, body) = request(&address, "GET /debug/pprof/allocs?seconds=1");
    let meanwhile = count_now() - before;
    assert_eq!(status, "200");
    scratch.write("change.pb.gz", body);
    let change = scratch.json("summary --by function", "change.pb.gz");
    let rows = change["sites"].as_array().unwrap();
    assert_eq!((rows.len(), &rows[0]["function"]), (1, &"serve".into()));
    let count = change["totals"]["alloc_objects"].as_i64().unwrap();
    assert!((1..=meanwhile).contains(&count), "{count} of {meanwhile}");
    assert_eq!(change["totals"].get("peak_space"), None);
    assert!(scrape("curl", &address, "heap?gc=1&seconds=1").duration_nanos >= 1_000_000_000);
}

#[test]
#[ignore = "needs go"]
fn go_tool_pprof_asks_for_some_seconds() {
    let scratch = Scratch::new();
    let (_guest, address) = serve(&scratch);
    let url = format!("http://{address}/debug/pprof/allocs");
    let top = pprof(&scratch, &["-top", "-seconds=1", &url]);
    assert_has(&top, &["Duration: ", "100% serve"]);
}
