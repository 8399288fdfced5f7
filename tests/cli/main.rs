//! Tests of the real binary. They share one executable because each links wasmtime.

mod action;
mod advice;
mod answers;
mod bad_input;
mod budgets;
mod cache;
mod cpu;
mod detection;
mod diff;
mod endings;
mod engine_limits;
mod exec;
#[cfg(unix)]
mod exec_faults;
mod exports;
#[cfg(unix)]
mod faults;
mod fixtures;
mod groupings;
mod help;
mod js_commands;
mod js_leaks;
mod js_stacks;
mod leaks;
mod library;
mod live;
mod marks;
mod matrix;
mod maxima;
mod memory;
mod model;
mod names;
mod pprof_tool;
mod recordings;
mod rewriting;
mod run_options;
mod scale;
mod snapshots;
mod summary;
mod support;
mod symbols;
mod threads;
mod tmux;
mod toolchains;
mod top;
mod verify;
