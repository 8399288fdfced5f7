//! Who may call whom.
//!
//! There are three kinds of node, numbered in this order:
//!
//! | Node        | Leads to                                                                   |
//! | ----------- | -------------------------------------------------------------------------- |
//! | A function  | Its callees, and the signatures of its indirect calls. An import: the host |
//! | A signature | Each function of that signature whose address is taken                     |
//! | The host    | The functions that it may call while the guest is calling it               |
//!
//! With a node for each signature, the edges grow with the sum of the indirect calls and their
//! targets, and not with the product.

use std::collections::BTreeMap;

use rayon::prelude::*;
use walrus::{
    ConstExpr, ConstOp, ElementItems, ExportItem, FunctionId, FunctionKind, GlobalKind, Module,
    Table,
};

use super::body::Body;
use super::growing_import;
use super::node::{Edges, NodeId, NodeMap, NodeSet};
use super::outline::Outlines;
use super::signatures::Signatures;
use crate::instrument::options::Embedding;
use crate::module::FunctionIndex;
use crate::toolchain::{self, Role};

/// The export that a component's host calls to get room for a value that it passes in.
pub const COMPONENT_REALLOC: &str = "cabi_realloc";

pub struct CallGraph {
    /// Walrus's id for each function.
    pub ids: NodeMap<FunctionId>,
    /// A summary of each function. An import's is empty.
    pub bodies: NodeMap<Body>,
    pub callees: Edges,
    /// The import that does what `memory.grow` does.
    pub growing_import: Option<FunctionId>,
    /// The functions that can be entered other than by a direct call.
    pub(super) entries: NodeSet,
    /// The functions that a host of the user's can call through a table, and so perhaps without the
    /// wrapper that an export gets.
    pub in_hosts_table: NodeSet,
}

impl CallGraph {
    /// Changes the module only by dropping positions, as [`Body::scan`] does.
    pub fn new(module: &mut Module, outlines: &Outlines, embedding: Embedding) -> Self {
        let ids: NodeMap<_> = module.funcs.iter().map(|function| function.id()).collect();
        let signatures = Signatures::new(&module.types, ids.len());
        let bodies = scan_bodies(module, outlines, ids.len(), &signatures);
        let address_taken = address_taken_functions(module, &bodies);

        let mut entries = address_taken.clone();
        entries.extend(exported_functions(module));
        entries.extend(module.start.map(NodeId::from));

        let host = NodeId::from_index(ids.len() + signatures.count());
        let mut graph = Self {
            growing_import: growing_import::find(module, &bodies, embedding),
            ids,
            bodies,
            callees: Edges::with_defaults(host.index() + 1),
            entries,
            in_hosts_table: NodeSet::default(),
        };
        graph.mark_callers_of_growing_import();
        graph.link_calls();
        graph.link_signatures(module, &signatures, &address_taken);
        graph.link_host(module, host, embedding);
        if embedding.is_hosted() && shares_a_table(module) {
            graph.link_signatures_to_host(host);
            graph.in_hosts_table = address_taken;
        }
        graph.remove_repeated_edges();
        graph
    }

    /// The nodes that can be called while no function of the allocator is running. The allocator's
    /// outermost functions are among them.
    pub fn reachable_outside(&self, allocator: &BTreeMap<FunctionIndex, Role>) -> NodeSet {
        let allocator: NodeSet = allocator.keys().copied().map(NodeId::from).collect();
        self.callees
            .reach_through(self.entries.iter(), |node| !allocator.contains(node))
    }

    pub(super) fn is_function(&self, node: NodeId) -> bool {
        node.index() < self.ids.len()
    }

    /// The nodes of the signatures and of the host. Each stands for a choice among its callees.
    pub(super) fn indirect_nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        (self.ids.len()..self.callees.len()).map(NodeId::from_index)
    }

    fn mark_callers_of_growing_import(&mut self) {
        let Some(import) = self.growing_import else {
            return;
        };
        for function in self.bodies.nodes() {
            let body = &mut self.bodies[function];
            body.grows_memory |= body.has_call_to(import.into());
        }
    }

    fn link_calls(&mut self) {
        for (function, body) in self.bodies.iter() {
            self.callees[function].extend(body.calls.iter().map(|call| call.target));
        }
    }

    fn link_signatures(&mut self, module: &Module, signatures: &Signatures, targets: &NodeSet) {
        for function in targets.iter() {
            let ty = module.funcs.get(self.ids[function]).ty();
            self.callees[signatures.node(ty)].push(function);
        }
    }

    /// Leads each import to the host, and the host to all that it may call back.
    fn link_host(&mut self, module: &Module, host: NodeId, embedding: Embedding) {
        for function in module.funcs.iter() {
            if let FunctionKind::Import(_) = function.kind {
                self.callees[function.id().into()].push(host);
            }
        }
        match embedding {
            Embedding::Alone => self.callees[host].extend(called_by_provided_imports(module)),
            Embedding::Component { .. } => {
                if let Ok(realloc) = module.exports.get_func(COMPONENT_REALLOC) {
                    self.callees[host].push(realloc.into());
                }
            }
            Embedding::Hosted(_) => self.callees[host].extend(self.entries.iter()),
        }
    }

    /// A host can put functions of its own into a table that it shares.
    fn link_signatures_to_host(&mut self, host: NodeId) {
        for signature in self.indirect_nodes().filter(|&node| node != host) {
            self.callees[signature].push(host);
        }
    }

    fn remove_repeated_edges(&mut self) {
        for node in self.callees.nodes() {
            self.callees[node].sort_unstable();
            self.callees[node].dedup();
        }
    }
}

fn scan_bodies(
    module: &mut Module,
    outlines: &Outlines,
    count: usize,
    signatures: &Signatures,
) -> NodeMap<Body> {
    let scanned: Vec<_> = module
        .funcs
        .par_iter_local_mut()
        .map(
            |(id, function)| match outlines.get(FunctionIndex::from_index(id.index())) {
                Some(outline) => (id, Body::of_outline(outline, &outlines.types, signatures)),
                None => (id, Body::scan(function, signatures)),
            },
        )
        .collect();
    let mut bodies = NodeMap::with_defaults(count);
    for (id, body) in scanned {
        bodies[id.into()] = body;
    }
    bodies
}

fn exported_functions(module: &Module) -> impl Iterator<Item = NodeId> {
    let exports = module.exports.iter();
    exports.filter_map(|export| match export.item {
        ExportItem::Function(id) => Some(id.into()),
        _ => None,
    })
}

fn shares_a_table(module: &Module) -> bool {
    shared_tables(module).next().is_some()
}

/// The tables that a host can reach.
pub fn shared_tables(module: &Module) -> impl Iterator<Item = &Table> {
    module.tables.iter().filter(|table| {
        let mut exports = module.exports.iter();
        let is_exported =
            exports.any(|it| matches!(it.item, ExportItem::Table(id) if id == table.id()));
        is_exported || table.import.is_some()
    })
}

/// The functions that code, a table, a global or an element segment holds a reference to.
fn address_taken_functions(module: &Module, bodies: &NodeMap<Body>) -> NodeSet {
    let mut functions = NodeSet::default();
    for body in bodies.values() {
        functions.extend(body.references.iter().copied().map(NodeId::from));
    }
    for table in module.tables.iter() {
        if let Some(initial) = &table.init {
            add_references(&mut functions, initial);
        }
    }
    for global in module.globals.iter() {
        if let GlobalKind::Local(initial) = &global.kind {
            add_references(&mut functions, initial);
        }
    }
    for element in module.elements.iter() {
        match &element.items {
            ElementItems::Functions(items) => {
                functions.extend(items.iter().copied().map(NodeId::from));
            }
            ElementItems::Expressions(_, items) => {
                for item in items {
                    add_references(&mut functions, item);
                }
            }
        }
    }
    functions
}

fn add_references(functions: &mut NodeSet, expression: &ConstExpr) {
    match expression {
        ConstExpr::RefFunc(id) => {
            functions.insert((*id).into());
        }
        ConstExpr::Extended(operations) => {
            for operation in operations {
                if let ConstOp::RefFunc(id) = operation {
                    functions.insert((*id).into());
                }
            }
        }
        _ => {}
    }
}

/// The exports that memprofile's own imports call, for those imports that the module has.
fn called_by_provided_imports(module: &Module) -> impl Iterator<Item = NodeId> {
    toolchain::ALL
        .iter()
        .filter_map(|toolchain| toolchain.allocating_import())
        .filter(|call| {
            module
                .imports
                .find(call.import.module, call.import.name)
                .is_some()
        })
        .filter_map(|call| module.exports.get_func(call.export).ok())
        .map(NodeId::from)
}
