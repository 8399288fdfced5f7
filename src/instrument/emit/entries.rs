//! The places where the host enters the guest: its exports and its start.
//!
//! A function leaves the shadow stack's top wherever its last call put it. So an export gets a
//! wrapper, which puts the top back for the next entry. The guest's own calls skip the wrapper.
//!
//! JavaScript also calls functions that it takes from the guest's table, as embind does for every
//! method. Where its frames are wanted, those functions get wrappers too. The table stays as it is,
//! so the host looks them up in a second one.

use std::collections::BTreeMap;

use walrus::ir::{BinaryOp, Value};
use walrus::{
    ConstExpr, ElementItems, ElementKind, ExportId, ExportItem, FunctionBuilder, FunctionId,
    InstrSeqBuilder, LocalId, Module, RefType, ValType,
};

use super::callers::CallerFrames;
use super::edit::add_variable;
use super::handover::Handover;
use super::log::Log;
use super::recovery::Recovery;
use super::stack_log::StackLog;
use super::watch::Watch;
use crate::instrument::options::Embedding;
use crate::instrument::plan::{COMPONENT_REALLOC, CallGraph, Hook, Plan, shared_tables};
use crate::module::{FunctionIndex, Layout, OriginalOffset};
use crate::wire::log_memory::{CURSOR, ENTRIES_EXPORT, ENTRY_FUNCTION, LOG_START, START_EXPORT};
use crate::wire::{SiteId, SiteKind};

/// A component's adapter and its host call the same export for memory. The adapter is known by
/// these arguments.
const ADAPTER_ARGUMENTS: [i32; 4] = [0, 0, 8, 65536];
/// How many blocks the adapter asks for: one for its stack, and one for its state.
const ADAPTER_BLOCKS: i32 = 2;

/// The frame that a wrapper pushes before it calls.
#[derive(Clone, Copy)]
struct Frame {
    /// Present for an allocator function, whose stack would otherwise be empty.
    usual: Option<SiteId>,
    /// Takes its place in the calls that look like the adapter's.
    for_adapter: Option<SiteId>,
}

/// What the earlier passes have made, and what the module is rewritten for.
pub struct Surroundings<'a> {
    pub layout: &'a Layout<'a>,
    pub embedding: Embedding,
    pub graph: &'a CallGraph,
    pub log: &'a Log,
    pub watch: &'a Watch,
    pub watches_leaks: bool,
    /// Present if the guest's stack in memory is watched.
    pub stack_log: Option<StackLog>,
}

struct ExportedFunction {
    export: ExportId,
    function: FunctionId,
    is_component_realloc: bool,
}

/// `preparations` run before any of the guest's own code.
pub fn wrap(
    module: &mut Module,
    plan: &mut Plan,
    surroundings: &Surroundings,
    preparations: &[FunctionId],
) {
    let Surroundings { log, embedding, .. } = *surroundings;
    let mut wrappers = Wrappers::new(module, plan, surroundings);
    wrappers.wrap_exports(module);
    if wrappers.caller_frames.is_some() {
        wrappers.export_table_entries(module);
    }

    let start = add_start(module, log, preparations);
    if embedding.is_javascript() {
        // JavaScript can reach the log only through an instance, so it calls the start itself.
        module.start = None;
        module.exports.add(START_EXPORT, start);
        if let Some(recovery) = wrappers.recovery {
            recovery.export_unwound(module, log, surroundings.stack_log);
        }
    } else {
        module.start = Some(start);
    }
}

struct Wrappers<'a> {
    surroundings: &'a Surroundings<'a>,
    plan: &'a mut Plan,
    /// Present in a host of the user's, which may go on after a trap, and may grow the memory.
    recovery: Option<Recovery>,
    caller_frames: Option<CallerFrames>,
    handover: Option<Handover>,
    /// A function gets one wrapper however it is reached, so that its exports stay equal.
    by_function: BTreeMap<FunctionId, FunctionId>,
}

impl<'a> Wrappers<'a> {
    fn new(module: &mut Module, plan: &'a mut Plan, surroundings: &'a Surroundings) -> Self {
        let log = surroundings.log;
        let recovery = Recovery::add_to(module, log);
        let logs_handover = surroundings.watches_leaks && surroundings.embedding.is_javascript();
        Self {
            surroundings,
            plan,
            recovery,
            caller_frames: recovery.and_then(|it| CallerFrames::add_to(module, log, it)),
            handover: logs_handover.then(|| Handover::add_to(module, log)),
            by_function: BTreeMap::new(),
        }
    }

    fn wrap_exports(&mut self, module: &mut Module) {
        for exported in exported_functions(module) {
            // After a trap, even a call that only frees has to find things in order.
            if !self.leads_to_stack(exported.function) && self.recovery.is_none() {
                continue;
            }
            let is_adapters = is_called_by_adapter(module, self.surroundings.embedding, &exported);
            if let Some(wrapper) = self.wrapper_of(module, exported.function, is_adapters) {
                module.exports.get_mut(exported.export).item = wrapper.into();
            }
        }
    }

    /// Adds the table that [`ENTRIES_EXPORT`] describes.
    fn export_table_entries(&mut self, module: &mut Module) {
        let graph = self.surroundings.graph;
        let mut pairs = Vec::new();
        // wasm-bindgen shares only a table of JavaScript's own values.
        let shares_functions =
            shared_tables(module).any(|table| table.element_ty != RefType::EXTERNREF);
        for node in graph.in_hosts_table.iter().filter(|_| shares_functions) {
            let function = graph.ids[node];
            if self.leads_to_stack(function)
                && let Some(wrapper) = self.wrapper_of(module, function, false)
            {
                pairs.extend([function, wrapper]);
            }
        }
        let table64 = false;
        let length = pairs.len() as u64;
        let table = module
            .tables
            .add_local(table64, length, Some(length), RefType::FUNCREF);
        module.exports.add(ENTRIES_EXPORT, table);
        if !pairs.is_empty() {
            let offset = ConstExpr::Value(Value::I32(0));
            let kind = ElementKind::Active { table, offset };
            module.elements.add(kind, ElementItems::Functions(pairs));
        }
    }

    fn leads_to_stack(&self, function: FunctionId) -> bool {
        self.plan.regions.leads_to_stack.contains(function.into())
    }

    /// Gives nothing for an import, which never enters the guest.
    fn wrapper_of(
        &mut self,
        module: &mut Module,
        function: FunctionId,
        is_called_by_adapter: bool,
    ) -> Option<FunctionId> {
        if let Some(&wrapper) = self.by_function.get(&function) {
            return Some(wrapper);
        }
        let layout = self.surroundings.layout;
        let body = layout.body(FunctionIndex::from_index(function.index()))?;
        let hook = self.plan.hooks.get(&function.into());
        let is_allocator = hook.is_some_and(Hook::logs_stacks);
        let adapter_site = || {
            self.plan
                .add_site(OriginalOffset::default(), SiteKind::Adapter)
        };
        let frame = Frame {
            for_adapter: is_called_by_adapter.then(adapter_site),
            usual: is_allocator.then(|| self.plan.add_site(body.start, SiteKind::Call)),
        };
        let own_site = || self.plan.add_site(body.start, SiteKind::Call);
        let stack_site = self.surroundings.stack_log.is_some().then(own_site);
        let wrapper = self.add_wrapper(module, function, frame, stack_site);
        self.by_function.insert(function, wrapper);
        Some(wrapper)
    }

    /// Adds a function that calls `function`, and leaves the shadow stack's top as it found it.
    /// `stack_site` stands for the function where it leaves something on the stack in memory.
    fn add_wrapper(
        &self,
        module: &mut Module,
        function: FunctionId,
        frame: Frame,
        stack_site: Option<SiteId>,
    ) -> FunctionId {
        let stack_watch = self.surroundings.stack_log.zip(stack_site);
        let Surroundings { log, watch, .. } = *self.surroundings;
        let caller_frames = self.caller_frames.filter(|_| self.leads_to_stack(function));
        let ty = module.funcs.get(function).ty();
        let params = module.types.params(ty).to_vec();
        let results = module.types.results(ty).to_vec();
        let arguments: Vec<_> = params.iter().map(|&ty| module.locals.add(ty)).collect();
        let slot = module.locals.add(ValType::I32);
        let mut builder = FunctionBuilder::new(&mut module.types, &params, &results);
        if caller_frames.is_some() {
            builder.name(ENTRY_FUNCTION.to_owned());
        }
        let code = &mut builder.func_body();

        if let Some(recovery) = self.recovery {
            recovery.restart_if_stale(code, log);
        }
        let handover = self.handover.map(|it| it.enter(code, module, log));
        log.save_top(code, slot);
        if let Some(caller_frames) = caller_frames {
            caller_frames.push(code, self.by_function.len() as u32);
        }
        let above_callers = module.locals.add(ValType::I32);
        if let Some((stack_log, _)) = stack_watch {
            stack_log.before_export(code);
            log.save_top(code, above_callers);
        }
        push_own_frame(code, module, log, frame, &arguments);
        call_with(code, function, &arguments);
        if let Some((stack_log, site)) = stack_watch {
            stack_log.after_export(code, log, above_callers, site);
        }
        log.restore_top(code, slot);
        if let Some(handover) = handover {
            handover.log(code, module, &arguments, &results);
        }
        if self.recovery.is_some() {
            code.call(watch.report_memory_if_changed);
        }
        builder.finish(arguments, &mut module.funcs)
    }
}

fn push_own_frame(
    code: &mut InstrSeqBuilder,
    module: &mut Module,
    log: &Log,
    frame: Frame,
    arguments: &[LocalId],
) {
    if frame.usual.is_none() && frame.for_adapter.is_none() {
        return;
    }
    let slot = module.locals.add(ValType::I32);
    log.save_top(code, slot);
    if let Some(site) = frame.usual {
        log.push_frame(code, slot, site);
    }
    if let Some(site) = frame.for_adapter {
        code.block(None, |code| {
            skip_unless_adapter(code, module, arguments);
            log.push_frame(code, slot, site);
        });
    }
}

fn call_with(code: &mut InstrSeqBuilder, function: FunctionId, arguments: &[LocalId]) {
    for &argument in arguments {
        code.local_get(argument);
    }
    code.call(function);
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
    matches!(
        embedding,
        Embedding::Component {
            has_adapter: true,
            ..
        }
    ) && export.is_component_realloc
        && module.types.params(ty) == [ValType::I32; ADAPTER_ARGUMENTS.len()]
}

/// Adds the function that sets up the log, and then runs the guest's own start function.
fn add_start(module: &mut Module, log: &Log, preparations: &[FunctionId]) -> FunctionId {
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    // memory[CURSOR] = LOG_START
    code.i32_const(0).i32_const(LOG_START as i32);
    log.store_word(code, CURSOR);
    for &preparation in preparations {
        code.call(preparation);
    }
    if let Some(guest_start) = module.start {
        // guest_start(); top = 0
        code.call(guest_start);
        code.i32_const(0).global_set(log.stack_top);
    }
    builder.finish(Vec::new(), &mut module.funcs)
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
