//! What an allocator function does with its parameters, and which functions of a module are one.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::Serialize;
use wasmparser::{FuncType, ValType};

use super::named::NamedAllocator;
use super::toolchains;
use crate::module::Layout;

/// Parameters are given by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Operation {
    /// Returns a block of `size` bytes, times `count` if there is one, or zero.
    Allocate {
        size: usize,
        count: Option<usize>,
    },
    /// Returns zero and stores the block's address at `out`, or returns an error number.
    AllocateInto {
        out: usize,
        size: usize,
    },
    /// Frees `old` and returns a block. Returning zero is a failure, or a free if `size` is zero.
    Reallocate {
        old: usize,
        size: usize,
    },
    Free {
        address: usize,
    },
}

impl Operation {
    pub const fn allocate(size: usize) -> Self {
        Self::Allocate { size, count: None }
    }

    pub fn allocates(self) -> bool {
        !matches!(self, Self::Free { .. })
    }

    pub fn parameters(self) -> impl Iterator<Item = usize> {
        let (first, second) = match self {
            Self::Allocate { size, count } => (size, count),
            Self::AllocateInto { out: other, size } | Self::Reallocate { old: other, size } => (size, Some(other)),
            Self::Free { address } => (address, None),
        };
        std::iter::once(first).chain(second)
    }

    /// Whether a function of this type can be doing this.
    pub fn fits(self, signature: &FuncType) -> bool {
        let (params, results) = (signature.params(), signature.results());
        let is_integer = |ty: &ValType| matches!(ty, ValType::I32 | ValType::I64);
        self.parameters().all(|position| params.get(position).is_some_and(is_integer))
            && (!self.allocates() || matches!(results, [result] if is_integer(result)))
    }
}

/// The functions to hook.
pub struct Allocator {
    pub hooks: BTreeMap<u32, Operation>,
    pub sees_frees: bool,
    pub doubts: Vec<String>,
}

pub fn find(layout: &Layout, named: &[NamedAllocator]) -> Result<Allocator> {
    if !named.is_empty() {
        let mut hooks = BTreeMap::new();
        for allocator in named {
            for function in allocator.resolve(layout)? {
                if hooks.insert(function, allocator.operation).is_some_and(|other| other != allocator.operation) {
                    bail!("--allocator gives function {function} two roles; keep one of them");
                }
            }
        }
        if !hooks.values().any(|operation| operation.allocates()) {
            bail!("--allocator names nothing that allocates; add --allocator malloc=FUNCTION");
        }
        let sees_frees = hooks.values().any(|operation| !operation.allocates());
        return Ok(Allocator { hooks, sees_frees, doubts: Vec::new() });
    }

    let recognise = |(name, function): (&str, u32)| {
        layout.body(function)?;
        let signature = layout.signature(function)?;
        let operation = toolchains::recognise(name, signature.params().len())?;
        operation.fits(signature).then_some((function, operation))
    };
    let names = layout.defined_functions().filter_map(|function| Some((layout.name(function)?, function)));
    let mut hooks: BTreeMap<_, _> = names.filter_map(recognise).collect();
    let mut doubts = Vec::new();
    // A linker drops `free` when nothing calls it, so its absence among the names means that all stays live.
    let mut sees_frees = true;
    if !hooks.values().any(|operation| operation.allocates()) {
        hooks.extend(layout.exported_functions.iter().copied().filter_map(recognise));
        sees_frees = hooks.values().any(|operation| !operation.allocates());
        doubts.push(
            "the allocator is known only by the names of its exports, which the module's own code may bypass; \
             build with function names"
                .to_owned(),
        );
    }
    if !hooks.values().any(|operation| operation.allocates()) {
        let cause = match layout.has_names() {
            true => "no function has the name and type of one that memprofile knows",
            false => "the module has no function names, so build it without stripping them",
        };
        bail!("no allocator found: {cause}. To name yours, pass --allocator malloc=FUNCTION --allocator free=FUNCTION");
    }
    Ok(Allocator { hooks, sees_frees, doubts })
}
