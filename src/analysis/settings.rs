//! How the user wants sites chosen, grouped and ranked.

use super::holding::Derived;
use crate::profile::attribution::Rules;
use crate::profile::{INSTANCE_LABEL, MODULE_LABEL, PHASE_LABEL, THREAD_LABEL, TYPE_LABEL};

/// What one row of a ranking stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Grouping {
    #[default]
    Line,
    Function,
    Stack,
    Caller,
    Type,
    Package,
    Test,
    Phase,
    Module,
    Instance,
    Thread,
}

impl Grouping {
    /// The key of the label whose values are the rows. Gives nothing where no label has them.
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Line
            | Self::Function
            | Self::Stack
            | Self::Caller
            | Self::Package
            | Self::Test => None,
            Self::Type => Some(TYPE_LABEL),
            Self::Phase => Some(PHASE_LABEL),
            Self::Module => Some(MODULE_LABEL),
            Self::Instance => Some(INSTANCE_LABEL),
            Self::Thread => Some(THREAD_LABEL),
        }
    }

    /// Whether a row is a name alone, and no place in the code.
    pub fn has_names_as_rows(self) -> bool {
        self.label().is_some() || matches!(self, Self::Package | Self::Test)
    }
}

#[derive(Clone, Debug, Default)]
pub struct ViewSettings {
    pub rules: Rules,
    /// The metric to rank by, as a word or a sample type's name. Absent for the usual one.
    pub sort: Option<String>,
    pub by: Grouping,
}

impl ViewSettings {
    /// Present if the figure to rank by is no sample type.
    pub fn derived_sort(&self) -> Option<Derived> {
        Derived::named(self.sort.as_deref()?)
    }

    /// A copy with another grouping.
    pub fn grouped_by(&self, by: Grouping) -> Self {
        Self { by, ..self.clone() }
    }

    /// A copy that ranks by another metric.
    pub fn sorted_by(&self, metric: &str) -> Self {
        Self {
            sort: Some(metric.to_owned()),
            ..self.clone()
        }
    }
}
