//! The flags for rustc that keep lines and names, and the allocator out of line.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use cargo_config2::Flags;
use itertools::Itertools;
use regex::Regex;

use super::process::output_of;

/// The linker's flags that drop names or DWARF, whatever rustc is told.
const STRIPPING: [&str; 4] = ["-s", "-S", "--strip-all", "--strip-debug"];

/// Calls each function through which all of Rust's allocations go.
const PROBE: &str = "#![no_std]
extern crate alloc;
use alloc::alloc::*;
pub unsafe fn probe(layout: Layout) -> *mut u8 {
    dealloc(realloc(alloc(layout), layout, 1), layout);
    alloc_zeroed(layout)
}";

/// Since Rust 1.88, such a symbol has a hash of the compiler's version.
static ALLOCATOR_SYMBOL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"@(\w*__rust_(alloc|dealloc|realloc|alloc_zeroed))\(").expect("a valid pattern")
});

/// The project's flags, and then ours. Those come last on rustc's command line, so they win over the
/// profile's settings too.
pub fn for_profiling(mut flags: Flags, rustc: Command) -> Result<Flags> {
    flags.flags = without_stripping(&flags.flags);
    flags.push("-Cdebuginfo=2");
    flags.push("-Cstrip=none");
    for symbol in allocator_symbols(rustc)? {
        flags.push(format!("-Cllvm-args=-force-attribute={symbol}:noinline"));
    }
    Ok(flags)
}

fn without_stripping(flags: &[String]) -> Vec<String> {
    let mut kept: Vec<String> = Vec::new();
    for flag in flags {
        let option = flag.strip_prefix("-C").unwrap_or(flag);
        let argument = option
            .strip_prefix("link-arg=")
            .or(option.strip_prefix("link-args="));
        if !argument.is_some_and(|it| STRIPPING.contains(&it)) {
            kept.push(flag.clone());
        } else if !flag.starts_with("-C") {
            // The `-C` was a word of its own.
            kept.pop();
        }
    }
    kept
}

/// Asks the compiler. The symbols are the same on every target, so it needs only its own.
fn allocator_symbols(mut rustc: Command) -> Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("probe.rs");
    std::fs::write(&source, PROBE)?;
    rustc.args(["--crate-type=lib", "--emit=llvm-ir", "--out-dir"]);
    output_of(rustc.arg(folder.path()).arg(&source))?;

    let code = std::fs::read_to_string(source.with_extension("ll"))?;
    let found = ALLOCATOR_SYMBOL.captures_iter(&code);
    let symbols: Vec<_> = found.map(|it| it[1].to_owned()).sorted().dedup().collect();
    ensure!(
        !symbols.is_empty(),
        "this rustc's allocator has names that memprofile does not know; build with cargo, and \
         profile the module"
    );
    Ok(symbols)
}
