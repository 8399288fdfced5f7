//! The places where the host enters the guest: its exports and its start.
//!
//! A function leaves the shadow stack's top wherever its last call put it. So an export gets a
//! wrapper, which puts the top back for the next entry. The guest's own calls skip the wrapper.

use rustc_hash::FxHashMap;
use walrus::ir::BinaryOp;
use walrus::{
    ExportId, ExportItem, FunctionBuilder, FunctionId, InstrSeqBuilder, LocalId, Module, ValType,
};

use super::edit::add_variable;
use super::log::Log;
use super::recovery::Recovery;
use super::watch::Watch;
use crate::instrument::options::{Embedding, Host};
use crate::instrument::plan::{COMPONENT_REALLOC, Hook, Plan};
use crate::module::{FunctionIndex, Layout, OriginalOffset};
use crate::wire::log_memory::{CURSOR, LOG_START, START_EXPORT};
use crate::wire::{SiteId, SiteKind};

/// A component's adapter and its host call the same export for memory. The adapter is known by
/// these arguments.
const ADAPTER_ARGUMENTS: [i32; 4] = [0, 0, 8, 65536];
/// How many blocks the adapter asks for: one for its stack, and one for its state.
const ADAPTER_BLOCKS: i32 = 2;

/// The frame that a wrapper pushes before it calls.
#[derive(Clone, Copy)]
enum Frame {
    None,
    Always(SiteId),
    /// Pushed only for the calls that look like the adapter's.
    ForAdapter(SiteId),
}

/// What a wrapper looks out for in a host of the user's, which may go on after a trap, and may grow
/// the memory.
#[derive(Clone, Copy)]
struct HostChecks {
    recovery: Recovery,
    report_memory_if_changed: FunctionId,
}

struct ExportedFunction {
    export: ExportId,
    function: FunctionId,
    is_component_realloc: bool,
}

/// `preparations` run before any of the guest's own code.
pub fn wrap(
    module: &mut Module,
    layout: &Layout,
    embedding: Embedding,
    plan: &mut Plan,
    log: &Log,
    watch: &Watch,
    preparations: &[FunctionId],
) {
    let recovery = Recovery::add_to(module, log);
    let checks = recovery.map(|recovery| HostChecks {
        recovery,
        report_memory_if_changed: watch.report_memory_if_changed,
    });
    wrap_exports(module, layout, embedding, plan, log, checks);

    let start = add_start(module, log, preparations);
    if let Embedding::Hosted(Host::Node | Host::Page) = embedding {
        // JavaScript can reach the log only through an instance, so it calls the start itself.
        module.start = None;
        module.exports.add(START_EXPORT, start);
        if let Some(recovery) = recovery {
            recovery.export_unwound(module, log);
        }
    } else {
        module.start = Some(start);
    }
}

fn wrap_exports(
    module: &mut Module,
    layout: &Layout,
    embedding: Embedding,
    plan: &mut Plan,
    log: &Log,
    checks: Option<HostChecks>,
) {
    // A function with several names gets one wrapper, so that the exports stay equal.
    let mut wrappers = FxHashMap::default();
    for exported in exported_functions(module) {
        let function = exported.function;
        // After a trap, even a call that only frees has to find things in order.
        if !plan.regions.leads_to_stack.contains(function.into()) && checks.is_none() {
            continue;
        }
        // An import that is exported again never enters the guest.
        let Some(body) = layout.body(FunctionIndex::from_index(function.index())) else {
            continue;
        };
        let wrapper = *wrappers.entry(function).or_insert_with(|| {
            let hook = plan.hooks.get(&function.into());
            let frame = if is_called_by_adapter(module, embedding, &exported) {
                Frame::ForAdapter(plan.add_site(OriginalOffset::default(), SiteKind::Adapter))
            } else if hook.is_some_and(Hook::logs_stacks) {
                // The stack of an allocator that the host calls would otherwise be empty.
                Frame::Always(plan.add_site(body.start, SiteKind::Call))
            } else {
                Frame::None
            };
            add_wrapper(module, log, checks, function, frame)
        });
        module.exports.get_mut(exported.export).item = wrapper.into();
    }
}

fn exported_functions(module: &Module) -> Vec<ExportedFunction> {
    let mut functions = Vec::new();
    for export in module.exports.iter() {
        if let ExportItem::Function(function) = export.item {
            functions.push(ExportedFunction {
                export: export.id(),
                function,
                is_component_realloc: export.name == COMPONENT_REALLOC,
            });
        }
    }
    functions
}

fn is_called_by_adapter(module: &Module, embedding: Embedding, export: &ExportedFunction) -> bool {
    let ty = module.funcs.get(export.function).ty();
    matches!(embedding, Embedding::Component { has_adapter: true })
        && export.is_component_realloc
        && module.types.params(ty) == [ValType::I32; ADAPTER_ARGUMENTS.len()]
}

/// Adds the function that sets up the log, and then runs the guest's own start function.
fn add_start(module: &mut Module, log: &Log, preparations: &[FunctionId]) -> FunctionId {
    let guest_start = module
        .start
        .map(|function| add_wrapper(module, log, None, function, Frame::None));
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    // memory[CURSOR] = LOG_START
    code.i32_const(0).i32_const(LOG_START as i32);
    log.store_word(code, CURSOR);
    for &preparation in preparations {
        code.call(preparation);
    }
    if let Some(guest_start) = guest_start {
        code.call(guest_start);
    }
    builder.finish(Vec::new(), &mut module.funcs)
}

/// Adds a function that calls `function`, and leaves the shadow stack's top as it found it.
fn add_wrapper(
    module: &mut Module,
    log: &Log,
    checks: Option<HostChecks>,
    function: FunctionId,
    frame: Frame,
) -> FunctionId {
    let ty = module.funcs.get(function).ty();
    let params = module.types.params(ty).to_vec();
    let results = module.types.results(ty).to_vec();
    let arguments: Vec<_> = params.iter().map(|&ty| module.locals.add(ty)).collect();
    let slot = module.locals.add(ValType::I32);
    let mut builder = FunctionBuilder::new(&mut module.types, &params, &results);
    let code = &mut builder.func_body();

    if let Some(checks) = checks {
        checks.recovery.restart_if_stale(code, log);
    }
    log.save_top(code, slot);
    match frame {
        Frame::None => {}
        Frame::Always(site) => log.push_frame(code, slot, site),
        Frame::ForAdapter(site) => {
            code.block(None, |code| {
                skip_unless_adapter(code, module, &arguments);
                log.push_frame(code, slot, site);
            });
        }
    }
    // function(arguments)
    for &argument in &arguments {
        code.local_get(argument);
    }
    code.call(function);
    log.restore_top(code, slot);
    if let Some(checks) = checks {
        code.call(checks.report_memory_if_changed);
    }
    builder.finish(arguments, &mut module.funcs)
}

/// Skips the rest of the block `code`, but for the first few calls with the adapter's arguments.
fn skip_unless_adapter(code: &mut InstrSeqBuilder, module: &mut Module, arguments: &[LocalId]) {
    let skip = code.id();
    // if arguments != ADAPTER_ARGUMENTS { skip }
    for (&argument, expected) in arguments.iter().zip(ADAPTER_ARGUMENTS) {
        code.local_get(argument)
            .i32_const(expected)
            .binop(BinaryOp::I32Ne)
            .br_if(skip);
    }
    let blocks_seen = add_variable(module);
    // if blocks_seen == ADAPTER_BLOCKS { skip }
    code.global_get(blocks_seen)
        .i32_const(ADAPTER_BLOCKS)
        .binop(BinaryOp::I32Eq)
        .br_if(skip);
    // blocks_seen += 1
    code.global_get(blocks_seen)
        .i32_const(1)
        .binop(BinaryOp::I32Add)
        .global_set(blocks_seen);
}
