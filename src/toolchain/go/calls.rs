//! How Go calls a function in WebAssembly, and where code can be added to one.
//!
//! Arguments and results lie on the goroutine's stack. The wasm function takes the block at which to
//! resume, and gives 1 if the wasm stack is being emptied and the call will be resumed.

use walrus::{GlobalId, InstrSeqBuilder, Module, ValType};

use crate::module::FunctionIndex;
use crate::toolchain::interface::WalkWriter;

/// The first global, if that can be Go's stack pointer.
pub fn stack_pointer(module: &Module) -> Option<GlobalId> {
    let first = module.globals.iter().next()?;
    (first.ty == ValType::I32).then(|| first.id())
}

/// Adds code that runs when a call has returned. Its first argument is then at the stack pointer.
pub fn on_return(
    module: &mut Module,
    function: FunctionIndex,
    writer: &dyn WalkWriter,
    write: impl FnOnce(&mut InstrSeqBuilder),
) {
    let is_unwinding = module.locals.add(ValType::I32);
    writer
        .after_body(module, function, ValType::I32)
        .local_tee(is_unwinding)
        .local_get(is_unwinding)
        .if_else(None, |_unwinding| {}, write);
}

/// Adds code that runs when a call starts, and not when it is resumed. Its return address is then at
/// the stack pointer.
pub fn on_entry(
    module: &mut Module,
    function: FunctionIndex,
    writer: &dyn WalkWriter,
    write: impl Fn(&mut InstrSeqBuilder),
) {
    writer.before_body(module, function, &|code, parameters| {
        if let [resumed_block] = *parameters {
            code.local_get(resumed_block)
                .if_else(None, |_resumed| {}, &write);
        }
    });
}
