//! The samples of a run. wasmtime's `GuestProfiler` gives them out only as JSON for the Firefox
//! Profiler, so they are read back from that.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use wasmtime::ModuleFunction;

use super::firefox_profile::{self, SampleTable, StackTable};
use crate::hosts::wasmtime::compile::{Artifact, Code, WasmFrame};

/// What the sampler saw.
pub struct CpuSamples {
    /// A stack comes after its parent.
    pub stacks: Vec<SampledStack>,
    pub samples: Vec<CpuSample>,
    /// The stacks and samples in the Firefox Profiler's format.
    pub firefox_json: Vec<u8>,
}

/// A position in [`CpuSamples::stacks`].
#[derive(Clone, Copy)]
pub struct SampledStackId(usize);

impl SampledStackId {
    pub fn index(self) -> usize {
        self.0
    }
}

pub struct SampledStack {
    /// The stack without its innermost frame. Absent if that is its only one.
    pub parent: Option<SampledStackId>,
    pub innermost: WasmFrame,
}

pub struct CpuSample {
    pub stack: SampledStackId,
    /// How long the guest has run its own code since the sample before.
    pub time: Duration,
}

impl CpuSamples {
    pub(super) fn read(firefox_json: Vec<u8>, code: &Code) -> Result<Self> {
        let thread = firefox_profile::first_thread(&firefox_json)?;
        let map = MachineCodeMap::new(code.artifact());
        let addresses = thread.frame_table.address.iter();
        let frames: Vec<_> = addresses.map(|&it| map.frame_at(it, code)).collect();
        let mut samples = Self {
            stacks: Vec::new(),
            samples: Vec::new(),
            firefox_json,
        };
        let stacks = samples.add_stacks(&thread.stack_table, &frames);
        samples.add_samples(&thread.samples, &stacks);
        Ok(samples)
    }

    /// Returns the stack of each row. A frame that is in no profiled module is left out, so its time
    /// goes to its caller.
    fn add_stacks(
        &mut self,
        table: &StackTable,
        frames: &[Option<WasmFrame>],
    ) -> Vec<Option<SampledStackId>> {
        let mut by_row: Vec<Option<SampledStackId>> = Vec::new();
        for (&prefix, &frame) in table.prefix.iter().zip(&table.frame) {
            let parent = prefix.and_then(|row| by_row[row]);
            let Some(innermost) = frames[frame] else {
                by_row.push(parent);
                continue;
            };
            by_row.push(Some(SampledStackId(self.stacks.len())));
            self.stacks.push(SampledStack { parent, innermost });
        }
        by_row
    }

    fn add_samples(&mut self, table: &SampleTable, stacks: &[Option<SampledStackId>]) {
        for (&row, &microseconds) in table.stack.iter().zip(&table.microseconds) {
            if let Some(stack) = row.and_then(|row| stacks[row]) {
                let time = Duration::from_micros(microseconds);
                self.samples.push(CpuSample { stack, time });
            }
        }
    }
}

/// Leads from an address in the guest's machine code back to its wasm. Both lists are by address.
struct MachineCodeMap {
    functions: Vec<FunctionStart>,
    instructions: Vec<InstructionStart>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FunctionStart {
    address: usize,
    index: u32,
}

struct InstructionStart {
    address: usize,
    /// Absent for machine code that stands for no wasm instruction.
    wasm_offset: Option<u32>,
}

impl MachineCodeMap {
    fn new(artifact: &Artifact) -> Self {
        match artifact {
            Artifact::Module(it) => Self::of_parts(it.functions(), it.address_map()),
            Artifact::Component(it) => Self::of_parts(it.functions(), it.address_map()),
        }
    }

    fn of_parts(
        functions: impl Iterator<Item = ModuleFunction>,
        address_map: Option<impl Iterator<Item = (usize, Option<u32>)>>,
    ) -> Self {
        let function_start = |function: ModuleFunction| FunctionStart {
            address: function.offset,
            index: function.index.as_u32(),
        };
        let instruction_start = |(address, wasm_offset)| InstructionStart {
            address,
            wasm_offset,
        };
        Self {
            functions: functions.map(function_start).sorted().collect(),
            instructions: address_map
                .into_iter()
                .flatten()
                .map(instruction_start)
                .collect(),
        }
    }

    fn frame_at(&self, address: usize, code: &Code) -> Option<WasmFrame> {
        let function = self.function_at(address);
        let offset = match self.instruction_at(address) {
            // An instruction that starts before the function is the last of another function.
            Some(instruction) if instruction.address >= function.address => instruction.wasm_offset,
            _ => None,
        };
        let offset = offset.or_else(|| self.first_offset_in(function));
        code.frame_at(function.index, offset.map(|offset| offset as usize))
    }

    /// In a component, only an offset tells which module a function is in.
    fn first_offset_in(&self, function: &FunctionStart) -> Option<u32> {
        let first = self
            .instructions
            .partition_point(|it| it.address < function.address);
        self.instructions[first..]
            .iter()
            .find_map(|it| it.wasm_offset)
    }

    fn function_at(&self, address: usize) -> &FunctionStart {
        let after = self
            .functions
            .partition_point(|start| start.address <= address);
        &self.functions[after.saturating_sub(1)]
    }

    fn instruction_at(&self, address: usize) -> Option<&InstructionStart> {
        let after = self
            .instructions
            .partition_point(|start| start.address <= address);
        self.instructions[..after].last()
    }
}
