//! The ways in which a function might be called as an allocator's.
//!
//! Optimisers drop and reorder parameters, so a guess says what each one stands for. The calls that
//! the module makes give hints: an address that is always passed first is the allocator itself, and
//! a parameter that is ever passed 24 is no alignment.

use crate::module::FunctionIndex;
use crate::toolchain::{ModuleFacts, Operation, Returns, Value};

/// Linkers put no static below this.
const LOWEST_STATIC: i32 = 1024;
/// How many callers deep a parameter that is only passed on is followed.
const MOST_FORWARDS: usize = 3;
/// The hints of this many callers are enough.
const MOST_CALLERS: usize = 64;

/// A function, and what to pass for each of its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Guess {
    pub function: FunctionIndex,
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Argument {
    /// The size that is asked for.
    Size,
    /// What the size is multiplied by.
    Count,
    /// The address of a block.
    Block,
    /// The size that the block was allocated with.
    BlockSize,
    /// Where the address of the new block is to be stored.
    Out,
    Alignment,
    /// The address of the allocator itself.
    Own(u32),
}

impl Guess {
    pub fn position(&self, wanted: Argument) -> Option<usize> {
        let mut arguments = self.arguments.iter();
        arguments.position(|&argument| argument == wanted)
    }

    /// What the function does, if the guess is right.
    pub fn operation(&self) -> Operation {
        let block = self.position(Argument::Block);
        let out = self.position(Argument::Out);
        match (self.position(Argument::Size), block, out) {
            (Some(size), Some(old), _) => Operation::reallocate(old, size),
            (Some(size), None, Some(out)) => Operation::AllocateInto { out, size },
            (Some(size), None, None) => Operation::Allocate {
                size,
                count: self.position(Argument::Count),
            },
            (None, address, _) => Operation::Free {
                address: address.expect("a guess has a size or a block"),
            },
        }
    }
}

/// Makes the guesses for one function.
pub struct Guesser {
    function: FunctionIndex,
    returns: Returns,
    /// By parameter, what the module's calls pass for it.
    passed: Vec<Vec<Value>>,
}

impl Guesser {
    /// None unless the function takes and returns only `i32`, and has few enough parameters.
    pub fn new(facts: &ModuleFacts, function: FunctionIndex) -> Option<Self> {
        let signature = facts[function].signature?;
        if !(1..=6).contains(&signature.parameters) {
            return None;
        }
        let passed = (0..signature.parameters)
            .map(|position| values_passed(facts, function, position, MOST_FORWARDS))
            .collect();
        Some(Self {
            function,
            returns: signature.returns,
            passed,
        })
    }

    /// As `malloc` or `memalign`, with the size in each position.
    pub fn plain_allocations(&self) -> Vec<Guess> {
        if self.returns == Returns::Nothing || self.passed.len() > 4 {
            return Vec::new();
        }
        (0..self.passed.len())
            .flat_map(|size| self.fill(&[(size, Argument::Size)], &[Argument::Alignment]))
            .collect()
    }

    /// As `calloc` or `posix_memalign`.
    pub fn other_allocations(&self) -> Vec<Guess> {
        use Argument::{Alignment, Count, Out, Size};
        let lists: &[&[Argument]] = match (self.returns, self.passed.len()) {
            (Returns::Value, 2) => &[&[Count, Size], &[Out, Size]],
            (Returns::Value, 3) => &[&[Out, Alignment, Size]],
            _ => &[],
        };
        lists.iter().map(|list| self.guess(list.to_vec())).collect()
    }

    /// A block comes first or second, after the allocator itself or the block's size.
    pub fn frees(&self) -> Vec<Guess> {
        if self.returns == Returns::Value || self.passed.len() > 5 {
            return Vec::new();
        }
        let fillers = [Argument::BlockSize, Argument::Alignment];
        let positions = 0..self.passed.len().min(2);
        positions
            .flat_map(|block| self.fill(&[(block, Argument::Block)], &fillers))
            .collect()
    }

    /// A block comes first or second, and the new size anywhere after it.
    pub fn reallocations(&self) -> Vec<Guess> {
        let mut guesses = Vec::new();
        if self.returns == Returns::Nothing {
            return guesses;
        }
        let fillers = [Argument::BlockSize, Argument::Alignment];
        for block in 0..2 {
            for size in (block + 1..self.passed.len()).rev() {
                let roles = [(block, Argument::Block), (size, Argument::Size)];
                guesses.extend(self.fill(&roles, &fillers));
            }
        }
        guesses
    }

    /// How much the calls speak for a parameter being a size and not an alignment. More is likelier.
    pub fn evidence_of_size(&self, position: usize) -> (usize, usize) {
        let values = &self.passed[position];
        let is_odd = |value: &&Value| match value {
            Value::Constant(constant) => constant.count_ones() != 1,
            _ => false,
        };
        let varies = |value: &&Value| !matches!(value, Value::Constant(_));
        (
            values.iter().filter(is_odd).count(),
            values.iter().filter(varies).count(),
        )
    }

    fn guess(&self, arguments: Vec<Argument>) -> Guess {
        Guess {
            function: self.function,
            arguments,
        }
    }

    /// Every guess that has the given `roles`, by position, and one of `fillers` in each other
    /// position. No function is told a block's size twice.
    fn fill(&self, roles: &[(usize, Argument)], fillers: &[Argument]) -> Vec<Guess> {
        let mut lists = vec![Vec::new()];
        for position in 0..self.passed.len() {
            let choices = match roles.iter().find(|(at, _)| *at == position) {
                Some(&(_, role)) => vec![role],
                None => self
                    .own_address(position)
                    .into_iter()
                    .chain(fillers.iter().copied())
                    .collect(),
            };
            let mut longer = Vec::new();
            for list in &lists {
                for &choice in &choices {
                    if choice != Argument::BlockSize || !list.contains(&choice) {
                        longer.push([&list[..], &[choice]].concat());
                    }
                }
            }
            lists = longer;
        }
        lists.into_iter().map(|list| self.guess(list)).collect()
    }

    /// The address of the allocator, if that is what the calls pass for the first parameter.
    fn own_address(&self, position: usize) -> Option<Argument> {
        if position > 0 {
            return None;
        }
        self.passed[0].iter().find_map(|value| match *value {
            Value::Constant(address) if address >= LOWEST_STATIC => {
                Some(Argument::Own(address as u32))
            }
            _ => None,
        })
    }
}

/// What the module's calls pass for one parameter. Where a caller passes on one of its own, that is
/// followed up to `forwards` times.
fn values_passed(
    facts: &ModuleFacts,
    function: FunctionIndex,
    position: usize,
    forwards: usize,
) -> Vec<Value> {
    let mut values = Vec::new();
    for &caller in facts.callers(function).iter().take(MOST_CALLERS) {
        let calls = facts[caller].calls.iter();
        for call in calls.filter(|call| call.callee == function) {
            match call.arguments[position] {
                Value::Parameter { position, added: 0 } if forwards > 0 => {
                    values.extend(values_passed(facts, caller, position, forwards - 1));
                }
                value => values.push(value),
            }
            if values.len() >= MOST_CALLERS {
                return values;
            }
        }
    }
    values
}
