//! What one pass over a function's code tells of it. Allocators are recognised by these facts.

use std::collections::BTreeSet;
use std::ops::{Index, RangeBounds};

use crate::module::FunctionIndex;

/// The facts of every function of a module. Those of an import are empty.
pub struct ModuleFacts(Vec<Facts>);

impl ModuleFacts {
    pub fn new(by_function: Vec<Facts>) -> Self {
        Self(by_function)
    }

    pub fn iter(&self) -> impl Iterator<Item = (FunctionIndex, &Facts)> {
        (0..).map(FunctionIndex).zip(&self.0)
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
        &self.0[function.index()]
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
    /// The operand of each `i32.const`.
    pub constants: BTreeSet<i32>,
    /// Its unsigned comparisons of a parameter with a constant, in the order of the code.
    pub limits: Vec<Limit>,
    /// The fixed addresses that it stores to.
    pub stored_statics: BTreeSet<u32>,
    /// The fixed addresses that it loads from.
    pub loaded_statics: BTreeSet<u32>,
    /// The first parameter that it treats as a block, by reading the header just below it.
    pub block_parameter: Option<usize>,
    /// The first parameter that it treats as a size, by adding a little and rounding down.
    pub size_parameter: Option<usize>,
    /// Whether it has an `i32.rotl`.
    pub rotates: bool,
    /// Whether it has an `i32.clz` or an `i32.ctz`.
    pub counts_zeros: bool,
    pub multiplies: bool,
    pub grows_memory: bool,
    pub sets_globals: bool,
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

    pub fn has_constant(&self, constant: i32) -> bool {
        self.constants.contains(&constant)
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

    /// The statics that it both reads and writes, as it would a pointer to free space and would
    /// not `errno`.
    pub fn updated_statics(&self) -> impl Iterator<Item = u32> {
        self.stored_statics
            .intersection(&self.loaded_statics)
            .copied()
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
            Self::Unknown => Self::Unknown,
            Self::Constant(value) => Self::Constant(value.wrapping_add(amount)),
            Self::Parameter { position, added } => Self::Parameter {
                position,
                added: added.wrapping_add(amount),
            },
        }
    }
}
