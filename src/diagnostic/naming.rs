//! What the user is told about the names and the lines of frames.

use std::fmt::{Display, Formatter, Result};

use serde::{Deserialize, Serialize};

use super::severity::Severity;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Naming {
    SectionDamaged,
}

impl Naming {
    pub(super) fn severity(&self) -> Severity {
        Severity::Note
    }

    pub(super) fn explains_missing_lines(&self) -> bool {
        false
    }
}

impl Display for Naming {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::SectionDamaged => {
                f.write_str("the name section is damaged; build the module again")
            }
        }
    }
}
