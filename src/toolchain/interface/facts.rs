//! What one pass over a function's code tells of it. Allocators are recognised by these facts.

use std::collections::BTreeSet;
use std::ops::{Index, RangeBounds};

use crate::module::{FunctionIndex, OriginalOffset};

/// The facts of every function of a module. Those of an import are empty.
pub struct ModuleFacts {
    by_function: Vec<Facts>,
    /// By function index, the functions that call it directly, each once.
    callers: Vec<Vec<FunctionIndex>>,
}

impl ModuleFacts {
    pub fn new(by_function: Vec<Facts>) -> Self {
        let mut callers = vec![Vec::new(); by_function.len()];
        for (caller, facts) in (0..).map(FunctionIndex).zip(&by_function) {
            for callee in facts.callees() {
                let of_callee = &mut callers[callee.index()];
                if of_callee.last() != Some(&caller) {
                    of_callee.push(caller);
                }
            }
        }
        Self {
            by_function,
            callers,
        }
    }

    /// The functions that call `function` directly.
    pub fn callers(&self, function: FunctionIndex) -> &[FunctionIndex] {
        &self.callers[function.index()]
    }

    /// `roots` and all that they call directly, through the functions that pass `follows`.
    pub fn reach(
        &self,
        roots: impl IntoIterator<Item = FunctionIndex>,
        follows: impl Fn(FunctionIndex) -> bool,
    ) -> BTreeSet<FunctionIndex> {
        let mut pending: Vec<_> = roots.into_iter().collect();
        let mut reached = BTreeSet::new();
        while let Some(function) = pending.pop() {
            if reached.insert(function) {
                pending.extend(self[function].callees().filter(|&callee| follows(callee)));
            }
        }
        reached
    }

    pub fn iter(&self) -> impl Iterator<Item = (FunctionIndex, &Facts)> {
        (0..).map(FunctionIndex).zip(&self.by_function)
    }

    /// The functions that pass `test`.
    pub fn all_that(&self, test: impl Fn(&Facts) -> bool) -> impl Iterator<Item = FunctionIndex> {
        self.iter()
            .filter(move |(_, facts)| test(facts))
            .map(|(function, _)| function)
    }

    /// The function that passes `test`, if exactly one does.
    pub fn only(&self, test: impl Fn(&Facts) -> bool) -> Option<FunctionIndex> {
        let mut found = self.all_that(test);
        let first = found.next()?;
        found.next().is_none().then_some(first)
    }
}

impl Index<FunctionIndex> for ModuleFacts {
    type Output = Facts;

    fn index(&self, function: FunctionIndex) -> &Facts {
        &self.by_function[function.index()]
    }
}

/// What one function's code was seen to do, on any of its branches.
#[derive(Default)]
pub struct Facts {
    /// Absent unless the parameters and the result are all `i32`.
    pub signature: Option<Signature>,
    /// How many instructions it has.
    pub instructions: usize,
    /// The direct calls, in the order of the code.
    pub calls: Vec<Call>,
    pub calls_indirectly: bool,
    /// The operands of its `i32.const`s, sorted, and each once.
    pub constants: Vec<i32>,
    /// Its unsigned comparisons of a parameter with a constant, in the order of the code.
    pub limits: Vec<Limit>,
    /// Its loads and stores at places that are known, in the order of the code.
    pub accesses: Vec<Access>,
    /// Whether it has an `i32.rotl`.
    pub rotates: bool,
    /// Whether it has an `i32.clz` or an `i32.ctz`.
    pub counts_zeros: bool,
    pub grows_memory: bool,
    pub reads_memory_size: bool,
    /// Whether it has a `memory.init`.
    pub copies_segment: bool,
    /// Whether it stores to memory, at any address.
    pub stores: bool,
}

/// A load or a store.
#[derive(Clone, Copy)]
pub struct Access {
    pub place: Place,
    pub is_store: bool,
    pub offset: OriginalOffset,
}

/// Where a program keeps something from one call to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// A fixed address.
    Static(u32),
    /// A computed distance from a fixed address, as for an element of a static array.
    Table(u32),
    Global(u32),
}

/// The type of a function that takes and returns only `i32`.
#[derive(Clone, Copy)]
pub struct Signature {
    pub parameters: usize,
    pub returns: Returns,
}

/// Whether a function has a result.
#[derive(Clone, Copy, PartialEq)]
pub enum Returns {
    Nothing,
    Value,
}

/// A direct call, with what is known of its arguments.
pub struct Call {
    pub callee: FunctionIndex,
    pub arguments: Vec<Value>,
    pub offset: OriginalOffset,
}

/// A comparison of a parameter with a constant.
pub struct Limit {
    pub constant: i32,
    /// What had been added to the parameter.
    pub added: i32,
}

/// What is known of an operand.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Value {
    #[default]
    Unknown,
    Constant(i32),
    /// Something unknown, plus a constant.
    Sum {
        added: i32,
    },
    /// One of the function's parameters, plus a constant.
    Parameter {
        position: usize,
        added: i32,
    },
}

impl Facts {
    /// Whether the number of parameters is in a range, with the given result, and all are `i32`.
    pub fn has_signature(&self, parameters: impl RangeBounds<usize>, returns: Returns) -> bool {
        self.signature.is_some_and(|signature| {
            parameters.contains(&signature.parameters) && signature.returns == returns
        })
    }

    /// Whether it grows the memory or asks for its size, as the start of every heap does.
    pub fn sizes_memory(&self) -> bool {
        self.grows_memory || self.reads_memory_size
    }

    pub fn has_constant(&self, constant: i32) -> bool {
        self.constants.binary_search(&constant).is_ok()
    }

    pub fn has_any_constant(&self, constants: &[i32]) -> bool {
        constants
            .iter()
            .any(|&constant| self.has_constant(constant))
    }

    /// The function of each direct call, with repeats.
    pub fn callees(&self) -> impl Iterator<Item = FunctionIndex> {
        self.calls.iter().map(|call| call.callee)
    }

    pub fn calls(&self, function: FunctionIndex) -> bool {
        self.callees().any(|callee| callee == function)
    }

    /// What is added to a parameter before it is first compared with one of `limits`. A wrapper
    /// that the allocator was inlined into may add the size of its own header.
    pub fn added_before_comparing(&self, limits: &[i32]) -> Option<i32> {
        self.limits
            .iter()
            .find(|limit| limits.contains(&limit.constant))
            .map(|limit| limit.added)
    }

    pub fn stored_places(&self) -> impl Iterator<Item = Place> {
        let stores = self.accesses.iter().filter(|access| access.is_store);
        stores.map(|access| access.place)
    }

    /// The places that it both reads and writes, as it would a pointer to free space and would not
    /// `errno`.
    pub fn updated_places(&self) -> BTreeSet<Place> {
        let stored: BTreeSet<_> = self.stored_places().collect();
        let loads = self.accesses.iter().filter(|access| !access.is_store);
        loads
            .map(|access| access.place)
            .filter(|place| stored.contains(place))
            .collect()
    }
}

impl Call {
    /// The caller's parameter that is the only argument, if it is passed as it came.
    pub fn forwarded_parameter(&self) -> Option<usize> {
        match self.arguments[..] {
            [Value::Parameter { position, added: 0 }] => Some(position),
            _ => None,
        }
    }
}

impl Value {
    pub fn is_parameter(self) -> bool {
        matches!(self, Self::Parameter { .. })
    }

    /// The value after a constant is added, wrapping as `i32.add` does.
    pub fn plus(self, amount: i32) -> Self {
        match self {
            Self::Unknown => Self::Sum { added: amount },
            Self::Sum { added } => Self::Sum {
                added: added.wrapping_add(amount),
            },
            Self::Constant(value) => Self::Constant(value.wrapping_add(amount)),
            Self::Parameter { position, added } => Self::Parameter {
                position,
                added: added.wrapping_add(amount),
            },
        }
    }
}
