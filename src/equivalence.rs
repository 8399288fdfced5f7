//! Modules from wasm-smith, rewritten in every way: each must stay valid, and do just what the original does.

use arbitrary::Unstructured;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};
use rayon::prelude::*;
use wasmparser::{Validator, WasmFeatures};
use wasmtime::{
    Caller, Engine, Extern, Linker, Module, Store, StoreLimits, StoreLimitsBuilder, Trap, Val,
    ValType,
};

use crate::hosts::wasmtime::{Mode, engine};
use crate::instrument::{Embedding, Host, NamedAllocator, Options, instrument};
use crate::module::Layout;
use crate::record::{Detail, Recorder};
use crate::wire::Batch;
use crate::wire::log_memory::{
    HOOK_MODULE, HOOK_NAME, LOG_START, MEMORY_EXPORT, REENTERED_NAME, own_hook_module,
};

/// `MEMPROFILE_SEEDS` asks for more.
const SEEDS: u64 = 300;
const MEMORY_BYTES: u64 = 1 << 20;

fn generate(random: &mut StdRng) -> Vec<u8> {
    let config = wasm_smith::Config {
        // Fewer kinds of value make more functions fit as an allocator.
        allow_floats: random.random_bool(0.3),
        min_types: 2,
        min_funcs: 4,
        max_funcs: 12,
        max_imports: 0,
        min_memories: 1,
        max_memories: 2,
        max_memory32_bytes: MEMORY_BYTES,
        max_memory64_bytes: MEMORY_BYTES.into(),
        memory_max_size_required: true,
        max_table_elements: 100,
        table_max_size_required: true,
        export_everything: true,
        canonicalize_nans: true,
        disallow_traps: random.random_bool(0.8),
        gc_enabled: random.random_bool(0.3),
        reference_types_enabled: random.random_bool(0.7),
        simd_enabled: random.random_bool(0.2),
        relaxed_simd_enabled: false,
        threads_enabled: false,
        custom_page_sizes_enabled: false,
        ..wasm_smith::Config::default()
    };
    let mut entropy = vec![0; 20_000];
    random.fill_bytes(&mut entropy);
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&entropy)).unwrap();
    module.ensure_termination(500).unwrap();
    module.to_bytes()
}

/// Any function with a fitting signature can be named as a part of the allocator.
fn options(layout: &Layout, random: &mut StdRng) -> Options {
    let (mut allocators, mut allocates) = (Vec::new(), false);
    for function in layout.defined_functions() {
        let parameters = layout.signature(function).unwrap().params().len();
        for _ in 0..8 {
            let roles: [(_, &[_]); 4] = [
                ("malloc", &["size"]),
                ("free", &["ptr"]),
                ("realloc", &["ptr", "size"]),
                ("calloc", &["count", "size"]),
            ];
            let (role, words) = roles.choose(random).unwrap();
            let mut list = vec!["_"; parameters.max(1)];
            words
                .iter()
                .for_each(|word| list[random.random_range(0..parameters.max(1))] = word);
            let named = format!("{role}={function}({})", list.join(", "))
                .parse()
                .ok();
            if let Some(named) = named.filter(|named: &NamedAllocator| {
                named.resolve(layout).is_ok_and(|found| found == [function])
            }) {
                allocators.push(named);
                allocates |= *role == "malloc";
                break;
            }
        }
    }
    let counts_growth = !allocates;
    Options {
        allocators,
        counts_growth,
        watches_leaks_if_able: random.random(),
        ..Options::default()
    }
}

struct State {
    recorder: Recorder,
    limits: StoreLimits,
}

fn collect(log: &mut [u8], recorder: &mut Recorder) {
    let words = log.as_chunks_mut::<4>().0;
    let cursor = u32::from_le_bytes(std::mem::replace(&mut words[0], LOG_START.to_le_bytes()));
    let events: Vec<_> = words[LOG_START as usize / 4..cursor as usize / 4]
        .iter()
        .map(|word| u32::from_le_bytes(*word))
        .collect();
    recorder.replay(&Batch::untimed(&events)).unwrap();
}

fn show(value: &Val) -> String {
    match value.ref_() {
        Some(reference) => format!("null: {}", reference.is_null()),
        None => format!("{value:?}"),
    }
}

/// Calls every export, and goes on after a trap. Returns all that could be seen, and how many allocations there were.
fn observe(
    engine: &Engine,
    bytes: &[u8],
    original: &[u8],
    sites: usize,
    seed: u64,
) -> (Vec<String>, u64) {
    let mut linker = Linker::new(engine);
    for module in [HOOK_MODULE.to_owned(), own_hook_module(original)] {
        let flush = |mut caller: Caller<State>| {
            let log = caller
                .get_export(MEMORY_EXPORT)
                .and_then(Extern::into_memory)
                .unwrap();
            let (log, state) = log.data_and_store_mut(&mut caller);
            collect(log, &mut state.recorder);
        };
        linker
            .func_wrap(&module, HOOK_NAME, flush)
            .unwrap()
            .func_wrap(&module, REENTERED_NAME, || 0)
            .unwrap();
    }
    let limits = StoreLimitsBuilder::new().memory_size(64 << 20).build();
    let mut store = Store::new(
        engine,
        State {
            recorder: Recorder::new(sites, Detail::ForLeakScan),
            limits,
        },
    );
    store.limiter(|state| &mut state.limits);
    let ending = |error: wasmtime::Error| {
        error
            .downcast_ref::<Trap>()
            .map_or_else(|| error.root_cause().to_string(), Trap::to_string)
    };
    let instance = match linker.instantiate(&mut store, &Module::new(engine, bytes).unwrap()) {
        Ok(instance) => instance,
        Err(error) => return (vec![ending(error)], 0),
    };

    let (mut seen, mut random) = (Vec::new(), StdRng::seed_from_u64(seed));
    let mut exports: Vec<_> = instance
        .exports(&mut store)
        .map(|export| (export.name().to_owned(), export.into_extern()))
        .collect();
    exports.retain(|(name, _)| !name.starts_with("memprofile:"));
    exports.sort_by_key(|(name, export)| (!matches!(export, Extern::Func(_)), name.clone()));
    for (name, export) in exports {
        let state = match export {
            Extern::Func(function) => {
                let ty = function.ty(&store);
                let arguments = ty.params().map(|parameter| match parameter {
                    ValType::I32 => Some(Val::I32(random.random_range(0..100))),
                    ValType::I64 => Some(Val::I64(random.random_range(0..100))),
                    other => Val::default_for_ty(&other),
                });
                let Some(arguments) = arguments.collect::<Option<Vec<_>>>() else {
                    continue;
                };
                let mut results = vec![Val::I32(0); ty.results().len()];
                let called = function.call(&mut store, &arguments, &mut results);
                store.take_pending_exception();
                called.map_or_else(ending, |()| results.iter().map(show).collect())
            }
            Extern::Memory(memory) => blake3::hash(memory.data(&store)).to_string(),
            Extern::Global(global) => show(&global.get(&mut store)),
            Extern::Table(table) => table.size(&store).to_string(),
            _ => continue,
        };
        seen.push(format!("{name:?}: {state}"));
    }
    if let Some(log) = instance.get_memory(&mut store, MEMORY_EXPORT) {
        let (log, state) = log.data_and_store_mut(&mut store);
        collect(log, &mut state.recorder);
    }
    (seen, store.data().recorder.allocated().objects)
}

/// Says whether an allocation was recorded.
fn check(engine: &Engine, seed: u64) -> bool {
    let mut random = StdRng::seed_from_u64(seed);
    // Few modules have a function that fits malloc. The others are worth a try with `--memory-grow` now and then.
    let (original, options) = loop {
        let module = generate(&mut random);
        let options = options(&Layout::read(&module).unwrap(), &mut random);
        if !options.counts_growth || random.random_bool(0.03) {
            break (module, options);
        }
    };
    let layout = Layout::read(&original).unwrap();
    let rewrite = |embedding| {
        let rewritten = instrument(&layout, embedding, &options, &|_| false)
            .unwrap_or_else(|error| panic!("seed {seed}: {error:#}"));
        let validated =
            Validator::new_with_features(WasmFeatures::all()).validate_all(&rewritten.bytes);
        validated.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        rewritten
    };
    rewrite(
        *[
            Embedding::Component { has_adapter: true },
            Embedding::Hosted(Host::Node),
            Embedding::Hosted(Host::Page),
        ]
        .choose(&mut random)
        .unwrap(),
    );
    let rewritten = rewrite(
        *[Embedding::Alone, Embedding::Hosted(Host::Rust)]
            .choose(&mut random)
            .unwrap(),
    );
    let (expected, _) = observe(engine, &original, &original, 0, seed);
    let (actual, allocations) = observe(
        engine,
        &rewritten.bytes,
        &original,
        rewritten.manifest.sites.len(),
        seed,
    );
    assert_eq!(actual, expected, "seed {seed}");
    allocations > 0
}

#[test]
fn a_rewritten_module_validates_and_behaves_as_the_original() {
    let seeds = std::env::var("MEMPROFILE_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let engine = engine(Mode::Profiled, None).unwrap();
    let allocating = (0..seeds)
        .into_par_iter()
        .filter(|&seed| check(&engine, seed))
        .count() as u64;
    assert!(
        allocating > seeds / 10,
        "only {allocating} modules allocated"
    );
}
