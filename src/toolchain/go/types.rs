//! Tells what an allocation is of, by the runtime's function that asks for it.

use crate::toolchain::interface::TypeEvidence;

/// These are passed the type of an element.
const SLICE_MAKERS: [&str; 4] = ["growslice", "makeslice", "makeslicecopy", "newarray"];

pub fn allocated_type(evidence: &dyn TypeEvidence) -> Option<String> {
    let function = evidence.frames().first()?.name.strip_prefix("runtime.")?;
    Some(match (function, evidence.runtime_type()) {
        (_, Some(element)) if SLICE_MAKERS.contains(&function) => format!("[]{element}"),
        (_, Some(name)) => name.to_owned(),
        ("rawstring" | "slicebytetostring", None) => "string".to_owned(),
        ("rawbyteslice", None) => "[]uint8".to_owned(),
        ("rawruneslice", None) => "[]int32".to_owned(),
        _ => return None,
    })
}
