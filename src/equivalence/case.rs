//! A random module, and the options to rewrite it with.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};

use crate::instrument::{NamedAllocator, Options, resolve_named};
use crate::module::{FunctionIndex, Layout};

const MEMORY_BYTES: u64 = 1 << 20;
/// How many calls and turns of a loop an instance makes before it traps.
const FUEL: u32 = 500;
const TRIES_PER_FUNCTION: usize = 8;

/// Each role of an allocator function, with the parameters that it needs.
const ROLES: [(&str, &[&str]); 4] = [
    ("malloc", &["size"]),
    ("free", &["ptr"]),
    ("realloc", &["ptr", "size"]),
    ("calloc", &["count", "size"]),
];

pub struct Case {
    pub module: Vec<u8>,
    pub options: Options,
    /// The names of the exported functions that the module defines. A call to one that it only
    /// imports never enters the guest, so hosts differ on whether the guest is then under way.
    pub entry_points: Vec<String>,
}

impl Case {
    pub fn generate(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let imports = if seed.is_multiple_of(2) { 0..=0 } else { 4..=8 };
        loop {
            let Some(module) = random_module(&imports, &mut random) else {
                continue;
            };
            let layout = Layout::read(&module).unwrap();
            let options = random_options(&layout, &mut random);
            // Few modules have a function that fits malloc. The others are worth a try with
            // `--memory-grow` now and then.
            if !options.counts_growth || random.random_bool(0.03) {
                let entry_points = entry_points(&layout);
                return Self {
                    module,
                    options,
                    entry_points,
                };
            }
        }
    }
}

fn entry_points(layout: &Layout) -> Vec<String> {
    let exports = layout.exported_functions.iter();
    exports
        .filter(|export| layout.body(export.function).is_some())
        .map(|export| export.name.to_owned())
        .collect()
}

/// Gives nothing when wasm-smith cannot meet the settings, as happens now and then with imports.
fn random_module(imports: &RangeInclusive<usize>, random: &mut StdRng) -> Option<Vec<u8>> {
    let config = wasm_smith::Config {
        // Fewer kinds of value make more functions fit as an allocator.
        allow_floats: random.random_bool(0.3),
        min_types: 2,
        // Imported functions count among these.
        min_funcs: 4 + imports.start(),
        max_funcs: 12 + imports.start(),
        min_imports: *imports.start(),
        max_imports: *imports.end(),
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
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&entropy)).ok()?;
    module.ensure_termination(FUEL).unwrap();
    Some(module.to_bytes())
}

/// Names every function that fits a role as a part of the allocator. If none fits `malloc`, the
/// options count the growth of memory.
fn random_options(layout: &Layout, random: &mut StdRng) -> Options {
    let mut allocators = Vec::new();
    let mut has_malloc = false;
    for function in layout.defined_functions() {
        for _ in 0..TRIES_PER_FUNCTION {
            let (role, needed) = ROLES.choose(random).unwrap();
            if let Some(named) = try_role(layout, function, role, needed, random) {
                allocators.push(named);
                has_malloc |= *role == "malloc";
                break;
            }
        }
    }
    Options {
        allocators,
        counts_growth: !has_malloc,
        watches_leaks_if_able: random.random(),
        checks_stores: random.random_bool(0.3),
        ..Options::default()
    }
}

/// Puts the `needed` parameters in random places, as in `realloc=3(_, size, ptr)`. Gives nothing
/// if the function's signature does not fit that.
fn try_role(
    layout: &Layout,
    function: FunctionIndex,
    role: &str,
    needed: &[&str],
    random: &mut StdRng,
) -> Option<NamedAllocator> {
    let count = layout.signature(function)?.params().len().max(1);
    let mut parameters = vec!["_"; count];
    for word in needed {
        parameters[random.random_range(0..count)] = word;
    }
    let text = format!("{role}={function}({})", parameters.join(", "));
    let named: NamedAllocator = text.parse().ok()?;
    let fits = resolve_named(&named, layout).is_ok_and(|found| found == [function]);
    fits.then_some(named)
}
