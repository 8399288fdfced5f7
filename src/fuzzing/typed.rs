//! The target for text that users type.

use std::sync::LazyLock;

use crate::analysis::budget::Budget;
use crate::hosts::wasmtime::{self as runtime, Code, GuestSettings, Mode};
use crate::instrument::NamedAllocator;
use crate::module::embed;

/// What users type: `--invoke`, `--allocator`, quantities and budgets.
pub fn typed(bytes: &[u8]) {
    const GUESTS: [&str; 2] = [
        r#"(module (func (export "f") (param i32 i64 f32 f64 externref)))"#,
        r#"(component (core module $m (memory (export "m") 1) (func (export "f") (param i32 i32 i32 i32 i32 i32))
             (func (export "r") (param i32 i32 i32 i32) (result i32) (i32.const 0)))
           (core instance $i (instantiate $m))
           (func (export "f") (param "a" (list (tuple u8 string))) (param "b" (option char)) (param "c" (result f32 (error bool)))
             (canon lift (core func $i "f") (memory (core memory $i "m")) (realloc (core func $i "r")))))"#,
    ];
    static CODE: LazyLock<[Code; 2]> = LazyLock::new(|| {
        let engine = runtime::engine(Mode::Plain, None).unwrap();
        GUESTS.map(|text| {
            Code::compile(
                &engine,
                embed::Embedded {
                    bytes: wat::parse_str(text).unwrap(),
                    core: 0..0,
                },
            )
            .unwrap()
        })
    });
    let text = String::from_utf8_lossy(bytes);
    if let Ok(invocation) = text.parse() {
        let settings = GuestSettings {
            invocation: Some(invocation),
            ..GuestSettings::default()
        };
        CODE.iter()
            .for_each(|code| _ = runtime::prepare_call(code, &settings, None));
    }
    _ = (
        text.parse::<NamedAllocator>(),
        Budget::parse(bytes),
        crate::quantity::parse_size(&text),
        crate::quantity::parse_duration(&text),
    );
}
