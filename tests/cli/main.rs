//! Tests of the real binary. They share one executable because each links wasmtime.

mod action;
mod answers;
mod bad_input;
mod budgets;
mod cache;
mod cpu;
mod diff;
mod endings;
mod exec;
mod exports;
mod fixtures;
mod leaks;
mod library;
mod live;
mod marks;
mod model;
mod pprof_tool;
mod recordings;
mod rewriting;
mod run_options;
mod scale;
mod summary;
mod support;
mod symbols;
mod toolchains;
mod top;
