//! How much a diagnostic matters.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    /// The figures may be wrong. It is shown as a warning, and `check` refuses the profile.
    Incomplete,
    /// The figures are right, but the user could draw a wrong conclusion or lose something.
    Warning,
    /// Background that helps in reading the figures.
    Note,
}
