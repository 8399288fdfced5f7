//! What the user is told about the check of a guest's stores.

use std::fmt::{Display, Formatter, Result};

use serde::{Deserialize, Serialize};

use super::severity::Severity;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verification {
    /// Stores to the heap that lay in no live block.
    StrayStores {
        count: u64,
        heaviest: Vec<StraySite>,
    },
    Unverifiable(Unverifiable),
}

/// Why a check of stores cannot vouch for a profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unverifiable {
    CountsPages,
    /// `collector` is the subject of a sentence, such as "the engine's collector".
    Collected {
        collector: String,
    },
    NoLinearMemory,
    FreesUnseen,
    AllocatorGaveNothing,
    Threads,
}

/// A line of the user's that made stray stores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StraySite {
    pub count: u64,
    /// The line and its callers, innermost first.
    pub frames: Vec<StrayFrame>,
}

/// An empty file and a line of zero are not known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StrayFrame {
    pub function: String,
    pub file: String,
    pub line: u32,
}

impl Verification {
    pub(super) fn severity(&self) -> Severity {
        match self {
            Self::StrayStores { .. } => Severity::Incomplete,
            Self::Unverifiable(_) => Severity::Note,
        }
    }
}

impl Display for Verification {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::StrayStores { count, heaviest } => {
                let stores = if *count == 1 { "store" } else { "stores" };
                let sites: Vec<_> = heaviest.iter().map(StraySite::to_string).collect();
                write!(
                    f,
                    "--verify found {count} {stores} to heap memory in no live block: {}. Either \
                     allocations are missing, because an allocator was missed or inlined, or the \
                     guest writes to a freed block or past a block's end. If that code is sound, \
                     keep the allocator from being inlined, and name all of its functions, as in \
                     --allocator malloc=FUNCTION --allocator free=FUNCTION",
                    sites.join("; ")
                )
            }
            Self::Unverifiable(reason) => write!(f, "the profile is not verified: {reason}"),
        }
    }
}

impl Display for Unverifiable {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::CountsPages => {
                f.write_str("--memory-grow sees no blocks to check stores against")
            }
            Self::Collected { collector } => write!(
                f,
                "{collector} manages the heap, so there are no live blocks to check stores against"
            ),
            Self::Threads => {
                f.write_str("the stores of threads are not checked; verify a build without threads")
            }
            Self::NoLinearMemory => f.write_str("the module has no linear memory to store to"),
            Self::FreesUnseen => f.write_str(
                "no store was outside the blocks that were seen, but without frees a missed block \
                 can hide in a freed one. Name the free function with --allocator free=FUNCTION, \
                 beside the allocator's others",
            ),
            Self::AllocatorGaveNothing => f.write_str(
                "the functions that were taken for the allocator wrote to the heap, but gave out \
                 no block. Name the right ones with --allocator malloc=FUNCTION --allocator \
                 free=FUNCTION",
            ),
        }
    }
}

impl Display for StraySite {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}", self.count)?;
        for (position, frame) in self.frames.iter().enumerate() {
            let link = if position == 0 { "in" } else { "from" };
            write!(f, " {link} {frame}")?;
        }
        Ok(())
    }
}

impl Display for StrayFrame {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let function = &self.function;
        let file_name = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        match (file_name, self.line) {
            ("", _) => write!(f, "{function}"),
            (_, 0) => write!(f, "{function} ({file_name})"),
            (_, line) => write!(f, "{function} ({file_name}:{line})"),
        }
    }
}
