//! Profiles in; answers out, as data.
//!
//! Each question that a user can ask has one answer type. Its `new` does all the work, and it
//! borrows its names from the profile. A command or `top` makes the answer, and hands it to
//! `render`, which only lays it out.
//!
//! | Question | Answer |
//! | --- | --- |
//! | Which sites allocate most? | [`summary::Summary`] |
//! | What does that ranking hide? | [`remarks::Remarks`] |
//! | What would save allocations? | [`advice::Advice`] |
//! | Which requests failed, and how deep was the stack? | [`incidents`] |
//! | Where has linear memory gone? | [`memory::MemoryMap`] |
//! | Most of those, with phases, instances and marks | [`overview::Overview`] |
//! | What changed? | [`diff::Diff`] |
//! | What is lost, and who holds the rest? | [`leaks::LeakReport`] |
//! | Is the run within its budget? | [`budget::Verdict`] |
//! | How does each site grow with the input? | [`scale::Scaling`] |
//! | Who calls this function, and what does it call? | [`neighbours::Neighbours`] |
//! | Which stacks are there, for another viewer? | [`stacks::MergedStacks`] |
//! | What happened when? | [`timeline::Timeline`] |
//! | All that a reader can explore in a browser | [`interactive::InteractiveReport`] |
//!
//! To add a view, add a module here with its answer type. Most start from a `Summary`, or from the
//! samples of a profile's `Attribution`, which applies the user's filters. Put whatever there is to
//! tell the user into the answer as a `Diagnostic`. Then go on in `render`.

pub mod advice;
pub mod budget;
pub mod diff;
mod fit;
mod grouper;
pub mod growth;
pub mod holding;
mod identity;
pub mod incidents;
pub mod interactive;
pub mod leaks;
pub mod measure;
pub mod memory;
pub mod metric;
pub mod neighbours;
pub mod overview;
pub mod remarks;
mod rounds;
pub mod scale;
mod settings;
pub mod stacks;
pub mod summary;
pub mod timeline;

pub use settings::{Grouping, ViewSettings};
