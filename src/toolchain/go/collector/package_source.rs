//! Which package variables the lines of a Go package mention.
//!
//! It goes by the layout of `gofmt`, in which only a package's own declarations start a line.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use crate::toolchain::go_packages::is_standard;
use crate::toolchain::interface::SourceFile;

/// A name that is no field's, with the exported name after it if there is one.
static MENTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[^.\w])(\w+)(\.[A-Z]\w*[({]?)?"));
/// The names at the start of a declaration, and what follows them.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+(?:, *\w+)*)(.*)"));
/// A type or a value that has no pointer.
static PLAIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s+((u?int\d*|uintptr|float\d+|bool|byte|rune)\b|= *-?\d)"));
static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^(?:import |\t)(?:(\w+) )?"([^"]+)"\r?$"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

#[derive(Default)]
pub struct PackageSource {
    /// By name.
    files: BTreeMap<String, File>,
    /// Those that can hold a pointer.
    variables: BTreeSet<String>,
}

struct File {
    lines: Vec<String>,
    /// The paths of the packages outside the standard library, by what the file calls them.
    imports: BTreeMap<String, String>,
}

impl PackageSource {
    pub fn new(files: Vec<SourceFile>) -> Self {
        let mut package = Self::default();
        for SourceFile { name, text } in files {
            package.add_declarations(&text);
            let lines = text.lines().map(str::to_owned).collect();
            let imports = imports_in(&text);
            package.files.insert(name, File { lines, imports });
        }
        package
    }

    /// Each comes with its package. One of another package may also be a constant or a type.
    pub fn variables_in(
        &self,
        file: &str,
        lines: RangeInclusive<u32>,
        package: &str,
    ) -> Vec<String> {
        let Some(file) = self.files.get(file) else {
            return Vec::new();
        };
        let mut names = Vec::new();
        for (_, line) in (1..)
            .zip(&file.lines)
            .filter(|(number, _)| lines.contains(number))
        {
            let code = line.split(" // ").next().unwrap_or(line);
            for mention in MENTION.captures_iter(code) {
                let member = mention.get(2).map_or("", |it| it.as_str());
                if self.variables.contains(&mention[1]) {
                    names.push(format!("{package}.{}", &mention[1]));
                } else if let Some(path) = file.imports.get(&mention[1])
                    && member.ends_with(|last| last != '(' && last != '{')
                {
                    names.push(format!("{path}{member}"));
                }
            }
        }
        names
    }

    fn add_declarations(&mut self, text: &str) {
        let mut is_in_group = false;
        for line in text.lines() {
            let declaration = if line.starts_with("var (") {
                is_in_group = true;
                continue;
            } else if is_in_group {
                is_in_group = !line.starts_with(')');
                line.strip_prefix('\t')
            } else {
                line.strip_prefix("var ")
            };
            if let Some(parts) = declaration.and_then(|it| DECLARATION.captures(it))
                && !PLAIN.is_match(&parts[2])
            {
                let names = parts[1]
                    .split(',')
                    .map(str::trim)
                    .filter(|&name| name != "_");
                self.variables.extend(names.map(str::to_owned));
            }
        }
    }
}

fn imports_in(text: &str) -> BTreeMap<String, String> {
    let mut imports = BTreeMap::new();
    for import in IMPORT.captures_iter(text).filter(|it| !is_standard(&it[2])) {
        let path = &import[2];
        let last_part = path.rsplit('/').next().unwrap_or(path);
        let name = import.get(1).map_or(last_part, |alias| alias.as_str());
        imports.insert(name.to_owned(), path.to_owned());
    }
    imports
}
