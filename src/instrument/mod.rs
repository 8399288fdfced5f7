//! Bytes in; rewritten bytes and a table of call sites out.
//!
//! The rewritten module keeps a shadow stack and an event log in a memory of its own, so the
//! guest's memory and addresses stay as they were. It calls the host when the log is full.
//!
//! [`rewrite`] runs three stages: [`detect`] finds the allocator, [`plan`] decides which calls need
//! bookkeeping, and [`emit`] writes the code. [`prepare`] adds the cache and a host's compiler,
//! and holds the result to the engine's [`limits`].

mod component;
mod description;
mod detect;
mod emit;
mod hosted;
mod limits;
mod manifest;
mod named_allocator;
mod options;
mod plan;
mod prepared;
mod rewrite;
mod verify;

pub use component::{RewrittenComponent, rewrite_component};
pub use description::Description;
#[cfg(test)]
pub use detect::resolve_named;
pub use detect::{FoundFunction, NoAllocator, Strategy};
pub use emit::{OffsetMap, RewrittenFunction, RewrittenOffset};
pub use hosted::{HostedModule, prepare_for_host};
pub use limits::not_compiled;
pub use manifest::{CallSite, HeapLayout, Manifest, names_stack_pointer};
pub use named_allocator::AllocatorChoice;
#[cfg(test)]
pub use named_allocator::NamedAllocator;
pub use options::{Embedding, Host, Options};
pub use prepared::{
    Compiler, Preparation, Prepared, Rewriting, SavedCode, is_cached, only_flag, prepare,
};
#[cfg(test)]
pub use rewrite::instrument;
