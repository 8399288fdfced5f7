//! Holds the rewriter to its promise: a rewritten module does just what the original does.
//!
//! Each seed gives a random module, with some of its functions named as its allocator (`case`).
//! The module is rewritten for every embedding, and each rewrite is run (`run`) under a small
//! model of the host that it is made for (`host`), which reads its log (`log`) and stands in for
//! its imports (`imports`). Then:
//!
//! - every rewrite must give the results, traps, memories and globals of the original;
//! - the recorder must accept every log;
//! - every host must get the same totals, for as long as it promises any.

mod calls;
mod case;
mod host;
mod imports;
mod log;
mod run;
mod state;

use rayon::prelude::*;
use wasmtime::{Engine, Module};

use crate::hosts::wasmtime::{Mode, engine};
use crate::instrument::{Embedding, Host, instrument};
use crate::module::Layout;
use crate::module::ModuleNumber;
use case::Case;
use log::{LogAccess, Totals};
use run::{Guest, Observation};
use state::{Imports, Rewriting};

/// `MEMPROFILE_SEEDS` asks for more.
const SEEDS: u64 = 300;

/// The totals of the others are compared with those of the first, which promises the most.
const EMBEDDINGS: [(&str, Embedding); 5] = [
    ("a Rust host", Embedding::Hosted(Host::Rust)),
    ("Node", Embedding::Hosted(Host::Node)),
    ("a page", Embedding::Hosted(Host::Page)),
    ("a module alone", Embedding::Alone),
    (
        "a component",
        Embedding::Component {
            number: ModuleNumber(0),
            has_adapter: true,
            has_tasks: true,
        },
    ),
];

/// What the runs of one seed reached, to show that the comparisons are not empty.
#[derive(Default)]
struct Coverage {
    allocated: bool,
    filled_every_log: bool,
    allocated_after_a_failure: bool,
    called_back: bool,
}

#[test]
fn a_rewritten_module_behaves_as_the_original_in_every_host() {
    let seeds = std::env::var("MEMPROFILE_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let engine = engine(Mode::Profiled, None).unwrap();
    let access = LogAccess::new(&engine);
    let coverage: Vec<_> = (0..seeds)
        .into_par_iter()
        .map(|seed| check(&engine, &access, seed))
        .collect();

    let assert_common = |what: &str, one_in: u64, is_reached: fn(&Coverage) -> bool| {
        let count = coverage.iter().filter(|each| is_reached(each)).count() as u64;
        assert!(count > seeds / one_in, "only {count} modules {what}");
    };
    assert_common("allocated", 10, |each| each.allocated);
    assert_common("filled every log", 10, |each| each.filled_every_log);
    assert_common("allocated after a failure", 100, |each| {
        each.allocated_after_a_failure
    });
    assert_common("were called back", 100, |each| each.called_back);
}

fn check(engine: &Engine, access: &LogAccess, seed: u64) -> Coverage {
    let case = Case::generate(seed);
    let original = Guest {
        module: Module::new(engine, &case.module).unwrap(),
        entry_points: case.entry_points.clone(),
        rewriting: None,
    };
    let rewrites = EMBEDDINGS.map(|(name, embedding)| {
        let guest = rewrite(engine, access, &case, embedding)
            .unwrap_or_else(|error| panic!("seed {seed}, for {name}: {error:#}"));
        (name, embedding, guest)
    });

    let mut coverage = Coverage::default();
    for imports in [Imports::Return, Imports::CallBackAndFail] {
        let expected = original.run(imports, seed).unwrap();
        let mut runs = Vec::new();
        for (name, embedding, guest) in &rewrites {
            // Only a host of the user's may call back, or go on after a failure.
            let is_hosted = matches!(embedding, Embedding::Hosted(_));
            if imports == Imports::CallBackAndFail && !is_hosted {
                continue;
            }
            let context = format!("seed {seed}, for {name}, with imports that {imports:?}");
            let actual = guest
                .run(imports, seed)
                .unwrap_or_else(|error| panic!("{context}: {error:#}"));
            assert_eq!(actual.behaviour, expected.behaviour, "{context}");

            let first = runs.first().unwrap_or(&actual);
            if is_hosted {
                assert_eq!(actual.totals, first.totals, "{context}");
            } else {
                let promised = totals_to_first_failure(&actual);
                assert_eq!(promised, totals_to_first_failure(first), "{context}");
            }
            runs.push(actual);
        }
        coverage.add(&runs);
    }
    coverage
}

/// Fails unless the rewritten module is valid.
fn rewrite(
    engine: &Engine,
    access: &LogAccess,
    case: &Case,
    embedding: Embedding,
) -> anyhow::Result<Guest> {
    let layout = Layout::read(&case.module)?;
    let rewritten = instrument(&layout, embedding, &case.options, &|_| false)?;
    Ok(Guest {
        module: Module::new(engine, &rewritten.bytes)?,
        entry_points: case.entry_points.clone(),
        rewriting: Some(Rewriting {
            embedding,
            hook_module: host::hook_module(embedding, &case.module),
            sites: rewritten.manifest.sites.len(),
            access: access.clone(),
        }),
    })
}

fn totals_to_first_failure(run: &Observation) -> &[Totals] {
    match run.first_failure {
        Some(call) => &run.totals[..=call],
        None => &run.totals,
    }
}

impl Coverage {
    /// Takes in the runs of one module in several hosts.
    fn add(&mut self, runs: &[Observation]) {
        let objects = |totals: &[Totals]| totals.last().map_or(0, |last| last.objects);
        let first = &runs[0];
        self.allocated |= objects(&first.totals) > 0;
        self.filled_every_log |=
            runs.len() == EMBEDDINGS.len() && runs.iter().all(|run| run.log_has_filled);
        self.allocated_after_a_failure |=
            objects(&first.totals) > objects(totals_to_first_failure(first));
        self.called_back |= first.was_called_back;
    }
}
