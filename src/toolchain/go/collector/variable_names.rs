//! Names package variables. Go's linker writes no symbols for them, so the name comes from the source:
//! it is the variable that every use of the address may be of.
//!
//! Only the line of a call is sure. Any other block may have that of a neighbouring statement, so a use
//! stands for all lines since the call before it. Where the source is not at hand, or does not settle it,
//! the root is named by a function that uses it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::package_source::PackageSource;
use super::references::{References, Use};
use crate::module::Layout;
use crate::toolchain::go::tables::{GoTables, Runtime};
use crate::toolchain::go_packages::{is_standard_library, package_of};
use crate::toolchain::interface::{Root, SourcesBeside, StaticPointer, TableFrame};

const UNUSED_VARIABLES: &str = "variables that no code uses";
/// With more names that fit, none is given.
const MOST_ALTERNATIVES: usize = 3;
/// How far past the known lines a use may lie, in a block that ends by going back to the head of a loop.
const LINES_IN_BLOCK: u32 = 20;

pub fn group(
    tables: &GoTables,
    runtime: &Runtime,
    layout: &Layout,
    pointers: &[StaticPointer],
    sources: SourcesBeside,
) -> Vec<Root> {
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
    Root::each_of(by_name)
}

struct Namer<'a> {
    tables: &'a GoTables,
    sources: SourcesBeside<'a>,
    /// By folder.
    packages: BTreeMap<&'a str, PackageSource>,
}

impl<'a> Namer<'a> {
    fn name(&mut self, uses: &[Use]) -> Option<String> {
        let outermost = |it: &Use| self.frames(it, *it.since_call.end()).pop();
        let functions: Vec<_> = uses.iter().filter_map(outermost).collect();
        // A function of the standard library cannot use a variable of the user's.
        if let Some(standard) = functions.iter().find(|it| is_standard(it)) {
            return Some(format!("variables of {}", package_of(standard.function)));
        }
        if let Some(name) = self.name_in_source(uses) {
            return Some(name);
        }
        let after_initialisation = functions.iter().find(|it| !it.function.ends_with(".init"));
        let function = after_initialisation.or(functions.first())?.function;
        Some(format!("a variable used in {function}"))
    }

    fn name_in_source(&mut self, uses: &[Use]) -> Option<String> {
        let each = uses.iter().map(|it| self.variables_at(it));
        let names = each.filter(|it| !it.is_empty()).reduce(|a, b| &a & &b)?;
        (1..=MOST_ALTERNATIVES)
            .contains(&names.len())
            .then(|| names.iter().join(" or "))
    }

    /// Innermost first.
    fn frames(&self, instruction: &Use, block: u32) -> Vec<TableFrame<'a>> {
        self.tables
            .frames(instruction.function, block)
            .unwrap_or_default()
    }

    /// The variables that a use may be of, in its function and in those that are inlined there.
    fn variables_at(&mut self, instruction: &Use) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        let blocks = instruction.since_call.clone();
        let frames = blocks.flat_map(|block| self.frames(instruction, block));
        for frames in frames
            .into_group_map_by(|frame| frame.function)
            .into_values()
        {
            names.extend(self.variables_in(&frames[0], possible_lines(&frames)));
        }
        names
    }

    fn variables_in(&mut self, frame: &TableFrame<'a>, lines: RangeInclusive<u32>) -> Vec<String> {
        // Under `-trimpath`, a dependency's file could be taken for the user's of the same name.
        let is_trimmed_dependency = frame.file.contains('@') && !frame.file.starts_with('/');
        if is_standard(frame) || is_trimmed_dependency {
            return Vec::new();
        }
        let (folder, file) = frame.file.rsplit_once('/').unwrap_or(("", frame.file));
        let read = || PackageSource::new((self.sources)(frame.file));
        let source = self.packages.entry(folder).or_insert_with(read);
        source.variables_in(file, lines, package_of(frame.function))
    }
}

/// `frames` are those of one function, in the order of their blocks.
fn possible_lines(frames: &[TableFrame]) -> RangeInclusive<u32> {
    let lines = frames.iter().map(|frame| frame.line);
    let (lowest, highest) = lines.minmax().into_option().unwrap_or_default();
    let goes_back = frames.last().map(|it| it.line) < frames.first().map(|it| it.line);
    lowest..=highest.saturating_add(if goes_back { LINES_IN_BLOCK } else { 0 })
}

fn is_standard(frame: &TableFrame) -> bool {
    is_standard_library(frame.function, &format!("/{}", frame.file))
}
