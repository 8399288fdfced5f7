//! The places where the host enters the guest: its start and its exports.

use rustc_hash::FxHashMap;
use walrus::ir::{BinaryOp, MemArg, StoreKind, Value};
use walrus::{
    ConstExpr, ExportItem, FunctionBuilder, FunctionId, InstrSeqBuilder, LocalId, Module, ValType,
};

use super::log_writer::{Log, WORD};
use super::recovery::Recovery;
use crate::instrument::options::{Embedding, Host};
use crate::instrument::plan::{COMPONENT_REALLOC, Plan};
use crate::module::{FunctionIndex, Layout, OriginalOffset};
use crate::wire::log_memory::{CURSOR, LOG_START, START_EXPORT};
use crate::wire::{SiteId, SiteKind};

/// The adapter and the host call the same export. The adapter does so twice, for its stack and its state,
/// and with these arguments.
const ADAPTER_ARGUMENTS: [i32; 4] = [0, 0, 8, 65536];
const ADAPTER_BLOCKS: i32 = 2;

/// The frame that a wrapper adds before it calls.
#[derive(Clone, Copy)]
enum Frame {
    None,
    Always(SiteId),
    ForAdapter(SiteId),
}

/// `preparations` run before any of the guest's own code.
pub fn wrap(
    module: &mut Module,
    layout: &Layout,
    embedding: Embedding,
    plan: &mut Plan,
    log: &Log,
    preparations: impl Iterator<Item = FunctionId>,
) {
    let exports: Vec<_> = module
        .exports
        .iter()
        .map(|export| (export.id(), export.item, export.name == COMPONENT_REALLOC))
        .collect();
    let recovery = log
        .is_reentered
        .map(|is_reentered| Recovery::add_to(module, log, is_reentered));
    let mut wrappers = FxHashMap::default();
    for (export, item, is_realloc) in exports {
        let ExportItem::Function(function) = item else {
            continue;
        };
        // After a trap, even a call that only frees has to find things in order.
        let needs_wrapper =
            plan.regions.leads_to_stack.contains(function.into()) || recovery.is_some();
        let Some(body) = layout
            .body(FunctionIndex::from_index(function.index()))
            .filter(|_| needs_wrapper)
        else {
            continue;
        };
        let wrapper = *wrappers.entry(function).or_insert_with(|| {
            let takes_four =
                module.types.params(module.funcs.get(function).ty()) == [ValType::I32; 4];
            let frame = if is_realloc
                && takes_four
                && embedding == (Embedding::Component { has_adapter: true })
            {
                Frame::ForAdapter(plan.add_site(OriginalOffset::default(), SiteKind::Adapter))
            } else if plan.hooks.contains_key(&function.into())
                && plan.regions.leads_to_stack.contains(function.into())
            {
                // The stack of an allocator that the host calls would otherwise be empty.
                Frame::Always(plan.add_site(body.start, SiteKind::Call))
            } else {
                Frame::None
            };
            add_wrapper(module, log, recovery, function, frame)
        });
        module.exports.get_mut(export).item = wrapper.into();
    }

    let guest_start = module
        .start
        .map(|function| add_wrapper(module, log, None, function, Frame::None));
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    code.i32_const(0).i32_const(LOG_START as i32);
    code.store(
        log.memory,
        StoreKind::I32 { atomic: false },
        MemArg {
            align: WORD,
            offset: CURSOR.into(),
        },
    );
    preparations
        .chain(guest_start)
        .for_each(|function| _ = code.call(function));
    module.start = Some(builder.finish(Vec::new(), &mut module.funcs));
    if let Some(start) = module
        .start
        .take_if(|_| matches!(embedding, Embedding::Hosted(Host::Node | Host::Page)))
    {
        module.exports.add(START_EXPORT, start);
        recovery
            .into_iter()
            .for_each(|recovery| recovery.export_unwound(module, log));
    }
}

/// A function leaves the stack's top wherever its last call put it, so it is put back for the next entry.
fn add_wrapper(
    module: &mut Module,
    log: &Log,
    recovery: Option<Recovery>,
    function: FunctionId,
    frame: Frame,
) -> FunctionId {
    let (params, results) = module.types.params_results(module.funcs.get(function).ty());
    let (params, results) = (params.to_vec(), results.to_vec());
    let arguments: Vec<_> = params.iter().map(|&ty| module.locals.add(ty)).collect();
    let top = module.locals.add(ValType::I32);
    let mut builder = FunctionBuilder::new(&mut module.types, &params, &results);
    let code = &mut builder.func_body();
    recovery
        .into_iter()
        .for_each(|recovery| recovery.check(code, log));
    code.global_get(log.stack_top).local_set(top);
    match frame {
        Frame::None => {}
        Frame::Always(site) => log.push_frame(code, top, site),
        Frame::ForAdapter(site) => {
            _ = code.block(None, |code| {
                skip_unless_adapter(code, module, &arguments);
                log.push_frame(code, top, site);
            })
        }
    }
    for &argument in &arguments {
        code.local_get(argument);
    }
    code.call(function).local_get(top).global_set(log.stack_top);
    builder.finish(arguments, &mut module.funcs)
}

fn skip_unless_adapter(code: &mut InstrSeqBuilder, module: &mut Module, arguments: &[LocalId]) {
    let skip = code.id();
    for (&argument, expected) in arguments.iter().zip(ADAPTER_ARGUMENTS) {
        code.local_get(argument)
            .i32_const(expected)
            .binop(BinaryOp::I32Ne)
            .br_if(skip);
    }
    let seen = module
        .globals
        .add_local(ValType::I32, true, false, ConstExpr::Value(Value::I32(0)));
    code.global_get(seen)
        .i32_const(ADAPTER_BLOCKS)
        .binop(BinaryOp::I32Eq)
        .br_if(skip);
    code.global_get(seen)
        .i32_const(1)
        .binop(BinaryOp::I32Add)
        .global_set(seen);
}
