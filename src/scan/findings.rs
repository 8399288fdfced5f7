//! The results of a scan.

use std::collections::BTreeMap;

use super::ids::RootId;
use super::paths::PathStep;
use crate::profile::{LeakClass, SampleId};
use crate::record::Amount;

pub struct Findings {
    pub groups: BTreeMap<GroupKey, Group>,
    /// One for each root, at the position of its id.
    pub roots: Vec<RootFindings>,
    /// False if the scan was stopped before its end.
    pub is_complete: bool,
}

/// What the blocks of a group have in common. A profile lists its groups in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKey {
    pub owner: SampleId,
    pub class: LeakClass,
}

/// The blocks of one owner that are in one class.
#[derive(Default)]
pub struct Group {
    pub amount: Amount,
    /// Every root that reaches at least one of the blocks.
    pub holders: Vec<RootId>,
}

#[derive(Default)]
pub struct RootFindings {
    pub name: String,
    /// The blocks that no other root reaches.
    pub retained: Amount,
    /// All the blocks that the root reaches.
    pub reached: Amount,
    /// Empty unless the root is among those that reach most.
    pub paths: Vec<PathStep>,
}
