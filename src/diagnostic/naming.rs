//! What the user is told about the names and the lines of frames.

use std::fmt::{Display, Formatter, Result};

use serde::{Deserialize, Serialize};

use super::severity::Severity;

/// How many groups of merged functions are listed, and how many names of each.
const MOST_LISTED: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Naming {
    SectionDamaged,
    /// `files` of split DWARF that the module names were not found, or are another build's.
    SplitDwarfMissing {
        first_file: String,
        files: usize,
    },
    /// The functions of each group have one body in the module.
    FunctionsMerged {
        groups: Vec<Vec<String>>,
    },
}

impl Naming {
    pub(super) fn severity(&self) -> Severity {
        Severity::Note
    }

    pub(super) fn explains_missing_lines(&self) -> bool {
        matches!(self, Self::SplitDwarfMissing { .. })
    }
}

impl Display for Naming {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::SectionDamaged => {
                f.write_str("the name section is damaged; build the module again")
            }
            Self::SplitDwarfMissing { first_file, files } => {
                write!(f, "the split DWARF in {first_file}")?;
                if *files > 1 {
                    write!(f, " and {} more", files - 1)?;
                }
                f.write_str(
                    " is missing or of another build, so inlined functions are not shown; put \
                     this build's .dwo files or its .dwp file beside the module",
                )
            }
            Self::FunctionsMerged { groups } => {
                let groups: Vec<_> = groups.iter().map(|names| list(names, " = ")).collect();
                write!(
                    f,
                    "the build merged functions that have the same code ({}), so one may be shown \
                     with the blocks of another",
                    list(&groups, "; ")
                )
            }
        }
    }
}

/// The first few items, and the number of the rest.
fn list(items: &[String], separator: &str) -> String {
    let listed = items[..items.len().min(MOST_LISTED)].join(separator);
    match items.len().saturating_sub(MOST_LISTED) {
        0 => listed,
        rest => format!("{listed}{separator}{rest} more"),
    }
}
