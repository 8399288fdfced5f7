//! A profile of where the guest spends its time.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{Finished, Session};
use crate::collect::{add_source_stamps, set_metadata};
use crate::diagnostic::Diagnostic;
use crate::hosts::wasmtime::{CpuSamples, Measurement, Mode, Sampler, WasmFrame};
use crate::instrument::Strategy;
use crate::module::FunctionIndex;
use crate::profile::{
    EMPTY_STACK, NO_LABELS, Names, Profile, ProfileBuilder, Sample, SampleType, StackId,
};
use crate::symbols::Symbolizer;

/// The position of the sample type that holds time.
const TIME_TYPE: usize = 1;

pub struct CpuRun {
    pub finished: Finished<Profile>,
    /// The same samples in the Firefox Profiler's format.
    pub firefox_json: Vec<u8>,
}

impl Session<'_> {
    pub fn profile_cpu(&self, interval: Duration) -> Result<CpuRun> {
        let strategies = self.find_allocators()?;
        let compiled = self.compile(Mode::Sampled)?;
        let sampler = Sampler::start(&compiled.code, &self.module.wasm().file_name(), interval)?;
        let measurement = Measurement::CpuTime(sampler.clone());
        let outcome = self.run(&compiled, measurement, &mut || self.show_running())?;

        self.console.step("Naming the samples");
        let samples = sampler.finish()?;
        let wrappers: Vec<_> = strategies.iter().map(wrappers_of).collect();
        let mut symbolizers = Vec::new();
        for (module, wrappers) in self.module.modules().zip(&wrappers) {
            let mut symbolizer = Symbolizer::new(module);
            symbolizer.wrappers = wrappers;
            symbolizers.push(symbolizer);
        }
        let mut profile = build_profile(&samples, interval, &symbolizers, self.settings.names);

        let mut run = self.describe(&outcome, &compiled)?;
        for (symbolizer, strategy) in symbolizers.iter().zip(&strategies) {
            run.add_diagnostics(&symbolizer.diagnostics());
            if let Some(strategy) = strategy {
                run.allocator_symbols
                    .extend(allocator_symbols(strategy, symbolizer));
            }
        }
        if strategies.iter().all(Option::is_none) {
            run.add_diagnostic(&Diagnostic::CpuAllocatorUnknown);
        }
        run.add_diagnostics(&diagnose_sampling(&samples, &symbolizers));
        set_metadata(&mut profile, &self.module, run, outcome.duration);
        add_source_stamps(&mut profile, &self.module, &mut Default::default());
        Ok(CpuRun {
            finished: self.finish(profile, outcome)?,
            firefox_json: samples.firefox_json,
        })
    }

    /// By module. A CPU profile can do without an allocator, unless the user has named one.
    fn find_allocators(&self) -> Result<Vec<Option<Strategy>>> {
        let options = &self.settings.preparation.options;
        let modules = self.module.modules();
        let mut found: Vec<_> = modules
            .map(|module| Strategy::choose(module.layout(), &options.for_module(module)))
            .collect();
        if !options.allocators.is_empty() && found.iter().all(Result::is_err) {
            found.remove(0)?;
        }
        Ok(found.into_iter().map(Result::ok).collect())
    }
}

fn wrappers_of(strategy: &Option<Strategy>) -> Vec<FunctionIndex> {
    match strategy {
        Some(strategy) => strategy.manifest(Vec::new()).wrappers,
        None => Vec::new(),
    }
}

fn allocator_symbols(strategy: &Strategy, symbolizer: &Symbolizer) -> Vec<String> {
    let layout = symbolizer.original().layout();
    let hooked = strategy
        .functions(layout)
        .into_iter()
        .map(|function| function.index);
    hooked
        .chain(symbolizer.wrappers.iter().copied())
        .filter_map(|function| symbolizer.frames(layout.body(function)?.start).pop())
        .map(|frame| frame.symbol.into_owned())
        .collect()
}

/// `symbolizers` are by module, here and below.
fn diagnose_sampling(samples: &CpuSamples, symbolizers: &[Symbolizer]) -> Option<Diagnostic> {
    let total = samples.samples.len();
    if total == 0 {
        return Some(Diagnostic::CpuRunTooShort);
    }
    let ends_at_entry: Vec<bool> = samples
        .stacks
        .iter()
        .map(|stack| is_at_entry(&stack.innermost, symbolizers))
        .collect();
    let at_entries = samples
        .samples
        .iter()
        .filter(|sample| ends_at_entry[sample.stack.index()])
        .count();
    (2 * at_entries > total).then_some(Diagnostic::CpuSamplesAtEntries {
        percent: 100 * at_entries / total,
    })
}

fn is_at_entry(frame: &WasmFrame, symbolizers: &[Symbolizer]) -> bool {
    let layout = symbolizers[frame.module.index()].original().layout();
    let Some(offset) = frame.offset_in_original(layout) else {
        return false;
    };
    let instructions = layout.instructions(offset);
    instructions.is_some_and(|reader| offset.index() <= reader.original_position())
}

#[derive(Default)]
struct TimeSpent {
    samples: i64,
    nanos: i64,
}

fn build_profile(
    samples: &CpuSamples,
    interval: Duration,
    symbolizers: &[Symbolizer],
    names: Names,
) -> Profile {
    let time = SampleType::new("cpu", "nanoseconds");
    let sample_types = vec![SampleType::new("samples", "count"), time.clone()];
    let mut profile =
        ProfileBuilder::new(sample_types, TIME_TYPE, (time, interval.as_nanos() as i64));
    let stacks = add_stacks(&mut profile, samples, symbolizers);

    let mut by_stack = BTreeMap::<StackId, TimeSpent>::new();
    for sample in &samples.samples {
        let spent = by_stack.entry(stacks[sample.stack.index()]).or_default();
        spent.samples += 1;
        spent.nanos += sample.time.as_nanos() as i64;
    }
    for (stack, spent) in by_stack {
        profile.add_sample(
            Sample {
                stack,
                labels: NO_LABELS,
            },
            &[spent.samples, spent.nanos],
        );
    }
    profile.finish(names)
}

/// Returns the profile's stack for each of the sampler's. Recursion at one place is kept once.
fn add_stacks<'a>(
    profile: &mut ProfileBuilder<'a>,
    samples: &CpuSamples,
    symbolizers: &'a [Symbolizer],
) -> Vec<StackId> {
    let mut locations = FxHashMap::default();
    let mut interned = FxHashMap::default();
    let mut stacks = Vec::new();
    for sampled in &samples.stacks {
        let parent = sampled
            .parent
            .map_or(EMPTY_STACK, |parent| stacks[parent.index()]);
        let module = sampled.innermost.module;
        let symbolizer = &symbolizers[module.index()];
        let offset = sampled
            .innermost
            .offset_in_original(symbolizer.original().layout())
            .unwrap_or_default();
        let location = *locations
            .entry((module, offset))
            .or_insert_with(|| profile.add_location(offset.0.into(), symbolizer.frames(offset)));
        let stack = if profile.innermost_location(parent) == Some(location) {
            parent
        } else {
            *interned
                .entry((parent, location))
                .or_insert_with(|| profile.add_stack(parent, location))
        };
        stacks.push(stack);
    }
    stacks
}
