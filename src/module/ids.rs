//! How the functions and the instructions of the user's module are referred to.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A function of the original module. Imported functions are numbered before defined ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FunctionIndex(pub u32);

impl FunctionIndex {
    /// The function at a position in a list of all functions.
    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// The position in a list of all functions.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for FunctionIndex {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A place in the original core module, in bytes from its start.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct OriginalOffset(pub u32);

impl OriginalOffset {
    /// The position in the module's bytes.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// A later offset, or the largest that there is.
    pub fn plus(self, bytes: u32) -> Self {
        Self(self.0.saturating_add(bytes))
    }

    /// An earlier offset, or zero.
    pub fn minus(self, bytes: u32) -> Self {
        Self(self.0.saturating_sub(bytes))
    }

    /// The distance from `earlier`, which must not be the later of the two.
    pub fn bytes_after(self, earlier: Self) -> u32 {
        self.0 - earlier.0
    }
}

/// Where the locals and the instructions of a function lie, after its length prefix.
#[derive(Clone, Copy, Debug)]
pub struct BodyRange {
    pub start: OriginalOffset,
    /// One past the last byte.
    pub end: OriginalOffset,
}

impl BodyRange {
    pub fn contains(self, offset: OriginalOffset) -> bool {
        (self.start..self.end).contains(&offset)
    }

    pub fn byte_count(self) -> u32 {
        self.end.bytes_after(self.start)
    }
}

/// The position of a core module among those of its binary that may be profiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct ModuleNumber(pub u32);

impl ModuleNumber {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
