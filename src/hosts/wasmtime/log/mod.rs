//! The way from the guest's logs to the sink. A component has a log for each instance of a module.
//!
//! 1. The guest appends events to its log memory, and calls the hook when that is full.
//! 2. The hook has the [`LogForwarder`] copy the new events into a queue and empty the log.
//! 3. The recorder's thread takes the copies from the queue and gives them to the sink.
//!
//! Any thread can have the new events copied, without waiting for the hook. That is how a guest
//! that spins or is blocked can be stopped with nothing lost, and with no epoch checks in its code,
//! which cost 10 to 50%.

mod forwarder;
mod hook;
mod memory;
mod racing_copy;
mod replay;

pub use forwarder::LogForwarder;
pub use hook::add_core_hook;
