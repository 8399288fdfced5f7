//! Names package variables. Go's linker writes no symbols for them, so the name comes from the source:
//! it is the package variable that the lines which use the address have in common.
//!
//! Where the source is not at hand, or does not settle it, the root is named by a function that uses it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::references::{References, Use};
use crate::module::Layout;
use crate::toolchain::go::packages::{is_standard_library, package_of};
use crate::toolchain::go::tables::{GoTables, Runtime};
use crate::toolchain::interface::{NamedPointers, SourcesBeside, StaticPointer, TableFrame};

const UNUSED_VARIABLES: &str = "variables that no code uses";
/// With more names that fit equally well, none is given.
const MOST_ALTERNATIVES: usize = 3;
const MOST_LINES_IN_BLOCK: usize = 50;

/// A name that is not a field's, since no dot comes before it.
static IDENTIFIER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[^.\w])(\w+)").expect("a valid pattern"));
/// The names at the start of a declaration, such as `a, b` in `a, b = 1, 2`.
static DECLARED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\w+(?:, *\w+)*").expect("a valid pattern"));

pub fn group(
    tables: &GoTables,
    runtime: &Runtime,
    layout: &Layout,
    pointers: &[StaticPointer],
    sources: SourcesBeside,
) -> Vec<NamedPointers> {
    let references = References::find(tables, runtime, layout);
    let mut by_variable = BTreeMap::<_, Vec<u64>>::new();
    for pointer in pointers {
        let variable = references.variable_of(pointer.address);
        by_variable.entry(variable).or_default().push(pointer.value);
    }
    let mut namer = Namer {
        tables,
        sources,
        packages: BTreeMap::new(),
    };
    let mut by_name = BTreeMap::<String, Vec<u64>>::new();
    for (variable, pointers) in by_variable {
        let name = variable.and_then(|it| namer.name(references.uses_of(it)));
        let name = name.unwrap_or_else(|| UNUSED_VARIABLES.to_owned());
        by_name.entry(name).or_default().extend(pointers);
    }
    let named = by_name.into_iter();
    named
        .map(|(name, pointers)| NamedPointers { name, pointers })
        .collect()
}

struct Namer<'a> {
    tables: &'a GoTables,
    sources: SourcesBeside<'a>,
    /// By folder.
    packages: BTreeMap<&'a str, PackageSource>,
}

impl<'a> Namer<'a> {
    fn name(&mut self, uses: &[Use]) -> Option<String> {
        let uses: Vec<_> = uses.iter().filter_map(|it| self.lines_of(it)).collect();
        if let Some(name) = self.name_in_source(&uses) {
            return Some(name);
        }
        // Code of the standard library cannot use a variable of the user's.
        if let Some(standard) = uses.iter().find(|it| it.known.iter().all(is_standard)) {
            let package = package_of(standard.known[0].function);
            return Some(format!("variables of {package}"));
        }
        let mut functions = uses.iter().flat_map(|it| &it.known).map(|it| it.function);
        let first = functions.clone().next()?;
        let function = functions.find(|it| !it.ends_with(".init")).unwrap_or(first);
        Some(format!("a variable used in {function}"))
    }

    fn lines_of(&self, instruction: &Use) -> Option<Lines<'a>> {
        let place = |block| self.tables.place(instruction.function, block);
        let known: Vec<_> = instruction
            .blocks
            .iter()
            .filter_map(|&it| place(it))
            .collect();
        let first = known.first()?;
        let before = instruction.blocks[0].checked_sub(1).and_then(place);
        let before = before.filter(|it| it.function == first.function);
        let earlier = before.map_or(first.line, |it| it.line)..first.line;
        let possible = earlier
            .rev()
            .take(MOST_LINES_IN_BLOCK)
            .map(|line| TableFrame { line, ..*first })
            .collect();
        Some(Lines { known, possible })
    }

    /// The variable that most of the uses may be of, if that is more than half of those that mention any.
    fn name_in_source(&mut self, uses: &[Lines<'a>]) -> Option<String> {
        let mut votes = BTreeMap::<String, Votes>::new();
        let mut voters = 0;
        for lines in uses {
            let known = self.variables_in(&lines.known);
            let mut possible = self.variables_in(&lines.possible);
            possible.extend(known.iter().cloned());
            voters += usize::from(!possible.is_empty());
            for name in possible {
                let is_known = known.contains(&name);
                let votes = votes.entry(name).or_default();
                votes.possible += 1;
                votes.known += usize::from(is_known);
            }
        }
        let most = *votes.values().max()?;
        votes.retain(|_, votes| *votes == most);
        let is_settled = 2 * most.possible > voters && votes.len() <= MOST_ALTERNATIVES;
        is_settled.then(|| votes.keys().join(" or "))
    }

    fn variables_in(&mut self, places: &[TableFrame<'a>]) -> BTreeSet<String> {
        places.iter().flat_map(|it| self.variables_at(it)).collect()
    }

    /// The variables of a line's own package that it mentions, each with the package's name.
    fn variables_at(&mut self, place: &TableFrame<'a>) -> Vec<String> {
        // Under `-trimpath`, a dependency's file could be taken for the user's of the same name.
        let is_trimmed_dependency = place.file.contains('@') && !place.file.starts_with('/');
        if is_standard(place) || is_trimmed_dependency {
            return Vec::new();
        }
        let (folder, file) = place.file.rsplit_once('/').unwrap_or(("", place.file));
        let read = || PackageSource::read(place.file, self.sources);
        let source = self.packages.entry(folder).or_insert_with(read);
        let lines = source.files.get(file);
        let line = lines.and_then(|lines| lines.get((place.line as usize).checked_sub(1)?));
        let code = line.and_then(|line| line.split("//").next()).unwrap_or("");
        let package = package_of(place.function);
        let words = IDENTIFIER
            .captures_iter(code)
            .map(|it| it.extract::<1>().1[0]);
        let variables = words.filter(|&word| source.variables.contains(word));
        variables.map(|name| format!("{package}.{name}")).collect()
    }
}

/// Where an instruction may come from. The tables give only the last line of each block.
struct Lines<'a> {
    /// Never empty.
    known: Vec<TableFrame<'a>>,
    /// Those since the block before.
    possible: Vec<TableFrame<'a>>,
}

/// How many uses have a name in their lines. The first field decides, and the second breaks a tie.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Votes {
    possible: usize,
    known: usize,
}

fn is_standard(place: &TableFrame) -> bool {
    is_standard_library(place.function, &format!("/{}", place.file))
}

#[derive(Default)]
struct PackageSource {
    /// The lines of each file, by its name.
    files: BTreeMap<String, Vec<String>>,
    variables: BTreeSet<String>,
}

impl PackageSource {
    fn read(any_file: &str, sources: SourcesBeside) -> Self {
        let mut package = Self::default();
        for file in sources(any_file) {
            package.add_declarations(&file.text);
            let lines = file.text.lines().map(str::to_owned).collect();
            package.files.insert(file.name, lines);
        }
        package
    }

    /// Goes by the layout of `gofmt`, in which only a package's own declarations start a line.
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
            if let Some(names) = declaration.and_then(|it| DECLARED.find(it)) {
                let names = names.as_str().split(',').map(str::trim);
                self.variables
                    .extend(names.filter(|&name| name != "_").map(str::to_owned));
            }
        }
    }
}
