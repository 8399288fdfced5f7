//! Bytes in; rewritten bytes and a table of call sites out.
//!
//! The rewritten module keeps a shadow stack and an event log in a memory of its own, so the guest's
//! memory and addresses stay as they were. It calls the host when the log is full.

mod allocator;
mod call_graph;
mod counted;
mod description;
mod edit;
mod enclose;
mod entries;
mod go;
mod hooks;
mod hosted;
mod log_writer;
mod marks;
mod named;
mod offsets;
mod operands;
mod plan;
mod prepared;
mod recovery;
mod role;
mod roots;
mod shadow_stack;
mod shape;
mod shortcut;
mod strategy;
mod toolchains;
mod watch;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use walrus::{InstrLocId, ModuleConfig};

use crate::diagnostic::Diagnostic;
use crate::module::{Layout, embed};
use crate::wire::SiteKind;
use call_graph::CallGraph;
pub use description::Description;
pub use hosted::{HostedModule, prepare_for_host};
use log_writer::Log;
pub use named::NamedAllocator;
pub use offsets::OffsetMap;
use plan::Plan;
pub use prepared::{Compiler, Preparation, Prepared, Rewriting, SavedCode, prepare};
use role::Operation;
pub use roots::{HeapLayout, names_stack_pointer};
pub use strategy::Strategy;
use watch::Watch;

/// The choices that change what the rewriter writes.
#[derive(Clone, Default, Debug, Serialize)]
pub struct Options {
    /// Replaces the search for an allocator when it is not empty.
    pub allocators: Vec<NamedAllocator>,
    /// Counts `memory.grow` in place of allocations.
    pub counts_growth: bool,
    /// Also records what a leak scan needs: the stacks of frees, and the globals.
    pub watches_leaks: bool,
    /// The same, but only if the allocator allows it.
    pub watches_leaks_if_able: bool,
}

/// What the module is a part of.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Embedding {
    Alone,
    Component {
        has_adapter: bool,
    },
    /// A host of the user's, which may call back into the guest, and go on after a trap.
    Hosted(Host),
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Host {
    Rust,
    /// A second thread reads the log.
    Node,
    Page,
}

/// A call that can lead to an allocation. Its position in the table is its id in the event log.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CallSite {
    /// Of the instruction, in the original module.
    pub offset: u32,
    /// The site that always follows this one, and that the log therefore leaves out.
    pub implied: Option<u32>,
    pub kind: SiteKind,
}

impl CallSite {
    fn new(offset: u32, kind: SiteKind) -> Self {
        Self {
            offset,
            implied: None,
            kind,
        }
    }
}

/// What is needed to make sense of a rewritten module's events.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub sites: Vec<CallSite>,
    pub sees_frees: bool,
    /// Present if the module was rewritten for a leak scan.
    pub heap: Option<HeapLayout>,
    /// Whether the hooks are meant to account for all that the guest keeps in linear memory.
    pub explains_growth: bool,
    /// Whether the events are growth of linear memory, not allocations.
    pub counts_growth: bool,
    /// Nameless functions that only pass a size on to the allocator.
    pub wrappers: Vec<u32>,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct Instrumented {
    pub bytes: Vec<u8>,
    pub manifest: Manifest,
    pub offsets: OffsetMap,
}

/// Rewrites a valid core module. `is_inlined` says whether the code at an offset belongs to a function
/// that was inlined there.
pub fn instrument(
    layout: &Layout,
    embedding: Embedding,
    options: &Options,
    is_inlined: &dyn Fn(u32) -> bool,
) -> Result<Instrumented> {
    ensure!(
        layout.custom_section(offsets::SECTION).is_none(),
        "this module was already rewritten by memprofile; pass the original"
    );
    let mut strategy = Strategy::choose(layout, options)?;
    if let Some(reason) = strategy
        .allocator
        .frees_unseen
        .as_ref()
        .filter(|_| options.watches_leaks)
    {
        bail!(
            "leaks cannot be found, since {reason}. `memprofile summary` shows what it allocates"
        );
    }
    let watches_leaks = options.watches_leaks
        || options.watches_leaks_if_able && strategy.allocator.frees_unseen.is_none();
    // Another host prints its own stack traces, where we would map ours back.
    let is_hosted = matches!(embedding, Embedding::Hosted(_));
    let spelled_out = embed::spell_out_type_groups(layout.bytes);
    let bytes = spelled_out.as_deref().unwrap_or(layout.bytes);
    // The code comes after the types, so all of it has moved by the same amount.
    let moved = bytes.len().wrapping_sub(layout.bytes.len());
    let mut module = ModuleConfig::new()
        .on_instr_loc(move |offset| InstrLocId::new(offset.wrapping_sub(moved) as u32))
        .generate_name_section(is_hosted)
        .generate_producers_section(false)
        .preserve_code_transform(!is_hosted)
        .function_order(|_, functions| functions.sort_by_key(|function| function.id()))
        .parse(bytes)
        .context("the module cannot be rewritten; build it without the feature named here")?;
    if let Some(counted) = strategy.counted {
        let counter = counted::add(&mut module, counted);
        strategy
            .allocator
            .hooks
            .insert(counter.index() as u32, Operation::Count { size: 0 }.into());
    }

    let allocator = &strategy.allocator;
    let mut graph = CallGraph::new(&mut module, embedding);
    shortcut::apply(&mut module, &mut graph, &allocator.hooks);
    let mut plan = Plan::new(&graph, allocator, watches_leaks, is_inlined);

    let log = Log::add_to(&mut module, embedding, layout.bytes);
    let watch = Watch::add_to(&mut module, &log);
    shadow_stack::add(&mut module, &graph, &plan, &log, &watch);
    let roots = watches_leaks.then(|| roots::add(&mut module, &log));
    watch.add_to_inner_functions(&mut module, &graph, &plan);
    hooks::wrap(&mut module, &graph, &plan, &log);
    entries::wrap(
        &mut module,
        layout,
        embedding,
        &mut plan,
        &log,
        roots
            .iter()
            .map(|roots| roots.copy_all)
            .chain([watch.report_memory]),
    );
    let sites = match &strategy.go {
        Some(tables) => go::add(&mut module, &graph.ids, layout, tables, &log)?,
        None => plan.sites,
    };

    marks::add(&mut module, &log)?;

    let (bytes, offsets) = offsets::emit(module, embedding);
    let heap = roots.map(|roots| strategy.describe_heap(roots.layout));
    Ok(Instrumented {
        bytes,
        manifest: Manifest {
            heap,
            ..strategy.manifest(sites)
        },
        offsets,
    })
}

/// Whether a function's name is that of a known allocator.
pub fn is_allocator_name(name: &str) -> bool {
    toolchains::knowing(&[name]).is_some()
}
