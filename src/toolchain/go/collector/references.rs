//! Where a module's code and data use the addresses of package variables.
//!
//! Code takes a variable's address as a constant. So a word belongs to the nearest address below it
//! that anything uses.

use std::collections::BTreeMap;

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
    /// The blocks of Go's tables that it may be in.
    pub blocks: Vec<u32>,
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
            for (address, blocks) in constants_of(layout, function, &is_variable) {
                in_code.entry(address).or_default().push(Use {
                    function,
                    is_initialisation,
                    blocks,
                });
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

/// A function starts with a jump to the block at which it is to resume. The jump's targets are nested
/// wasm blocks, so the end of each starts the code of the next.
fn constants_of(
    layout: &Layout,
    function: FunctionIndex,
    is_wanted: &dyn Fn(u64) -> bool,
) -> Vec<(u64, Vec<u32>)> {
    let instructions = layout
        .body(function)
        .and_then(|it| layout.instructions(it.start));
    let mut constants = Vec::new();
    let mut targets: Option<Vec<u32>> = None;
    let (mut depth, mut ends_passed) = (0u32, 0u32);
    for instruction in instructions.into_iter().flatten().map_while(Result::ok) {
        match instruction {
            Operator::BrTable { targets: table } if targets.is_none() => {
                targets = Some(table.targets().map_while(Result::ok).collect());
                (depth, ends_passed) = (0, 0);
            }
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => depth += 1,
            Operator::End if depth > 0 => depth -= 1,
            Operator::End => ends_passed += 1,
            Operator::I64Const { value } if is_wanted(value as u64) => {
                let blocks = (0..).zip(targets.as_deref().unwrap_or(&[0]));
                let here = blocks.filter(|&(_, &target)| target == ends_passed.saturating_sub(1));
                constants.push((value as u64, here.map(|(block, _)| block).collect()));
            }
            _ => {}
        }
    }
    constants
}
