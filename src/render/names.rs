//! Shorter forms of function names and paths.

/// The start of the frame that names the type of a wasm-gc object.
const NEW_OBJECT: &str = "new ";

/// The name without its type arguments and parameters: `Vec<T>::push(int)` gives `Vec::push`.
pub fn without_arguments(name: &str) -> String {
    if is_made_up(name) {
        return name.to_owned();
    }
    let name = name.replace("(anonymous namespace)::", "");
    let name = without_trait(&name).unwrap_or(name);
    let name = without_brackets(&name);
    without_return_type(name.trim_end_matches(" const")).to_owned()
}

/// Whether it is one of our own names for a frame, whose brackets are no arguments.
fn is_made_up(name: &str) -> bool {
    name.starts_with('[') || name.starts_with("wasm-function[") || name.starts_with(NEW_OBJECT)
}

/// `<Type as Trait>::method` gives `Type::method`, since the type says most.
fn without_trait(name: &str) -> Option<String> {
    let (implementation, method) = split_at_closing(name.strip_prefix('<')?)?;
    // Python's `<module>` and `<lambda>` are whole names.
    if method.is_empty() {
        return None;
    }
    let own_type = implementation.split(" as ").next().unwrap_or_default();
    Some(format!("{own_type}{method}"))
}

/// Leaves out each bracket that holds arguments, with all that is inside it.
fn without_brackets(name: &str) -> String {
    let mut kept = String::new();
    let mut rest = name;
    while let Some(character) = rest.chars().next() {
        let after = &rest[character.len_utf8()..];
        if !opens_arguments(character, &kept) {
            kept.push(character);
            rest = after;
            continue;
        }
        let Some((_, outside)) = split_at_closing(after) else {
            // Looking for the end of each later bracket too would take quadratic time.
            kept.push_str(rest);
            break;
        };
        // Rust writes `parse::<T>`.
        kept.truncate(kept.trim_end_matches("::").len());
        rest = outside;
    }
    kept
}

/// `before` is what has been kept of the name up to the character.
fn opens_arguments(character: char, before: &str) -> bool {
    // Go writes a method as `package.(*Type).Method`.
    matches!(character, '<' | '(' | '[')
        && !before.is_empty()
        && !before.ends_with('.')
        && !is_part_of_operator(character, before)
}

/// Whether a bracket belongs to a C++ name such as `operator<<` or `operator new[]`.
fn is_part_of_operator(bracket: char, before: &str) -> bool {
    let stem = before.strip_suffix('<').unwrap_or(before);
    let stem = stem.strip_suffix(' ').unwrap_or(stem);
    stem.ends_with("operator") || (bracket == '[' && before.ends_with("operator new"))
}

/// What stands before a space is a C++ return type, unless the space is in an operator's name.
fn without_return_type(name: &str) -> &str {
    let operator_start = name.find("operator").unwrap_or(name.len());
    match name[..operator_start].rfind(' ') {
        Some(space) => &name[space + 1..],
        None => name,
    }
}

/// Splits the text after an opening bracket into what is inside and what follows the closing one.
fn split_at_closing(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    for (position, character) in text.char_indices() {
        match character {
            '<' | '(' | '[' => depth += 1,
            // The arrow of `fn() -> T` closes nothing.
            '>' if text[..position].ends_with('-') => {}
            '>' | ')' | ']' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return Some((&text[..position], &text[position + 1..]));
        }
    }
    None
}

/// The last two parts of the name: `alloc::vec::Vec<T>::push` gives `Vec::push`.
pub fn short(name: &str) -> String {
    if let Some(object_type) = name.strip_prefix(NEW_OBJECT) {
        // A type without a name is spelled out in parentheses.
        if object_type.starts_with('(') {
            return name.to_owned();
        }
        return format!("{NEW_OBJECT}{}", short(object_type));
    }
    let name = without_arguments(name).replace("std::__2::", "std::");
    let parts: Vec<_> = name.split("::").collect();
    // `{closure}` says nothing, so one more part is kept before it.
    let is_closure = parts.last().is_some_and(|last| last.starts_with('{'));
    let kept_parts = if is_closure { 3 } else { 2 };
    let tail = parts[parts.len().saturating_sub(kept_parts)..].join("::");
    // Go and MoonBit start a name with the path of its package.
    match tail.rsplit_once('/') {
        Some((_, last)) if !last.is_empty() => last.to_owned(),
        _ => tail,
    }
}

/// The last `parts` parts of a path, which must be one or more.
pub fn path_tail(path: &str, parts: usize) -> &str {
    match path.rmatch_indices(['/', '\\']).nth(parts - 1) {
        Some((slash, _)) => &path[slash + 1..],
        None => path,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_name_keeps_the_type_and_the_method() {
        for (name, short) in [
            ("alloc::vec::Vec<T,A>::push", "Vec::push"),
            (
                "<alloc::string::String as core::clone::Clone>::clone",
                "String::clone",
            ),
            (
                "<alloc::vec::Vec<u8>>::with_capacity::<fn() -> u8>",
                "Vec::with_capacity",
            ),
            ("alloc::slice::<impl [T]>::to_vec", "slice::to_vec"),
            ("app::parse::{{closure}}", "app::parse::{{closure}}"),
            (
                "void std::__2::vector<int, std::__2::allocator<int>>\
                 ::push_back[abi:ne190107](int&&) const",
                "vector::push_back",
            ),
            ("operator new[](unsigned long)", "operator new[]"),
            (
                "std::__2::map<int, int>::operator[](int const&)",
                "map::operator[]",
            ),
            (
                "demo/lab/kinds::Stack::push[(String, Double?)]",
                "Stack::push",
            ),
            ("example.com/app/store.(*DB).Get", "store.(*DB).Get"),
            ("strdup", "strdup"),
            ("std::operator<<(std::ostream&, int)", "std::operator<<"),
        ] {
            assert_eq!(super::short(name), short);
        }
    }

    #[test]
    fn a_name_of_a_million_characters_is_no_trouble() {
        for name in ["a", "a(", "<"].map(|part| part.repeat(1 << 20)) {
            assert!(super::without_arguments(&name) == name);
        }
    }
}
