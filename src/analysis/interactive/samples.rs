//! A profile's samples, as a report keeps them.

use super::call_tree::{CallTree, NodeId, StackMapper, TreeFunctionId};
use crate::profile::attribution::{Attribution, Charge};
use crate::profile::{LabelSetId, SampleType};

/// The samples that pass the filters. Each list has an entry for every one, since columns are
/// several times smaller in a file than rows.
#[derive(Default)]
pub struct SampleColumns {
    pub nodes: Vec<NodeId>,
    /// The one library function that stays on the stack when the others are hidden.
    pub leaves: Vec<Option<TreeFunctionId>>,
    pub labels: Vec<LabelSetId>,
    /// A list for each of the report's sample types.
    pub values: Vec<Vec<i64>>,
}

impl SampleColumns {
    /// Also adds the samples' stacks to `tree`.
    pub(super) fn new<'a>(
        attribution: &Attribution<'a>,
        types: &[SampleType],
        tree: &mut CallTree<'a>,
    ) -> Self {
        let profile = attribution.profile;
        let positions: Vec<_> = types
            .iter()
            .filter_map(|sample_type| profile.type_index(&sample_type.name))
            .collect();
        let mut mapper = StackMapper::new(tree, attribution);
        let mut columns = Self {
            values: vec![Vec::new(); positions.len()],
            ..Self::default()
        };
        for (stack, charge, values) in attribution.samples() {
            columns.nodes.push(mapper.node(stack));
            columns.leaves.push(leaf(&charge, &mut mapper));
            columns.labels.push(charge.labels);
            for (column, &position) in columns.values.iter_mut().zip(&positions) {
                column.push(values[position]);
            }
        }
        columns
    }
}

/// What the user's code called, or the site itself on a stack that is all library code.
fn leaf(charge: &Charge, mapper: &mut StackMapper) -> Option<TreeFunctionId> {
    match charge.site {
        None => Some(mapper.no_stack()),
        Some(_) if charge.is_own() => Some(mapper.function(charge.via?)),
        Some(site) => Some(mapper.function(site.function)),
    }
}
