//! Tests of the real binary. They share one executable because each links wasmtime.

mod answers;
mod bad_input;
mod cache;
mod endings;
mod fixtures;
mod model;
mod pprof_tool;
mod rewriting;
mod run_options;
mod summary;
mod support;
mod symbols;
