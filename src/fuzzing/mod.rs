//! Feeds bytes to each parser that we wrote, and what it accepts to the code behind it. Nothing may panic.
//!
//! `fuzz/run.sh` drives these with libFuzzer. The test here runs its findings, and a few seeded mutations.

mod go;
mod hosted;
mod typed;
mod views;

type Target = fn(&[u8]);

const TARGETS: [(&str, Target); 6] = [
    ("names", views::names),
    ("recording", hosted::recording),
    ("go", go::go),
    ("profile", views::profile),
    ("typed", typed::typed),
    ("module", hosted::module),
];

/// libFuzzer's entry point. `MEMPROFILE_FUZZ_TARGET` chooses the target.
///
/// # Safety
///
/// `data` points to `length` bytes, as libFuzzer promises.
#[cfg(fuzzing)]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn fuzz_one(data: *const u8, length: usize) -> i32 {
    static CHOSEN: std::sync::LazyLock<Target> = std::sync::LazyLock::new(|| {
        let wanted = std::env::var("MEMPROFILE_FUZZ_TARGET").unwrap_or_default();
        TARGETS
            .iter()
            .find(|target| target.0 == wanted)
            .expect("the name of a target")
            .1
    });
    // SAFETY: as above. A panic cannot leave this function, so it aborts, which libFuzzer reports.
    CHOSEN(unsafe { std::slice::from_raw_parts(data, length) });
    0
}

#[test]
fn no_parser_panics_on_earlier_findings_or_on_mutations_of_them() {
    use rand::{RngExt, SeedableRng};
    let mut random = rand::rngs::StdRng::seed_from_u64(1);
    for (name, target) in TARGETS {
        let folder = std::fs::read_dir(
            std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("fuzz/inputs")
                .join(name),
        )
        .unwrap();
        let inputs: std::collections::BTreeSet<_> = folder
            .map(|file| std::fs::read(file.unwrap().path()).unwrap())
            .collect();
        assert!(!inputs.is_empty(), "{name} has no inputs");
        for input in inputs {
            target(&input);
            for _ in 0..20 {
                let mut mutated = input.clone();
                mutated[random.random_range(0..input.len())] = random.random();
                target(&mutated);
            }
        }
    }
}
