//! Whose code a Rust function is.

use super::derive::has_derived_name;
use super::names::is_library;
use crate::toolchain::interface::Owner;

/// For a function in a `.rs` file that is neither the standard library's nor in Cargo's cache.
pub fn by_file(name: &str, path: &str) -> Owner {
    if has_derived_name(name) {
        Owner::Library
    } else if is_in_vendored_crate(path) {
        Owner::Vendored
    } else {
        Owner::User
    }
}

/// For a function whose file is not known.
pub fn by_name(name: &str, dependencies: &[String]) -> Option<Owner> {
    (has_derived_name(name) || is_library(name, dependencies)).then_some(Owner::Library)
}

/// `cargo vendor` writes `vendor/CRATE/src/`, and a few crates keep `lib.rs` beside their manifest.
/// A module called `vendor` lies inside `src/`, and a crate of that name has `src/` right below it.
fn is_in_vendored_crate(path: &str) -> bool {
    let Some((_, inside)) = path.rsplit_once("/vendor/") else {
        return false;
    };
    let Some((package, file)) = inside.split_once('/') else {
        return false;
    };
    let is_in_crate = file.starts_with("src/") || file == "lib.rs";
    is_in_crate && package != "src"
}
