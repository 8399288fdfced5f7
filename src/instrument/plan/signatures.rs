//! The nodes that stand between an indirect call and the functions that it may reach.

use rustc_hash::FxHashMap;
use walrus::{ModuleTypes, TypeId, ValType};

use super::node::NodeId;

/// A node for each group of function types that an indirect call cannot tell apart.
pub struct Signatures {
    nodes: FxHashMap<TypeId, NodeId>,
    count: usize,
}

/// A function type with `None` for each reference. All references count as one type, since a call
/// may reach a function whose type is a subtype.
#[derive(PartialEq, Eq, Hash)]
struct ErasedType {
    params: Vec<Option<ValType>>,
    results: Vec<Option<ValType>>,
}

impl Signatures {
    /// Numbers the nodes from just after the functions'.
    pub fn new(types: &ModuleTypes, function_count: usize) -> Self {
        let mut by_erased_type = FxHashMap::default();
        let mut nodes = FxHashMap::default();
        for ty in types.iter().filter(|ty| ty.is_function()) {
            let erased = ErasedType {
                params: erase_references(ty.params()),
                results: erase_references(ty.results()),
            };
            let unused = NodeId::from_index(function_count + by_erased_type.len());
            nodes.insert(ty.id(), *by_erased_type.entry(erased).or_insert(unused));
        }
        Self {
            nodes,
            count: by_erased_type.len(),
        }
    }

    pub fn node(&self, ty: TypeId) -> NodeId {
        self.nodes[&ty]
    }

    pub fn count(&self) -> usize {
        self.count
    }
}

fn erase_references(types: &[ValType]) -> Vec<Option<ValType>> {
    let erase = |&ty| match ty {
        ValType::Ref(_) => None,
        other => Some(other),
    };
    types.iter().map(erase).collect()
}
