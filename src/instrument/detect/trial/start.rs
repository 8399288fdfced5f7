//! Sets an instance up as its host would, as far as that can be done without one.

use std::rc::Rc;

use super::bench::{Bench, Extent};
use super::budget::Budget;
use crate::interpreter::{Instance, Program};
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::{ModuleFacts, Returns};

/// What linkers export for a host to call first, in order.
const SET_UP_EXPORTS: [&str; 2] = ["__wasm_apply_data_relocs", "emscripten_stack_init"];
const CONSTRUCTOR_EXPORTS: [&str; 2] = ["__wasm_call_ctors", "_initialize"];
const COMMAND_EXPORT: &str = "_start";
/// No export has a longer name once an optimiser has renamed them.
const LONGEST_MINIFIED_NAME: usize = 3;

/// How far an instance is taken before the trials.
#[derive(Clone, Copy)]
pub enum Stage {
    /// Its constructors have run to their end.
    Constructed,
    /// They have not run, since they may trap for want of a host. Most allocators need none.
    Started,
    /// They have run only until a heap is there. A command's would run on into the program.
    HeapSetUp,
}

/// From the most faithful to the least.
pub const STAGES: [Stage; 3] = [Stage::Constructed, Stage::Started, Stage::HeapSetUp];

/// An instance whose start function has run.
pub fn started<'a>(
    layout: &Layout,
    program: &'a Program<'a>,
    facts: &ModuleFacts,
    budget: Rc<Budget>,
) -> Option<Bench<'a>> {
    let instance = Instance::new(program).ok()?;
    let start = instance.start_function();
    let mut bench = Bench::new(instance, budget);
    let exports = SET_UP_EXPORTS.iter().filter_map(|name| layout.export(name));
    for function in start
        .into_iter()
        .chain(exports)
        .chain(thread_local_setup(layout, facts))
    {
        _ = bench.construct(function, Extent::Whole);
    }
    for (function, facts) in facts.iter() {
        if facts.sizes_memory() && facts.has_signature(1..=1, Returns::Value) {
            bench.place_break(function);
        }
    }
    Some(bench)
}

/// Gives nothing if a `started` instance cannot be taken to the stage.
pub fn advance<'a>(layout: &Layout, started: &Bench<'a>, stage: Stage) -> Option<Bench<'a>> {
    let mut bench = started.clone();
    match stage {
        Stage::Constructed => bench.construct(constructors(layout)?, Extent::Whole).ok()?,
        Stage::Started => {}
        Stage::HeapSetUp => {
            let function = constructors(layout).or_else(|| layout.export(COMMAND_EXPORT))?;
            // A program that is stopped anywhere may still have left a heap that works.
            _ = bench.construct(function, Extent::UntilHeapIsSetUp);
        }
    }
    Some(bench)
}

/// Emscripten's glue calls this export for each thread, the first too. It copies the thread-local
/// data and notes where that lies, and mimalloc keeps its heap there.
fn thread_local_setup(layout: &Layout, facts: &ModuleFacts) -> Option<FunctionIndex> {
    if !layout.memories.first()?.shared {
        return None;
    }
    let mut exports = layout.exported_functions.iter().map(|it| it.function);
    exports.find(|&export| {
        let mut with_callees = facts[export].callees().chain([export]);
        facts[export].has_signature(0..=0, Returns::Value)
            && with_callees.any(|function| facts[function].copies_segment)
    })
}

/// Where exports have been renamed, the constructors come first.
fn constructors(layout: &Layout) -> Option<FunctionIndex> {
    let named = CONSTRUCTOR_EXPORTS
        .iter()
        .filter_map(|name| layout.export(name));
    let first = layout.exported_functions.first();
    let minified = first.filter(|export| export.name.len() <= LONGEST_MINIFIED_NAME);
    named
        .chain(minified.map(|export| export.function))
        .find(|&function| {
            let signature = layout.signature(function);
            signature.is_some_and(|ty| ty.params().is_empty() && ty.results().is_empty())
        })
}
