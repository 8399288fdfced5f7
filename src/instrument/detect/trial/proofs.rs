//! The trials that show a function to allocate, to free or to reallocate.
//!
//! Each takes a bench by value, as a wrong guess wrecks the heap. The cheapest step comes first,
//! since nearly every guess is wrong.

use itertools::Itertools;

use super::bench::{Bench, Block, Failed};
use super::guess::{Argument, Guess};
use crate::interpreter::Event;
use crate::module::FunctionIndex;

/// Small enough for a pool to serve, and in several of any allocator's size classes.
const SIZES: [u32; 6] = [24, 24, 100, 8, 1000, 52];
/// Blocks of this size are laid side by side, to see how much room each takes.
const MEASURED_SIZE: u32 = 600;
const MEASURED_BLOCKS: usize = 5;
const MOST_MEASURED_BLOCKS: usize = 200;
/// No usual alignment rounds this up.
const ALIGNED_SIZE: u32 = 640;
/// Rounding up to a power of two takes 1,024 bytes. Twice the size would be an array's element.
const MOST_ROOM: u32 = 2 * MEASURED_SIZE - 1;
/// Some allocators use up a page of fresh blocks before they go back to freed ones.
const MOST_BYTES_BEFORE_REUSE: u32 = 16 * 1024;
/// To grow within a size class, out of it and far, and then to shrink.
const RESIZES: [u32; 5] = [104, 400, 1000, 992, 40];
pub const LARGE_ALIGNMENTS: [u32; 2] = [64, 1024];

/// What a trial showed of a function that allocates.
pub struct Allocates<'a> {
    /// The least distance between two blocks of one size.
    pub room: u32,
    /// With the trial's blocks live.
    pub bench: Bench<'a>,
}

/// Shows that a function gives blocks that are apart, and about as large as it was asked for.
pub fn allocates<'a>(mut bench: Bench<'a>, guess: &Guess) -> Result<Allocates<'a>, Failed> {
    for size in SIZES {
        bench.allocate(guess, size)?;
    }
    let room = measure_room(&mut bench, guess)?;
    bench.check_all()?;
    if room > MOST_ROOM {
        return Err(Failed);
    }
    Ok(Allocates { room, bench })
}

/// The least distance between blocks of one size.
fn measure_room(bench: &mut Bench, guess: &Guess) -> Result<u32, Failed> {
    let mut addresses = Vec::new();
    loop {
        for _ in 0..MEASURED_BLOCKS {
            addresses.push(bench.allocate(guess, MEASURED_SIZE)?.address);
        }
        addresses.sort_unstable();
        let mut distances = addresses.windows(2).map(|pair| pair[1] - pair[0]);
        let room = distances.clone().min().ok_or(Failed)?;
        // A heap that was in use when the module was built has holes, which are filled first.
        let is_scattered = room > MOST_ROOM && !distances.all_equal();
        if !is_scattered || addresses.len() >= MOST_MEASURED_BLOCKS {
            return Ok(room);
        }
    }
}

/// Whether two functions give the same first block. A method can pass its trial with a wrong
/// address for its state, but it then works on a heap of its own.
pub fn share_a_heap(bench: &Bench, one: &Guess, other: &Guess) -> bool {
    let first_block = |guess| bench.clone().address_from(guess, ALIGNED_SIZE).ok();
    first_block(one) == first_block(other)
}

/// Whether a function only moves the end of something, as `sbrk` does. A request for nothing then
/// tells where the next block will be.
pub fn only_moves_an_end(mut bench: Bench, guess: &Guess) -> bool {
    let for_nothing = bench.address_from(guess, 0).ok();
    for_nothing.is_some() && for_nothing == bench.address_from(guess, 64).ok()
}

/// What a trial showed of a function that frees.
pub struct Frees {
    /// Whether it looks at what the block holds, as a destructor does and few allocators do.
    pub reads_contents: bool,
    /// The functions that its latest call ran, with itself.
    pub runs: Vec<FunctionIndex>,
    /// That of its longest call.
    pub most_fuel: u64,
}

/// Shows that `free` makes the addresses of `malloc` come back, for several sizes, and harms no
/// other block.
pub fn frees(mut bench: Bench, malloc: &Guess, free: &Guess) -> Result<Frees, Failed> {
    let mut reads_contents = false;
    let mut runs = Vec::new();
    let mut most_fuel = 0;
    for size in [1000, 200, 40] {
        let mut freed = Vec::new();
        loop {
            let block = bench.allocate(malloc, size)?;
            if freed.iter().any(|old| overlap(*old, block)) {
                break;
            }
            bench.free(free, block)?;
            reads_contents |= reads_before_writing(&bench.events, block);
            runs = functions_run(&bench);
            most_fuel = most_fuel.max(bench.fuel_used);
            freed.push(block);
            if freed.len() as u32 * size > MOST_BYTES_BEFORE_REUSE {
                return Err(Failed);
            }
        }
        // A function that empties a whole arena would hand out the live blocks again.
        for _ in 0..3 {
            bench.allocate(malloc, size)?;
        }
    }
    bench.check_all()?;
    Ok(Frees {
        reads_contents,
        runs,
        most_fuel,
    })
}

/// Shows that a function keeps a block's contents through new sizes, and frees what it leaves.
/// Gives the functions that its latest call ran.
pub fn reallocates(
    mut bench: Bench,
    malloc: &Guess,
    realloc: &Guess,
) -> Result<Vec<FunctionIndex>, Failed> {
    let mut block = bench.allocate(malloc, 100)?;
    let mut neighbours = Vec::new();
    for size in RESIZES {
        block = bench.reallocate(realloc, block, size)?;
        // Blocks that lie side by side show that each has its room, and that growth can move one.
        neighbours.push(bench.allocate(malloc, 100)?);
        for neighbour in &mut neighbours {
            *neighbour = bench.reallocate(realloc, *neighbour, size)?;
        }
    }
    bench.check_all()?;

    // A function that only copies never comes back to an address.
    let mut left = Vec::new();
    for round in 0..MOST_BYTES_BEFORE_REUSE / 200 {
        left.push(block);
        let size = if round % 2 == 0 { 1000 } else { 200 };
        block = bench.reallocate(realloc, block, size)?;
        if left.iter().any(|old| overlap(*old, block)) {
            bench.check_all()?;
            return Ok(functions_run(&bench));
        }
    }
    Err(Failed)
}

/// Where a function's blocks come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// Each is one that a lower function gave it just then, so hooking that one is enough.
    Lower,
    /// Some are, and it has a fast path of its own for the rest.
    LowerOrFastPath,
    /// None is, or it changes them to align them.
    Itself,
}

/// Tells whether a function that allocates gets its blocks from one of `lower`.
pub fn source(mut bench: Bench, guess: &Guess, lower: &[FunctionIndex]) -> Source {
    let mut sources = Vec::new();
    let mut alignments = vec![bench.alignment];
    if guess.position(Argument::Alignment).is_some() {
        alignments.extend(LARGE_ALIGNMENTS);
    }
    for alignment in alignments {
        bench.alignment = alignment;
        for size in SIZES {
            let Ok(block) = bench.allocate(guess, size) else {
                break;
            };
            match results_of(&bench.events, lower)[..] {
                [] => sources.push(Source::Itself),
                [.., given] if given == block.address => sources.push(Source::Lower),
                _ => return Source::Itself,
            }
        }
    }
    match (
        sources.contains(&Source::Lower),
        sources.contains(&Source::Itself),
    ) {
        (true, true) => Source::LowerOrFastPath,
        (false, true) => Source::Itself,
        (_, false) => Source::Lower,
    }
}

/// The functions that the latest call ran, outermost first.
pub fn functions_run(bench: &Bench) -> Vec<FunctionIndex> {
    let mut functions = Vec::new();
    for event in &bench.events {
        if let Event::Enter(function) = *event
            && !functions.contains(&function)
        {
            functions.push(function);
        }
    }
    functions
}

/// What the calls to any of `functions` returned.
fn results_of(events: &[Event], functions: &[FunctionIndex]) -> Vec<u32> {
    let mut results = Vec::new();
    let mut under_way = Vec::new();
    for event in events {
        match *event {
            Event::Enter(function) => under_way.push(function),
            Event::Leave { result } => {
                if under_way
                    .pop()
                    .is_some_and(|left| functions.contains(&left))
                {
                    results.push(result);
                }
            }
            Event::Load { .. } | Event::Store { .. } => {}
        }
    }
    results
}

fn overlap(one: Block, other: Block) -> bool {
    one.address < other.address + other.size && other.address < one.address + one.size
}

fn reads_before_writing(events: &[Event], block: Block) -> bool {
    let contents = block.address..block.address + block.size;
    let mut written = Vec::new();
    for event in events {
        match *event {
            Event::Store { address, length } => {
                written.push(address..address.saturating_add(length))
            }
            Event::Load { address, .. }
                if contents.contains(&address)
                    && !written.iter().any(|range| range.contains(&address)) =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}
