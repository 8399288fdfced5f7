//! The names of the classes, by the ids that `__new` is passed.

use std::collections::BTreeMap;

use wasmparser::Operator;

use super::runtime_path;
use crate::module::{FunctionIndex, Layout};

/// The class id lies this far before an object's data, and its size follows.
const ID_BEFORE_DATA: usize = 8;
/// `String` has been the second class, and is now the third.
const STRING_IDS: [u32; 2] = [1, 2];

/// A class is left out if the module has no constructor for it, or no names.
pub fn names(layout: &Layout) -> BTreeMap<u32, String> {
    let mut names = BTreeMap::new();
    for (function, symbol) in layout.named_functions() {
        if let Some(class) = symbol.strip_suffix("#constructor")
            && let Some(id) = first_id_made_by(layout, function)
        {
            names.entry(id).or_insert_with(|| as_written(class));
        }
    }
    if let Some(string) = id_of_string(layout) {
        names.insert(string - 1, "ArrayBuffer".to_owned());
        names.insert(string, "String".to_owned());
    }
    names
}

/// A constructor makes its own object before any other.
fn first_id_made_by(layout: &Layout, constructor: FunctionIndex) -> Option<u32> {
    let is_new = |callee| {
        let takes_id = layout
            .signature(callee)
            .is_some_and(|it| it.params().len() == 2);
        takes_id && layout.name(callee).is_some_and(|it| it.ends_with("/__new"))
    };
    let mut last_constant = None;
    for instruction in layout.instructions(layout.body(constructor)?.start)? {
        last_constant = match instruction.ok()? {
            Operator::I32Const { value } => Some(value as u32),
            Operator::Call { function_index } if is_new(FunctionIndex(function_index)) => {
                return last_constant;
            }
            _ => None,
        };
    }
    None
}

/// The path in the allocator's error messages is a string, with the header of one.
fn id_of_string(layout: &Layout) -> Option<u32> {
    let (bytes, start) = runtime_path(layout)?;
    let id = bytes.get(start.checked_sub(ID_BEFORE_DATA)?..)?;
    let id = u32::from_le_bytes(*id.first_chunk()?);
    STRING_IDS.contains(&id).then_some(id)
}

/// `~lib/array/Array<src/app/Row>` gives `Array<Row>`.
fn as_written(class: &str) -> String {
    let parts = class.split_inclusive(['<', ',', '|']);
    let without_paths = parts.map(|part| part.rsplit('/').next().unwrap_or(part));
    without_paths.collect()
}
