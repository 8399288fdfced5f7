//! Logs the addresses that a component's module leaves with the engine, for a leak scan.
//!
//! A resource is often a block whose address lies only in a table of handles. It is there from
//! `resource.new` until its destructor is called.

use walrus::{FunctionId, InstrSeqBuilder, Module};

use super::handover::{add_value_logger, call_for_integers};
use super::log::Log;
use super::wrapping::{InnerCall, wrap_exports, wrap_imports};
use crate::module::{FunctionIndex, Layout};
use crate::wire::event;

pub fn add(module: &mut Module, layout: &Layout, log: &Log) {
    if layout.keeping_imports.is_empty() {
        return;
    }
    let keeps = |id: &FunctionId| {
        let index = FunctionIndex::from_index(id.index());
        layout.keeping_imports.contains(&index)
    };
    let imports: Vec<_> = module
        .funcs
        .iter()
        .map(|it| it.id())
        .filter(keeps)
        .collect();
    let handed_over = add_value_logger(module, log, event::HANDED_OVER);
    wrap_imports(module, &imports, &logging_arguments(handed_over));

    let taken_back = add_value_logger(module, log, event::TAKEN_BACK);
    wrap_exports(module, is_destructor, &logging_arguments(taken_back));
}

/// A component reaches a destructor through a table, so only the name that bindings give it tells.
fn is_destructor(export: &str) -> bool {
    export.contains("[dtor]") || export.ends_with("dtor")
}

fn logging_arguments(logger: FunctionId) -> impl Fn(&mut InstrSeqBuilder, &Module, &InnerCall) {
    move |code, module, inner| {
        call_for_integers(code, module, &inner.arguments, logger);
        inner.write(code);
    }
}
