//! Bytes in; rewritten bytes and a table of call sites out.
//!
//! The rewritten module keeps a shadow stack and an event log in a memory of its own, so the guest's
//! memory and addresses stay as they were. It calls one import when the log is full.

mod allocator;
mod call_graph;
mod enclose;
mod entries;
mod hooks;
pub mod log_memory;
mod log_writer;
mod named;
mod offsets;
mod plan;
mod shadow_stack;
mod shortcut;
mod toolchains;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use walrus::ModuleConfig;

use crate::module::Layout;
use call_graph::CallGraph;
use log_writer::Log;
pub use named::NamedAllocator;
pub use offsets::OffsetMap;
use plan::Plan;

/// The choices that change what the rewriter writes.
#[derive(Clone, Default, Debug, Serialize)]
pub struct Options {
    /// Replaces the search for an allocator when it is not empty.
    pub allocators: Vec<NamedAllocator>,
}

/// A call that can lead to an allocation. Its position in the table is its id in the event log.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CallSite {
    /// Of the call instruction, in the original file.
    pub offset: u32,
    /// The site that always follows this one, and that the log therefore leaves out.
    pub implied: Option<u32>,
    pub calls_allocator: bool,
}

/// What is needed to make sense of a rewritten module's events.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub sites: Vec<CallSite>,
    pub sees_frees: bool,
    /// Reasons to think that the figures are incomplete.
    pub doubts: Vec<String>,
}

pub struct Instrumented {
    pub bytes: Vec<u8>,
    pub manifest: Manifest,
    pub offsets: OffsetMap,
}

/// Rewrites a valid core module. `is_inlined` says whether the code at an offset belongs to a function
/// that was inlined there.
pub fn instrument(
    bytes: &[u8],
    layout: &Layout,
    options: &Options,
    is_inlined: &dyn Fn(u32) -> bool,
) -> Result<Instrumented> {
    ensure!(
        layout.custom_section(offsets::SECTION).is_none(),
        "this module was already rewritten by memprofile; pass the original"
    );
    let allocator = allocator::find(layout, &options.allocators)?;
    let mut module = ModuleConfig::new()
        .generate_name_section(false)
        .generate_producers_section(false)
        .preserve_code_transform(true)
        .function_order(|_, functions| functions.sort_by_key(|function| function.id()))
        .parse(bytes)
        .context("the module cannot be rewritten; build it without the feature named here")?;

    let mut graph = CallGraph::new(&mut module);
 shortcut::apply(&mut module, &mut graph, &allocator.hooks);
    let mut plan = Plan::new(&graph, &allocator.hooks, is_inlined);

    let log = Log::add_to(&mut module);
    let report_memory = entries::add_memory_report(&mut module, &log);
    shadow_stack::add(&mut module, &graph, &plan, &log, report_memory);
    hooks::wrap(&mut module, &graph, &plan, &log);
    entries::wrap(&mut module, layout, &mut plan, &log, report_memory);

    let (bytes, offsets) = offsets::emit(module);
    let manifest = Manifest { sites: plan.sites, sees_frees: allocator.sees_frees, doubts: allocator.doubts };
    Ok(Instrumented { bytes, manifest, offsets })
}

/// Whether a readable function name is that of a known allocator.
pub fn is_allocator_name(name: &str) -> bool {
    toolchains::knows(name)
}

pub fn allocator_functions(layout: &Layout, options: &Options) -> Result<Vec<u32>> {
    Ok(allocator::find(layout, &options.allocators)?.hooks.into_keys().collect())
}
