//! The samples of a run. wasmtime's `GuestProfiler` gives them out only as JSON for the Firefox
//! Profiler, so they are read back from that.

use std::time::Duration;

use anyhow::Result;
use wasmtime::Module;

use super::firefox_profile::{self, SampleTable, StackTable};
use crate::hosts::wasmtime::compile::{Code, WasmFrame};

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
    /// `module` is the profiled core module of `code`. It is absent if no sample found it running.
    pub(super) fn read(
        firefox_json: Vec<u8>,
        code: &Code,
        module: Option<&Module>,
    ) -> Result<Self> {
        let thread = firefox_profile::first_thread(&firefox_json)?;
        let mut frames = Vec::new();
        if let Some(module) = module {
            let map = MachineCodeMap::new(module);
            for &address in &thread.frame_table.address {
                frames.push(map.frame_at(address, code));
            }
        }
        Ok(Self {
            stacks: read_stacks(&thread.stack_table, &frames),
            samples: read_samples(&thread.samples),
            firefox_json,
        })
    }
}

fn read_stacks(table: &StackTable, frames: &[WasmFrame]) -> Vec<SampledStack> {
    let mut stacks = Vec::new();
    for (&prefix, &frame) in table.prefix.iter().zip(&table.frame) {
        stacks.push(SampledStack {
            parent: prefix.map(SampledStackId),
            innermost: frames[frame],
        });
    }
    stacks
}

fn read_samples(table: &SampleTable) -> Vec<CpuSample> {
    let mut samples = Vec::new();
    for (&stack, &microseconds) in table.stack.iter().zip(&table.microseconds) {
        if let Some(stack) = stack {
            samples.push(CpuSample {
                stack: SampledStackId(stack),
                time: Duration::from_micros(microseconds),
            });
        }
    }
    samples
}

/// Leads from an address in a module's machine code back to its wasm. Both lists are by address.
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
    fn new(module: &Module) -> Self {
        let mut functions = Vec::new();
        for function in module.functions() {
            functions.push(FunctionStart {
                address: function.offset,
                index: function.index.as_u32(),
            });
        }
        functions.sort_unstable();

        let mut instructions = Vec::new();
        if let Some(address_map) = module.address_map() {
            for (address, wasm_offset) in address_map {
                instructions.push(InstructionStart {
                    address,
                    wasm_offset,
                });
            }
        }
        Self {
            functions,
            instructions,
        }
    }

    fn frame_at(&self, address: usize, code: &Code) -> WasmFrame {
        let function = self.function_at(address);
        let offset = match self.instruction_at(address) {
            // An instruction that starts before the function is the last of another function.
            Some(instruction) if instruction.address >= function.address => instruction.wasm_offset,
            _ => None,
        };
        code.frame_at(function.index, offset.map(|offset| offset as usize))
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
