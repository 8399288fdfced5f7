//! Finds the goroutines, whose stacks and descriptions are ordinary blocks.
//!
//! A stack starts with a canary. A goroutine's `Task` has these words among its own:
//!
//! ```text
//! entry         the place in the table of a function named FUNCTION$gowrapper
//! args
//! asyncifysp    an address in the stack
//! ```

use std::collections::BTreeMap;

use wasmparser::{ElementItems, ElementKind, Operator, Parser, Payload};

use super::words::{WORD, words};
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::interface::{Root, StillHeap, TypedBlock};

const CANARY: u64 = 0xb83b_f575;
const LARGEST_TASK_BYTES: u64 = 256;
const WRAPPER_SUFFIX: &str = "gowrapper";
const NAMELESS: &str = "a goroutine";

/// The stacks, grouped by the function that their goroutines run.
pub fn holders(layout: &Layout, heap: &StillHeap) -> Vec<Root> {
    let has_canary = |block: &&TypedBlock| {
        let mut first = words(heap.memory, block.address..block.address + WORD);
        block.size > LARGEST_TASK_BYTES && first.any(|word| word.value == CANARY)
    };
    let stacks: Vec<_> = heap.blocks.iter().filter(has_canary).copied().collect();
    if stacks.is_empty() {
        return Vec::new();
    }
    let functions = function_of_each_stack(&stacks, &entries(layout), heap);
    let mut by_name = BTreeMap::<String, Vec<u64>>::new();
    for (stack, function) in stacks.iter().zip(functions) {
        let name = function.map_or(NAMELESS.to_owned(), |it| format!("goroutine {it}"));
        by_name.entry(name).or_default().push(stack.address);
    }
    Root::each_of(by_name)
}

fn function_of_each_stack<'a>(
    stacks: &[TypedBlock],
    entries: &BTreeMap<u64, &'a str>,
    heap: &StillHeap,
) -> Vec<Option<&'a str>> {
    let mut functions = vec![None; stacks.len()];
    let small = heap
        .blocks
        .iter()
        .filter(|it| it.size <= LARGEST_TASK_BYTES);
    for task in small {
        let fields = || words(heap.memory, task.address..task.address + task.size);
        for (entry, stack_pointer) in fields().zip(fields().skip(2)) {
            if let Some(&function) = entries.get(&entry.value)
                && let Some(position) = TypedBlock::position_in(stacks, stack_pointer.value)
            {
                functions[position] = Some(function);
            }
        }
    }
    functions
}

/// The functions that a goroutine can start with, by the place of their wrapper in the table.
fn entries<'a>(layout: &Layout<'a>) -> BTreeMap<u64, &'a str> {
    let wrapped = |function| {
        let name = layout.name(function)?.strip_suffix(WRAPPER_SUFFIX)?;
        name.strip_suffix(['$', '.'])
    };
    let table = read_table(layout).unwrap_or_default().into_iter();
    table
        .filter_map(|(place, function)| Some((place, wrapped(function)?)))
        .collect()
}

/// The linker fills the table with one segment.
fn read_table(layout: &Layout) -> Option<Vec<(u64, FunctionIndex)>> {
    let mut sections = Parser::new(0).parse_all(layout.bytes).map_while(Result::ok);
    let segment = sections.find_map(|section| match section {
        Payload::ElementSection(segments) => segments.into_iter().next()?.ok(),
        _ => None,
    })?;
    let (ElementKind::Active { offset_expr, .. }, ElementItems::Functions(functions)) =
        (segment.kind, segment.items)
    else {
        return None;
    };
    let Operator::I32Const { value } = offset_expr.get_operators_reader().read().ok()? else {
        return None;
    };
    let functions = functions.into_iter().map_while(Result::ok);
    let places = u64::from(value.cast_unsigned())..;
    Some(places.zip(functions.map(FunctionIndex)).collect())
}
