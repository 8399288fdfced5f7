//! Which Rust crates came from a package manager, for a module that has names but no files.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::module::Layout;

static CRATE_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)registry[/\\](?:src[/\\][\w.-]+[/\\])?([\w-]+?)-\d+\.\d+\.\d+[\w.+-]*[/\\]")
        .expect("a valid pattern")
});

/// Panic messages keep the paths of source files in the data, whatever else was stripped.
pub fn rust_dependencies(layout: &Layout) -> Vec<String> {
    let folders = layout.data_segments.iter().flat_map(|data| CRATE_FOLDER.captures_iter(data));
    let names: BTreeSet<_> = folders.map(|found| String::from_utf8_lossy(&found[1]).replace('-', "_")).collect();
    names.into_iter().collect()
}
