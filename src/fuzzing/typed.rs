//! The target for text that users type.

use std::sync::LazyLock;

use crate::analysis::budget::Budget;
use crate::hosts::wasmtime::{Code, GuestSettings, Header, Mode, Request, engine, prepare_call};
use crate::instrument::AllocatorChoice;
use crate::module::embed::Embedded;
use crate::quantity::{parse_duration, parse_size};

const CORE_MODULE: &str = r#"(module (func (export "f") (param i32 i64 f32 f64 externref)))"#;

const COMPONENT: &str = r#"
    (component
      (core module $m
        (memory (export "m") 1)
        (func (export "f") (param i32 i32 i32 i32 i32 i32))
        (func (export "r") (param i32 i32 i32 i32) (result i32) (i32.const 0)))
      (core instance $i (instantiate $m))
      (func (export "f")
        (param "a" (list (tuple u8 string)))
        (param "b" (option char))
        (param "c" (result f32 (error bool)))
        (canon lift (core func $i "f")
          (memory (core memory $i "m"))
          (realloc (core func $i "r")))))"#;

/// Guests that export a function `f` with parameters of many types.
static GUESTS: LazyLock<Vec<Code>> = LazyLock::new(|| {
    let engine = engine(Mode::Plain, None).unwrap();
    let mut guests = Vec::new();
    for text in [CORE_MODULE, COMPONENT] {
        let embedded = Embedded::of_module(wat::parse_str(text).unwrap());
        guests.push(Code::compile(&engine, embedded).unwrap());
    }
    guests
});

/// What users type: calls, requests, `--allocator`, quantities and budgets. Any of them may be
/// refused, but none may panic.
pub fn typed(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(invocation) = text.parse() {
        let settings = GuestSettings {
            invocations: vec![invocation],
            ..GuestSettings::default()
        };
        for code in GUESTS.iter() {
            _ = prepare_call(code, &settings, None);
        }
    }
    _ = text.parse::<Request>();
    _ = text.parse::<Header>();
    _ = text.parse::<AllocatorChoice>();
    _ = Budget::parse(bytes);
    _ = parse_size(&text);
    _ = parse_duration(&text);
}
