//! Which crate, package or library a function belongs to.
//!
//! It is judged from what a pprof file holds, so it works for any producer's.

use super::ownership::{as_path, is_interpreters, is_library, is_own_script, is_script};
use crate::toolchain::{self, NamedFunction, Package};

const NPM_FOLDER: &str = "/node_modules/";

/// Gives nothing for a function that is no library's, and whose package is not known.
pub fn package_of(name: &str, symbol: &str, file: &str) -> Option<Package> {
    if is_own_script(symbol) {
        return None;
    }
    let path = as_path(file);
    if let Some(package) = npm_package(&path) {
        return Some(Package::Named(package.to_owned()));
    }
    if is_script(symbol) || is_interpreters(symbol) {
        return Some(Package::Standard);
    }
    let function = NamedFunction { name, file: &path };
    let mut toolchains = toolchain::ALL.iter();
    let known = toolchains.find_map(|toolchain| toolchain.package(&function, symbol));
    known.or_else(|| is_library(symbol, file, &[]).then_some(Package::Standard))
}

/// The name of the installed package that a path with forward slashes lies in.
pub fn npm_package(path: &str) -> Option<&str> {
    let (_, inside) = path.rsplit_once(NPM_FOLDER)?;
    // Vite keeps each package that it has bundled in a file of that name.
    if let Some(bundle) = inside.strip_prefix(".vite/deps/") {
        return bundle.split(".js").next();
    }
    let parts = if inside.starts_with('@') { 2 } else { 1 };
    let (end, _) = inside.match_indices('/').nth(parts - 1)?;
    Some(&inside[..end])
}
