//! Other viewers' formats.

mod dhat;
mod folded;
mod speedscope;

pub use dhat::dhat;
pub use folded::folded;
pub use speedscope::speedscope;
