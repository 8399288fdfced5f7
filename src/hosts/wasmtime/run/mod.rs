//! One run of a guest: the thread that it runs on, and the supervisor that waits for it.

mod callbacks;
mod guest_thread;
mod outcome;
mod status;
mod supervisor;

pub use outcome::Outcome;
pub use supervisor::run;
