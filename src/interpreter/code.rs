//! A function's instructions, decoded, with the places that its blocks lead to.

use wasmparser::{BinaryReader, FunctionBody, Operator};

use crate::module::{FunctionIndex, Layout, MOST_LOCALS};

pub struct Code<'a> {
    pub parameters: usize,
    pub results: usize,
    /// How many locals it has, with its parameters.
    pub locals: usize,
    pub instructions: Vec<Operator<'a>>,
    /// By position. Only that of an instruction which opens a block has a meaning.
    pub blocks: Vec<Block>,
}

/// Positions among a function's instructions.
#[derive(Clone, Copy, Default)]
pub struct Block {
    /// Of the `else`, if the block has one.
    pub otherwise: Option<u32>,
    pub end: u32,
}

impl<'a> Code<'a> {
    /// None for an import, and for code that cannot be read.
    pub fn decode(layout: &Layout<'a>, function: FunctionIndex) -> Option<Self> {
        let signature = layout.signature(function)?;
        let range = layout.body(function)?;
        let bytes = &layout.bytes[range.start.index()..range.end.index()];
        let body = FunctionBody::new(BinaryReader::new(bytes, range.start.index()));

        let mut locals = signature.params().len();
        for group in body.get_locals_reader().ok()? {
            let (count, _type) = group.ok()?;
            locals += count as usize;
        }
        if locals > MOST_LOCALS {
            return None;
        }
        let reader = body.get_operators_reader().ok()?;
        let instructions: Vec<_> = reader.into_iter().collect::<Result<_, _>>().ok()?;
        Some(Self {
            parameters: signature.params().len(),
            results: signature.results().len(),
            locals,
            blocks: match_blocks(&instructions),
            instructions,
        })
    }
}

fn match_blocks(instructions: &[Operator]) -> Vec<Block> {
    use Operator::{Delegate, Else, End, If, Loop, Try, TryTable};
    let mut blocks = vec![Block::default(); instructions.len()];
    let mut open = Vec::new();
    for (position, instruction) in instructions.iter().enumerate() {
        match instruction {
            Operator::Block { .. } | Loop { .. } | If { .. } | Try { .. } | TryTable { .. } => {
                open.push(position);
            }
            Else => {
                if let Some(&start) = open.last() {
                    blocks[start].otherwise = Some(position as u32);
                }
            }
            End | Delegate { .. } => {
                if let Some(start) = open.pop() {
                    blocks[start].end = position as u32;
                }
            }
            _ => {}
        }
    }
    blocks
}
