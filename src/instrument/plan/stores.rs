//! Decides which stores `--verify` checks, and against what.

use std::collections::BTreeSet;

use walrus::{FunctionId, Memory, MemoryId, Module, ValType};

use super::allocator_code::{self, AllocatorCode};
use super::call_graph::CallGraph;
use super::constants;
use super::memory_map::{MemoryMap, shared_heap};
use super::outline::Outlines;
use crate::diagnostic::{UnseenFrees, Unverifiable};
use crate::instrument::detect::{Allocator, Counted, Strategy};
use crate::instrument::options::Embedding;
use crate::module::{FunctionIndex, Layout};

/// A runtime that keeps a header in its blocks also lets an object grow into its block's padding.
const RUNTIME_PADDING: u32 = 15;
/// A free function that was not found writes its headers and links this close to a block.
const REACH_OF_UNSEEN_FREE: u32 = 64;

pub struct StorePlan {
    /// The guest's first memory. Stores to any other are left alone.
    pub memory: MemoryId,
    pub map: MemoryMap,
    pub allocator_code: AllocatorCode,
    /// The functions that tell the program how much of a block it may use.
    pub size_queries: Vec<FunctionId>,
    pub margins: Margins,
}

/// How many bytes the guest may write before a block's address, and past its size.
#[derive(Default)]
pub struct Margins {
    pub before: u32,
    pub after: u32,
}

impl StorePlan {
    /// Changes the module only as [`CallGraph::new`] does.
    pub fn new(
        module: &mut Module,
        layout: &Layout,
        embedding: Embedding,
        strategy: &Strategy,
    ) -> Result<Self, Unverifiable> {
        if embedding.is_javascript() && shared_heap(module).is_some() {
            return Err(Unverifiable::Threads);
        }
        ensure_blocks_can_be_placed(strategy)?;
        let graph = CallGraph::new(module, &Outlines::default(), embedding);
        let memory = module.memories.iter().next();
        let memory = memory.ok_or(Unverifiable::NoLinearMemory)?;
        let functions = constants::scan(module);
        let map = MemoryMap::new(module, layout, memory, &functions);
        let allocator = &strategy.allocator;
        Ok(Self {
            memory: memory.id(),
            allocator_code: allocator_code::find(&graph, &functions, allocator),
            size_queries: size_queries(module, layout, &graph, memory),
            margins: margins(allocator),
            map,
        })
    }
}

fn ensure_blocks_can_be_placed(strategy: &Strategy) -> Result<(), Unverifiable> {
    if strategy.counted == Some(Counted::Growth) {
        return Err(Unverifiable::CountsPages);
    }
    // A collector that is not seen writes its own tables anywhere in the heap.
    if let Some(UnseenFrees::Collected { collector }) = &strategy.allocator.frees_unseen {
        let collector = collector.clone();
        return Err(Unverifiable::Collected { collector });
    }
    Ok(())
}

fn margins(allocator: &Allocator) -> Margins {
    let mut margins = Margins::default();
    // The bias of an allocator's layer is the size of a header between it and the logged address.
    for role in allocator.hooks.values() {
        let header = role.bias.unsigned_abs();
        if role.bias > 0 {
            margins.before = margins.before.max(header);
        } else if role.bias < 0 {
            margins.after = margins.after.max(header + RUNTIME_PADDING);
        }
    }
    if allocator.frees_unseen.is_some() {
        margins.before += REACH_OF_UNSEEN_FREE;
        margins.after += REACH_OF_UNSEEN_FREE;
    }
    margins
}

/// `malloc_usable_size`, under the name that any C library gives it.
fn size_queries(
    module: &Module,
    layout: &Layout,
    graph: &CallGraph,
    memory: &Memory,
) -> Vec<FunctionId> {
    let exports = layout.exported_functions.iter();
    let exported = exports.map(|export| (export.function, export.name));
    let named: BTreeSet<FunctionIndex> = exported
        .chain(layout.named_functions())
        .filter(|&(function, _)| layout.body(function).is_some())
        .filter(|(_, name)| name.ends_with("malloc_usable_size") || *name == "mi_usable_size")
        .map(|(function, _)| function)
        .collect();
    let pointer = if memory.memory64 {
        [ValType::I64]
    } else {
        [ValType::I32]
    };
    let ids = named.into_iter().map(|index| graph.ids[index.into()]);
    ids.filter(|&id| {
        let ty = module.funcs.get(id).ty();
        module.types.params(ty) == pointer && module.types.results(ty) == pointer
    })
    .collect()
}
