//! The terms and the helpers for telling what an allocation is of.

/// A frame on the way to the allocator.
pub struct AllocatingFrame<'a> {
    /// Readable.
    pub name: &'a str,
    pub symbol: &'a str,
    /// Empty if it is not known.
    pub file: &'a str,
}

/// What is known of one stack's allocations. A size is no evidence, since many types share one.
pub trait TypeEvidence {
    /// Innermost first, up to the first of the user's or a little further.
    fn frames(&self) -> &[AllocatingFrame<'_>];

    /// The name of the type that the runtime was asked for.
    fn runtime_type(&self) -> Option<&str>;

    /// The name that DWARF gives the function of a frame, which has its type arguments.
    fn declared_name(&self, frame: usize) -> Option<String>;

    /// The name of the type that DWARF gives a parameter or a variable of a frame's function.
    fn variable_type(&self, frame: usize, variable: &str) -> Option<String>;

    /// The source of a frame, from the column of its call to the end of that line.
    fn source_text(&self, frame: usize) -> Option<String>;
}

/// What stands between the first opening bracket and its partner, split at its own commas.
/// `new<(A, B), C>` gives `(A, B)` and `C`.
pub fn type_arguments(text: &str) -> Vec<&str> {
    let mut arguments = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (position, character) in text.char_indices() {
        let mut ends_argument = false;
        match character {
            '<' | '(' | '[' | '{' => {
                depth += 1;
                if depth == 1 {
                    start = position + 1;
                }
            }
            // The arrow of `fn() -> T` closes nothing.
            '>' if text[..position].ends_with('-') => {}
            '>' | ')' | ']' | '}' => {
                depth -= 1;
                ends_argument = depth == 0;
            }
            ',' => ends_argument = depth == 1,
            _ => {}
        }
        if ends_argument {
            arguments.push(text[start..position].trim());
            start = position + 1;
            if depth == 0 {
                return arguments;
            }
        }
    }
    Vec::new()
}

/// The type arguments of `generic`, if the text starts with that.
pub fn arguments_of<'a>(text: &'a str, generic: &str) -> Option<Vec<&'a str>> {
    let rest = text.strip_prefix(generic)?;
    let arguments = type_arguments(rest);
    (rest.starts_with(['<', '(', '[']) && !arguments.is_empty()).then_some(arguments)
}
