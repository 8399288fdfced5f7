//! Shorter forms of function names and paths.

/// The name with its type arguments and parameters left out: `Vec<T>::push(int)` gives `Vec::push`.
pub fn without_arguments(name: &str) -> String {
    // These are our own names for frames.
    if name.starts_with('[') || name.starts_with("wasm-function[") || name.starts_with("new ") {
        return name.to_owned();
    }
    let name = name.replace("(anonymous namespace)::", "");
    // In `<Type as Trait>::method` the type says most.
    let name = match name.strip_prefix('<').and_then(split_at_closing) {
        Some((implementation, rest)) => format!(
            "{}{rest}",
            implementation.split(" as ").next().unwrap_or_default()
        ),
        None => name,
    };
    let (mut kept, mut rest) = (String::new(), name.as_str());
    while let Some(character) = rest.chars().next() {
        let after = &rest[character.len_utf8()..];
        let is_operator = || {
            let stem = kept.strip_suffix('<').unwrap_or(&kept);
            stem.strip_suffix(' ').unwrap_or(stem).ends_with("operator")
                || kept.ends_with("operator new") && character == '['
        };
        // Go writes a method as `package.(*Type).Method`.
        let opens = matches!(character, '<' | '(' | '[')
            && !is_operator()
            && !kept.is_empty()
            && !kept.ends_with('.');
        if !opens {
            kept.push(character);
            rest = after;
        } else if let Some((_, outside)) = split_at_closing(after) {
            kept.truncate(kept.trim_end_matches("::").len());
            rest = outside;
        } else {
            // Looking for the end of each later bracket too would take quadratic time.
            kept.push_str(std::mem::take(&mut rest));
        }
    }
    let kept = kept.trim_end_matches(" const");
    // What is left before a space is a C++ return type.
    let start = kept
        .find("operator")
        .map_or(kept, |at| &kept[..at])
        .rfind(' ')
        .map_or(0, |space| space + 1);
    kept[start..].to_owned()
}

/// Splits the text after an opening bracket into what is inside and what follows the closing one.
fn split_at_closing(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let end = text.char_indices().find(|&(position, character)| {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' if text[..position].ends_with('-') => {}
            '>' | ')' | ']' => depth -= 1,
            _ => {}
        }
        depth == 0
    })?;
    Some((&text[..end.0], &text[end.0 + 1..]))
}

/// The last two parts of the name: `alloc::vec::Vec<T>::push` gives `Vec::push`.
pub fn short(name: &str) -> String {
    if let Some(object_type) = name.strip_prefix("new ") {
        return format!(
            "new {}",
            if object_type.starts_with('(') {
                object_type.to_owned()
            } else {
                short(object_type)
            }
        );
    }
    let name = without_arguments(name).replace("std::__2::", "std::");
    let parts: Vec<_> = name.split("::").collect();
    let closures = parts
        .iter()
        .rev()
        .take_while(|part| part.starts_with('{'))
        .count();
    let tail = parts[parts.len().saturating_sub(2 + closures.min(1))..].join("::");
    tail.rsplit('/')
        .next()
        .filter(|last| !last.is_empty())
        .unwrap_or(&tail)
        .to_owned()
}

pub fn path_tail(path: &str, parts: usize) -> &str {
    path.rmatch_indices(['/', '\\'])
        .nth(parts - 1)
        .map_or(path, |(slash, _)| &path[slash + 1..])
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
                "void std::__2::vector<int, std::__2::allocator<int>>::push_back[abi:ne190107](int&&) const",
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
