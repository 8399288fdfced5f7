//! Learns an allocator's [`HeapFootprint`] by putting it to work and watching what it writes.
//!
//! The same work is done twice. The first round sets the allocator up and makes its heap grow, which
//! touches things that the program may touch too, such as the break of `sbrk`. What the second round
//! writes is the allocator's own.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::bench::{Bench, Block};
use super::guess::{Argument, Guess};
use super::heap::Heap;
use super::setting::Setting;
use crate::instrument::detect::footprint::HeapFootprint;
use crate::interpreter::Event;
use crate::module::FunctionIndex;
use crate::toolchain::{ModuleFacts, Operation, Place, Value};

/// The largest block is the first of these that the allocator serves.
const LARGEST_SIZES: [u32; 3] = [160_000, 4000, 1000];
/// Functions other than the core `malloc` may clear or copy their blocks, which is slow.
const SIZES_FOR_OTHERS: [u32; 4] = [40, 40, 300, 1000];
const ALIGNMENT_FOR_OTHERS: u32 = 64;
/// No allocator's frames take more of the stack in memory.
const STACK_BYTES: u32 = 4096;
/// A longer store clears or copies a block.
const LONGEST_STORE: u32 = 16;
/// A function that runs in fewer than one of this many calls is off the usual path.
const RARELY: usize = 16;
/// How far after its start a table or a struct is looked for among the addresses that were written.
const OBJECT_BYTES: u32 = 1024;

pub fn learn_footprint(setting: &Setting, heap: &Heap) -> HeapFootprint {
    let Setting {
        facts,
        stack_pointer,
        ..
    } = *setting;
    let mut bench = setting.fresh.clone();
    let serves = |&size: &u32| bench.clone().allocate(&heap.malloc, size).is_ok();
    let sizes = sizes_up_to(LARGEST_SIZES.into_iter().find(serves).unwrap_or(0));
    let stack_top = stack_pointer.map_or(0, |global| bench.globals()[global as usize]);
    let stack = stack_top.saturating_sub(STACK_BYTES)..stack_top;

    let warm_up = Round::run(&mut bench, heap, &sizes, stack.clone());
    let steady = Round::run(&mut bench, heap, &sizes, stack);
    let mut setup = warm_up.functions();
    setup.extend(steady.functions());
    let functions = setup.clone();
    // What reaches the heap only by way of a hook that gives blocks is a caller of the allocator,
    // even if another hook calls it too.
    let mut beneath_hooks = functions.clone();
    beneath_hooks.retain(|function| !heap.givers().contains(function));
    setup.retain(|&function| is_setup(facts, &beneath_hooks, &steady, function));
    let inner = &inner_functions(setting, &beneath_hooks, &warm_up, &steady) - &setup;
    HeapFootprint {
        state: state(facts, &steady),
        own_addresses: own_addresses(facts, heap, &steady),
        inner,
        setup,
        functions,
    }
}

/// Whether a function runs only as the allocator starts, or now and then to get more memory.
fn is_setup(
    facts: &ModuleFacts,
    own_code: &BTreeSet<FunctionIndex>,
    steady: &Round,
    function: FunctionIndex,
) -> bool {
    let Some(&runs) = steady.calls_by_function.get(&function) else {
        return true;
    };
    let gets_memory = |&it: &FunctionIndex| facts[it].sizes_memory();
    let reach = facts.reach([function], |callee| own_code.contains(&callee));
    runs * RARELY < steady.calls
        && !steady.outermost.contains(&function)
        && reach.iter().any(gets_memory)
}

/// A size in each class that any trial asks for.
pub fn all_sizes() -> Vec<u32> {
    let next = |&size: &u32| Some(size + (size / 10).max(8));
    let sizes = std::iter::successors(Some(4), next);
    sizes.take_while(|&size| size <= LARGEST_SIZES[0]).collect()
}

/// Close enough together to fall into every size class of a usual allocator.
fn sizes_up_to(largest: u32) -> Vec<u32> {
    let next = |&size: &u32| Some(size + (size / 4).max(4).next_multiple_of(4));
    let sizes = std::iter::successors(Some(4), next);
    sizes.take_while(|&size| size <= largest).collect()
}

/// What one round of work did.
struct Round {
    /// Stores to these addresses go to a function's frame, and are left out.
    stack: Range<u32>,
    hooks: BTreeMap<FunctionIndex, Operation>,
    /// The start of each word that was written by an innermost hook.
    written: BTreeSet<u32>,
    changed_globals: BTreeSet<u32>,
    /// How many calls of the allocator were made.
    calls: usize,
    /// The functions that were called from outside.
    outermost: BTreeSet<FunctionIndex>,
    /// How often each function ran.
    calls_by_function: BTreeMap<FunctionIndex, usize>,
    /// Those that were under way when something was written.
    writers: BTreeSet<FunctionIndex>,
    /// Those that were under way when something was read.
    readers: BTreeSet<FunctionIndex>,
}

impl Round {
    /// A call that fails is passed over. What it wrote before failing is not noted.
    fn run(bench: &mut Bench, heap: &Heap, sizes: &[u32], stack: Range<u32>) -> Self {
        let mut round = Self {
            stack,
            hooks: heap.hooks(),
            written: BTreeSet::new(),
            changed_globals: BTreeSet::new(),
            calls: 0,
            outermost: BTreeSet::new(),
            calls_by_function: BTreeMap::new(),
            writers: BTreeSet::new(),
            readers: BTreeSet::new(),
        };
        let mut blocks = Vec::new();
        for &size in sizes {
            for _ in 0..2 {
                blocks.extend(round.watch(bench, |bench| bench.allocate(&heap.malloc, size)));
            }
        }
        for other in &heap.others {
            blocks.extend(round.use_other(bench, &heap.malloc, other));
        }
        // Every other block goes first, so that some have no free neighbour and some have two.
        let alternate = blocks.iter().step_by(2);
        let rest = blocks.iter().skip(1).step_by(2);
        for (&block, free) in alternate.chain(rest).zip(heap.frees.iter().cycle()) {
            round.watch(bench, |bench| bench.free(free, block));
        }
        round
    }

    /// Gives the blocks that are live afterwards.
    fn use_other(&mut self, bench: &mut Bench, malloc: &Guess, other: &Guess) -> Vec<Block> {
        let mut blocks = Vec::new();
        for size in SIZES_FOR_OTHERS {
            if other.position(Argument::Block).is_none() {
                // Only some functions can be given a large alignment, so the bench may be wrecked.
                let mut aligned = bench.clone();
                aligned.alignment = ALIGNMENT_FOR_OTHERS;
                self.watch(&mut aligned, |bench| bench.allocate(other, size));
                blocks.extend(self.watch(bench, |bench| bench.allocate(other, size)));
            } else if let Ok(old) = bench.allocate(malloc, 200) {
                let earlier_writers = self.writers.clone();
                let new = self.watch(bench, |bench| bench.reallocate(other, old, size));
                if let Some(new) = new {
                    let copiers = writers_only_of(new, &bench.events, &self.stack);
                    self.writers
                        .retain(|it| earlier_writers.contains(it) || !copiers.contains(it));
                }
                blocks.extend(new);
            }
        }
        blocks
    }

    fn watch<'a, T, E>(
        &mut self,
        bench: &mut Bench<'a>,
        call: impl FnOnce(&mut Bench<'a>) -> Result<T, E>,
    ) -> Option<T> {
        let globals_before = bench.globals();
        let result = call(bench).ok()?;
        for (global, (before, after)) in (0..).zip(globals_before.iter().zip(bench.globals())) {
            if *before != after {
                self.changed_globals.insert(global);
            }
        }
        self.note(&bench.events);
        Some(result)
    }

    fn note(&mut self, events: &[Event]) {
        let front = self.front_of(events);
        let mut under_way = Vec::new();
        for event in events {
            match *event {
                Event::Enter(function) => {
                    if under_way.is_empty() {
                        self.calls += 1;
                        self.outermost.insert(function);
                    }
                    under_way.push(function);
                    *self.calls_by_function.entry(function).or_default() += 1;
                }
                Event::Leave { .. } => _ = under_way.pop(),
                Event::Store { address, length } => {
                    if length <= LONGEST_STORE && !self.stack.contains(&address) {
                        self.writers.extend(&under_way);
                        let is_inner_hook = |it| self.hooks.contains_key(it) && !front.contains(it);
                        if under_way.iter().any(is_inner_hook) {
                            let end = address.saturating_add(length);
                            self.written.extend((address..end).step_by(4));
                        }
                    }
                }
                Event::Load { address, .. } => {
                    if !self.stack.contains(&address) {
                        self.readers.extend(&under_way);
                    }
                }
            }
        }
    }

    /// The hooks in a call that reallocate or lead to another hook. What only those write is no part
    /// of the heap. It may be a count of bytes that a wrapper keeps, and a copy of that hides nothing.
    fn front_of(&self, events: &[Event]) -> BTreeSet<FunctionIndex> {
        let mut front = BTreeSet::new();
        let mut under_way = Vec::new();
        for event in events {
            match *event {
                Event::Enter(function) => {
                    if let Some(operation) = self.hooks.get(&function) {
                        front.extend(under_way.iter().filter(|&&outer| outer != function));
                        if let Operation::Reallocate { .. } = operation {
                            front.insert(function);
                        }
                    }
                    under_way.push(function);
                }
                Event::Leave { .. } => _ = under_way.pop(),
                Event::Load { .. } | Event::Store { .. } => {}
            }
        }
        front
    }

    fn functions(&self) -> BTreeSet<FunctionIndex> {
        self.calls_by_function.keys().copied().collect()
    }

    fn wrote_to(&self, place: Place) -> bool {
        match place {
            Place::Static(address) => self.written.contains(&address),
            Place::Table(start) => {
                let end = start.saturating_add(OBJECT_BYTES);
                self.written.range(start..end).next().is_some()
            }
            Place::Global(global) => self.changed_globals.contains(&global),
        }
    }
}

/// A copy may name an address that the allocator's own code computes. So each one that was written
/// counts, and so does each table that the code names.
fn state(facts: &ModuleFacts, steady: &Round) -> BTreeSet<Place> {
    let written = steady.written.iter().copied().map(Place::Static);
    named_state(facts, steady).chain(written).collect()
}

/// The places that were written, and that the code which ran names.
fn named_state(facts: &ModuleFacts, steady: &Round) -> impl Iterator<Item = Place> {
    let own_code = steady.calls_by_function.keys();
    own_code
        .flat_map(|&function| facts[function].stored_places())
        .filter(|&place| steady.wrote_to(place))
}

/// The addresses that the allocator's functions are passed first, where something was written.
fn own_addresses(facts: &ModuleFacts, heap: &Heap, steady: &Round) -> BTreeSet<u32> {
    let mut addresses = BTreeSet::new();
    for guess in heap.guesses() {
        if let Some(&Argument::Own(address)) = guess.arguments.first() {
            addresses.insert(address);
        }
    }
    for function in steady.functions() {
        for call in &facts[function].calls {
            if let Some(&Value::Constant(address)) = call.arguments.first()
                && steady.writers.contains(&call.callee)
                && address >= OBJECT_BYTES as i32
            {
                addresses.insert(address as u32);
            }
        }
    }
    addresses.retain(|&address| steady.wrote_to(Place::Table(address)));

    // The functions that ran may have the address built in, while others are passed it.
    let own_code = steady.calls_by_function.keys();
    let statics = own_code.flat_map(|&function| facts[function].stored_places());
    for place in statics.filter(|&place| steady.wrote_to(place)) {
        if let Place::Static(address) = place {
            let nearby =
                address.saturating_sub(OBJECT_BYTES).max(OBJECT_BYTES)..=address.max(OBJECT_BYTES);
            addresses.extend(steady.written.range(nearby).next());
        }
    }
    addresses
}

/// The functions that wrote to a block and to nothing else but the stack, as `memcpy` does.
fn writers_only_of(block: Block, events: &[Event], stack: &Range<u32>) -> BTreeSet<FunctionIndex> {
    let contents = block.address..block.address.saturating_add(block.size);
    let (mut inside, mut elsewhere) = (BTreeSet::new(), BTreeSet::new());
    let mut under_way = Vec::new();
    for event in events {
        match *event {
            Event::Enter(function) => under_way.push(function),
            Event::Leave { .. } => _ = under_way.pop(),
            Event::Store { address, .. } if contents.contains(&address) => {
                inside.extend(&under_way);
            }
            Event::Store { address, .. } if !stack.contains(&address) => {
                elsewhere.extend(&under_way);
            }
            Event::Store { .. } | Event::Load { .. } => {}
        }
    }
    &inside - &elsewhere
}

/// The functions that write for the allocator and know one of its places. `memset` writes for it
/// too, but only where it is told to.
fn inner_functions(
    setting: &Setting,
    own_code: &BTreeSet<FunctionIndex>,
    warm_up: &Round,
    steady: &Round,
) -> BTreeSet<FunctionIndex> {
    let facts = setting.facts;
    let has_run = |function| own_code.contains(&function);
    let knows_a_place = |function: &FunctionIndex| {
        let mut places = facts[*function].stored_places();
        places.any(|place| warm_up.wrote_to(place) || steady.wrote_to(place))
    };
    let mut inner = steady.writers.clone();
    if named_state(facts, steady).next().is_none() {
        // All the state lies behind a pointer. `memset` reads nothing, and `memcpy` serves many.
        inner.retain(|&writer| steady.readers.contains(&writer) && setting.has_few_callers(writer));
        return inner;
    }
    inner.retain(|&writer| facts.reach([writer], has_run).iter().any(knows_a_place));
    inner
}
