//! What in a module will be counted. This reads the module and changes nothing.

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::allocator::Allocator;
use super::counted::Counted;
use super::{CallSite, HeapLayout, Manifest, Options, go, toolchains};
use crate::diagnostic::{Diagnostic, UnseenFrees};
use crate::module::Layout;
use crate::module::go::GoTables;

pub struct Strategy {
    pub(super) allocator: Allocator,
    pub(super) counted: Option<Counted>,
    pub(super) go: Option<GoTables>,
}

impl Strategy {
    pub fn choose(layout: &Layout, options: &Options) -> Result<Self> {
        let mut strategy = Self {
            allocator: Allocator::default(),
            counted: None,
            go: None,
        };
        let allocator = &mut strategy.allocator;
        if options.counts_growth {
            strategy.counted = Some(Counted::Growth);
            allocator.frees_unseen = Some(UnseenFrees::CountsPages);
            allocator.diagnostics.push(Diagnostic::CountsMemoryGrowth);
        } else if !options.allocators.is_empty() {
            *allocator = Allocator::named(layout, &options.allocators)?;
        } else if let Some(tables) = GoTables::find(layout)? {
            strategy.go = Some(tables);
            (allocator.basis, allocator.frees_unseen) = (
                "Go's own tables",
                Some(UnseenFrees::Collected {
                    collector: "Go's collector".to_owned(),
                }),
            );
        } else {
            *allocator = Allocator::search(layout);
            let creates = |function| {
                layout
                    .body(function)
                    .is_some_and(|body| layout.creates_objects(body.start))
            };
            if layout.has_object_types() && layout.defined_functions().into_par_iter().any(creates)
            {
                strategy.counted = Some(Counted::Objects);
                allocator.frees_unseen = Some(UnseenFrees::Collected {
                    collector: "the engine's collector".to_owned(),
                });
                allocator.diagnostics.push(Diagnostic::ObjectSizesEstimated);
            } else if !allocator.allocates() {
                let cause = match layout.has_names() {
                    true => "no function has a name or a shape that memprofile knows",
                    false => {
                        "the module has no function names, and no code of a shape that memprofile knows; build it with names"
                    }
                };
                bail!(
                    "no allocator found: {cause}. Name yours with --allocator malloc=FUNCTION --allocator free=FUNCTION, \
                     or see which stacks make the memory grow with --memory-grow"
                );
            }
        }
        Ok(strategy)
    }

    /// Each allocator function, with the word for its role.
    pub fn functions(&self, layout: &Layout) -> Vec<(u32, &'static str)> {
        let go = self
            .go
            .iter()
            .flat_map(|tables| go::allocator_functions(layout, tables))
            .map(|function| (function, "malloc"));
        self.allocator
            .hooks
            .iter()
            .map(|(&function, role)| (function, role.operation.word()))
            .chain(go)
            .collect()
    }

    /// How those functions were found.
    pub fn basis(&self) -> &'static str {
        self.allocator.basis
    }

    /// The toolchain's name and how to build with lines, if the allocator gives it away.
    pub fn toolchain(&self, layout: &Layout) -> Option<(&'static str, &'static str)> {
        let names: Vec<_> = self
            .allocator
            .hooks
            .keys()
            .filter_map(|&function| layout.name(function))
            .collect();
        match (&self.go, self.counted) {
            (Some(_), _) => Some(("Go", "")),
            (_, Some(Counted::Objects)) => Some(("wasm-gc", "build with names and a source map")),
            _ => {
                toolchains::knowing(&names).map(|toolchain| (toolchain.name, toolchain.debug_build))
            }
        }
    }

    /// Adds what is particular to the allocator.
    pub(super) fn describe_heap(&self, layout: HeapLayout) -> HeapLayout {
        let roles = || self.allocator.hooks.values();
        let header_bytes = roles()
            .map(|role| (-role.bias).max(0) as u64)
            .max()
            .unwrap_or(0);
        HeapLayout {
            header_bytes,
            is_collected: roles().any(|role| role.is_collected),
            table_bytes: self.allocator.table_bytes,
            chunk_pointers: self.allocator.state.clone(),
            ..layout
        }
    }

    pub fn manifest(&self, sites: Vec<CallSite>) -> Manifest {
        let Allocator {
            wrappers,
            frees_unseen,
            diagnostics,
            ..
        } = &self.allocator;
        let left_out = frees_unseen.clone().map(Diagnostic::FreesUnseen);
        Manifest {
            sites,
            sees_frees: frees_unseen.is_none(),
            explains_growth: self.go.is_none() && self.counted.is_none(),
            counts_growth: self.counted == Some(Counted::Growth),
            heap: None,
            wrappers: wrappers.iter().copied().collect(),
            diagnostics: diagnostics.iter().cloned().chain(left_out).collect(),
        }
    }
}
