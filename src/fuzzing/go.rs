//! The target for Go's tables.

use wasm_encoder::{
    CodeSection, ConstExpr, CustomSection, DataSection, Function, FunctionSection, Instruction,
    Module, TypeSection,
};

use crate::module::Layout;
use crate::toolchain::GoTables;

const FUNCTION_COUNT: usize = 2;
/// How many blocks of each function are looked up.
const BLOCK_COUNT: u32 = 4;

/// Reads `bytes` as the data of a Go module, and asks its tables about every function.
pub fn go(bytes: &[u8]) {
    let module = go_module_with_data(bytes);
    let layout = Layout::read(&module).unwrap();
    let Ok(Some(tables)) = GoTables::find(&layout) else {
        return;
    };
    for function in layout.defined_functions() {
        tables.function(function);
        for block in 0..BLOCK_COUNT {
            tables.frames(function, block);
        }
    }
}

/// A module with Go's build id, empty functions, and `bytes` at address zero.
fn go_module_with_data(bytes: &[u8]) -> Vec<u8> {
    let mut types = TypeSection::new();
    types.ty().function([], []);

    let mut functions = FunctionSection::new();
    let mut code = CodeSection::new();
    for _ in 0..FUNCTION_COUNT {
        functions.function(0);
        code.function(Function::new([]).instruction(&Instruction::End));
    }

    let mut data = DataSection::new();
    data.active(0, &ConstExpr::i32_const(0), bytes.iter().copied());
    let build_id = CustomSection {
        name: "go:buildid".into(),
        data: Default::default(),
    };

    let mut module = Module::new();
    module
        .section(&types)
        .section(&functions)
        .section(&code)
        .section(&data)
        .section(&build_id);
    module.finish()
}
