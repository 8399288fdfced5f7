//! The two-level segregated fit allocator in the runtimes of MoonBit and AssemblyScript.

use super::facts::{Facts, Value};
use super::{Shape, only};
use crate::instrument::role::{Operation, Role};
use crate::instrument::toolchains::assemblyscript::{FROM_BLOCK, FROM_OBJECT};

const LARGEST_BLOCK: i32 = 1_073_741_820;
/// Added to a size to make room for the header and round it up to 16.
const PADDING: i32 = 19;
const ROOT_BYTES: u64 = 1584;
const LARGEST_OBJECT: i32 = LARGEST_BLOCK - 16;

pub fn moonbit(facts: &[Facts]) -> Option<Shape> {
    let malloc = only(facts, |facts| {
        facts.signature == Some((1, 1))
            && facts.grows_memory
            && facts.has_any(&[LARGEST_BLOCK])
            && facts.has_any(&[PADDING])
    })?;
    let inner: Vec<_> = facts[malloc as usize]
        .calls
        .iter()
        .map(|call| call.0)
        .filter(|&callee| is_list_helper(&facts[callee as usize]))
        .collect();
    let frees = |facts: &Facts| {
        facts.signature == Some((1, 0))
            && facts.has_any(&[15])
            && inner.iter().any(|&helper| facts.calls(helper))
    };
    let free = only(facts, frees).map(|free| (free, Operation::Free { address: 0 }.into()));
    let mut shape = Shape::around(
        "TLSF",
        malloc,
        facts[malloc as usize].added_before(&[LARGEST_BLOCK]),
    );
    shape.core.extend(free);
    Some(Shape {
        inner: inner.into_iter().collect(),
        table_bytes: ROOT_BYTES,
        ..shape
    })
}

/// Takes the root and a block, and links it into a free list or out of one.
fn is_list_helper(facts: &Facts) -> bool {
    facts.signature == Some((2, 0)) && facts.counts_zeros
}

pub fn assemblyscript(facts: &[Facts]) -> Option<Shape> {
    let returns_block = |facts: &Facts| matches!(facts.signature, Some((1 | 2, 1)));
    let checks_size = |function: &Facts| function.added_before(&[LARGEST_BLOCK]) == Some(0);
    let allocate = only(facts, |function| {
        let passes_size_to_check = |(callee, arguments): &(u32, Vec<Value>)| {
            checks_size(&facts[*callee as usize])
                && matches!(arguments[..], [Value::Parameter(_, 0)])
        };
        returns_block(function)
            && function.grows_memory
            && (function.has_any(&[LARGEST_BLOCK])
                || function.calls.iter().any(passes_size_to_check))
    })?;
    let new = only(facts, |new| {
        returns_block(new)
            && new.has_any(&[LARGEST_OBJECT])
            && (new.grows_memory || new.calls(allocate))
    })?;
    let calls_helper = |insert: &Facts| {
        insert
            .calls
            .iter()
            .map(|call| call.0)
            .find(|&callee| is_list_helper(&facts[callee as usize]))
    };
    let insert = only(facts, |insert| {
        is_list_helper(insert) && calls_helper(insert).is_some()
    })?;
    let remove = calls_helper(&facts[insert as usize])?;
    let size = facts[allocate as usize].signature?.0 - 1;
    let core = [
        (
            allocate,
            Role {
                bias: FROM_BLOCK,
                ..Operation::allocate(size).into()
            },
        ),
        (
            new,
            Role {
                bias: FROM_OBJECT,
                is_collected: true,
                ..Operation::allocate(0).into()
            },
        ),
        (
            insert,
            Role {
                bias: FROM_BLOCK,
                counts_nested: true,
                ..Operation::FreeIfLive { address: 1 }.into()
            },
        ),
    ];
    Some(Shape {
        name: "AssemblyScript's TLSF",
        core: core.into_iter().collect(),
        inner: [remove].into(),
        table_bytes: ROOT_BYTES,
        ..Shape::default()
    })
}
