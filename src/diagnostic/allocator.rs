//! What the user is told when a part of the allocator may not be seen.

use std::fmt::{Display, Formatter, Result};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

/// A reason to think that allocations or frees are missing from the figures, and what to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AllocatorDoubt {
    pub doubt: Doubt,
    /// The step that keeps the allocator whole. It completes "For exact figures, ".
    pub remedy: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Doubt {
    // Known before a run.
    /// Functions were taken for their shape or their exports' names, and failed a trial.
    Unproved,
    SizeUnsure,
    WhollyInlined,

    // Seen in a run.
    /// `first` is the function whose copy ran first, and `others` is how many more did.
    CopiesRan {
        first: String,
        others: usize,
    },
    UnknownFrees {
        count: u64,
    },
    AddressesReused {
        count: u64,
    },
    GrewElsewhere {
        bytes: u64,
    },
}

impl Display for AllocatorDoubt {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}. For exact figures, {}", self.doubt, self.remedy)
    }
}

impl Display for Doubt {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Unproved => f.write_str(
                "the functions that were taken for the allocator did not act as one when they \
                 were tried out, so any figure may be wrong",
            ),
            Self::SizeUnsure => f.write_str(
                "the size that the allocator is asked for could not be told for sure, so bytes \
                 may be wrong",
            ),
            Self::WhollyInlined => f.write_str(
                "the program's allocator is inlined wherever it is used, so its blocks are \
                 missing from the figures",
            ),
            Self::CopiesRan { first, others } => {
                write!(f, "a part of the allocator is inlined into {first}")?;
                match others {
                    0 => {}
                    1 => f.write_str(" and 1 other function")?,
                    _ => write!(f, " and {others} other functions")?,
                }
                f.write_str(
                    ", so what is allocated, resized or freed there is missing or miscounted",
                )
            }
            Self::UnknownFrees { count } => write!(
                f,
                "{} of a block that was not seen to be allocated, so the guest frees what it \
                 should not (memprofile leaks shows where), or a part of the allocator is inlined",
                counted(*count, "there was a free", "frees")
            ),
            Self::AddressesReused { count } => write!(
                f,
                "{} handed out again without a free that was seen, so live and peak figures are \
                 too high",
                match count {
                    1 => "a block was".to_owned(),
                    _ => format!("{count} blocks were"),
                }
            ),
            Self::GrewElsewhere { bytes } => write!(
                f,
                "memory grew by {} outside the allocator that was found, so the blocks of \
                 another are missing from the figures (--memory-grow shows where it grew)",
                ByteSize(*bytes)
            ),
        }
    }
}

fn counted(count: u64, one: &str, many: &str) -> String {
    match count {
        1 => one.to_owned(),
        _ => format!("there were {count} {many}"),
    }
}
