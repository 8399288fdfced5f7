//! Reads the type of an allocation from the standard library's frames around it.
//!
//! Only a function that allocates and calls no code of others is believed, such as `Box::new`. In
//! an optimised build, any other may have allocations of other types inlined into it.

use std::sync::LazyLock;

use regex::Regex;

use crate::toolchain::interface::{AllocatingFrame, TypeEvidence, arguments_of, type_arguments};

/// The parts of the standard library that lie between a program and the allocator.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Allocator,
    RawVec,
    Box,
    Rc,
    Arc,
    Table,
    Vec,
    Text,
    Core,
}

/// Each part with a piece of its files' paths, and with the start of its functions' names.
const PARTS: &[(Part, &str, &str)] = &[
    (Part::Allocator, "/alloc/src/alloc", "alloc::alloc::"),
    (Part::Allocator, "/allocator-api2-", "allocator_api2::"),
    (Part::RawVec, "/alloc/src/raw_vec", "alloc::raw_vec::"),
    (Part::Box, "/alloc/src/boxed", "alloc::boxed::"),
    (Part::Rc, "/alloc/src/rc", "alloc::rc::"),
    (Part::Arc, "/alloc/src/sync", "alloc::sync::"),
    (Part::Table, "/hashbrown-", "hashbrown::raw::"),
    (Part::Vec, "/alloc/src/vec/", "alloc::vec::"),
    (Part::Vec, "/alloc/src/slice", "alloc::slice::"),
    (Part::Vec, "/vec_deque/", "alloc::collections::vec_deque::"),
    (Part::Text, "/alloc/src/string", "alloc::string::"),
    (Part::Text, "/alloc/src/str.", "alloc::str::"),
    (Part::Text, "/alloc/src/fmt", "alloc::fmt::"),
    (Part::Core, "/core/src/", "core::"),
];

#[rustfmt::skip]
const BOX_METHODS: &[&str] = &[
    "new", "new_in", "new_uninit", "new_uninit_in", "new_zeroed", "new_zeroed_in", "try_new",
    "try_new_in", "try_new_uninit", "try_new_uninit_in", "try_new_zeroed_in",
];
#[rustfmt::skip]
const TABLE_METHODS: &[&str] = &[
    "new_uninitialized", "reserve", "reserve_rehash", "resize", "try_reserve", "with_capacity_in",
];
/// The methods of a string that call no code of others.
#[rustfmt::skip]
const TEXT_METHODS: &[&str] = &[
    "clone", "format_inner", "push", "push_str", "reserve", "with_capacity", "write_char",
    "write_str",
];
/// The callers of `grow_one`, which are inlined and so keep their own type.
const GROWING_METHODS: &[&str] = &["grow", "insert", "insert_mut", "push", "push_mut"];

/// Matches the modules before a name, and the allocator that nobody writes.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r", ?alloc::alloc::Global\b|, ?std::hash::random::RandomState\b|\b(\w+::)+")
        .expect("a valid pattern")
});

pub fn allocated_type(evidence: &dyn TypeEvidence) -> Option<String> {
    let frames = evidence.frames();
    for (at, frame) in frames.iter().enumerate() {
        let part = part_of(frame)?;
        let method = method_of(frame.name);
        let argument = |generic| first_argument(evidence, at, generic);
        let found = match part {
            Part::RawVec if has_element_type(frame) => return element_type(evidence, at),
            Part::Box if BOX_METHODS.contains(&method) => boxed(&argument("Box")?),
            Part::Rc if method.ends_with("allocate_for_layout") => counted("Rc", &argument("Rc")?),
            Part::Arc if method.ends_with("allocate_for_layout") => {
                counted("Arc", &argument("Arc")?)
            }
            Part::Table if has_entry_type(frame) => return table_type(evidence, at),
            Part::Text if TEXT_METHODS.contains(&method) => "String".to_owned(),
            Part::Vec | Part::Text | Part::Core => return None,
            _ => continue,
        };
        return Some(found);
    }
    None
}

fn part_of(frame: &AllocatingFrame) -> Option<Part> {
    let path = frame.file.replace('\\', "/");
    // The type of `<T as alloc::slice::ConvertVec>::to_vec` has no path.
    let mut owners = frame.name.trim_start_matches('<').split(" as ");
    let owner = owners
        .find(|owner| owner.contains("::"))
        .unwrap_or_default();
    let is_part = |(_, file, name): &&(Part, &str, &str)| match path.as_str() {
        "" => owner.starts_with(name),
        path => path.contains(file),
    };
    Some(PARTS.iter().find(is_part)?.0)
}

/// `<Vec<u8>>::push::<T>` and `push<u8>` give `push`.
fn method_of(name: &str) -> &str {
    let mut depth = 0;
    let mut method = 0..name.len();
    for (position, character) in name.char_indices() {
        let is_outside = depth == 0;
        match character {
            '<' => depth += 1,
            '>' if !name[..position].ends_with('-') => depth -= 1,
            _ => {}
        }
        if is_outside && character != '<' && name[..position].ends_with("::") {
            method = position..name.len();
        } else if is_outside && matches!(character, '<' | ':') {
            method.end = method.end.min(position);
        }
    }
    &name[method]
}

/// Line tables name a function as `push<u8, Global>`.
fn is_bare(frame: &AllocatingFrame) -> bool {
    let before_arguments = frame.name.split('<').next().unwrap_or_default();
    !before_arguments.is_empty() && !before_arguments.contains("::")
}

/// Whether it is a method of `RawVec<T, A>`, and not of the `RawVecInner<A>` that all types share.
fn has_element_type(frame: &AllocatingFrame) -> bool {
    if is_bare(frame) {
        let arguments = type_arguments(frame.name);
        arguments.len() == 2 && !arguments[1].contains("closure")
    } else {
        frame.name.contains("::RawVec<")
    }
}

/// Whether it is a method of `RawTable<T, A>`, and not of `RawTableInner`.
fn has_entry_type(frame: &AllocatingFrame) -> bool {
    let is_typed = if is_bare(frame) {
        frame.file.contains("raw") && type_arguments(frame.name).len() >= 2
    } else {
        frame.name.contains("::RawTable<")
    };
    is_typed && TABLE_METHODS.contains(&method_of(frame.name))
}

/// The first type argument of a method of `generic`.
fn first_argument(evidence: &dyn TypeEvidence, at: usize, generic: &str) -> Option<String> {
    let declared = evidence.declared_name(at).unwrap_or_default();
    if let Some(&first) = type_arguments(&declared).first() {
        return Some(first.to_owned());
    }
    // v0 mangling spells them out, as in `<Box<u8>>::new`. The legacy one has `Box<T>::new`.
    let own_type = evidence.frames()[at].name.strip_prefix('<')?;
    let arguments = arguments_of(&own_type[own_type.find(generic)?..], generic)?;
    (arguments[0] != "_").then(|| arguments[0].to_owned())
}

fn element_type(evidence: &dyn TypeEvidence, at: usize) -> Option<String> {
    let frames = evidence.frames();
    let is_raw = |frame: &&AllocatingFrame| part_of(frame) == Some(Part::RawVec);
    let last_raw = at + frames[at + 1..].iter().take_while(is_raw).count();
    // The optimiser makes one `grow_one` of those for all types of one size.
    let element = if method_of(frames[last_raw].name) == "grow_one" {
        let caller = frames.get(last_raw + 1)?;
        let is_growing = GROWING_METHODS.contains(&method_of(caller.name));
        if part_of(caller) != Some(Part::Vec) || !is_growing {
            return None;
        }
        first_argument(evidence, last_raw + 1, "Vec")?
    } else {
        first_argument(evidence, last_raw, "RawVec")?
    };
    let mut outer_parts = frames[last_raw + 1..].iter().map(part_of);
    let user = outer_parts.find(|part| !matches!(part, Some(Part::Vec | Part::Core)));
    if element == "u8" && user == Some(Some(Part::Text)) {
        return Some("String".to_owned());
    }
    Some(format!("[{}]", as_written(&element)))
}

/// The outermost method is the one that is inlined, and so was not merged with another type's.
fn table_type(evidence: &dyn TypeEvidence, at: usize) -> Option<String> {
    let outer = evidence.frames()[at + 1..].iter();
    let is_typed = |it: &&AllocatingFrame| part_of(it) == Some(Part::Table) && has_entry_type(it);
    let last = at + outer.take_while(is_typed).count();
    let entry = as_written(&first_argument(evidence, last, "RawTable")?);
    Some(match arguments_of(&entry, "").as_deref() {
        Some([key, "()"]) if entry.starts_with('(') => format!("HashSet<{key}>"),
        Some([key, value]) if entry.starts_with('(') => format!("HashMap<{key}, {value}>"),
        _ => format!("HashTable<{entry}>"),
    })
}

/// `Rc::new` boxes its value together with two counts.
fn boxed(content: &str) -> String {
    let content = as_written(content);
    for (inner, pointer) in [("RcInner", "Rc"), ("RcBox", "Rc"), ("ArcInner", "Arc")] {
        if let Some(arguments) = arguments_of(&content, inner) {
            return counted(pointer, arguments[0]);
        }
    }
    content
}

fn counted(pointer: &str, value: &str) -> String {
    format!("{pointer}<{}>", as_written(value))
}

/// `alloc::vec::Vec<app::Row, alloc::alloc::Global>` gives `Vec<Row>`.
fn as_written(name: &str) -> String {
    NOISE.replace_all(name, "").into_owned()
}
