//! Recognises `memset`, so that a long one need not be run word by word. A sanitizer's allocator
//! clears 64 MiB as it starts.

use super::{Execution, Limits};
use crate::interpreter::instance::Instance;
use crate::module::FunctionIndex;

/// A shorter fill is simply run.
pub const LONG_FILL: u64 = 4096;

const TEST_LENGTH: u32 = 301;
const TEST_BYTE: u8 = 0x5a;
const TEST_FUEL: u64 = 10_000;
/// In the spare memory that every instance has.
const TEST_ADDRESS: u32 = 200 << 20;

impl Execution<'_, '_> {
    pub(super) fn is_memset(&self, function: FunctionIndex) -> bool {
        let known = &self.instance.program.memsets;
        // While it is being tried, a function counts as none.
        let earlier = known.borrow_mut().insert(function, false);
        let answer = earlier.unwrap_or_else(|| acts_as_memset(self.instance, function));
        known.borrow_mut().insert(function, answer);
        answer
    }
}

/// Whether a function of three parameters fills just the bytes that `memset` would, and returns
/// their address or nothing.
fn acts_as_memset(instance: &Instance, function: FunctionIndex) -> bool {
    let mut scratch = instance.clone();
    let around = TEST_ADDRESS - 1;
    let mut expected = vec![0; TEST_LENGTH as usize + 2];
    if scratch.write(around, &expected).is_err() {
        return false;
    }
    expected[1..=TEST_LENGTH as usize].fill(TEST_BYTE);
    let limits = Limits {
        fuel: TEST_FUEL,
        lowest_address: 0,
        ends_with_heap_setup: false,
        records_events: false,
    };
    let arguments = [TEST_ADDRESS, TEST_BYTE.into(), TEST_LENGTH];
    let result = scratch.call(function, &arguments, limits).result;
    matches!(result, Ok(0 | TEST_ADDRESS)) && scratch.read(around, TEST_LENGTH + 2) == Ok(expected)
}
