//! Which Rust crates came from a package manager, for a module that has names but no files.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::ownership::crate_of;
use crate::module::Layout;

static CRATE_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)registry[/\\](?:src[/\\][\w.-]+[/\\])?([\w-]+?)-\d+\.\d+\.\d+[\w.+-]*[/\\]")
        .expect("a valid pattern")
});

/// Panic messages keep the paths of source files in the data, whatever else was stripped. A crate that
/// never panics is told by its family, as `serde_core` is by `serde_json`. `functions` are readable names.
pub fn rust_dependencies(layout: &Layout, functions: &[&str]) -> Vec<String> {
    let folders = layout
        .data_segments
        .iter()
        .flat_map(|(_, data)| CRATE_FOLDER.captures_iter(data));
    let mut names: BTreeSet<_> = folders
        .map(|found| String::from_utf8_lossy(&found[1]).replace('-', "_"))
        .collect();
    let family = |name: &str| name.split('_').next().unwrap_or(name).to_owned();
    let families: BTreeSet<_> = names.iter().map(|name| family(name)).collect();
    let crates: BTreeSet<_> = functions
        .iter()
        .filter_map(|name| crate_of(name.trim_start_matches('<')))
        .collect();
    let is_program = |name: &str| functions.contains(&format!("{name}::main").as_str());
    names.extend(
        crates
            .into_iter()
            .filter(|name| families.contains(&family(name)))
            .map(str::to_owned),
    );
    names.retain(|name| !is_program(name));
    names.into_iter().collect()
}
