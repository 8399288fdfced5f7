//! Finds something for each of a guest's imports.
//!
//! An import that we do not provide gets a stand-in, so a guest runs until it really calls one.

pub mod component;
mod component_stub;
pub mod core_module;

pub use component::is_provided_to_components;
pub use core_module::provided_imports;
