//! Groups of flags that several commands share, each with the settings that it turns into.

pub mod cache;
pub mod input;
pub mod module;
pub mod monitor;
pub mod run;
pub mod view;
