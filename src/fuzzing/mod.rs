//! Feeds bytes to each of memprofile's own parsers, and what a parser accepts to the code behind
//! it. Nothing may panic.
//!
//! `fuzz/run.sh` drives the targets with libFuzzer. The test here replays the inputs that are kept
//! in `fuzz/inputs/`, and a few seeded mutations of each.

mod go;
mod hosted;
mod typed;
mod views;

struct Target {
    /// What `fuzz/run.sh` calls it, and the name of its folder of inputs.
    name: &'static str,
    run: fn(&[u8]),
}

impl Target {
    const fn new(name: &'static str, run: fn(&[u8])) -> Self {
        Self { name, run }
    }
}

const TARGETS: &[Target] = &[
    Target::new("names", views::names),
    Target::new("recording", hosted::recording),
    Target::new("go", go::go),
    Target::new("profile", views::profile),
    Target::new("typed", typed::typed),
    Target::new("module", hosted::module),
];

/// The target that `MEMPROFILE_FUZZ_TARGET` names.
#[cfg(fuzzing)]
static CHOSEN_TARGET: std::sync::LazyLock<&Target> = std::sync::LazyLock::new(|| {
    let wanted = std::env::var("MEMPROFILE_FUZZ_TARGET").unwrap_or_default();
    TARGETS
        .iter()
        .find(|target| target.name == wanted)
        .expect("the name of a target")
});

/// libFuzzer's entry point. A panic cannot leave it and so aborts, which libFuzzer reports.
///
/// # Safety
///
/// `data` must point to `length` bytes.
#[cfg(fuzzing)]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn fuzz_one(data: *const u8, length: usize) -> i32 {
    // SAFETY: libFuzzer passes `length` bytes, which stay as they are until this call returns.
    let input = unsafe { std::slice::from_raw_parts(data, length) };
    (CHOSEN_TARGET.run)(input);
    0
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::path::Path;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::{TARGETS, Target};

    const MUTATIONS_PER_INPUT: usize = 20;

    /// Sorted, so that each input gets the same mutations on every machine.
    fn kept_inputs(target: &Target) -> BTreeSet<Vec<u8>> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("fuzz/inputs")
            .join(target.name);
        fs::read_dir(folder)
            .unwrap()
            .map(|file| fs::read(file.unwrap().path()).unwrap())
            .collect()
    }

    #[test]
    fn no_parser_panics_on_earlier_findings_or_on_mutations_of_them() {
        let mut random = StdRng::seed_from_u64(1);
        for target in TARGETS {
            let inputs = kept_inputs(target);
            assert!(!inputs.is_empty(), "{} has no inputs", target.name);
            for input in inputs {
                (target.run)(&input);
                for _ in 0..MUTATIONS_PER_INPUT {
                    let mut mutated = input.clone();
                    mutated[random.random_range(0..input.len())] = random.random();
                    (target.run)(&mutated);
                }
            }
        }
    }
}
