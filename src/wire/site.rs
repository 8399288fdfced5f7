//! How the log and a recording refer to call sites.

use serde::{Deserialize, Serialize};

/// The position of a call site in its module's table of sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SiteId(pub u32);

impl SiteId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Tells apart the scripts that callers lie in. Their host chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScriptId(pub u64);

/// What a site's offset points to. A recording stores these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SiteKind {
    Call = 0,
    AllocatorCall = 1,
    /// A place that a walk of the guest's own stack found. The offset is that of the function's
    /// body plus a number that the toolchain's own tables explain.
    Walked = 2,
    /// Marks where a stack was cut.
    Cut = 3,
    /// Stands for the adapter that gives a component WASI preview 1.
    Adapter = 4,
}

impl SiteKind {
    pub fn from_number(number: u32) -> Option<Self> {
        let all = [
            Self::Call,
            Self::AllocatorCall,
            Self::Walked,
            Self::Cut,
            Self::Adapter,
        ];
        all.into_iter().find(|&kind| kind as u32 == number)
    }
}
