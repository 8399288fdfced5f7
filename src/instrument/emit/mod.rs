//! The passes that write the rewritten module's code. `rewrite.rs` runs them in this order:
//!
//! | Pass             | What it does                                                      |
//! | ---------------- | ----------------------------------------------------------------- |
//! | [`hollow`]       | Parses the module, without the functions that can be copied       |
//! | [`tickets`]      | Imports the counter that orders the events of threads             |
//! | [`stores`]       | Follows each store with a call, for `--verify`                    |
//! | [`stack_checks`] | Follows each new frame in memory with a call, for `--stack`       |
//! | [`objects`]      | Turns instructions that make objects into calls, for the plan     |
//! | [`growth`]       | Does the same for growth of memory, with `--memory-grow`          |
//! | [`shortcut`]     | Leads an allocator's own calls past its thin layers               |
//! | [`log`]          | Adds the log's memory, the host's imports and a few globals       |
//! | [`callers`]      | Adds the way to ask a JavaScript host who has called the guest    |
//! | [`interpreter`]  | Adds the way to log the frames of a program that is interpreted   |
//! | [`reports`]      | Adds the function that logs rare events with their stacks         |
//! | [`watch`]        | Adds the reports of memory's size and of a bypassed allocator     |
//! | [`shadow_stack`] | Carries out the plan's steps around calls                         |
//! | [`roots`]        | Copies the globals, for a leak scan                               |
//! | [`store_log`]    | Logs the stores that may have gone to the heap                    |
//! | [`stack_log`]    | Logs the depth of the stack in memory, and what calls leave there |
//! | [`hooks`]        | Makes each allocator function log what it does                    |
//! | [`entries`]      | Wraps the exports and the start, with [`recovery`] after traps    |
//! | [`handover`]     | Has those wrappers log the addresses that JavaScript is given     |
//! | [`traced_heap`]  | Has the host trace the heap as a collection starts                |
//! | [`stack_walk`]   | Walks a runtime's own stacks, where no shadow stack can work      |
//! | [`marks`]        | Logs the names of phases                                          |
//! | [`handles`]      | Logs the addresses that a component leaves in resource handles    |
//! | [`tasks`]        | Keeps the stacks of a component's tasks apart                     |
//! | [`encode`]       | Writes the module, with a [`copy`] of each function not parsed    |
//!
//! A pass can edit only the functions that `rewrite.rs` has had parsed.
//!
//! All events are written through [`log_writer`]. A comment above a group of instructions gives
//! them as pseudo-code, in which `top` is the global [`Log::stack_top`].

pub mod callers;
mod collected_heap;
mod component_hook;
mod copy;
mod edit;
mod enclose;
mod encode;
pub mod entries;
pub mod growth;
mod guest_stack;
pub mod handles;
mod handover;
pub mod hollow;
mod hook_events;
pub mod hooks;
pub mod interpreter;
mod log;
mod log_writer;
pub mod marks;
pub mod objects;
mod offsets;
mod operands;
mod recovery;
mod reports;
pub mod roots;
pub mod shadow_stack;
pub mod shortcut;
mod stack_checks;
mod stack_log;
pub mod stack_walk;
pub mod store_log;
pub mod stores;
pub mod tasks;
mod tickets;
pub mod traced_heap;
mod watch;
mod wrapping;

pub use encode::{Encoder, MARKER_SECTION};
pub use log::Log;
pub use offsets::{OffsetMap, RewrittenFunction, RewrittenOffset};
pub use reports::Reporter;
pub use stack_checks::StackChecks;
pub use stack_log::StackLog;
pub use tickets::Tickets;
pub use watch::{Places, Watch};
