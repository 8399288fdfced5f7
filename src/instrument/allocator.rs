//! Which functions of a module are its allocator: those that the user names, else those that a toolchain's
//! names give, else those whose code has a known shape.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::named::NamedAllocator;
use super::role::Role;
use super::shape;
use super::toolchains::{self, Candidate};
use crate::diagnostic::{Diagnostic, UnseenFrees};
use crate::module::Layout;

#[derive(Default)]
pub struct Allocator {
    pub hooks: BTreeMap<u32, Role>,
    /// Parts of the allocator that the program should reach only through a hook.
    pub inner: BTreeSet<u32>,
    /// Nameless functions that only pass a size on to a hook.
    pub wrappers: BTreeSet<u32>,
    /// These two are as in [`shape::Shape`].
    pub state: Option<std::ops::Range<u64>>,
    pub table_bytes: u64,
    /// Why frees cannot be seen, if so.
    pub frees_unseen: Option<UnseenFrees>,
    /// How it was found, to complete "found by".
    pub basis: &'static str,
    pub diagnostics: Vec<Diagnostic>,
}

impl Allocator {
    pub fn allocates(&self) -> bool {
        self.hooks.values().any(|role| role.operation.allocates())
    }

    fn frees(&self) -> bool {
        self.hooks.values().any(|role| !role.operation.allocates())
    }

    pub fn named(layout: &Layout, named: &[NamedAllocator]) -> Result<Self> {
        let mut allocator = Self {
            basis: "--allocator",
            ..Self::default()
        };
        for each in named {
            for function in each.resolve(layout)? {
                if allocator
                    .hooks
                    .insert(function, each.operation.into())
                    .is_some_and(|other| other.operation != each.operation)
                {
                    bail!("--allocator gives function {function} two roles; keep one of them");
                }
            }
        }
        if !allocator.allocates() {
            bail!("--allocator names nothing that allocates; add --allocator malloc=FUNCTION");
        }
        allocator.frees_unseen = (!allocator.frees()).then_some(UnseenFrees::NoFreeFunction);
        Ok(allocator)
    }

    /// Gives one with no hooks when there is none to find.
    pub fn search(layout: &Layout) -> Self {
        let names = layout
            .defined_functions()
            .filter_map(|function| Some((layout.name(function)?, function)));
        let mut allocator = Self::by_names(layout, names, "their names");
        let facts = shape::gather(layout);
        let shape = shape::find(&facts);
        let own_data = shape
            .as_ref()
            .map(|shape| (shape.state.clone(), shape.table_bytes));
        match (allocator.allocates(), shape) {
            (true, None) => {}
            // A hook that counts when nested would count again what a named one does.
            (true, Some(shape)) if shape.core.values().any(|role| role.counts_nested) => {}
            (true, Some(shape)) => {
                for (function, role) in shape.core {
                    allocator.hooks.entry(function).or_insert(role);
                }
                allocator.inner.extend(shape.inner);
            }
            (false, Some(shape)) => {
                let hooks = shape.core.into_iter().chain(
                    shape
                        .outer
                        .into_iter()
                        .map(|(function, operation)| (function, operation.into())),
                );
                allocator = Self {
                    hooks: hooks.collect(),
                    inner: shape.inner,
                    wrappers: shape.wrappers,
                    ..Self::default()
                };
                if shape.size_is_unsure {
                    allocator
                        .diagnostics
                        .push(Diagnostic::AllocatorMayChangeSize);
                }
                allocator.basis = "the shape of their code";
                allocator.frees_unseen =
                    (!allocator.frees()).then_some(UnseenFrees::NoFreeFunction);
                let functions = allocator
                    .hooks
                    .iter()
                    .map(|(&function, role)| (role.operation.word().to_owned(), function))
                    .collect();
                allocator.diagnostics.push(Diagnostic::AllocatorInferred {
                    allocator: shape.name.to_owned(),
                    functions,
                });
            }
            (false, None) => {
                allocator = Self::by_names(
                    layout,
                    layout.exported_functions.iter().copied(),
                    "the names of their exports",
                );
                if !allocator.frees() {
                    allocator
                        .frees_unseen
                        .get_or_insert(UnseenFrees::NoFreeFunction);
                }
                if allocator.allocates() {
                    allocator
                        .diagnostics
                        .push(Diagnostic::AllocatorKnownOnlyByExports);
                }
            }
        }
        (allocator.state, allocator.table_bytes) = own_data.unwrap_or_default();
        allocator.inner.extend(shape::inlined::inner_functions(
            layout,
            &facts,
            &allocator.hooks,
        ));
        if allocator.allocates() && shape::inlined::is_gone(layout, &facts, &allocator.hooks) {
            allocator
                .diagnostics
                .push(Diagnostic::GlobalAllocatorInlined {
                    language: "Rust".to_owned(),
                });
        }
        allocator
            .inner
            .retain(|function| !allocator.hooks.contains_key(function));
        allocator
    }

    /// A linker drops `free` when nothing calls it, so its absence among the names means that all stays live.
    fn by_names<'a>(
        layout: &Layout,
        names: impl Iterator<Item = (&'a str, u32)>,
        basis: &'static str,
    ) -> Self {
        let mut allocator = Self {
            basis,
            ..Self::default()
        };
        let mut has_unswept = false;
        for (name, function) in names.filter(|(_, function)| layout.body(*function).is_some()) {
            let Some(signature) = layout.signature(function) else {
                continue;
            };
            let candidate = Candidate {
                name,
                parameters: signature.params().len(),
                layout,
            };
            if let Some(role) =
                toolchains::recognise(&candidate).filter(|role| role.operation.fits(signature))
            {
                has_unswept |= role.is_collected;
                allocator.hooks.insert(function, role);
            } else if toolchains::is_inner(name) {
                allocator.inner.insert(function);
            }
        }
        if has_unswept && !allocator.hooks.values().any(|role| role.counts_nested) {
            allocator.frees_unseen = Some(UnseenFrees::Collected {
                collector: "the garbage collector".to_owned(),
            });
        }
        allocator
    }
}
