//! Holds the interpreter against wasmtime, on random modules.

use arbitrary::Unstructured;
use rand::rngs::StdRng;
use rand::{Rng, RngExt, SeedableRng};
use wasmparser::Operator;
use wasmtime::{Engine, Store, Val};

use super::{Instance, Limits, Program};
use crate::module::{FunctionIndex, Layout};

const SEEDS: u64 = 300;
const PAGE_BYTES: u32 = 1 << 16;
const LIMITS: Limits = Limits {
    fuel: 1_000_000,
    lowest_address: 0,
    ends_with_heap_setup: false,
    records_events: true,
};

/// What a call leaves behind.
#[derive(Debug, PartialEq)]
struct Outcome {
    /// The lowest 32 bits of the first result.
    result: u32,
    memory_hash: blake3::Hash,
}

fn random_module(config: wasm_smith::Config, random: &mut StdRng) -> Option<Vec<u8>> {
    let mut entropy = vec![0; 20_000];
    random.fill_bytes(&mut entropy);
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&entropy)).ok()?;
    module.ensure_termination(200).unwrap();
    Some(module.to_bytes())
}

/// Integers, control and one page of memory, which is what the interpreter promises.
fn exact_subset() -> wasm_smith::Config {
    use wasm_smith::InstructionKind::*;
    let kinds = [NumericInt, MemoryInt, Control, Variable, Parametric];
    wasm_smith::Config {
        allowed_instructions: wasm_smith::InstructionKinds::new(&kinds),
        allow_floats: false,
        allow_start_export: false,
        export_everything: true,
        max_imports: 0,
        min_types: 2,
        min_funcs: 4,
        max_funcs: 8,
        min_memories: 1,
        max_memories: 1,
        max_memory32_bytes: PAGE_BYTES.into(),
        memory_max_size_required: true,
        max_tables: 1,
        max_table_elements: 100,
        custom_page_sizes_enabled: false,
        exceptions_enabled: false,
        gc_enabled: false,
        memory64_enabled: false,
        reference_types_enabled: false,
        simd_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..wasm_smith::Config::default()
    }
}

/// The interpreter's memory is larger than the module asks, and never refuses to grow. So each
/// instruction that would show that gives way to one of the same length and type.
fn without_memory_sizes(module: &[u8]) -> Vec<u8> {
    const I32_CONST_ZERO: [u8; 2] = [0x41, 0];
    const TWO_NOPS: [u8; 2] = [0x01, 0x01];
    let layout = Layout::read(module).unwrap();
    let mut changed = module.to_vec();
    for body in layout.bodies() {
        let instructions = layout.instructions(body.start).unwrap();
        for instruction in instructions.into_iter_with_offsets() {
            let (offset, replacement) = match instruction.unwrap() {
                (Operator::MemorySize { .. }, offset) => (offset, I32_CONST_ZERO),
                (Operator::MemoryGrow { .. }, offset) => (offset, TWO_NOPS),
                _ => continue,
            };
            changed[offset..][..replacement.len()].copy_from_slice(&replacement);
        }
    }
    changed
}

/// Gives nothing if the call traps. Also gives the size of the memory.
fn under_wasmtime(
    module: &wasmtime::Module,
    export: &str,
    arguments: &[u32],
) -> Option<(Outcome, u32)> {
    let mut store = Store::new(module.engine(), ());
    let instance = wasmtime::Instance::new(&mut store, module, &[]).ok()?;
    let function = instance.get_func(&mut store, export)?;
    let ty = function.ty(&store);
    let as_value = |(ty, &argument): (wasmtime::ValType, &u32)| match ty {
        wasmtime::ValType::I32 => Val::I32(argument as i32),
        _ => Val::I64(argument.into()),
    };
    let arguments: Vec<_> = ty.params().zip(arguments).map(as_value).collect();
    let mut results = vec![Val::I32(0); ty.results().len()];
    function.call(&mut store, &arguments, &mut results).ok()?;
    let result = match results.first() {
        Some(&Val::I32(value)) => value as u32,
        Some(&Val::I64(value)) => value as u32,
        _ => 0,
    };
    let mut exports = instance.exports(&mut store);
    let memory = exports.find_map(|export| export.into_memory())?;
    drop(exports);
    let bytes = memory.data(&store);
    let outcome = Outcome {
        result,
        memory_hash: blake3::hash(bytes),
    };
    Some((outcome, bytes.len() as u32))
}

fn random_arguments(layout: &Layout, function: FunctionIndex, random: &mut StdRng) -> Vec<u32> {
    let count = layout.signature(function).map_or(0, |ty| ty.params().len());
    let argument = |_| random.random::<u32>() >> random.random_range(0..32);
    (0..count).map(argument).collect()
}

#[test]
fn integers_memory_and_control_agree_with_wasmtime() {
    let engine = Engine::default();
    let mut compared = 0;
    for seed in 0..SEEDS {
        let random = &mut StdRng::seed_from_u64(seed);
        let Some(bytes) = random_module(exact_subset(), random) else {
            continue;
        };
        let bytes = without_memory_sizes(&bytes);
        let layout = Layout::read(&bytes).unwrap();
        let module = wasmtime::Module::new(&engine, &bytes).unwrap();
        let program = Program::read(&layout);
        for export in &layout.exported_functions {
            let arguments = random_arguments(&layout, export.function, random);
            let Some((expected, memory_bytes)) = under_wasmtime(&module, export.name, &arguments)
            else {
                continue;
            };
            let mut instance = Instance::new(&program).unwrap();
            let call = instance.call(export.function, &arguments, LIMITS);
            let actual = call.result.map(|result| Outcome {
                result,
                memory_hash: blake3::hash(&instance.read(0, memory_bytes).unwrap()),
            });
            assert_eq!(actual, Ok(expected), "seed {seed}, {}", export.name);
            compared += 1;
        }
    }
    assert!(compared > 200, "only {compared} calls were compared");
}

#[test]
fn any_code_ends_within_its_fuel_even_if_it_is_damaged() {
    let mut calls = 0;
    for seed in 0..SEEDS {
        let random = &mut StdRng::seed_from_u64(seed);
        let config = wasm_smith::Config {
            min_funcs: 4,
            min_types: 2,
            min_memories: 1,
            ..wasm_smith::Config::default()
        };
        let Some(mut bytes) = random_module(config, random) else {
            continue;
        };
        for _ in 0..seed % 4 {
            let position = random.random_range(bytes.len() / 2..bytes.len());
            bytes[position] = random.random();
        }
        let Ok(layout) = Layout::read(&bytes) else {
            continue;
        };
        let program = Program::read(&layout);
        let Ok(mut instance) = Instance::new(&program) else {
            continue;
        };
        for function in layout.defined_functions() {
            let arguments = random_arguments(&layout, function, random);
            let call = instance.call(function, &arguments, LIMITS);
            assert!(call.fuel_used <= LIMITS.fuel, "seed {seed}");
            calls += 1;
        }
    }
    assert!(calls > 200, "only {calls} calls were made");
}
