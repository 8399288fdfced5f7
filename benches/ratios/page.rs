//! How fast the report's page answers, with many sites. `page.mjs` drives the browser.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Stdio;

use crate::measure::Bench;

const CALLERS: usize = 100;
const SITES_FOR_EACH_CALLER: usize = 100;

pub fn measure(bench: &Bench) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    if !root.join("node_modules/playwright-core").exists() {
        return println!("\nSkipped the page, since `npm ci` has not been run.");
    }
    for (name, smallest) in [("before", 8), ("after", 40)] {
        let module = format!("{name}.wat");
        fs::write(bench.path(&module), many_sites(smallest)).expect("room for a module");
        bench.once(bench.memprofile().args([&module, "-q"]));
    }
    for line in [
        "report -q after.pb.gz -o one.html",
        "report -q --diff before.pb.gz after.pb.gz -o diff.html",
    ] {
        bench.once(bench.memprofile().args(line.split(' ')));
    }
    let mut driver = bench.program("node");
    driver.arg(root.join("benches/ratios/page.mjs"));
    driver.args(["one.html", "diff.html"]);
    let status = driver.stdout(Stdio::inherit()).status();
    assert!(status.expect("Node").success());
}

/// A module in which each of many functions allocates once, `smallest` bytes or more.
fn many_sites(smallest: usize) -> String {
    let mut functions = String::new();
    let mut start = String::new();
    for caller in 0..CALLERS {
        let mut calls = String::new();
        for site in caller * SITES_FOR_EACH_CALLER..(caller + 1) * SITES_FOR_EACH_CALLER {
            let size = smallest + site * 37 % 1000;
            let body = format!("(drop (call $malloc (i32.const {size})))");
            writeln!(functions, "(func $site_{site} {body})").unwrap();
            write!(calls, "(call $site_{site})").unwrap();
        }
        writeln!(functions, "(func $caller_{caller} {calls})").unwrap();
        write!(start, "(call $caller_{caller})").unwrap();
    }
    format!(
        r#"(module
          (memory 200)
          (global $next (mut i32) (i32.const 1024))
          (func $malloc (param $size i32) (result i32)
            (global.get $next)
            (global.set $next (i32.add (global.get $next) (i32.const 1088))))
          (func $free (param i32))
          {functions}
          (func $main (export "_start") {start}))"#
    )
}
