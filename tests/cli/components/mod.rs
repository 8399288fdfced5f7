//! Components as people write them: handlers, plugins, compositions and async functions.

mod calls;
mod compositions;
mod http;
mod library;
mod tasks;

use serde_json::Value;

/// The sum of one figure over the sites on a line of one of the guests' files.
fn on_line(summary: &Value, file: &str, line: u64, figure: &str) -> i64 {
    let sites = summary["sites"].as_array().unwrap().iter();
    sites
        .filter(|site| site["file"] == format!("/guests/src/{file}") && site["line"] == line)
        .map(|site| site["values"][figure].as_i64().unwrap())
        .sum()
}

/// The blocks and the bytes of one class in a leak report.
fn class(leaks: &Value, name: &str) -> (i64, i64) {
    let figure = |key| leaks["classes"][name][key].as_i64().unwrap();
    (figure("objects"), figure("bytes"))
}
