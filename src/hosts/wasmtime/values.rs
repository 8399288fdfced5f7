//! Goes through a component's values.

use wasmtime::component::Val;

/// Calls `visit` with each value in `value` that holds no others, in order.
pub fn visit_leaves(value: &mut Val, visit: &mut impl FnMut(&mut Val)) {
    match value {
        Val::List(items) | Val::Tuple(items) => {
            for item in items {
                visit_leaves(item, visit);
            }
        }
        Val::Record(fields) => {
            for (_, field) in fields {
                visit_leaves(field, visit);
            }
        }
        Val::Variant(_, Some(payload))
        | Val::Option(Some(payload))
        | Val::Result(Ok(Some(payload)) | Err(Some(payload))) => visit_leaves(payload, visit),
        leaf => visit(leaf),
    }
}
