//! A profile of where the guest spends its time.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::outcome::CodeThatRan;
use super::{Finished, Session};
use crate::collect::set_metadata;
use crate::diagnostic::Diagnostic;
use crate::hosts::wasmtime::{CpuSamples, Measurement, Mode, Sampler, WasmFrame};
use crate::instrument::Strategy;
use crate::module::Layout;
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
        let layout = self.module.layout();
        let strategy = self.find_allocator()?;
        let compiled = self.compile(Mode::Sampled)?;
        let sampler = Sampler::start(&compiled.code, &self.module.wasm().file_name(), interval)?;
        let measurement = Measurement::CpuTime(sampler.clone());
        let outcome = self.run(&compiled, measurement, &mut || self.show_running())?;

        self.console.step("Naming the samples");
        let samples = sampler.finish()?;
        let wrappers = match &strategy {
            Some(strategy) => strategy.manifest(Vec::new()).wrappers,
            None => Vec::new(),
        };
        let mut symbolizer = Symbolizer::new(&self.module);
        symbolizer.wrappers = &wrappers;
        let mut profile =
            build_profile(&samples, interval, layout, &symbolizer, self.settings.names);

        let mut run = self.describe(&outcome, CodeThatRan::Original, &symbolizer)?;
        run.add_diagnostics(&symbolizer.diagnostics());
        match &strategy {
            Some(strategy) => {
                run.allocator_symbols = allocator_symbols(strategy, layout, &symbolizer)
            }
            None => run.add_diagnostic(&Diagnostic::CpuAllocatorUnknown),
        }
        run.add_diagnostics(&diagnose_sampling(&samples, layout));
        set_metadata(&mut profile, &self.module, run, outcome.duration);
        Ok(CpuRun {
            finished: self.finish(profile, outcome)?,
            firefox_json: samples.firefox_json,
        })
    }

    /// A CPU profile can do without an allocator, unless the user has named one.
    fn find_allocator(&self) -> Result<Option<Strategy>> {
        let options = &self.settings.preparation.options;
        match Strategy::choose(self.module.layout(), &options.for_module(&self.module)) {
            Ok(strategy) => Ok(Some(strategy)),
            Err(_) if options.allocators.is_empty() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn allocator_symbols(strategy: &Strategy, layout: &Layout, symbolizer: &Symbolizer) -> Vec<String> {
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

fn diagnose_sampling(samples: &CpuSamples, layout: &Layout) -> Option<Diagnostic> {
    let total = samples.samples.len();
    if total == 0 {
        return Some(Diagnostic::CpuRunTooShort);
    }
    let ends_at_entry: Vec<bool> = samples
        .stacks
        .iter()
        .map(|stack| is_at_entry(&stack.innermost, layout))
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

fn is_at_entry(frame: &WasmFrame, layout: &Layout) -> bool {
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
    layout: &Layout,
    symbolizer: &Symbolizer,
    names: Names,
) -> Profile {
    let time = SampleType::new("cpu", "nanoseconds");
    let sample_types = vec![SampleType::new("samples", "count"), time.clone()];
    let mut profile =
        ProfileBuilder::new(sample_types, TIME_TYPE, (time, interval.as_nanos() as i64));
    let stacks = add_stacks(&mut profile, samples, layout, symbolizer);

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
    layout: &Layout,
    symbolizer: &'a Symbolizer,
) -> Vec<StackId> {
    let mut locations = FxHashMap::default();
    let mut interned = FxHashMap::default();
    let mut stacks = Vec::new();
    for sampled in &samples.stacks {
        let parent = sampled
            .parent
            .map_or(EMPTY_STACK, |parent| stacks[parent.index()]);
        let offset = sampled
            .innermost
            .offset_in_original(layout)
            .unwrap_or_default();
        let location = *locations
            .entry(offset)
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
