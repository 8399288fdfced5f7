//! A frame of a stack, and the names of the frames that memprofile makes up.

use std::borrow::Cow;

use crate::toolchain::TableFrame;

/// The name of the frame that stands for a component's WASI adapter.
pub const ADAPTER: &str = "[WASI preview 1 adapter]";
/// Ends the name of a nameless function that only passes a size on to the allocator.
pub const WRAPPER_SUFFIX: &str = " (allocator wrapper)";
/// Starts the name of a function that has only its index.
pub const NAMELESS_PREFIX: &str = "wasm-function[";
/// The name of the frame for a library's inlined code, where only its line is known.
pub const INLINED_CODE: &str = "[inlined]";
/// Ends the symbol of a function that is not the user's, though its name and file may not show it.
/// A derived method is one.
///
/// A *tag* keeps in a profile what only the module could tell. It is no part of the readable name,
/// by which diffs and budgets match.
pub const LIBRARY_TAG: &str = " [library]";
/// The tag of an exported function that only allocates for its callers.
pub const WRAPPER_TAG: &str = " [allocator wrapper]";
/// The tag of a function in the user's own JavaScript.
pub const SCRIPT_TAG: &str = " [JavaScript]";
/// The tag of a JavaScript function in a package, or in generated glue.
pub const SCRIPT_LIBRARY_TAG: &str = " [JavaScript library]";
/// The tag of a function that looks like the user's, but that gives way to their JavaScript: one
/// in a package, or one without a name.
pub const PACKAGE_TAG: &str = " [package]";
/// The tag of an interpreter's own function, where it works for a frame of the interpreted program.
pub const INTERPRETER_TAG: &str = " [interpreter]";
pub const TAGS: [&str; 6] = [
    INTERPRETER_TAG,
    LIBRARY_TAG,
    WRAPPER_TAG,
    SCRIPT_TAG,
    SCRIPT_LIBRARY_TAG,
    PACKAGE_TAG,
];
/// Starts the name of the frame that gives a wasm-gc object's type.
pub const OBJECT_PREFIX: &str = "new ";

/// A function, and a place in its source.
#[derive(Clone, Debug, Default)]
pub struct Frame<'a> {
    /// The function's name as the module has it, mangled or not.
    pub symbol: Cow<'a, str>,
    /// Empty if it is not known.
    pub file: &'a str,
    /// Counted from one. Zero if it is not known.
    pub line: u32,
}

impl Frame<'_> {
    /// Gives the frame [`PACKAGE_TAG`]. A tag that it has already tells more.
    pub fn tag_as_packaged(&mut self) {
        let has_tag = TAGS.iter().any(|tag| self.symbol.ends_with(tag));
        if !has_tag && !self.symbol.ends_with(WRAPPER_SUFFIX) {
            self.symbol.to_mut().push_str(PACKAGE_TAG);
        }
    }

    /// Gives the frame [`INTERPRETER_TAG`], in place of any other.
    pub fn tag_as_interpreters(&mut self) {
        let untagged = TAGS.iter().find_map(|tag| self.symbol.strip_suffix(tag));
        self.symbol = format!("{}{INTERPRETER_TAG}", untagged.unwrap_or(&self.symbol)).into();
    }

    /// A frame with no file and no line.
    pub(super) fn with_name_only(name: String) -> Self {
        Self {
            symbol: name.into(),
            ..Self::default()
        }
    }
}

impl<'a> From<TableFrame<'a>> for Frame<'a> {
    fn from(frame: TableFrame<'a>) -> Self {
        Self {
            symbol: frame.function.into(),
            file: frame.file,
            line: frame.line,
        }
    }
}
