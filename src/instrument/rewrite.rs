//! Runs the rewriter's stages on one core module.

use std::sync::OnceLock;

use anyhow::{Result, bail, ensure};
use walrus::{FunctionBuilder, FunctionId, Module, ValType};

use super::detect::Counted;
use super::detect::Strategy;
use super::emit::hollow::{self, StandIns};
use super::emit::{
    self, Encoder, Log, OffsetMap, Places, Reporter, RewrittenFunction, StackChecks, StackLog,
    Tickets, Watch, callers, entries, growth, handles, hooks, interpreter, marks, objects, roots,
    shadow_stack, shortcut, stack_walk, tasks, traced_heap,
};
use super::limits;
use super::manifest::{HeapLayout, Manifest};
use super::options::{Embedding, Host, Options};
use super::plan::{CallGraph, Outlines, Plan, shared_heap};
use super::verify::StoreCheck;
use crate::diagnostic::Diagnostic;
use crate::module::{FunctionIndex, Layout, OriginalOffset};
use crate::toolchain::{self, Interpreter, Operation, Role, Unreadable};
use crate::wire::log_memory::HEAP_EXPORT;

/// A rewritten module, and what is needed to read its events and its traps.
pub struct Instrumented {
    pub bytes: Vec<u8>,
    pub manifest: Manifest,
    pub offsets: OffsetMap,
    /// The functions that were copied, and so are as valid as they were.
    pub copied: Vec<RewrittenFunction>,
}

/// Rewrites a valid core module. `is_inlined` says whether the code at an offset belongs to a
/// function that was inlined there.
pub fn instrument(
    layout: &Layout,
    embedding: Embedding,
    options: &Options,
    is_inlined: &dyn Fn(OriginalOffset) -> bool,
) -> Result<Instrumented> {
    ensure!(
        layout.custom_section(emit::MARKER_SECTION).is_none(),
        "this module was already rewritten by memprofile; pass the original"
    );
    let (mut strategy, outlines) = choose_and_outline(layout, options)?;
    if embedding == Embedding::Hosted(Host::Page) {
        // A recording has no memory to trace.
        strategy.allocator.do_without_tracing();
    }
    let is_scanned = is_scanned(&strategy, options)?;
    let has_collector = strategy.has_collector();
    // A collector's own tables give the roots of a scan, so the guest need not log any.
    let watches_leaks = is_scanned && !has_collector;

    let interpreter = find_interpreter(layout, &mut strategy);

    let mut outlines = keep_unedited(outlines, layout, options, &strategy, interpreter.as_deref());
    let mut module = hollow::parse(layout, &mut outlines, embedding)?;
    let tickets = Tickets::add_to(&mut module, embedding);
    let store_check =
        StoreCheck::before_plan(&mut module, layout, embedding, options, &mut strategy);
    let stack_checks = check_stack(&mut module, layout, options, &mut strategy);
    let mut at_start = Vec::from_iter(add_counter(&mut module, layout, &mut strategy, tickets));
    let places = Places::find(&module, &strategy.allocator.checkpoints);
    let mut graph = CallGraph::new(&mut module, &outlines, embedding);
    let stand_ins = StandIns::add_to(&mut module, layout, &graph, &outlines);
    shortcut::apply(&mut module, &mut graph, &strategy.allocator.hooks);
    // Each call of an evaluator has a run of its own, so none may share its caller's frame.
    let evaluator = interpreter
        .as_ref()
        .and_then(|it| layout.body(it.evaluator()));
    let needs_frame = |call| is_inlined(call) || evaluator.is_some_and(|it| it.contains(call));
    let mut plan = Plan::new(&graph, &strategy.allocator, watches_leaks, &needs_frame);

    // The shadow stack goes by the blocks that the graph has listed, so it comes before the hooks,
    // which move them.
    let shows_heap = is_scanned || has_collector;
    let mut log = Log::add_to(&mut module, embedding, layout, tickets, shows_heap);
    // A runtime whose own stacks are walked logs no frame of the shadow stack.
    if embedding.is_javascript() && !options.omits_callers && strategy.runtime_tables.is_none() {
        callers::add_request(&mut module, &mut log);
    }
    if let Some((interpreter, body)) = interpreter.as_deref().zip(evaluator) {
        interpreter::add_logging(&mut module, &mut log, interpreter, body, &plan.sites)?;
    }
    let reporter = Reporter::add_to(&mut module, &log);
    let watch = Watch::add_to(&mut module, &log, reporter);
    watch.add_checks(&mut module, &graph, &plan, &places);
    shadow_stack::add(&mut module, &graph, &plan, &log, &watch);
    if let Some(interpreter) = interpreter.as_deref() {
        let evaluator = graph.ids[interpreter.evaluator().into()];
        interpreter::add_frame(&mut module, &log, interpreter, evaluator)?;
    }
    let roots = watches_leaks.then(|| roots::add(&mut module, &log));
    if let Some(check) = &store_check {
        at_start.push(check.after_plan(&mut module, &mut plan, &mut log));
    }
    let stack_log = stack_checks.map(|checks| {
        plan.hooks.remove(&checks.note_depth.into());
        StackLog::add_to(&mut module, checks, &log, reporter)
    });
    at_start.extend(stack_log.map(|it| it.start));
    let traced = strategy.allocator.traced.as_ref();
    log.places_blocks = traced.is_some();
    hooks::wrap(&mut module, &graph, &plan, &log, reporter);

    // Reporting the memory's size calls the host, which may scan for leaks at once. So the globals
    // that a scan needs are copied into the log memory first.
    if let Some(roots) = &roots {
        at_start.push(roots.copy_all);
    }
    at_start.push(watch.report_memory);
    let surroundings = entries::Surroundings {
        layout,
        embedding,
        graph: &graph,
        log: &log,
        watch: &watch,
        watches_leaks,
        stack_log,
    };
    entries::wrap(&mut module, &mut plan, &surroundings, &at_start);

    if let Some(runtime) = traced {
        traced_heap::add(&mut module, &graph, layout, &plan, runtime, &log)?;
    }
    let sites = match strategy.runtime_tables.as_deref() {
        Some(tables) => stack_walk::add(&mut module, &graph, layout, tables, &log)?,
        None => std::mem::take(&mut plan.sites),
    };
    marks::add(&mut module, &log, has_collector)?;
    if watches_leaks {
        handles::add(&mut module, layout, &log);
    }
    if embedding.has_tasks() && strategy.runtime_tables.is_none() {
        tasks::add(&mut module, &log, reporter);
    }

    export_shared_heap(&mut module, embedding);
    if is_scanned && has_collector {
        roots::export_heap(&mut module, &log);
    }

    let encoder = Encoder {
        layout,
        embedding,
        outlines: &outlines,
        stand_ins,
        graph: &graph,
        plan: &plan,
        log: &log,
        watch: &watch,
    };
    let (bytes, offsets) = encoder.encode(module).map_err(limits::not_encoded)?;
    let copied = outlines
        .iter()
        .map(|(it, _)| offsets.rewritten(it))
        .collect();
    let heap = match roots {
        Some(roots) => Some(strategy.describe_heap(HeapLayout {
            points_inside: interpreter.is_some(),
            ..roots.layout
        })),
        None => is_scanned.then(HeapLayout::default),
    };
    let manifest = Manifest {
        heap,
        ..strategy.manifest(sites)
    };
    Ok(Instrumented {
        bytes,
        manifest,
        offsets,
        copied,
    })
}

fn choose_and_outline(layout: &Layout, options: &Options) -> Result<(Strategy, Outlines)> {
    let outlines = OnceLock::new();
    let strategy = rayon::in_place_scope(|scope| {
        let start_reading = || scope.spawn(|_| _ = outlines.set(Outlines::read(layout)));
        Strategy::choose_beside(layout, options, &start_reading)
    })?;
    let outlines = outlines.into_inner();
    Ok((strategy, outlines.unwrap_or_else(|| Outlines::read(layout))))
}

/// Leaves the outlines of the functions that change only around their calls.
fn keep_unedited(
    mut outlines: Outlines,
    layout: &Layout,
    options: &Options,
    strategy: &Strategy,
    interpreter: Option<&dyn Interpreter>,
) -> Outlines {
    if options.checks_stores || options.watches_stack || strategy.counted.is_some() {
        return Outlines::default();
    }
    let allocator = &strategy.allocator;
    outlines.remove(allocator.hooks.keys().copied());
    outlines.remove(allocator.checkpoints.keys().copied());
    outlines.remove(interpreter.map(|it| it.evaluator()));
    if let Some(runtime) = &allocator.traced {
        outlines.remove(runtime.marking.iter().copied());
    }
    if let Some(tables) = &strategy.runtime_tables {
        outlines.remove(tables.edited_functions(layout));
    }
    outlines
}

/// The module's interpreter, if it has one whose frames can be read. The user is told if they cannot.
fn find_interpreter(layout: &Layout, strategy: &mut Strategy) -> Option<Box<dyn Interpreter>> {
    let (interpreter, notes) = match toolchain::find_interpreter(layout)? {
        Ok(interpreter) => {
            let notes = interpreter.notes();
            (Some(interpreter), notes)
        }
        Err(Unreadable(note)) => (None, vec![note]),
    };
    let notes = notes.into_iter().map(Diagnostic::AboutToolchain);
    strategy.allocator.diagnostics.extend(notes);
    interpreter
}

/// Where instructions such as `memory.grow` are counted in place of calls, adds a function that is
/// called with each one's size. From then on it is treated as an allocator function. Gives the
/// function that must run before the guest does, if there is one.
fn add_counter(
    module: &mut Module,
    layout: &Layout,
    strategy: &mut Strategy,
    tickets: Option<Tickets>,
) -> Option<FunctionId> {
    let counted = strategy.counted?;
    let size = module.locals.add(ValType::I64);
    let builder = FunctionBuilder::new(&mut module.types, &[ValType::I64], &[]);
    let counter = builder.finish(vec![size], &mut module.funcs);
    let role = Operation::Count { size: 0 }.into();
    let hooks = &mut strategy.allocator.hooks;
    hooks.insert(FunctionIndex::from_index(counter.index()), role);
    match counted {
        Counted::Growth => Some(growth::add(module, layout, counter, tickets)),
        Counted::Objects => {
            objects::add(module, counter);
            None
        }
    }
}

/// Adds the checks of `--stack`. What they call passes for an allocator function until the plan is
/// made. Gives nothing if they are not wanted, or if there is no such stack, which the user is told.
fn check_stack(
    module: &mut Module,
    layout: &Layout,
    options: &Options,
    strategy: &mut Strategy,
) -> Option<StackChecks> {
    if !options.watches_stack {
        return None;
    }
    // A runtime that has tables keeps many stacks, in its heap.
    let index = layout.stack_pointer();
    let Some(index) = index.filter(|_| strategy.runtime_tables.is_none()) else {
        strategy.allocator.diagnostics.push(Diagnostic::NoStack);
        return None;
    };
    let pointer = module.globals.iter().nth(index as usize)?.id();
    let checks = StackChecks::add_to(module, pointer);
    let role = Role {
        counts_nested: true,
        ..Operation::Count { size: 0 }.into()
    };
    let function = FunctionIndex::from_index(checks.note_depth.index());
    strategy.allocator.hooks.insert(function, role);
    Some(checks)
}

/// Lets a Rust host see whether it has given one memory to several instances.
fn export_shared_heap(module: &mut Module, embedding: Embedding) {
    if embedding == Embedding::Hosted(Host::Rust)
        && let Some(heap) = shared_heap(module)
    {
        module.exports.add(HEAP_EXPORT, heap);
    }
}

/// Whether to record what a leak scan needs. Fails if that is demanded and cannot be done.
fn is_scanned(strategy: &Strategy, options: &Options) -> Result<bool> {
    let frees_unseen = strategy.allocator.frees_unseen.as_ref();
    match frees_unseen.filter(|_| !strategy.has_collector()) {
        Some(reason) if options.watches_leaks => bail!(
            "leaks cannot be found, since {reason}. `memprofile summary` shows what it allocates"
        ),
        Some(_) => Ok(false),
        None => Ok(options.watches_leaks || options.watches_leaks_if_able),
    }
}

#[cfg(test)]
mod tests {
    use wasmparser::{Operator, Parser, Payload};

    use super::*;
    use crate::instrument::emit::RewrittenOffset;

    /// The offset of a module's first instruction that `is_wanted`.
    fn offset_of(module: &[u8], is_wanted: fn(&Operator) -> bool) -> u32 {
        for payload in Parser::new(0).parse_all(module) {
            if let Payload::CodeSectionEntry(body) = payload.unwrap() {
                for entry in body
                    .get_operators_reader()
                    .unwrap()
                    .into_iter_with_offsets()
                {
                    let (operator, offset) = entry.unwrap();
                    if is_wanted(&operator) {
                        return offset as u32;
                    }
                }
            }
        }
        panic!("the module has no such instruction");
    }

    #[test]
    fn offsets_map_back_around_a_tail_call_that_is_moved_out_of_a_handler() {
        let original = wat::parse_str(
            r#"(module (memory 1) (type $plain (func)) (table 1 funcref)
              (func $malloc (export "malloc") (param i32) (result i32) (i32.const 8))
              (func $free (export "free") (param i32)
                (block (try_table (catch_all 0) (return_call_indirect (type $plain) (i32.const 0))))
                (unreachable)))"#,
        )
        .unwrap();
        let layout = Layout::read(&original).unwrap();
        let options = Options::default();
        let rewritten = instrument(&layout, Embedding::Alone, &options, &|_| false).unwrap();
        let map_back = |is_wanted| {
            // The import of the hook comes before `malloc` and `free`.
            let free = RewrittenFunction(2);
            let offset = RewrittenOffset(offset_of(&rewritten.bytes, is_wanted));
            rewritten.offsets.original(&layout, free, Some(offset))
        };
        let in_original = |is_wanted| Some(OriginalOffset(offset_of(&original, is_wanted)));

        assert_eq!(
            map_back(|operator| matches!(operator, Operator::Unreachable)),
            in_original(|operator| matches!(operator, Operator::Unreachable))
        );
        assert_eq!(
            map_back(|operator| matches!(operator, Operator::CallIndirect { .. })),
            in_original(|operator| matches!(operator, Operator::ReturnCallIndirect { .. }))
        );
    }
}
