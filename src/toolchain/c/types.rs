//! Reads the type of an allocation from the C++ library's frames, or from a `new` in the source.

use std::sync::LazyLock;

use regex::Regex;

use crate::toolchain::interface::{
    AllocatingFrame, TypeEvidence, arguments_of, type_arguments, without_return_type,
};

/// How the names start of the functions that only pass a size on.
const SIZE_PASSERS: [&str; 4] = [
    "operator new",
    "operator_new_",
    "__libcpp_",
    "std::__libcpp_",
];
/// The functions that allocate for an allocator, as line tables name them.
const BARE_ALLOCATORS: [&str; 3] = ["allocate", "allocate_at_least", "__allocate_at_least"];
/// The type of each container's node, with what the user calls it.
const NODES: [(&str, &str); 4] = [
    ("std::__tree_node", "tree node"),
    ("std::__hash_node", "hash node"),
    ("std::__list_node", "list node"),
    ("std::__forward_list_node", "list node"),
];

/// Matches the library's inline namespace, and the tags of its functions.
static VERSIONS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b__[12]::|\[abi:\w+\]").expect("a valid pattern"));

/// Matches `new Row` and `new (std::nothrow) app::Cell<int>[`, up to the end of the type's name.
static NEW: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:::)?new\b\s*(?:\(\s*(?:std::)?nothrow\s*\)\s*)?([A-Za-z_:][\w: ]*)")
        .expect("a valid pattern")
});

pub fn allocated_type(evidence: &dyn TypeEvidence) -> Option<String> {
    let frames = evidence.frames();
    let is_operator_new = |frame: &AllocatingFrame| frame.name.starts_with("operator new");
    if !frames.iter().any(is_operator_new) && !frames.iter().any(is_in_library) {
        return None;
    }
    for (at, frame) in frames.iter().enumerate() {
        let name = plain_name(frame);
        if let Some(element) = allocator_argument(&name) {
            return Some(array_or_node(element, &frames[at..]));
        }
        let passes_size = SIZE_PASSERS.iter().any(|start| name.starts_with(start));
        let is_bare_allocator = is_in_library(frame) && BARE_ALLOCATORS.contains(&name.as_str());
        if !passes_size && !is_bare_allocator {
            return made_by(evidence, at, &name);
        }
    }
    None
}

fn is_in_library(frame: &AllocatingFrame) -> bool {
    frame.name.contains("std::__")
        || frame.file.contains("c++/v1/")
        || frame.file.contains("libcxx")
}

fn plain_name(frame: &AllocatingFrame) -> String {
    let name = without_return_type(frame.name);
    VERSIONS.replace_all(name, "").into_owned()
}

/// The `T` of a function that allocates for a `std::allocator<T>`.
fn allocator_argument(name: &str) -> Option<&str> {
    let takers = [
        "std::allocator_traits",
        "std::__allocate_at_least",
        "__allocate_at_least",
        "allocate_at_least",
    ];
    let taken = takers.iter().find_map(|taker| arguments_of(name, taker));
    let allocator = taken.map_or(name, |arguments| arguments[0]);
    // `construct` calls the element's own constructor.
    let is_allocating = name.contains("allocate");
    Some(arguments_of(allocator, "std::allocator").filter(|_| is_allocating)?[0])
}

/// `callers` start at the function that allocates for the element's allocator.
fn array_or_node(element: &str, callers: &[AllocatingFrame]) -> String {
    let element = as_written(element);
    let mut library = callers.iter().take_while(|frame| is_in_library(frame));
    if element == "char" && library.any(is_of_string) {
        return "std::string".to_owned();
    }
    if let Some(arguments) = arguments_of(&element, "std::__shared_ptr_emplace") {
        return format!("std::shared_ptr<{}>", arguments[0]);
    }
    for (node, noun) in NODES {
        if let Some(arguments) = arguments_of(&element, node) {
            let value = arguments[0]
                .replace("std::__value_type<", "std::pair<")
                .replace("std::__hash_value_type<", "std::pair<");
            return format!("{noun} of {value}");
        }
    }
    format!("{element}[]")
}

fn is_of_string(frame: &AllocatingFrame) -> bool {
    plain_name(frame).starts_with("std::basic_string<char,") || frame.file.ends_with("/string")
}

/// The type that the function which calls `operator new` shows. `name` is its plain name.
fn made_by(evidence: &dyn TypeEvidence, at: usize, name: &str) -> Option<String> {
    if name.starts_with("std::basic_string<char,") {
        return Some("std::string".to_owned());
    }
    // Without lines, the allocation may be that of a constructor which was inlined.
    let frame = &evidence.frames()[at];
    if frame.file.is_empty() || at == 0 {
        return None;
    }
    if is_in_library(frame) {
        let arguments = arguments_of(name.trim_start_matches("std::"), "make_unique")?;
        return Some(as_written(arguments[0]).replace(" []", "[]"));
    }
    // In a template, the source may name a parameter.
    let is_template = name.split('(').next()?.contains('<');
    if is_template {
        return None;
    }
    type_after_new(&evidence.source_text(at)?)
}

fn type_after_new(source: &str) -> Option<String> {
    let found = NEW.captures(source)?.get(1)?;
    let mut name = found.as_str().trim().to_owned();
    let mut rest = &source[found.end()..];
    if rest.starts_with('<') {
        let last_argument = *type_arguments(rest).last()?;
        let after_last = rest.find(last_argument)? + last_argument.len();
        name = format!("{name}<{}>", type_arguments(rest).join(", "));
        rest = rest[after_last..].trim_start().strip_prefix('>')?;
    }
    let after_stars = rest.trim_start_matches(['*', ' ']);
    name.extend(rest[..rest.len() - after_stars.len()].matches('*'));
    match after_stars.chars().next()? {
        '[' => Some(name + "[]"),
        '(' | '{' | ';' | ')' | ',' | '}' if name != "auto" => Some(name),
        _ => None,
    }
}

/// Without the arguments that nobody writes.
fn as_written(name: &str) -> String {
    let mut name = VERSIONS.replace_all(name, "").replace(" >", ">");
    for default in [
        ", std::allocator<",
        ", std::char_traits<",
        ", std::default_delete<",
    ] {
        while let Some(start) = name.find(default)
            && let Some(&argument) = type_arguments(&name[start..]).first()
            && name[start + default.len()..].starts_with(&format!("{argument}>"))
        {
            let end = start + default.len() + argument.len() + 1;
            name.replace_range(start..end, "");
        }
    }
    name.replace("std::basic_string<char>", "std::string")
}
