//! The guest's standard streams.

mod stdin;
mod stdout;

pub use stdin::RepeatableStdin;
pub use stdout::{ConsoleOutput, ConsolePrinter};
