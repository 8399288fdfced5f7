//! What each toolchain calls its allocator.
//!
//! Every layer is listed, because inlining decides which of them a caller reaches. Only the outermost
//! active call counts.

mod libc;
mod moonbit;
mod rust;

use super::allocator::Operation;

/// Given a function's raw name and its number of parameters, says what it does.
type Recogniser = fn(&str, usize) -> Option<Operation>;

const TOOLCHAINS: &[Recogniser] = &[libc::recognise, rust::recognise, moonbit::recognise];

const MOST_PARAMETERS: usize = 4;

pub fn recognise(name: &str, parameters: usize) -> Option<Operation> {
    TOOLCHAINS.iter().find_map(|recognise| recognise(name, parameters))
}

pub fn knows(name: &str) -> bool {
    (1..=MOST_PARAMETERS).any(|parameters| recognise(name, parameters).is_some())
}
