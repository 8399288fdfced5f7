//! Tells the functions that `wit_bindgen::generate!` wrote from those that the user did.
//!
//! All their code has the line and the column of the macro. Without this, each string that an import
//! returns would have that line as its site, and not the line that has called the import.

use super::names::readable;
use crate::toolchain::interface::Footprint;

/// The module that the macro is usually put in, where it is indented.
const USUAL_MODULE: &str = "bindings";
/// These begin a call from the host, so no line of the user's lies outside them.
const ENTRY_POINTS: [&str; 3] = ["export_", "_export_", "__post_return_"];

/// `column` is that of any one of the function's instructions.
pub fn is_binding(symbol: &str, column: u32, footprint: &dyn Fn() -> Footprint) -> bool {
    if column != 1 && !symbol.contains(USUAL_MODULE) {
        return false;
    }
    let name = readable(symbol);
    let is_entry_point = |part: &str| ENTRY_POINTS.iter().any(|start| part.starts_with(start));
    // The user implements the bindings' traits, as in `<App as bindings::Guest>::run`.
    let own_path = name
        .split(" as ")
        .next()
        .and_then(|it| it.split("<impl ").next());
    let is_in_module = own_path.is_some_and(|it| it.split("::").any(|part| part == USUAL_MODULE));
    if name.split("::").any(is_entry_point) || (column != 1 && !is_in_module) {
        return false;
    }
    // A written function's closing brace is in the first column too, but it has other lines.
    let footprint = footprint();
    let [only] = Vec::from_iter(footprint.places)[..] else {
        return false;
    };
    footprint
        .declaration_line
        .is_none_or(|line| line == only.line)
}
