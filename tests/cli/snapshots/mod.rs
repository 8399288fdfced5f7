//! The whole output of every command, held against the transcripts in `expected/`.
//!
//! After a change that is meant to show, rewrite the transcripts and review their diff:
//!
//! ```sh
//! INSTA_UPDATE=always cargo test --test cli snapshots -- --include-ignored
//! ```
//!
//! Only times and the scratch folder's path are masked. What rests on time is taken from the
//! stored profiles in `inputs/`.

mod budgets;
mod diagnostics;
mod errors;
mod files;
mod help;
mod hosts;
mod run;
mod toolchains;
mod top;
mod transcript;
mod views;
mod written;
