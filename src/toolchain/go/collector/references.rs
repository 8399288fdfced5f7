//! Where a module's code and data use the addresses of package variables.
//!
//! Code takes a variable's address as a constant. So a word belongs to the nearest address below it
//! that anything uses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use wasmparser::Operator;

use super::memory::WORD_BYTES;
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::go::tables::{GoTables, Runtime};

/// How many values without a name may lie between a variable and a word that it holds.
const LONGEST_CHAIN: usize = 8;

/// An instruction that has a variable's address.
pub struct Use {
    pub function: FunctionIndex,
    is_initialisation: bool,
    /// The blocks of Go's tables from the last call before it up to its own.
    pub since_call: RangeInclusive<u32>,
}

pub struct References {
    in_code: BTreeMap<u64, Vec<Use>>,
    /// For each address that the initial data holds, the first word that holds it.
    in_data: BTreeMap<u64, u64>,
}

impl References {
    pub fn find(tables: &GoTables, runtime: &Runtime, layout: &Layout) -> Self {
        let is_variable = |address: u64| runtime.variables.iter().any(|it| it.contains(&address));
        let mut in_code = BTreeMap::<_, Vec<_>>::new();
        for function in layout.defined_functions() {
            let is_initialisation = tables
                .name(function)
                .is_some_and(|it| it.ends_with(".init"));
            let mut last_call = 0;
            for stretch in stretches_of(layout, function, &is_variable) {
                for &address in &stretch.addresses {
                    in_code.entry(address).or_default().push(Use {
                        function,
                        is_initialisation,
                        since_call: last_call..=stretch.last_block,
                    });
                }
                if stretch.ends_with_call {
                    last_call = stretch.last_block;
                }
            }
        }
        let mut in_data = BTreeMap::new();
        let words = runtime.variables[0].clone().step_by(WORD_BYTES as usize);
        for (word, value) in words.map_while(|word| Some((word, tables.initial_word(word)?))) {
            if is_variable(value) {
                in_data.entry(value).or_insert(word);
            }
        }
        Self { in_code, in_data }
    }

    /// The address by which code knows the variable that a word belongs to.
    pub fn variable_of(&self, mut word: u64) -> Option<u64> {
        for _ in 0..LONGEST_CHAIN {
            match self.holder_of(word) {
                Some(holder) => word = holder,
                None => return Some(*self.in_code.range(..=word).next_back()?.0),
            }
        }
        None
    }

    /// With `var cache = &Cache{}` the struct is static too, and has no name. The data has its address,
    /// and no code uses that but the package's initialisation.
    fn holder_of(&self, word: u64) -> Option<u64> {
        let (&start, &holder) = self.in_data.range(..=word).next_back()?;
        let mut uses = self.in_code.range(start..=word).flat_map(|(_, uses)| uses);
        uses.all(|it| it.is_initialisation).then_some(holder)
    }

    pub fn uses_of(&self, variable: u64) -> &[Use] {
        self.in_code.get(&variable).map_or(&[], Vec::as_slice)
    }
}

/// The code from one place at which a function can be resumed to the next.
#[derive(Default)]
struct Stretch {
    addresses: BTreeSet<u64>,
    last_block: u32,
    ends_with_call: bool,
}

/// Gives those that have a wanted address or a call, in order.
///
/// A function starts with a jump to the block at which it is to resume. The jump's targets are nested
/// wasm blocks, so the end of each starts the code of the next.
fn stretches_of(
    layout: &Layout,
    function: FunctionIndex,
    is_wanted: &dyn Fn(u64) -> bool,
) -> Vec<Stretch> {
    let instructions = layout
        .body(function)
        .and_then(|it| layout.instructions(it.start));
    let instructions = instructions.into_iter().flatten().map_while(Result::ok);
    let mut stretches = BTreeMap::<u32, Stretch>::new();
    let mut targets: Option<Vec<u32>> = None;
    let (mut depth, mut ends_passed) = (0u32, 0u32);
    let mut has_just_called = false;
    for instruction in instructions {
        let target = ends_passed.saturating_sub(1);
        match &instruction {
            Operator::BrTable { targets: table } if targets.is_none() => {
                targets = Some(table.targets().map_while(Result::ok).collect());
                (depth, ends_passed) = (0, 0);
            }
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => depth += 1,
            Operator::End if depth > 0 => depth -= 1,
            Operator::End => ends_passed += 1,
            &Operator::I64Const { value } if is_wanted(value as u64) => {
                stretches
                    .entry(target)
                    .or_default()
                    .addresses
                    .insert(value as u64);
            }
            // After a call of Go's own, the function leaves if the wasm stack is being emptied.
            Operator::BrIf { .. } if has_just_called => {
                stretches.entry(target).or_default().ends_with_call = true;
            }
            _ => {}
        }
        has_just_called = match instruction {
            Operator::Call { .. } | Operator::CallIndirect { .. } => true,
            // These renew the function's copy of the stack pointer.
            Operator::GlobalGet { .. } | Operator::LocalSet { .. } => has_just_called,
            _ => false,
        };
    }
    for (block, target) in (0..).zip(targets.unwrap_or_default()) {
        if let Some(stretch) = stretches.get_mut(&target) {
            stretch.last_block = block;
        }
    }
    stretches.into_values().collect()
}
