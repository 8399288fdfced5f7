//! Finds which modules of the source name which others.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::{fmt, fs};

use regex::Regex;

/// A path from the crate's root, such as `["record", "heap", "Heap"]`.
type ItemPath = Vec<String>;

pub struct Reference {
    pub from: ItemPath,
    pub to: ItemPath,
}

impl Reference {
    /// The two modules of one parent that the ends lie in. Gives nothing if one end is the parent.
    pub fn between_siblings(&self) -> Option<(String, String)> {
        let shared = self
            .from
            .iter()
            .zip(&self.to)
            .take_while(|(a, b)| a == b)
            .count();
        let from = self.from.get(..=shared)?;
        let to = self.to.get(..=shared)?;
        Some((from.join("::"), to.join("::")))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} uses {}", self.from.join("::"), self.to.join("::"))
    }
}

/// Every use of a path that starts with `crate` or `super`, outside tests. A name that a folder
/// passes on is followed to the module that it comes from.
pub fn references() -> Vec<Reference> {
    let mut sources = BTreeMap::new();
    read_folder(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &[],
        &mut sources,
    );
    let passed_on = names_passed_on(&sources);
    let mut references = Vec::new();
    for (module, code) in sources.iter().filter(|(module, _)| !module.is_empty()) {
        for path in paths_starting_with("crate|super", code) {
            let mut to = absolute(module, &path);
            while let Some(origin) = (1..=to.len()).find_map(|end| passed_on.get(&to[..end])) {
                to.clone_from(origin);
            }
            references.push(Reference {
                from: module.clone(),
                to,
            });
        }
    }
    references
}

/// Adds the code of each module, without its comments and its tests.
fn read_folder(folder: &Path, parent: &[String], sources: &mut BTreeMap<ItemPath, String>) {
    static LEFT_OUT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"//.*|(?s)#\[cfg\(test\)\]\s*mod tests \{.*").unwrap());
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.to_vec();
        if !["lib", "main", "mod"].contains(&name) {
            module.push(name.to_owned());
        }
        // The programs in bin/ are crates of their own.
        if path.is_dir() && name != "bin" {
            read_folder(&path, &module, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") && name != "tests" {
            let code = fs::read_to_string(&path).unwrap();
            sources.insert(module, LEFT_OUT.replace_all(&code, "").into_owned());
        }
    }
}

/// From each name that a folder takes from one of its modules, to that name in the module.
fn names_passed_on(sources: &BTreeMap<ItemPath, String>) -> BTreeMap<ItemPath, ItemPath> {
    let mut origins = BTreeMap::new();
    for module in sources.keys() {
        let Some((name, folder)) = module.split_last() else {
            continue;
        };
        for path in paths_starting_with(&format!("use {name}"), &sources[folder]) {
            let passed_on = [folder, &path[path.len() - 1..]].concat();
            // A function may have the name of its module.
            if !sources.contains_key(&passed_on) {
                origins.insert(passed_on, [module, &path[1..]].concat());
            }
        }
    }
    origins
}

fn absolute(module: &[String], path: &[String]) -> ItemPath {
    if path[0] == "crate" {
        return path[1..].to_vec();
    }
    let levels_up = path.iter().take_while(|part| *part == "super").count();
    [&module[..module.len() - levels_up], &path[levels_up..]].concat()
}

/// `start` is a pattern for a path's first part. `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn paths_starting_with(start: &str, code: &str) -> Vec<ItemPath> {
    let parts = |text: &str| -> ItemPath {
        let all = text.split("::").map(str::trim);
        all.filter(|part| !part.is_empty())
            .map(str::to_owned)
            .collect()
    };
    let pattern = Regex::new(&format!(
        r"\b((?:{start})::(?:\w+::)*)(?:\{{([^}}]*)|(\w+))"
    ))
    .unwrap();
    let mut paths = Vec::new();
    for found in pattern.captures_iter(code) {
        let endings = found.get(2).or(found.get(3)).unwrap().as_str();
        for ending in endings
            .split(',')
            .filter(|ending| !ending.trim().is_empty())
        {
            paths.push([parts(&found[1]), parts(ending)].concat());
        }
    }
    paths
}
