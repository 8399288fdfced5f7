//! Puts functions of ours between a module and its imports, or in front of its exports.

use std::collections::BTreeMap;

use rayon::prelude::*;
use walrus::ir::{Call, Instr, ReturnCall};
use walrus::{
    ElementItems, ElementKind, ExportItem, FunctionBuilder, FunctionId, InstrSeqBuilder, LocalId,
    Module,
};

use crate::instrument::plan::inner_blocks;

/// The call inside a wrapper.
pub struct InnerCall {
    function: FunctionId,
    pub arguments: Vec<LocalId>,
}

impl InnerCall {
    /// Leaves the results on the operand stack.
    pub fn write(&self, code: &mut InstrSeqBuilder) {
        for &argument in &self.arguments {
            code.local_get(argument);
        }
        code.call(self.function);
    }
}

/// Writes the body of a wrapper.
pub type WriteBody<'a> = &'a dyn Fn(&mut InstrSeqBuilder, &Module, &InnerCall);

/// Leads all of the module's uses of `imports` through wrappers.
pub fn wrap_imports(module: &mut Module, imports: &[FunctionId], write_body: WriteBody) {
    if imports.is_empty() {
        return;
    }
    let first_wrapper = module.funcs.iter().count();
    let wrappers: BTreeMap<_, _> = imports
        .iter()
        .map(|&import| (import, add_wrapper(module, import, write_body)))
        .collect();
    let redirect = |function: &mut FunctionId| {
        *function = wrappers.get(function).copied().unwrap_or(*function);
    };

    let functions = module.funcs.par_iter_local_mut();
    let callers = functions.filter(|(id, _)| id.index() < first_wrapper);
    callers.for_each(|(_, caller)| {
        let mut pending = vec![caller.entry_block()];
        while let Some(block) = pending.pop() {
            for (instruction, _) in &mut caller.block_mut(block).instrs {
                inner_blocks(instruction, |inner| pending.push(inner));
                if let Instr::Call(Call { func }) | Instr::ReturnCall(ReturnCall { func }) =
                    instruction
                {
                    redirect(func);
                }
            }
        }
    });
    let active = module.elements.iter_mut();
    for segment in active.filter(|it| matches!(it.kind, ElementKind::Active { .. })) {
        if let ElementItems::Functions(functions) = &mut segment.items {
            functions.iter_mut().for_each(redirect);
        }
    }
}

/// Puts a wrapper in front of each exported function whose name passes `is_wanted`.
pub fn wrap_exports(module: &mut Module, is_wanted: impl Fn(&str) -> bool, write_body: WriteBody) {
    let exports = module.exports.iter().filter(|it| is_wanted(&it.name));
    let exports: Vec<_> = exports.map(|export| (export.id(), export.item)).collect();
    for (export, item) in exports {
        if let ExportItem::Function(function) = item {
            module.exports.get_mut(export).item = add_wrapper(module, function, write_body).into();
        }
    }
}

fn add_wrapper(module: &mut Module, function: FunctionId, write_body: WriteBody) -> FunctionId {
    let ty = module.funcs.get(function).ty();
    let params = module.types.params(ty).to_vec();
    let results = module.types.results(ty).to_vec();
    let arguments = params.iter().map(|&ty| module.locals.add(ty)).collect();
    let inner = InnerCall {
        function,
        arguments,
    };
    let mut builder = FunctionBuilder::new(&mut module.types, &params, &results);
    write_body(&mut builder.func_body(), module, &inner);
    builder.finish(inner.arguments, &mut module.funcs)
}
