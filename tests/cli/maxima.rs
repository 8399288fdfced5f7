//! The most that a site has held at once, and how long its blocks have lived.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::support::{Scratch, assert_has};

const SHOP: &str = "@why/rust-release.wasm --invoke run(0)";
const SITES: usize = 3;
const CALLERS: usize = 2;
const SLOTS: usize = 12;

/// A block of a random program, in which any caller may call any site.
struct Block {
    site: usize,
    caller: usize,
    size: i64,
    /// How many bytes had been allocated when it was made, its own too.
    birth: i64,
}

/// The text of a random program, and all that happens in it.
#[derive(Default)]
struct Program {
    statements: String,
    blocks: Vec<Block>,
    /// After each allocation, the positions of the live blocks.
    moments: Vec<Vec<usize>>,
    /// The age of each freed block, by its position.
    ages: BTreeMap<usize, i64>,
}

impl Program {
    fn random(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let mut program = Self::default();
        let mut slots = [None::<usize>; SLOTS];
        let mut clock = 0;
        for _ in 0..150 {
            let slot = random.random_range(0..SLOTS);
            if let Some(block) = slots[slot].take() {
                program
                    .ages
                    .insert(block, clock - program.blocks[block].birth);
                program.statements += &format!("(call $free (local.get {slot}))");
                continue;
            }
            let site = random.random_range(0..SITES);
            let caller = random.random_range(0..CALLERS);
            let size = random.random_range(1..200);
            clock += size;
            slots[slot] = Some(program.blocks.len());
            program.blocks.push(Block {
                site,
                caller,
                size,
                birth: clock,
            });
            program
                .moments
                .push(slots.iter().flatten().copied().collect());
            program.statements += &format!(
                "(local.set {slot} (call $caller{caller} (i32.const {site}) (i32.const {size})))"
            );
        }
        program
    }

    fn functions(&self) -> String {
        let mut text = String::new();
        let mut choices = String::new();
        for site in 0..SITES {
            text += &format!(
                "(func $site{site} (param i32) (result i32) (call $malloc (local.get 0)))"
            );
            choices += &format!(
                "(if (i32.eq (local.get 0) (i32.const {site})) (then (return (call $site{site} (local.get 1)))))"
            );
        }
        for caller in 0..CALLERS {
            text += &format!(
                "(func $caller{caller} (param i32 i32) (result i32) {choices} unreachable)"
            );
        }
        let locals = "i32 ".repeat(SLOTS);
        format!(
            "{text} (func (export \"_start\") (local {locals}) {})",
            self.statements
        )
    }

    fn most(&self, is_wanted: impl Fn(&Block) -> bool) -> i64 {
        let held = |live: &Vec<usize>| {
            let blocks = live.iter().map(|&block| &self.blocks[block]);
            blocks
                .filter(|block| is_wanted(block))
                .map(|block| block.size)
                .sum()
        };
        self.moments.iter().map(held).max().unwrap()
    }

    fn mean_age(&self, site: usize) -> f64 {
        let ages = self.ages.iter();
        let of_site = ages.filter(|&(&block, _)| self.blocks[block].site == site);
        of_site.clone().map(|(_, age)| age).sum::<i64>() as f64 / of_site.count() as f64
    }
}

fn row_of<'a>(summary: &'a Value, function: &str) -> &'a Value {
    let mut rows = summary["sites"].as_array().unwrap().iter();
    rows.find(|row| row["function"] == function)
        .expect(function)
}

fn limit_max(scratch: &Scratch, pattern: &str, bytes: i64) {
    scratch.write(
        "memprofile.toml",
        format!("[[site]]\nmatch = '{pattern}'\nmax = {bytes}"),
    );
}

fn check_random_program(seed: u64) {
    let (program, scratch) = (Program::random(seed), Scratch::new());
    scratch.guest("", &program.functions());
    scratch.run("guest.wat --no-cache -o saved.pb.gz");
    let summary = scratch.json("summary", "saved.pb.gz");
    for site in 0..SITES {
        let row = row_of(&summary, &format!("site{site}"));
        let most = program.most(|block| block.site == site);
        assert_eq!(row["max_live"]["bytes"], most, "seed {seed}");
        assert_eq!(row["max_live"]["exact"], true, "seed {seed}");
        let age = row["lifetime"]["mean_bytes"].as_f64().unwrap();
        assert!((age - program.mean_age(site)).abs() < 1e-6, "seed {seed}");
    }

    // A caller's blocks are a part of each site's, so a saved profile has only bounds for them.
    let most = program.most(|block| block.caller == 0);
    let focused = scratch.json("summary --by phase --focus caller0", "saved.pb.gz");
    let bounds = &focused["sites"][0]["max_live"];
    let [least, bound] = ["least_bytes", "bytes"].map(|key| bounds[key].as_i64().unwrap());
    assert!(
        (least..=bound).contains(&most),
        "seed {seed}: {most}, {bounds}"
    );
    limit_max(&scratch, "caller0", most);
    scratch.run("check guest.wat --no-cache");
    limit_max(&scratch, "caller0", most - 1);
    scratch.ends_with(1, "check guest.wat --no-cache");
    scratch.ends_with(1, "check saved.pb.gz");
}

#[test]
fn random_programs_have_the_maxima_and_lifetimes_of_a_model() {
    (0..12).into_par_iter().for_each(check_random_program);
}

#[test]
fn a_line_that_has_no_share_of_the_peak_has_its_own_maximum() {
    let scratch = Scratch::new();
    let summary = scratch.json("summary --sort max", SHOP);
    let pages = &summary["sites"][1];
    assert_eq!(
        (&pages["line"], &pages["values"]["peak_space"]),
        (&json!(58), &json!(0))
    );
    assert_eq!(pages["max_live"]["objects"], 16);
    assert_eq!(pages["max_live"]["bytes"], 16 * 4096);
    // The first page sees 15 more being made, and the last sees none.
    assert_eq!(pages["lifetime"]["mean_bytes"], 7.5 * 4096.0);
    let by_lifetime = scratch.json("summary --sort lifetime", SHOP);
    assert_eq!(&by_lifetime["sites"][0], pages);

    scratch.write(
        "memprofile.toml",
        "[[site]]\nmatch = 'render_pages'\npeak = '1 KiB'",
    );
    let passed = scratch.run(&format!("check {SHOP}")).stdout;
    assert_has(&passed, &["held 64.0 KiB", "max in place of peak"]);
    limit_max(&scratch, "render_pages", 1024);
    let failed = scratch.ends_with(1, &format!("check {SHOP}")).stdout;
    assert_has(&failed, &["max is 64.0 KiB", "shop.rs:58"]);
}

#[test]
fn init_limits_the_functions_that_hold_most_and_a_saved_profile_passes() {
    let scratch = Scratch::new();
    scratch.run(&format!(
        "check {SHOP} --init --headroom 0 --save saved.pb.gz"
    ));
    assert_has(
        &scratch.read("memprofile.toml"),
        &["match = \"^shop::render_pages$\"\nmax = 65_536\n"],
    );
    scratch.run(&format!("check {SHOP}"));
    scratch.run("check saved.pb.gz");
}

#[test]
fn a_profile_without_maxima_is_refused_and_never_shown_with_zeros() {
    let scratch = Scratch::new();
    for input in ["@formats/profile-v1.pb.gz", "@why/go.wasm"] {
        assert_eq!(
            scratch.json("summary", input)["sites"][0]["max_live"],
            Value::Null
        );
        scratch.refuses(&format!("summary {input} --sort max"), &["max"]);
        let dhat = scratch.run(&format!("export {input} --format dhat")).stdout;
        assert_has(&dhat, &["\"bklt\":false"]);
        assert!(!dhat.contains("\"tl\""), "{dhat}");
    }
    limit_max(&scratch, "loadOrders", 1 << 30);
    scratch.refuses("check @why/go.wasm", &["max"]);
}

#[test]
fn dhat_has_each_stacks_maximum_and_lifetimes() {
    let text = Scratch::new()
        .run(&format!("export {SHOP} --format dhat"))
        .stdout;
    let file: Value = serde_json::from_str(&text).unwrap();
    let mut points = file["pps"].as_array().unwrap().iter();
    let pages = points.find(|point| point["tbk"] == 32).unwrap();
    assert_eq!((&pages["mb"], &pages["mbk"]), (&json!(65_536), &json!(16)));
    assert_eq!(pages["tl"], 32 * 30_720);
    assert_eq!(
        (&file["bklt"], &file["te"]),
        (&json!(true), &json!(435_768))
    );
}

#[test]
fn a_diff_ranks_by_the_change_of_a_maximum() {
    let scratch = Scratch::new();
    for (name, second) in [
        ("before", "(call $free (call $make))"),
        ("after", "(drop (call $make))"),
    ] {
        scratch.guest(
            "",
            &format!(
                r#"(func $make (result i32) (call $malloc (i32.const 100)))
                   (func (export "_start") {second} (drop (call $make)))"#
            ),
        );
        scratch.run(&format!("guest.wat -o {name}.pb.gz"));
    }
    let inputs = "before.pb.gz after.pb.gz --sort max";
    let most = &scratch.json("diff", inputs)["sites"][0]["max_live"];
    assert_eq!(
        (&most["before"]["bytes"], &most["after"]["bytes"]),
        (&json!(100), &json!(200))
    );
    let markdown = scratch
        .run(&format!("diff {inputs} --format markdown"))
        .stdout;
    assert_has(&markdown, &["1 site changed in max", "100 B → 200 B"]);
}

#[test]
fn a_diff_shows_a_site_whose_maximum_alone_has_changed() {
    let scratch = Scratch::new();
    let in_turn = "(call $free (call $make)) (call $free (call $make))";
    let together = "(call $make) (call $make) (call $free) (call $free)";
    for (name, calls) in [("before", in_turn), ("after", together)] {
        let functions = format!(
            r#"(func $make (result i32) (call $malloc (i32.const 100)))
               (func (export "_start") {calls} (drop (call $malloc (i32.const 900))))"#
        );
        scratch.guest("", &functions);
        scratch.run(&format!("guest.wat -o {name}.pb.gz"));
    }
    let diff = scratch.run("diff before.pb.gz after.pb.gz").stdout;
    assert_has(&diff, &["1 site changed:", "max +100 B"]);
}

/// Four threads take a large block each, under one lock.
#[test]
#[ignore = "needs node"]
fn threads_share_a_lines_maximum() {
    let scratch = Scratch::new();
    let command = "-- node @threads/dlmalloc.js shuffle 1";
    let summary = scratch.json("summary", command);
    let most = &row_of(&summary, "hold_large_block")["max_live"];
    assert_eq!(
        (&most["bytes"], &most["exact"]),
        (&json!(4 << 20), &json!(true))
    );
    limit_max(&scratch, "hold_large_block", 4 << 20);
    scratch.run(&format!("check {command}"));
}
