//! Threads that share a memory. `fixtures/threads/src/model.c` says what each mode does.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::fixtures::fixture;
use crate::support::{ALLOCATOR, Scratch, assert_has};

const BUILDS: [&str; 4] = [
    "dlmalloc",
    "mimalloc",
    "dlmalloc-stripped",
    "mimalloc-stripped",
];
const LARGE_BLOCK: u64 = 4 << 20;

/// The count and the bytes that a function allocated, and then its live bytes.
fn figures_of(summary: &Value, function: &str) -> [u64; 3] {
    let sites = summary["sites"].as_array().unwrap().iter();
    let mut sums = [0; 3];
    for site in sites.filter(|site| site["function"] == function) {
        let keys = ["alloc_objects", "alloc_space", "inuse_space"];
        for (sum, key) in sums.iter_mut().zip(keys) {
            *sum += site["values"][key].as_u64().unwrap();
        }
    }
    sums
}

#[track_caller]
fn exact_summary(scratch: &Scratch, input: &str) -> Value {
    let summary = scratch.json("summary", input);
    assert_eq!(summary["run"]["warnings"], json!([]), "{input}");
    summary
}

/// All builds run at once, so that threads are often held up in the middle of an event.
#[test]
#[ignore = "needs node"]
fn blocks_that_threads_pass_around_are_exact_in_every_build() {
    let check_build = |build: &str| {
        let scratch = Scratch::new();
        for seed in 0..3 {
            let command = format!("exec -q -o p.pb.gz -- node @threads/{build}.js shuffle {seed}");
            let printed = scratch.run(&command).stdout;
            let totals: Vec<u64> = printed.split_whitespace().flat_map(str::parse).collect();
            let summary = exact_summary(&scratch, "p.pb.gz");
            let shuffled = figures_of(&summary, "replace_block");
            assert_eq!(shuffled, [totals[0], totals[1], 0], "{command}");
            assert_eq!(figures_of(&summary, "keep_block"), [4, 4000, 4000]);
            let peak = summary["totals"]["peak_space"].as_u64().unwrap();
            assert_eq!(peak / LARGE_BLOCK, 1, "{command}");
            // A free that came out of order would seem a double one.
            assert!(!summary["run"]["notes"].to_string().contains("double"));
        }
    };
    std::thread::scope(|scope| {
        for build in BUILDS {
            scope.spawn(move || check_build(build));
        }
    });
}

#[test]
#[ignore = "needs node"]
fn samples_are_labelled_with_their_thread() {
    let scratch = Scratch::new();
    scratch.run("exec -q -o p.pb.gz -- node @threads/dlmalloc.js shuffle 1");
    let by_thread = scratch.json("summary", "p.pb.gz --by thread --focus replace_block");
    let rows = by_thread["sites"].as_array().unwrap().iter();
    let counts: BTreeMap<_, _> = rows
        .map(|row| (row["function"].as_str(), &row["values"]["alloc_objects"]))
        .map(|(name, count)| (name.unwrap().to_owned(), count.as_u64().unwrap()))
        .collect();
    let expected = (1..=4).map(|number| (format!("thread {number}"), 20_000));
    assert_eq!(counts, expected.collect());
    let of_main = scratch.json("summary", "p.pb.gz --thread main");
    assert_eq!(figures_of(&of_main, "replace_block"), [0; 3]);
    assert_eq!(figures_of(&of_main, "main")[0], 4);
}

#[test]
#[ignore = "needs node"]
fn threads_that_are_blocked_or_busy_at_the_exit_lose_nothing() {
    let scratch = Scratch::new();
    for build in ["dlmalloc", "mimalloc", "dlmalloc", "mimalloc"] {
        let summary = exact_summary(&scratch, &format!("-- node @threads/{build}.js linger"));
        assert_eq!(figures_of(&summary, "keep_block"), [1, 1000, 1000]);
        // The busy thread never has more than 16 blocks of 80 bytes.
        assert!(figures_of(&summary, "churn")[2] <= 16 * 80, "{summary}");
    }
}

#[test]
#[ignore = "needs node"]
fn a_live_threads_stack_and_thread_locals_hold_blocks_and_its_dead_stack_does_not() {
    let scratch = Scratch::new();
    for build in BUILDS {
        let leaks = scratch.json("leaks", &format!("-- node @threads/{build}.js leak"));
        let site_with = |bytes: u64| {
            let mut sites = leaks["sites"].as_array().unwrap().iter();
            sites.find(|site| site["bytes"] == bytes).unwrap()
        };
        for held in [site_with(111), site_with(222)] {
            assert_eq!(held["class"], "still_reachable", "{build}");
            assert_has(&held["held_by"].to_string(), &["thread "]);
        }
        assert_eq!(site_with(4 * 333)["class"], "definitely_lost", "{build}");
        assert_has(&leaks["caveats"].to_string(), &["threads were still alive"]);
    }
}

/// A module that imports a shared memory. Its `malloc` takes the next 1,024 bytes, and `grow` adds a
/// page.
pub const SHARING_MODULE: &str = r#"(module
  (import "env" "memory" (memory 16 32 shared))
  (func $malloc (export "malloc") (param i32) (result i32)
    (i32.add (i32.const 2048) (i32.atomic.rmw.add (i32.const 1024) (i32.const 1024))))
  (func $free (export "free") (param i32))
  (func (export "grow") (drop (memory.grow (i32.const 1)))))"#;

/// `app.cjs` runs `main` on the main thread and `worker` in a worker. Both have `instantiate`.
fn sharing_app(main: &str, worker: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("shared.wasm", wat::parse_str(SHARING_MODULE).unwrap());
    let script = format!(
        r#"const threads = require("node:worker_threads");
        const {{ Worker, workerData, parentPort }} = threads;
        const compiled = new WebAssembly.Module(require("node:fs").readFileSync("shared.wasm"));
        const instantiate = (memory) => new WebAssembly.Instance(compiled, {{ env: {{ memory }} }}).exports;
        const newMemory = () => new WebAssembly.Memory({{ initial: 16, maximum: 32, shared: true }});
        if (threads.isMainThread) {{ {main} }}
        else {{ {worker} }}"#
    );
    scratch.write("app.cjs", script);
    scratch
}

#[test]
#[ignore = "needs node"]
fn a_memory_is_followed_by_each_way_to_a_worker_and_the_message_stays_as_it_was() {
    let ways = [
        (
            "new Worker(__filename, { workerData: memory })",
            "use(workerData)",
        ),
        (
            "new Worker(__filename).postMessage({ a: [{ memory }] })",
            "parentPort.once('message', (got) => Object.keys(got) == 'a' && use(got.a[0].memory))",
        ),
        (
            "new Worker(__filename).postMessage(Object.freeze([memory]))",
            "let got; while (!got) got = threads.receiveMessageOnPort(parentPort);
             if (Object.keys(got.message) == '0') use(got.message[0])",
        ),
    ];
    for (send, receive) in ways {
        let scratch = sharing_app(
            &format!("const memory = newMemory(); instantiate(memory).malloc(10); {send};"),
            &format!(
                "const use = (memory) => {{ const guest = instantiate(memory);
                   guest.free(2048); guest.malloc(7); }}; {receive};"
            ),
        );
        let totals = &exact_summary(&scratch, "-- node app.cjs")["totals"];
        let figures = ["alloc_space", "inuse_space", "peak_space"].map(|key| &totals[key]);
        assert_eq!(figures, [17, 7, 10], "{send}");
    }
}

#[test]
#[ignore = "needs node"]
fn a_memory_that_could_not_be_followed_is_a_warning_that_check_refuses() {
    let scratch = sharing_app(
        "const memory = newMemory(); instantiate(memory).malloc(10);
         new Worker(__filename).postMessage(new Map([[0, memory]]));",
        "parentPort.once('message', (got) => instantiate(got.get(0)).malloc(7));",
    );
    scratch.write("memprofile.toml", "[total]\ncount = 100");
    scratch.refuses("check -- node app.cjs", &["inside a plain object"]);
}

#[test]
#[ignore = "needs node"]
fn two_memories_are_two_heaps_and_each_thread_has_its_own_lines() {
    let scratch = sharing_app(
        "const [first, second] = [newMemory(), newMemory()];
         instantiate(first).malloc(1); memprofile.mark('work');
         instantiate(second).malloc(20); new Worker(__filename, { workerData: { first } });",
        "instantiate(workerData.first).malloc(300);",
    );
    scratch.run("exec -q -o p.pb.gz -- node app.cjs");
    let rows = |options: &str| {
        let summary = exact_summary(&scratch, &format!("p.pb.gz {options}"));
        let sites = summary["sites"].as_array().unwrap().iter();
        let row = |site: &Value| json!([site["line"], site["values"]["inuse_space"]]);
        sites.map(row).collect::<Value>()
    };
    assert_eq!(rows("--by instance"), json!([[0, 301], [0, 20]]));
    assert_eq!(rows("--by caller"), json!([[9, 300], [8, 20], [7, 1]]));
    assert_eq!(rows("--by caller --phase work"), json!([[9, 300], [8, 20]]));
}

#[test]
#[ignore = "needs node"]
fn a_measurement_has_what_a_worker_that_is_now_blocked_has_allocated() {
    let scratch = sharing_app(
        "const memory = newMemory(); globalThis.guest = instantiate(memory);
         const worker = new Worker(__filename, { workerData: { memory } });
         const work = () => new Promise((done) => worker.once('message', done).postMessage(0));
         memprofile.measure(work).then(({ total }) => { console.log(total.live); worker.terminate(); });",
        "parentPort.once('message', () => {
           instantiate(workerData.memory).malloc(300);
           parentPort.postMessage(0);
           Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
         });",
    );
    assert_eq!(scratch.run("exec -q -- node app.cjs").stdout, "300\n");
    let summary = exact_summary(&scratch, "app.pb.gz");
    assert_eq!(summary["totals"]["inuse_space"], 300);
}

#[test]
#[ignore = "needs node"]
fn a_test_runners_child_that_is_killed_with_a_blocked_thread_loses_nothing() {
    let scratch = sharing_app(
        "if (process.send) {
           const worker = new Worker(__filename, { workerData: newMemory() });
           worker.once('message', () => process.send(0));
         } else {
           const child = require('node:child_process').fork(__filename);
           child.once('message', () => child.kill('SIGKILL'));
         }",
        "instantiate(workerData).malloc(300);
         parentPort.postMessage(0);
         Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);",
    );
    let summary = exact_summary(&scratch, "-- node app.cjs");
    assert_eq!(summary["totals"]["inuse_space"], 300);
}

#[test]
#[ignore = "needs node"]
fn growth_is_counted_once_and_verify_says_that_it_cannot_judge() {
    let scratch = sharing_app(
        "const memory = newMemory(); const guest = instantiate(memory); guest.grow(); guest.malloc(1);
         new Worker(__filename, { workerData: { memory } }).on('exit', guest.grow);",
        "instantiate(workerData.memory).grow();",
    );
    let growth = scratch.json("summary", "--memory-grow -- node app.cjs");
    assert_eq!(growth["totals"]["alloc_space"], 3 << 16);
    let verified = scratch.run("exec --verify -- node app.cjs").stderr;
    assert_has(&verified, &["threads are not checked"]);
}

#[test]
#[ignore = "needs node"]
fn the_command_that_is_printed_for_wasi_threads_runs_the_module() {
    let scratch = Scratch::new();
    let refusal = scratch.ends_with(2, r#"@threads/wasi.wasm --env "GREETING=it's" -- x y z"#);
    let (_, command) = refusal.stderr.split_once("does: memprofile ").unwrap();
    assert!(scratch.ends_with(3, command).stderr.starts_with("it's\n"));
    let summary = exact_summary(&scratch, "wasi.pb.gz");
    assert_eq!(figures_of(&summary, "wasi.produce"), [300, 15_000, 350]);
}

#[test]
fn a_shared_memory_with_no_threads_just_works() {
    let scratch = Scratch::new();
    let allocator = ALLOCATOR.replace(r#""memory") 1)"#, r#""memory") 1 1 shared)"#);
    let start = r#"(func (export "_start") (drop (call $malloc (i32.const 5))))"#;
    scratch.write("own.wat", format!("(module {allocator} {start})"));
    assert_eq!(
        exact_summary(&scratch, "own.wat")["totals"]["alloc_space"],
        5
    );
    scratch.write("imported.wat", SHARING_MODULE);
    let imported = exact_summary(&scratch, "imported.wat --invoke malloc(6)");
    assert_eq!(imported["totals"]["alloc_space"], 6);
}

#[test]
fn the_stored_recording_of_version_3_opens_whole() {
    let scratch = Scratch::new();
    let module = fixture("formats/recording-v3.wasm");
    scratch.write("shared.wasm", std::fs::read(module).unwrap());
    scratch.run("import @formats/recording-v3.recording --module shared.wasm -o p.pb.gz");
    let by_thread = exact_summary(&scratch, "p.pb.gz --by thread");
    assert_eq!(figures_of(&by_thread, "main"), [1, 10, 0]);
    assert_eq!(figures_of(&by_thread, "thread 1"), [1, 7, 7]);
}
