//! Replays the events of a guest into figures for every call stack. It knows nothing of wasm.
//!
//! A [`Recorder`] passes each event through four parts:
//!
//! | Part | There is one for | It knows |
//! | --- | --- | --- |
//! | `cursor` | each log | the stack that the log's thread is on |
//! | `context_tree` | each module | a number for every stack, which is called a context |
//! | `heap` | each memory | which blocks are live, and which context made each |
//! | `aggregators` | each question | figures by stack, the peak, sizes, the timeline and so on |
//!
//! Threads that share a heap have a cursor each, and share the rest. Where a collector frees the blocks,
//! `collected_heap` takes the place of `heap`.
//! Where a guest logs its stores, `stores` holds each against the live blocks. Where the user has
//! named an arena, `arenas` tells its blocks from its chunks. Under JavaScript, `callers` has the
//! frames that the host has defined. In an interpreter, `interpreted` numbers the program's frames, and
//! `runs` has those on a log's stack. `membership` is how the recorder learns which stacks are of one line.

mod aggregators;
mod amount;
mod arenas;
mod block_table;
mod callers;
mod clock;
mod collected_heap;
mod context_tree;
mod cursor;
mod gaps;
mod heap;
mod interpreted;
mod membership;
mod recorded;
mod recorder;
mod runs;
mod stores;
mod swept_heap;
#[cfg(test)]
mod tests;
mod unswept_heap;

pub use aggregators::{
    Figures, Garbage, GuestStack, MOST_PHASES, Mark, Moment, ObjectFigures, Retention, SiteHistory,
    ThreadStacks,
};
pub use amount::Amount;
pub use block_table::PlacedBlock;
pub use callers::{CallerFrame, Callers};
pub use context_tree::{ContextId, Step};
pub use interpreted::{InterpretedFrame, InterpretedFrames, InterpretedId};
pub use membership::{DefinedFrames, LineKey, Membership, PatternSet, StackClassifier};
pub use recorded::{Holdings, Recorded};
pub use recorder::{Detail, Recorder};
pub use stores::StoreFindings;
