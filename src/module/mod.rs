//! The user's module as it is on disk.
//!
//! | Type | What it is |
//! | --- | --- |
//! | [`Wasm`] | The bytes of a module or a component, and one core module in them |
//! | [`Layout`] | An index of one core module: its functions, names, data and custom sections |
//! | [`Original`] | A `Wasm` together with its `Layout`, which is what later stages share |
//!
//! Nothing here validates a module, so an index or an offset that comes from one may be out of
//! range.

mod component;
mod debug_file;
pub mod embed;
mod format;
mod ids;
mod layout;
mod original;
mod split_dwarf;
mod wasm;

pub use debug_file::{DebugFile, paths_for_url};
pub use format::MAX_MODULE_BYTES;
pub use ids::{BodyRange, FunctionIndex, ModuleNumber, OriginalOffset};
pub use layout::{DataSegment, InitialData, Layout, StackSize};
pub use original::Original;
pub use split_dwarf::DwarfReader;
pub use wasm::Wasm;

/// No valid function has more, its parameters included.
pub const MOST_LOCALS: usize = 50_000;
