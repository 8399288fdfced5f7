//! The target for Go's tables.

use wasm_encoder::{
    CodeSection, ConstExpr, CustomSection, DataSection, Function, FunctionSection, TypeSection,
};

use crate::module::{FunctionIndex, Layout};
use crate::toolchain::GoTables;

/// The bytes are the data of a Go module with two functions.
pub fn go(bytes: &[u8]) {
    let (mut types, mut functions, mut code, mut data) = (
        TypeSection::new(),
        FunctionSection::new(),
        CodeSection::new(),
        DataSection::new(),
    );
    types.ty().function([], []);
    for _ in 0..2 {
        functions.function(0);
        code.function(Function::new([]).raw([0x0b]));
    }
    data.active(0, &ConstExpr::i32_const(0), bytes.iter().copied());
    let mut module = wasm_encoder::Module::new();
    module
        .section(&types)
        .section(&functions)
        .section(&code)
        .section(&data);
    module.section(&CustomSection {
        name: "go:buildid".into(),
        data: Default::default(),
    });
    let Ok(Some(tables)) = GoTables::find(&Layout::read(module.as_slice()).unwrap()) else {
        return;
    };
    for function in (0..2).map(FunctionIndex) {
        tables.function(function);
        for block in 0..4 {
            tables.frames(function, block);
        }
    }
}
