//! What is live in Go's heap, held against Go's own heap profile and `MemStats`.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, SystemTime};

use memprofile::{Options, Profiler};
use serde_json::{Value, json};
use wasmtime::{Engine, Linker, Module, Store};
use wasmtime_wasi::WasiCtx;

use crate::fixtures::fixture;
use crate::support::{Scratch, assert_has, finish};

const SERVER: &str = "@go/server.wasm";
/// Go's profile starts only once the guest has turned it on, and rounds sizes up to its classes.
const OF_EXACT_SIZES: [&str; 10] = [
    "login",
    "newBuffer",
    "newBurst",
    "newDraft",
    "newInner",
    "newMessage",
    "newNumbered",
    "newReceipt",
    "remember",
    "render",
];

fn with_sources() -> Scratch {
    let scratch = Scratch::new();
    for file in fs::read_dir(fixture("go/src")).unwrap() {
        let path = file.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        scratch.write(name, fs::read(&path).unwrap());
    }
    scratch.write("server.wasm", fs::read(fixture("go/server.wasm")).unwrap());
    scratch
}

/// The words of the guest's lines that start with `label`.
fn printed<'a>(output: &'a str, label: &str) -> Vec<Vec<&'a str>> {
    let lines = output.lines().filter_map(|line| line.strip_prefix(label));
    lines
        .map(|line| line.split_whitespace().collect())
        .collect()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// The guest marks first and collects after, so we have no help from Go's collector.
fn assert_agrees_with_go(scratch: &Scratch, output: &str) {
    let mut by_go = BTreeMap::<_, [u64; 2]>::new();
    for words in printed(output, "InUse main.") {
        let sums = by_go.entry(words[0]).or_default();
        sums[0] += words[1].parse::<u64>().unwrap();
        sums[1] += words[2].parse::<u64>().unwrap();
    }
    assert_eq!(by_go["newBuffer"], [3, 3 * 2048]);
    let at_mark = scratch.json("summary", "p.pb.gz --at scene --by function --top 100");
    for function in OF_EXACT_SIZES {
        let mut sites = at_mark["sites"].as_array().unwrap().iter();
        let site = sites.find(|site| site["function"] == format!("main.{function}"));
        let ours = ["inuse_objects", "inuse_space"]
            .map(|it| site.map_or(0, |site| number(&site["values"][it])));
        assert_eq!(ours, by_go[function], "{function}");
    }

    // `HeapAlloc` has sizes that are rounded up, and the runtime's threads come and go.
    let heap_sizes = printed(output, "HeapAlloc");
    let [at_burst, after_mark] = [0, 1].map(|it| heap_sizes[it][0].parse::<u64>().unwrap());
    let peak = number(&scratch.json("summary", "p.pb.gz")["run"]["peak_at_collections"]);
    assert!(
        peak > 20 << 20 && peak.abs_diff(at_burst) < 8 << 10,
        "{peak} {at_burst}"
    );
    let live = number(&at_mark["totals"]["inuse_space"]);
    assert!(
        live.abs_diff(after_mark) < after_mark / 10,
        "{live} {after_mark}"
    );
}

fn holders_of(leaks: &Value, function: &str) -> Value {
    let mut sites = leaks["sites"].as_array().unwrap().iter();
    sites.find(|site| site["function"] == function).unwrap()["held_by"].clone()
}

fn assert_names_holders(scratch: &Scratch) {
    let leaks = scratch.json("leaks", "p.pb.gz --top 100");
    for (function, holder) in [
        ("main.login", "main.sessions"),
        ("main.remember", "main.cache"),
        ("main.index", "main.byName"),
        ("main.newBuffer", "goroutine main.worker"),
        ("main.newReceipt", "goroutine main.worker"),
        ("main.newMessage", "goroutine main.reader"),
    ] {
        assert_eq!(holders_of(&leaks, function), json!([holder]), "{function}");
    }
}

#[test]
fn live_figures_are_what_go_itself_keeps() {
    let scratch = with_sources();
    let output = scratch
        .run("server.wasm --invoke scene --leaks -o p.pb.gz")
        .stderr;
    assert_agrees_with_go(&scratch, &output);
    assert_has(&output, &["Peak: 20.0 MiB, as of garbage collections"]);
    assert!(!output.contains("Note:"), "{output}");
    assert_names_holders(&scratch);
    let types = scratch.json("summary", "p.pb.gz")["units"].clone();
    let types: Vec<_> = types.as_object().unwrap().keys().collect();
    assert_eq!(
        types,
        [
            "alloc_objects",
            "alloc_space",
            "inuse_objects",
            "inuse_space"
        ]
    );
}

#[test]
#[ignore = "needs go and node"]
fn under_javascript_they_are_too() {
    let scratch = with_sources();
    let mut build = scratch.program("go");
    build
        .args(["build", "-o", "js.wasm"])
        .envs([("GOOS", "js"), ("GOARCH", "wasm")]);
    finish(build.env("GOCACHE", scratch.path("cache")), 0);
    let root = finish(scratch.program("go").args(["env", "GOROOT"]), 0).stdout;
    let glue = format!("{}/lib/wasm/wasm_exec.js", root.trim());
    let output = scratch.run(&format!(
        "exec --leaks -o p.pb.gz -- node @go/run.cjs {glue} js.wasm"
    ));
    assert_agrees_with_go(&scratch, &output.stdout);
    assert_names_holders(&scratch);

    let measured: Value = serde_json::from_str(output.stdout.lines().last().unwrap()).unwrap();
    let figures = |site: &Value| json!([site["function"], site["count"], site["live"]]);
    assert_eq!(figures(&measured[0]), json!(["main.render", 500, 0]));
    assert_eq!(figures(&measured[1]), json!(["main.login", 10, 640]));
}

#[test]
fn a_variable_whose_source_has_changed_is_named_by_its_use() {
    let scratch = with_sources();
    let source = fs::File::options()
        .append(true)
        .open(scratch.path("server.go"));
    let later = SystemTime::now() + Duration::from_secs(60);
    source.unwrap().set_modified(later).unwrap();
    let leaks = scratch.json("leaks", "server.wasm --invoke handle");
    assert_eq!(
        holders_of(&leaks, "main.login"),
        json!(["a variable used in main.login"])
    );
}

#[test]
fn growth_leaves_out_garbage_and_holds_a_budget() {
    let scratch = Scratch::new();
    let calls = format!("{SERVER} --invoke handle --warmup 200 --iterations 300");
    assert_has(
        &scratch.run(&format!("leaks {calls}")).stdout,
        &["each call leaves 64 B in 1 block"],
    );
    for (limit, status) in [
        ("growth = 64", 0),
        ("growth = 63", 1),
        ("live = \"30 KB\"", 0),
        ("live = \"19 KB\"", 1),
    ] {
        scratch.write("budget.toml", format!("[total]\n{limit}\n"));
        scratch.ends_with(status, &format!("check {calls} --budget budget.toml"));
    }
}

#[test]
fn a_guest_that_is_not_halted_says_that_garbage_is_counted() {
    let endless = format!("{SERVER} --invoke handle --iterations 1000000000 --timeout 1s");
    let output = Scratch::new().ends_with(124, &endless).stderr;
    assert_has(&output, &["live figures include garbage"]);
}

#[test]
fn the_library_measures_what_a_call_leaves() {
    let profiler = Profiler::from_file(fixture("go/server.wasm"), &Options::default()).unwrap();
    let engine = Engine::default();
    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |wasi| wasi).unwrap();
    profiler.add_to_linker(&mut linker).unwrap();
    let mut store = Store::new(&engine, WasiCtx::builder().build_p1());
    let module = Module::new(&engine, profiler.wasm()).unwrap();
    let instance = linker.instantiate(&mut store, &module).unwrap();
    let call = |store: &mut Store<_>, name| {
        let function = instance
            .get_typed_func::<(), ()>(&mut *store, name)
            .unwrap();
        function.call(store, ()).unwrap();
    };
    call(&mut store, "_initialize");
    call(&mut store, "handle");
    let ((), profile) = profiler
        .measure(&mut store, instance, |store| call(store, "handle"))
        .unwrap();
    let totals = profile.total();
    assert_eq!(
        (totals.bytes, totals.live, totals.peak),
        (64 + 50 * 1024, Some(64), None)
    );
}

#[test]
#[ignore = "needs go"]
fn variables_on_neighbouring_lines_and_in_other_packages_are_told_apart() {
    let scratch = Scratch::new();
    let mut build = scratch.program("go");
    build
        .current_dir(fixture("go/neighbours"))
        .args(["build", "-buildvcs=false", "-o"]);
    build
        .arg(scratch.path("app.wasm"))
        .env("GOCACHE", scratch.path("cache"));
    finish(build.envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]), 0);

    // Each line that makes a block ends with the variable that keeps it.
    let source = fs::read_to_string(fixture("go/neighbours/main.go")).unwrap();
    let leaks = scratch.json("leaks", "app.wasm --top 100");
    let (mut checked, mut unsettled) = (0, 0);
    for (number, line) in (1..).zip(source.lines()) {
        if let Some((_, holders)) = line.split_once("// by ") {
            let mut sites = leaks["sites"].as_array().unwrap().iter();
            let site = sites.find(|it| it["line"] == number && it["function"] == "main.put");
            let named = site.unwrap()["held_by"][0].as_str().unwrap();
            assert!(
                named.split(" or ").any(|it| it == holders),
                "{line}: {named}"
            );
            unsettled += usize::from(named != holders);
            checked += 1;
        }
    }
    assert_eq!((checked, unsettled), (9, 2));
}
