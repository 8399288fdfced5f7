//! An exact, fast allocation profiler for WebAssembly.
//!
//! Most people use the `memprofile` command. This library is for a Rust program that runs its
//! guests with wasmtime and its own imports. A [`Profiler`] rewrites the module and records each
//! instance, so an ordinary test can hold a budget:
//!
//! ```
//! use memprofile::wasmtime::{Engine, Linker, Module, Store};
//! use memprofile::{Options, Profiler};
//!
//! # let guest = r#"(module (memory 1) (global $top (mut i32) (i32.const 8))
//! #   (func $malloc (param i32) (result i32)
//! #     (global.get $top) (global.set $top (i32.add (global.get $top) (local.get 0))))
//! #   (func $free (param i32))
//! #   (func $render (export "render") (param $rows i32)
//! #     (loop (call $free (call $malloc (i32.const 80)))
//! #       (br_if 0 (local.tee $rows (i32.sub (local.get $rows) (i32.const 1)))))))"#;
//! let profiler = Profiler::new(guest, &Options::default())?;
//! let engine = Engine::default();
//! let mut linker = Linker::new(&engine); // Your own imports go here too.
//! profiler.add_to_linker(&mut linker)?;
//! let mut store = Store::new(&engine, ());
//! let instance = linker.instantiate(&mut store, &Module::new(&engine, profiler.wasm())?)?;
//! let render = instance.get_typed_func::<u32, ()>(&mut store, "render")?;
//!
//! render.call(&mut store, 5)?;
//! let (result, profile) =
//!     profiler.measure(&mut store, instance, |store| render.call(store, 100))?;
//! result?;
//!
//! assert!(profile.warnings().is_empty(), "{profile}");
//! assert_eq!((profile.total().count, profile.total().peak), (100, Some(80)), "{profile}");
//! assert_eq!(profile.sites()[0].function, "render");
//! assert_eq!(profiler.profile(&mut store, instance)?.total().count, 105);
//! # Ok::<(), memprofile::wasmtime::Error>(())
//! ```
//!
//! A [`ComponentProfiler`] does the same for a component.
//!
//! An allocator that is not recognised can be named:
//!
//! ```
//! use memprofile::{Options, Profiler};
//!
//! let guest = "(module (memory 1) (func $take (param i32) (result i32) (i32.const 8)))";
//! assert!(Profiler::new(guest, &Options::default()).is_err());
//! assert!(Profiler::new(guest, &Options::default().allocator("malloc=take")).is_ok());
//! ```

#![warn(missing_docs)]
// Without named pipes there is no host for Node, and all that serves only that host is unused.
#![cfg_attr(not(unix), allow(dead_code, unused_imports, unused_variables))]

mod analysis;
mod api;
mod bundle;
mod cache;
mod cargo;
mod cli;
mod collect;
mod diagnostic;
#[cfg(test)]
mod equivalence;
mod files;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod hosts;
mod inspect;
mod instrument;
mod interpreter;
mod module;
mod monitor;
mod profile;
mod quantity;
mod record;
mod render;
mod scan;
mod session;
#[cfg(test)]
mod structure;
mod symbols;
mod sync;
mod toolchain;
mod tui;
mod wire;

pub use api::{ComponentProfiler, Error, Figures, Options, Profile, Profiler, Site};
/// The version of wasmtime whose types the library takes.
pub use wasmtime;

/// The `memprofile` command's entry point. It is no part of the library's interface.
#[doc(hidden)]
pub fn run_command_line() -> std::process::ExitCode {
    cli::main()
}
