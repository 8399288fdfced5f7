//! `memprofile top`: an interactive view of a profile, or of a run in progress under any host.
//!
//! `view` holds what is on the screen and what the keys do, `background` runs the guest on another
//! thread, and `viewer` is the loop between the two and the terminal.

mod background;
mod view;
mod viewer;

pub use background::{BackgroundRun, RunResult};
pub use view::{Activity, Top};
pub use viewer::Viewer;
