//! The two-level segregated fit allocator in MoonBit's runtime.

use super::facts::Facts;
use super::{Shape, only};
use crate::instrument::role::Operation;

const LARGEST_BLOCK: i32 = 1_073_741_820;
/// Added to a size to make room for the header and round it up to 16.
const PADDING: i32 = 19;

pub fn recognise(facts: &[Facts]) -> Option<Shape> {
    let malloc = only(facts, |facts| {
        facts.signature == Some((1, 1))
            && facts.grows_memory
            && facts.has_any(&[LARGEST_BLOCK])
            && facts.has_any(&[PADDING])
    })?;
    // These take the root and a block, and link it into a free list or out of one.
    let is_list_helper =
        |callee: &u32| facts[*callee as usize].signature == Some((2, 0)) && facts[*callee as usize].counts_zeros;
    let inner: Vec<_> = facts[malloc as usize].calls.iter().map(|call| call.0).filter(is_list_helper).collect();
    let frees = |facts: &Facts| {
        facts.signature == Some((1, 0)) && facts.has_any(&[15]) && inner.iter().any(|&helper| facts.calls(helper))
    };
    let free = only(facts, frees).map(|free| (free, Operation::Free { address: 0 }));
    let core = [(malloc, Operation::allocate(0))].into_iter().chain(free).collect();
    Some(Shape { name: "TLSF", core, inner: inner.into_iter().collect(), ..Shape::default() })
}
