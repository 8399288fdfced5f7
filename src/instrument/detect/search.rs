//! The search for an allocator that the user has not named.
//!
//! A function's own name is believed. What only a shape or an export's name suggests is not, until
//! a [trial](super::trial) has shown it. The trial also fills the gaps that inlining has left among
//! the names, and finds allocators that no toolchain knows.

use std::collections::BTreeMap;

use super::allocator::Allocator;
use super::trial::{Clues, Heap, Trial};
use super::{facts, inlined, wrappers};
use crate::diagnostic::{Diagnostic, Doubt, UnseenFrees};
use crate::interpreter::Program;
use crate::module::{FunctionIndex, Layout};
use crate::symbols::is_library;
use crate::toolchain::{
    self, Candidate, FoundAllocator, ModuleFacts, Operation, Place, Reclaiming, Returns, Role,
    Shape, WholeRuntime,
};

type Roles = BTreeMap<FunctionIndex, Role>;

/// Finds a module's allocator. The result has no hooks if there is none to find.
/// `when_cores_are_free` is called once the rest of the search keeps to one core.
pub fn search(layout: &Layout, when_cores_are_free: &dyn Fn()) -> Allocator {
    let program = Program::read(layout);
    let facts = facts::gather(layout, &program.constant_globals());
    when_cores_are_free();
    if let Some(runtime) = toolchain::find_whole_runtime(layout, &facts) {
        return of_whole_runtime(runtime, layout);
    }
    let trial = Trial::new(layout, &program, &facts);
    let named = roles(layout, layout.named_functions());
    let exported = roles(layout, defined_exports(layout));

    let mut heaps = Vec::new();
    let mut allocator = match toolchain::find_shape(&facts) {
        Some(shape) if allocates(&named) => complete_with_shape(by_names(named), shape),
        Some(shape) => by_shape(shape, &trial, layout),
        // A runtime with a collector is known as a whole, and frees what a trial holds.
        None if named.values().any(|role| role.is_collected) => by_names(named),
        None => {
            let roles = named.iter().chain(&exported);
            let public = roles.filter(|(_, role)| role.operation != Operation::Upkeep);
            let public = public.map(|(&function, _)| function).collect();
            heaps = trial.find_heaps(&Clues {
                public,
                exported_malloc: exported_malloc(layout).filter(|_| !allocates(&named)),
                is_named: allocates(&named),
                may_replace_malloc: toolchain::may_replace_malloc(layout),
            });
            let table = program.table();
            let module = FoundAllocator {
                layout,
                facts: &facts,
                table: &table,
                hooks: &named,
            };
            from_heaps(&heaps, &module, exported)
        }
    };
    if !layout.has_names() {
        let forwarders = heaps.iter().flat_map(|heap| &heap.forwarders);
        allocator.wrappers = wrappers::find(&facts, allocator.hooks.keys(), forwarders);
    }
    inlined::watch_for_copies(&mut allocator, &heaps, layout, &program, &facts);
    allocator
}

/// Whether any function sizes the memory, or updates a static or a global other than the stack's.
pub fn keeps_state(layout: &Layout) -> bool {
    let program = Program::read(layout);
    let facts = facts::gather(layout, &program.constant_globals());
    let stack_pointer = program.stack_pointer().map(Place::Global);
    facts.iter().any(|(_, function)| {
        let stores: Vec<_> = function.stored_places().collect();
        // A function that takes a frame gives it back, whereas an allocator moves a global once.
        let only_takes_frame =
            stores.len() > 1 && stores.iter().all(|&it| Some(it) == stack_pointer);
        function.sizes_memory() || !(stores.is_empty() || only_takes_frame)
    })
}

fn defined_exports<'a>(layout: &Layout<'a>) -> impl Iterator<Item = (FunctionIndex, &'a str)> {
    let exports = layout.exported_functions.iter();
    exports
        .map(|export| (export.function, export.name))
        .filter(|&(function, _)| layout.body(function).is_some())
}

fn exported_malloc(layout: &Layout) -> Option<FunctionIndex> {
    let (function, name) = defined_exports(layout).find(|&(_, name)| name == "malloc")?;
    role_of(layout, function, name).map(|_| function)
}

/// The functions among `names` that a toolchain knows.
fn roles<'a>(layout: &Layout, names: impl Iterator<Item = (FunctionIndex, &'a str)>) -> Roles {
    names
        .filter_map(|(function, name)| Some((function, role_of(layout, function, name)?)))
        .collect()
}

fn role_of(layout: &Layout, function: FunctionIndex, name: &str) -> Option<Role> {
    let signature = layout.signature(function)?;
    let candidate = Candidate {
        name,
        parameters: signature.params().len(),
        layout,
    };
    toolchain::ALL
        .iter()
        .find_map(|toolchain| toolchain.allocator_role(&candidate))
        .filter(|role| role.operation.fits(signature))
}

fn allocates(roles: &Roles) -> bool {
    roles.values().any(|role| role.operation.allocates())
}

/// A linker drops `free` when nothing calls it, so its absence among names means that all stays live.
fn by_names(hooks: Roles) -> Allocator {
    let is_collected = hooks.values().any(|role| role.is_collected);
    let sees_collector = hooks.values().any(|role| role.counts_nested);
    let mut allocator = Allocator {
        hooks,
        ..Allocator::found_by("their names")
    };
    if is_collected && !sees_collector {
        allocator.note_collector("the garbage collector");
    }
    allocator
}

fn of_whole_runtime(runtime: WholeRuntime, layout: &Layout) -> Allocator {
    let mut allocator = by_names([(runtime.allocator, runtime.role)].into());
    allocator.toolchain = Some(runtime.toolchain);
    allocator.points_inside = true;
    if layout.name(runtime.allocator).is_none() {
        allocator.found_by = "the shape of their code";
        note_inference(&mut allocator, Some(&format!("{}'s", runtime.toolchain)));
    }
    match runtime.reclaiming {
        Reclaiming::Traced(traced) => allocator.traced = Some(traced),
        Reclaiming::Never { note } => {
            let note = Diagnostic::AboutToolchain(note.to_owned());
            allocator.diagnostics.push(note);
        }
        Reclaiming::Unseen => {}
    }
    allocator
}

/// Adds the functions of a shape to an allocator that was found by its names.
fn complete_with_shape(mut allocator: Allocator, shape: Shape) -> Allocator {
    allocator.own_data = shape.own_data;
    // A hook that counts when nested would count again what a named one does.
    if shape.hooks.values().any(|role| role.counts_nested) {
        return allocator;
    }
    for (function, role) in shape.hooks {
        allocator.hooks.entry(function).or_insert(role);
    }
    allocator.watch_entries(shape.inner);
    allocator
}

/// The allocator of a runtime that a toolchain knows by its code.
fn by_shape(shape: Shape, trial: &Trial, layout: &Layout) -> Allocator {
    let mut hooks = shape.hooks.iter();
    let is_proved = hooks.any(|(&function, role)| trial.allocates(function, role.operation));
    let mut allocator = Allocator {
        hooks: shape.hooks,
        own_data: shape.own_data,
        ..Allocator::found_by("the shape of their code")
    };
    allocator.watch_entries(shape.inner);
    if !is_proved {
        allocator.doubt(Doubt::Unproved, layout);
    } else if shape.size_is_unsure {
        allocator.doubt(Doubt::SizeUnsure, layout);
    }
    note_inference(&mut allocator, Some(shape.name));
    allocator.note_if_free_is_missing();
    allocator
}

/// Joins what the trial has proved with what the names say.
fn from_heaps(heaps: &[Heap], by_name: &FoundAllocator, exported: Roles) -> Allocator {
    let FoundAllocator { layout, facts, .. } = *by_name;
    let has_named_allocator = allocates(by_name.hooks);
    let mut allocator = by_names(by_name.hooks.clone());
    let mut known_as = None;
    let mut size_is_unsure = false;
    let some_heap_frees = heaps.iter().any(Heap::frees_blocks);
    for heap in heaps {
        // Its blocks would seem to stay for ever, so it is only watched, in case it is used.
        if !heap.frees_blocks() && some_heap_frees && !allocator.hooks.contains_key(&heap.core()) {
            if !toolchain::may_replace_malloc(layout) {
                allocator.watch_entries(heap.hooks().into_keys());
                continue;
            }
            if !has_named_allocator {
                allocator.frees_unseen = Some(UnseenFrees::NoFreeFunction);
            }
        }
        let mut proved = proved_roles(heap, layout);
        let mut is_unsure = heap.size_is_unsure;
        if let Some(known) = toolchain::recognise_malloc(&facts[heap.core()]) {
            known_as = Some(known.name);
            allocator.own_data = known.own_data;
            let core = proved.get_mut(&heap.core());
            if let (Some(role), Some(added)) = (core, known.added_to_size) {
                role.size_bias = added;
            }
            is_unsure |= known.added_to_size.is_none() && !has_named_allocator;
        }
        proved.retain(|function, _| !allocator.hooks.contains_key(function));
        size_is_unsure |= is_unsure && allocates(&proved);
        allocator.hooks.extend(proved);
    }
    for toolchain in toolchain::ALL {
        let others = toolchain.other_allocator_functions(&FoundAllocator {
            hooks: &allocator.hooks,
            ..*by_name
        });
        for (function, operation) in others {
            allocator.hooks.entry(function).or_insert(operation.into());
        }
    }
    silence_upkeep(&mut allocator, heaps, &exported, layout, facts);
    if size_is_unsure && !has_named_allocator {
        allocator.doubt(Doubt::SizeUnsure, layout);
    }
    if has_named_allocator {
        let found = FoundAllocator {
            hooks: &allocator.hooks,
            ..*by_name
        };
        if toolchain::ALL
            .iter()
            .any(|it| it.may_have_dropped_frees(&found))
        {
            allocator.frees_unseen = Some(UnseenFrees::FreeDoesNothing);
        }
        return allocator;
    }
    if heaps.is_empty() {
        return unproved(exported, layout, facts);
    }
    allocator.found_by = "trying them out";
    note_inference(&mut allocator, known_as);
    allocator.note_if_free_is_missing();
    allocator
}

/// Gives the role of upkeep to what sets a heap up, and to a heap that only serves another.
fn silence_upkeep(
    allocator: &mut Allocator,
    heaps: &[Heap],
    exported: &Roles,
    layout: &Layout,
    facts: &ModuleFacts,
) {
    let upkeep = Role::from(Operation::Upkeep);
    let exported_upkeep = exported.iter().filter(|(_, role)| **role == upkeep);
    let setup = heaps
        .iter()
        .flat_map(|heap| heap.footprint.setup_functions(facts));
    for function in exported_upkeep.map(|(&function, _)| function).chain(setup) {
        allocator.hooks.entry(function).or_insert(upkeep);
    }

    // A language's own allocator may share the C library's with C code, which is counted too.
    for lower in heaps {
        let serves_another = heaps
            .iter()
            .any(|upper| upper.cuts_up == Some(lower.core()));
        let is_named_as_upkeep = allocator.hooks.get(&lower.core()) == Some(&upkeep);
        if is_named_as_upkeep || (serves_another && !toolchain::may_replace_malloc(layout)) {
            for function in lower
                .hooks()
                .into_keys()
                .chain(lower.forwarders.iter().copied())
            {
                if let Some(role) = allocator.hooks.get_mut(&function) {
                    *role = upkeep;
                }
            }
        }
    }
}

/// A function of the user's that allocates, copies and frees stays on the stack, as those three.
fn proved_roles(heap: &Heap, layout: &Layout) -> Roles {
    let is_users = |function: FunctionIndex| {
        let name = layout.name(function);
        name.is_some_and(|symbol| !is_library(symbol, "", &[]))
    };
    let as_role = |(function, operation): (_, Operation)| (function, operation.into());
    heap.hooks()
        .into_iter()
        .filter(|(function, _)| !(heap.plain_reallocs.contains(function) && is_users(*function)))
        .map(as_role)
        .collect()
}

/// The last resort: functions that failed a trial, but are exported under an allocator's names or
/// have the code of a well-known `malloc`.
fn unproved(mut exported: Roles, layout: &Layout, facts: &ModuleFacts) -> Allocator {
    let shaped = facts.only(|function| {
        function.has_signature(1..=1, Returns::Value)
            && toolchain::recognise_malloc(function).is_some()
    });
    exported.extend(shaped.map(|malloc| (malloc, Operation::allocate(0).into())));
    let mut allocator = Allocator {
        found_by: "their code or the names of their exports",
        ..by_names(exported)
    };
    allocator.note_if_free_is_missing();
    if allocator.allocates() {
        allocator.doubt(Doubt::Unproved, layout);
    }
    allocator
}

/// Tells the user which functions were taken, since no name shows it.
fn note_inference(allocator: &mut Allocator, known_as: Option<&str>) {
    let hooks = allocator.logging_hooks();
    let functions = hooks.map(|(function, operation)| (operation.word().to_owned(), function.0));
    let inferred = Diagnostic::AllocatorInferred {
        allocator: known_as.map(str::to_owned),
        functions: functions.collect(),
    };
    allocator.diagnostics.push(inferred);
}
