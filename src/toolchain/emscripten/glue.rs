//! The names of minified exports, which only the JavaScript that Emscripten writes still has.
//!
//! The glue hands each export on under its C name with an underscore before it. Whatever a minifier
//! has made of it, that is an assignment from a property of the object that holds the exports:
//!
//! ```text
//! _load = Module["_load"] = wasmExports["e"]      k._load=c.e      (h._load=h.asm.e)
//! ```
//!
//! The glue of another build has the same short names for other functions. The names are handed out
//! in order, so a script counts only if the exports that it reads end just where the module's do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::module::Layout;
use crate::toolchain::interface::ExportNames;

/// Matches the read of a property with a short name, and the assignment of it if there is one.
static READ: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x-u)
        (?: (?<target> [\w$]+ ) (?: ["']\] )? \s* = \s* )?
        (?<object> [\w$]+ (?: \.asm | \[["']asm["']\] )? )
        (?: \. (?<dotted> [\w$]+ ) | \[["'] (?<quoted> [\w$]+ ) ["']\] )"#,
    )
    .expect("a valid pattern")
});

/// Minifiers rename variables to names shorter than this, some of which start with an underscore.
const SHORTEST_VARIABLE: usize = 4;

/// A minifier gives one short name to many variables. Reads of one that lie more bytes apart than
/// this are taken to be of different objects.
const WIDEST_GAP: usize = 400;
/// The constructors and `main` may be called through another variable.
const MOST_UNREAD: usize = 2;

/// The read of a property in a script.
struct Read<'a> {
    position: usize,
    property: &'a str,
    /// What it is assigned to.
    target: Option<&'a str>,
}

/// None if `script` is not the glue of this very build.
pub fn export_names(layout: &Layout, script: &str) -> Option<ExportNames> {
    let exports: BTreeSet<_> = layout.export_names.iter().copied().collect();
    let by_variable = reads_by_variable(script);
    by_variable
        .iter()
        .flat_map(|(variable, reads)| {
            let is_shared = variable.len() < SHORTEST_VARIABLE;
            reads.chunk_by(move |a, b| !is_shared || b.position - a.position <= WIDEST_GAP)
        })
        .filter(|reads| are_of_exports(reads, &exports, layout))
        .map(names_given)
        .filter(|names| !names.is_empty())
        .max_by_key(ExportNames::len)
}

fn reads_by_variable(script: &str) -> BTreeMap<&str, Vec<Read<'_>>> {
    let mut by_variable = BTreeMap::<_, Vec<_>>::new();
    let mut position = 0;
    while let Some(read) = READ.captures_at(script, position)
        && let Some(object) = read.name("object")
        && let Some(property) = read.name("dotted").or_else(|| read.name("quoted"))
    {
        // A property may be the target of the next assignment, as `_load` is in `k._load=c.e`.
        position = property.start();
        by_variable.entry(object.as_str()).or_default().push(Read {
            position,
            property: property.as_str(),
            target: read.name("target").map(|target| target.as_str()),
        });
    }
    by_variable
}

fn names_given(reads: &[Read]) -> ExportNames {
    let named = |read: &Read| Some((read.property.to_owned(), c_name(read.target?)?.to_owned()));
    reads.iter().filter_map(named).collect()
}

fn c_name(target: &str) -> Option<&str> {
    if target.starts_with("dynCall_") {
        return Some(target);
    }
    target
        .strip_prefix('_')
        .filter(|_| target.len() >= SHORTEST_VARIABLE)
}

fn are_of_exports(reads: &[Read], exports: &BTreeSet<&str>, layout: &Layout) -> bool {
    let properties: BTreeSet<_> = reads.iter().map(|read| read.property).collect();
    let functions = &layout.exported_functions;
    let Some(last) = functions
        .last()
        .filter(|last| properties.contains(last.name))
    else {
        return false;
    };
    let unread = functions
        .iter()
        .filter(|export| !properties.contains(export.name));
    let has_more_exports = reads.iter().any(|read| {
        let is_minified = read.property.len() <= last.name.len();
        read.target.is_some() && is_minified && !exports.contains(read.property)
    });
    unread.count() <= MOST_UNREAD && !has_more_exports
}
