//! Runs single functions of a module apart from any host, and tells what they did.
//!
//! It exists to try out functions that may be an allocator, which an engine does badly. A trial
//! needs every load, store and call, and a fresh copy of the instance for each of hundreds of
//! guesses. It runs a few thousand instructions, so compiling them would take longer than running.
//!
//! It is no full engine. Integers, memory and control are exact. An import does nothing and returns
//! zero. Arithmetic on floats gives zero, as does most on vectors, and an exception is a trap. An
//! allocator uses those only for clocks and seeds, and one that needs more fails its trial.
//!
//! A module need not be valid: nothing here panics, and fuel bounds both time and memory.

mod access;
mod code;
mod execution;
mod instance;
mod memory;
mod numeric;
mod program;
#[cfg(test)]
mod tests;

pub use execution::{Event, Limits};
pub use instance::Instance;
pub use numeric::fixed_arity;
pub use program::Program;

/// A value of any type, as its bits. Those that the type does not have are zero.
type Bits = u128;

/// A function could not be run to its end: it trapped, ran out of fuel or is beyond this module.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trap;
