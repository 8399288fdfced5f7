//! Tells what an allocation is of, by the helper that makes it. A block's header has its layout and
//! no class, so a struct that the program's own code makes stays unknown.

use crate::toolchain::interface::{TypeEvidence, type_arguments};

/// How the name of each helper starts, with what it makes.
const HELPERS: [(&str, &str); 6] = [
    ("moonbit.add_string", "String"),
    ("moonbit.unsafe_make_string", "String"),
    ("moonbit.unsafe_bytes_sub_string", "String"),
    ("moonbit.bytes_make", "Bytes"),
    ("moonbit.float32_array_make", "FixedArray[Float]"),
    ("moonbit.float_array_make", "FixedArray[Double]"),
];
/// The functions that have a helper make the buffer for their own type argument.
const BUFFER_MAKERS: [&str; 3] = [
    "array::Array::make_uninit[",
    "array::Array::resize_buffer[",
    "array::Array::new.inner[",
];

pub fn allocated_type(evidence: &dyn TypeEvidence) -> Option<String> {
    let frames = evidence.frames();
    let helpers = frames
        .iter()
        .take_while(|it| it.name.starts_with("moonbit."));
    let helpers: Vec<_> = helpers.map(|frame| frame.name).collect();
    for (start, made) in HELPERS {
        if helpers.iter().any(|helper| helper.starts_with(start)) {
            return Some(made.to_owned());
        }
    }
    let caller = frames.get(helpers.len())?.name;
    let makes_array = helpers.iter().any(|helper| helper.contains("_array_make"));
    let is_for_own_type = BUFFER_MAKERS.iter().any(|start| caller.starts_with(start));
    let element = *type_arguments(caller).first()?;
    (makes_array && is_for_own_type).then(|| format!("FixedArray[{element}]"))
}
