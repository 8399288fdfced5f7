//! What the user is told about the check of a guest's stores.

use std::fmt::{Display, Formatter, Result};

use serde::{Deserialize, Serialize};

use super::severity::Severity;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verification {
    StrayStores { count: u64 },
}

impl Verification {
    pub(super) fn severity(&self) -> Severity {
        Severity::Incomplete
    }
}

impl Display for Verification {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::StrayStores { count } => {
                write!(
                    f,
                    "{count} stores went to heap memory that is in no live block"
                )
            }
        }
    }
}
