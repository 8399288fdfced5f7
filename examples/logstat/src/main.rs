//! Counts the requests for each path in an access log: `logstat FILE`.
//!
//! It allocates more than it needs to, on purpose. docs/walkthrough-rust.md finds out where.

use std::collections::BTreeMap;
use std::{env, fs, io};

/// A line of the log is `TIME METHOD PATH STATUS BYTES`.
fn path_of(line: &str) -> Option<String> {
    let fields: Vec<String> = line.split(' ').map(String::from).collect();
    fields.get(2).cloned()
}

fn main() -> io::Result<()> {
    let Some(file) = env::args().nth(1) else {
        return Err(io::Error::other("usage: logstat FILE"));
    };
    let log = fs::read_to_string(file)?;

    let mut requests = BTreeMap::new();
    for path in log.lines().filter_map(path_of) {
        *requests.entry(path).or_insert(0) += 1;
    }
    for (path, count) in requests {
        println!("{count:>5} {path}");
    }
    Ok(())
}
