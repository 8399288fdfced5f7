//! Estimates the memory that a `Run` message takes, before it is decoded.
//!
//! An entry of two bytes in the file can take a hundred once it is decoded, so the size of the
//! field is no bound. Each entry is given a weight instead, roughly by the memory that it takes.

use anyhow::Result;
use prost::encoding::{self, WireType};

use super::limits::Limit;

/// How the fields of one kind of message are weighed.
struct Shape {
    weight_of_field: usize,
    /// The numbers of the fields that hold lists of their own, each with its shape.
    nested: &'static [(u32, Shape)],
}

// The numbers of fields in run.proto and leaks.proto.
const RUN_ENDING: u32 = 2;
const RUN_LEAKS: u32 = 11;
const RUN_OBJECTS: u32 = 21;
const RUN_HOLDINGS: u32 = 22;
const RUN_MEMORY: u32 = 23;
const RUN_STACK: u32 = 26;
const LEAKS_ROOTS: u32 = 2;
const LEAKS_GROWTH: u32 = 7;

const RUN: Shape = Shape {
    weight_of_field: 32,
    nested: &[
        (RUN_ENDING, PLAIN_LISTS),
        (RUN_LEAKS, LEAKS),
        (RUN_OBJECTS, PLAIN_LISTS),
        (RUN_HOLDINGS, PLAIN_LISTS),
        (RUN_MEMORY, PLAIN_LISTS),
        (RUN_STACK, PLAIN_LISTS),
    ],
};
const PLAIN_LISTS: Shape = Shape {
    weight_of_field: 4,
    nested: &[],
};
const LEAKS: Shape = Shape {
    weight_of_field: 4,
    nested: &[(LEAKS_ROOTS, SMALL_ENTRIES), (LEAKS_GROWTH, SMALL_ENTRIES)],
};
const SMALL_ENTRIES: Shape = Shape {
    weight_of_field: 1,
    nested: &[],
};

/// Stops counting once the weight has passed [`Limit::RunWeight`].
pub fn weigh_run(encoded: &[u8]) -> Result<usize> {
    weigh(encoded, &RUN)
}

fn weigh(mut message: &[u8], shape: &Shape) -> Result<usize> {
    let mut weight = 0;
    while !message.is_empty() && weight <= Limit::RunWeight.most() {
        let (number, wire_type) = encoding::decode_key(&mut message)?;
        let mut content = message;
        encoding::skip_field(wire_type, number, &mut message, Default::default())?;
        weight += shape.weight_of_field;

        if wire_type == WireType::LengthDelimited
            && let Some((_, inner)) = shape.nested.iter().find(|(field, _)| *field == number)
        {
            // Skipping the field has shown that this many bytes follow.
            let length = encoding::decode_varint(&mut content)?;
            weight += weigh(&content[..length as usize], inner)?;
        }
    }
    Ok(weight)
}
