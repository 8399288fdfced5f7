//! A frame with its names looked up.

use crate::profile::{Line, Profile};

/// A place in the source. An empty file and a line of zero are not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place<'a> {
    pub function: &'a str,
    pub file: &'a str,
    pub line: u32,
}

/// The site of a sample that has no frames.
pub const NO_STACK: Place = Place::named("[no stack]");

impl<'a> Place<'a> {
    /// A place with a name alone.
    pub const fn named(function: &'a str) -> Self {
        Self {
            function,
            file: "",
            line: 0,
        }
    }
}

impl Profile {
    pub fn place(&self, frame: Line) -> Place<'_> {
        let function = self.function(frame.function);
        Place {
            function: &function.name,
            file: &function.file,
            line: frame.line,
        }
    }
}
