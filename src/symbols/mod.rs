//! Turns an offset in the original module into its functions, files and lines.
//!
//! Each frame takes the best source that covers it: DWARF, a source map, the tables of a runtime,
//! the name section, an export's name, and last the function's index. A source that is missing or
//! damaged costs detail and leaves a diagnostic. It is never an error.
//! [`Script`] does the same for a position in the JavaScript that calls the module.
//!
//! A *symbol* is a name as the module has it, mangled or not. [`demangle()`] makes it readable.

mod demangle;
mod dwarf;
mod exports;
mod frame;
mod inlined_lines;
mod merged;
mod ownership;
mod packages;
mod scripts;
mod source_map;
mod sources;
mod statics;
mod symbolizer;
mod types;

pub use demangle::{demangle, without_tag};
pub use exports::Exports;
pub use frame::{ADAPTER, Frame};
pub use merged::Twin;
pub use ownership::{
    JAVASCRIPT, is_allocator_export, is_in_npm_package, is_interpreters, is_library,
    is_library_file, is_nameless, is_own_script, is_packaged, is_script, is_wrapper, language_of,
    library_functions,
};
pub use packages::{npm_package, package_of};
pub use scripts::{Script, ScriptText};
pub use sources::{Sources, is_source_file};
pub use statics::{Static, statics};
pub use symbolizer::Symbolizer;
pub use types::{CallPlace, TypeNamer};
