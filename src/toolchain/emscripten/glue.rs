//! The names of minified exports, which only the JavaScript that Emscripten writes still has.
//!
//! The glue hands each export on under its C name with an underscore before it. Whatever a minifier
//! has made of it, that is an assignment from a property of the object that holds the exports:
//!
//! ```text
//! _load = Module["_load"] = wasmExports["e"]      k._load=c.e      (h._load=h.asm.e)
//! ```
//!
//! The glue of another build has the same short names for other functions. So a script counts only
//! if it reads every export of the module from one object, and hands on nothing else from it.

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

/// What a script does with the properties of one object.
#[derive(Default)]
struct Reads<'a> {
    properties: BTreeSet<&'a str>,
    /// The C name under which a property is handed on.
    names: BTreeMap<&'a str, &'a str>,
}

/// None if `script` is not the glue of this very build.
pub fn export_names(layout: &Layout, script: &str) -> Option<ExportNames> {
    let exports: BTreeSet<_> = layout.export_names.iter().copied().collect();
    let reads = reads_by_object(script)
        .into_values()
        .filter(|reads| is_of_exports(reads, &exports, layout))
        .max_by_key(|reads| reads.names.len())?;
    let names = reads.names.into_iter();
    Some(
        names
            .map(|(export, name)| (export.to_owned(), name.to_owned()))
            .collect(),
    )
}

fn reads_by_object(script: &str) -> BTreeMap<&str, Reads<'_>> {
    let mut by_object = BTreeMap::<_, Reads>::new();
    let mut position = 0;
    while let Some(read) = READ.captures_at(script, position) {
        let (Some(object), Some(property)) = (
            read.name("object"),
            read.name("dotted").or_else(|| read.name("quoted")),
        ) else {
            break;
        };
        // A property may be the target of the next assignment, as `_load` is in `k._load=c.e`.
        position = property.start();

        let reads = by_object.entry(object.as_str()).or_default();
        reads.properties.insert(property.as_str());
        if let Some(name) = read
            .name("target")
            .and_then(|target| c_name(target.as_str()))
        {
            reads.names.entry(property.as_str()).or_insert(name);
        }
    }
    by_object
}

fn c_name(target: &str) -> Option<&str> {
    if target.starts_with("dynCall_") {
        return Some(target);
    }
    target
        .strip_prefix('_')
        .filter(|_| target.len() >= SHORTEST_VARIABLE)
}

fn is_of_exports(reads: &Reads, exports: &BTreeSet<&str>, layout: &Layout) -> bool {
    // A minifier gives one short name to many variables, so other long properties mean nothing.
    let longest = exports.iter().map(|name| name.len()).max().unwrap_or(0);
    let mut handed_on = reads.names.keys().filter(|name| name.len() <= longest);
    let mut functions = layout.exported_functions.iter();
    !reads.names.is_empty()
        && functions.all(|export| reads.properties.contains(export.name))
        && handed_on.all(|name| exports.contains(name))
}
