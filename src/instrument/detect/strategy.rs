//! What in a module will be counted.

use std::fmt;

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;

use super::allocator::Allocator;
use super::named;
use super::search::{keeps_state, search};
use crate::diagnostic::{Diagnostic, UnseenFrees};
use crate::instrument::manifest::{CallSite, HeapLayout, Manifest};
use crate::instrument::options::Options;
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::{self, RuntimeTables};

/// How a module is to be profiled: which functions are hooked, and which instructions are counted.
pub struct Strategy {
    pub(in crate::instrument) allocator: Allocator,
    pub(in crate::instrument) counted: Option<Counted>,
    /// Present if the runtime's own stacks are walked, in place of hooks and a shadow stack.
    pub(in crate::instrument) runtime_tables: Option<Box<dyn RuntimeTables>>,
}

/// Instructions that are counted as allocations.
#[derive(Clone, Copy, PartialEq)]
pub enum Counted {
    /// Those that make a wasm-gc object.
    Objects,
    /// `memory.grow`.
    Growth,
}

/// A function of the allocator.
pub struct FoundFunction {
    pub index: FunctionIndex,
    /// `malloc`, `calloc`, `realloc` or `free`.
    pub role: &'static str,
}

/// What a module was built with, as far as its allocator tells.
#[derive(Clone, Copy)]
pub struct BuiltWith {
    pub name: &'static str,
    /// Completes "to see source lines, ". Absent where every build has lines.
    pub debug_build_advice: Option<&'static str>,
}

impl Strategy {
    /// Fails if the module has nothing to count, or if the options name functions that do not fit.
    pub fn choose(layout: &Layout, options: &Options) -> Result<Self> {
        Self::choose_beside(layout, options, &|| {})
    }

    /// If there is a search, it calls `start_other_work` as it leaves all cores but one idle.
    pub(in crate::instrument) fn choose_beside(
        layout: &Layout,
        options: &Options,
        start_other_work: &dyn Fn(),
    ) -> Result<Self> {
        if options.counts_growth {
            return Ok(Self::counting_growth());
        }
        let named = &options.allocators;
        if !named.is_empty() && !options.keeps_found {
            return Ok(Self::hooking(named::alone(layout, named)?));
        }
        if let Some(tables) = toolchain::find_runtime_tables(layout)? {
            ensure!(
                named.is_empty(),
                "--allocator auto cannot add functions to {}'s allocator; leave it out to record \
                 only the named ones",
                tables.wording().toolchain
            );
            return Ok(Self::walking_stacks(tables));
        }
        let mut allocator = search(layout, start_other_work);
        if !named.is_empty() && allocator.allocates() {
            allocator = named::above(allocator, layout, named)?;
        } else if !named.is_empty() {
            allocator = named::alone(layout, named)?;
        }
        if !named.is_empty() {
            allocator.do_without_tracing();
        }
        if creates_objects(layout) {
            Ok(Self::counting_objects(allocator))
        } else if allocator.allocates() || allocator.is_inlined_away {
            Ok(Self::hooking(allocator))
        } else {
            Err(anyhow!(NoAllocator {
                has_names: layout.has_names(),
                keeps_state: keeps_state(layout),
                is_for_stack: options.watches_stack,
            }))
        }
    }

    fn hooking(allocator: Allocator) -> Self {
        Self {
            allocator,
            counted: None,
            runtime_tables: None,
        }
    }

    fn counting_growth() -> Self {
        let allocator = Allocator {
            frees_unseen: Some(UnseenFrees::CountsPages),
            diagnostics: vec![Diagnostic::CountsMemoryGrowth],
            ..Allocator::default()
        };
        Self {
            counted: Some(Counted::Growth),
            ..Self::hooking(allocator)
        }
    }

    /// A module that makes objects may have an allocator for its linear memory too.
    fn counting_objects(mut allocator: Allocator) -> Self {
        allocator.note_collector("the engine's collector");
        allocator.diagnostics.push(Diagnostic::ObjectSizesEstimated);
        Self {
            counted: Some(Counted::Objects),
            ..Self::hooking(allocator)
        }
    }

    fn walking_stacks(tables: Box<dyn RuntimeTables>) -> Self {
        let mut allocator = Allocator::found_by(tables.wording().found_by);
        allocator.note_collector(tables.wording().collector);
        Self {
            runtime_tables: Some(tables),
            ..Self::hooking(allocator)
        }
    }

    /// The allocator's functions whose calls are logged, in the order of their indices.
    pub fn functions(&self, layout: &Layout) -> Vec<FoundFunction> {
        let mut functions = Vec::new();
        if let Some(tables) = &self.runtime_tables {
            for index in tables.allocator_functions(layout) {
                let role = "malloc";
                functions.push(FoundFunction { index, role });
            }
        } else {
            for (index, operation) in self.allocator.logging_hooks() {
                let role = operation.word();
                functions.push(FoundFunction { index, role });
            }
        }
        functions
    }

    /// Whether the runtime has a collector that can be followed.
    pub(in crate::instrument) fn has_collector(&self) -> bool {
        let tables = self.runtime_tables.as_deref();
        self.allocator.traced.is_some() || tables.is_some_and(|it| it.collector().is_some())
    }

    /// Completes "the allocator was found by ".
    pub fn found_by(&self) -> &'static str {
        self.allocator.found_by
    }

    /// The toolchain that the allocator belongs to, if it is one that memprofile knows.
    pub fn built_with(&self, layout: &Layout) -> Option<BuiltWith> {
        if let Some(tables) = &self.runtime_tables {
            return Some(BuiltWith {
                name: tables.wording().toolchain,
                debug_build_advice: None,
            });
        }
        if self.counted == Some(Counted::Objects) {
            return Some(BuiltWith {
                name: "wasm-gc",
                debug_build_advice: Some("build with names and a source map"),
            });
        }
        let hooks = self.allocator.hooks.keys();
        let names: Vec<_> = hooks.filter_map(|&hook| layout.name(hook)).collect();
        let mut all = toolchain::ALL.iter().copied();
        let toolchain = all
            .find(|it| Some(it.name()) == self.allocator.toolchain)
            .or_else(|| toolchain::with_allocator_named(&names))?;
        Some(BuiltWith {
            name: toolchain.name(),
            debug_build_advice: toolchain.debug_build_advice(),
        })
    }

    /// Fills in the parts of `heap` that depend on the allocator.
    pub(in crate::instrument) fn describe_heap(&self, heap: HeapLayout) -> HeapLayout {
        let Allocator {
            hooks, own_data, ..
        } = &self.allocator;
        // A layer whose addresses lie after the logged ones has a header in between.
        let header_bytes = hooks.values().map(|role| (-role.bias).max(0) as u64).max();
        HeapLayout {
            header_bytes: header_bytes.unwrap_or(0),
            is_collected: hooks.values().any(|role| role.is_collected),
            table_bytes: own_data.table_bytes,
            points_inside: heap.points_inside || self.allocator.points_inside,
            chunk_pointers: own_data.chunk_pointers.clone(),
            ..heap
        }
    }

    /// What a reader of the event log must know of the strategy, together with the call `sites`.
    pub fn manifest(&self, sites: Vec<CallSite>) -> Manifest {
        let allocator = &self.allocator;
        let mut diagnostics = allocator.diagnostics.clone();
        if let Some(reason) = &allocator.frees_unseen
            && !self.has_collector()
        {
            diagnostics.push(Diagnostic::FreesUnseen(reason.clone()));
        }
        Manifest {
            sites,
            sees_frees: allocator.frees_unseen.is_none(),
            has_collector: self.has_collector(),
            traced: allocator.traced.clone(),
            explains_growth: self.runtime_tables.is_none() && self.counted.is_none(),
            counts_growth: self.counted == Some(Counted::Growth),
            is_named_by_user: allocator.is_named_by_user,
            heap: None,
            wrappers: allocator.wrappers.iter().copied().collect(),
            diagnostics,
        }
    }
}

fn creates_objects(layout: &Layout) -> bool {
    layout.has_object_types()
        && (0..layout.function_count())
            .into_par_iter()
            .filter_map(|function| layout.body(FunctionIndex(function)))
            .any(|body| layout.creates_objects(body.start))
}

/// The error for a module in which no function passes for an allocator.
#[derive(Debug)]
pub struct NoAllocator {
    has_names: bool,
    /// Whether it remembers anything from one call to the next, as any allocator must.
    keeps_state: bool,
    is_for_stack: bool,
}

impl NoAllocator {
    /// Refuses a module that cannot have an allocator, whatever its functions are called.
    pub fn unless_able_to_allocate(layout: &Layout) -> Result<()> {
        ensure!(
            keeps_state(layout) || creates_objects(layout),
            Self {
                has_names: layout.has_names(),
                keeps_state: false,
                is_for_stack: false,
            }
        );
        Ok(())
    }

    /// Whether an error is this one, for a module that cannot have an allocator at all.
    pub fn is_for_lack_of_state(error: &anyhow::Error) -> bool {
        error
            .downcast_ref()
            .is_some_and(|it: &Self| !it.keeps_state)
    }
}

impl fmt::Display for NoAllocator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cause = if self.has_names {
            "no function has an allocator's name, or acted as one when it was tried out"
        } else {
            "no function acted as one when it was tried out, and none has a name; build with names"
        };
        write!(
            f,
            "no allocator found: {cause}. Name yours with --allocator malloc=FUNCTION --allocator \
             free=FUNCTION, or see which stacks make the memory grow with --memory-grow"
        )?;
        if self.is_for_stack {
            f.write_str(", which lets --stack work too")?;
        }
        Ok(())
    }
}
