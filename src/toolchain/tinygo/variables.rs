//! Describes a static that DWARF does not name, by a function that uses it.
//!
//! A build with `-no-debug` names no variable. And what the compiler has made of an initialiser, such
//! as a map's header, has no name in any build.

use std::collections::BTreeMap;

use wasmparser::Operator;

use crate::module::Layout;
use crate::toolchain::interface::{Root, StaticPointer};

pub fn group(layout: &Layout, pointers: &[StaticPointer]) -> Vec<Root> {
    if pointers.is_empty() {
        return Vec::new();
    }
    let users = users_of_addresses(layout);
    let mut by_name = BTreeMap::<String, Vec<u64>>::new();
    for &StaticPointer { address, value } in pointers {
        let name = match users.get(&address) {
            Some(function) => format!("a variable used in {function}"),
            None => format!("static at {address:#x}"),
        };
        by_name.entry(name).or_default().push(value);
    }
    Root::each_of(by_name)
}

/// For each constant that may be an address, the function that says most about it.
fn users_of_addresses<'a>(layout: &Layout<'a>) -> BTreeMap<u64, &'a str> {
    let mut users = BTreeMap::<u64, &str>::new();
    for (function, name) in layout.named_functions() {
        let body = layout.body(function);
        let Some(instructions) = body.and_then(|body| layout.instructions(body.start)) else {
            continue;
        };
        for instruction in instructions.into_iter().map_while(Result::ok) {
            let address = match instruction {
                Operator::I32Const { value } => value.cast_unsigned().into(),
                Operator::I32Load { memarg } | Operator::I32Store { memarg } => memarg.offset,
                _ => continue,
            };
            let user = users.entry(address).or_insert(name);
            if has_all_initialisers(user) {
                *user = name;
            }
        }
    }
    users
}

/// The initialisers of all packages are inlined into one function, which so uses every variable.
fn has_all_initialisers(name: &str) -> bool {
    name.starts_with("runtime.run$") || matches!(name, "runtime.initAll" | "_initialize" | "_start")
}
