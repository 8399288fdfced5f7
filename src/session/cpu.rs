//! A profile of where the guest spends its time.

use std::time::Duration;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::frames::FrameTable;
use super::{Finished, Session};
use crate::instrument::Strategy;
use crate::profile::{EMPTY_STACK, Profile, Sample, SampleType};
use crate::runtime::{CpuSamples, Mode, Probe, Sampler, WasmFrame};
use crate::symbols::Symbolizer;

impl Session<'_> {
    /// Also returns the samples in the Firefox Profiler's format.
    pub fn profile_cpu(&self, interval: Duration) -> Result<(Finished<Profile>, Vec<u8>)> {
        let strategy = match Strategy::choose(&self.module.layout, &self.settings.instrument) {
            Err(error) if !self.settings.instrument.allocators.is_empty() => return Err(error),
            found => found.ok(),
        };
        let compiled = self.compile(Mode::Sampled, None)?;
        let sampler = Sampler::start(&compiled.code, &self.module.wasm.file_name(), interval)?;
        let outcome = self.run(&compiled, Probe::Cpu(sampler.clone()), &mut || {
            self.show_running()
        })?;
        self.console.step("Naming the samples");
        let samples = sampler.finish()?;
        let wrappers = strategy
            .as_ref()
            .map(|strategy| strategy.manifest(Vec::new()).wrappers)
            .unwrap_or_default();
        let mut symbolizer = self.module.symbolizer();
        symbolizer.wrappers = &wrappers;
        let mut profile = self.assemble_cpu(&samples, interval, &symbolizer);
        let mut run = self.describe(&outcome, None, &symbolizer)?;
        run.notes = symbolizer.notes();
        let functions = strategy
            .iter()
            .flat_map(|strategy| strategy.functions(&self.module.layout))
            .map(|(function, _)| function);
        let bodies = functions
            .chain(wrappers.iter().copied())
            .filter_map(|function| self.module.layout.body(function));
        run.allocator_symbols = bodies
            .filter_map(|body| Some(symbolizer.frames(body.start).pop()?.symbol.into()))
            .collect();
        if strategy.is_none() {
            run.notes.push(
                "no allocator was found, so its share is not known; name it with --allocator"
                    .to_owned(),
            );
        }
        let is_entry = |frame: &WasmFrame| {
            let first = self.offset_in_original(frame).and_then(|offset| {
                Some((
                    offset,
                    self.module.layout.instructions(offset)?.original_position(),
                ))
            });
            first.is_some_and(|(offset, first_instruction)| offset as usize <= first_instruction)
        };
        let ends_at_entry: Vec<_> = samples
            .stacks
            .iter()
            .map(|(_, frame)| is_entry(frame))
            .collect();
        let on_entry = samples
            .samples
            .iter()
            .filter(|(stack, _)| ends_at_entry[*stack])
            .count();
        if 2 * on_entry > samples.samples.len() {
            run.notes.push(format!(
                "{}% of the samples were taken on entry to a function, for time spent just before it. So a function, the \
                 allocator too, can be charged for work that precedes it, such as a long memory copy",
                100 * on_entry / samples.samples.len()
            ));
        }
        if samples.samples.is_empty() {
            run.notes.push(
                "the run was too short to be sampled; repeat it with --iterations".to_owned(),
            );
        }
        self.module.sign(&mut profile, run, outcome.duration);
        Ok((self.complete(profile, outcome)?, samples.firefox_json))
    }

    fn assemble_cpu(
        &self,
        samples: &CpuSamples,
        interval: Duration,
        symbolizer: &Symbolizer,
    ) -> Profile {
        let time = SampleType::new("cpu", "nanoseconds");
        let mut profile = Profile::new(vec![SampleType::new("samples", "count"), time.clone()], 1);
        profile.period = Some((time, interval.as_nanos() as i64));

        let (mut table, mut locations, mut interned) = (
            FrameTable::default(),
            FxHashMap::default(),
            FxHashMap::default(),
        );
        let mut stacks = Vec::new();
        for (parent, frame) in &samples.stacks {
            let parent = parent.map_or(EMPTY_STACK, |parent| stacks[parent]);
            let offset = self.offset_in_original(frame).unwrap_or_default();
            let location = *locations
                .entry(offset)
                .or_insert_with(|| table.add(offset, symbolizer.frames(offset)));
            let repeats_parent = profile.locations_of(parent).next() == Some(location);
            let mut intern = || {
                *interned
                    .entry((parent, location))
                    .or_insert_with(|| profile.push_stack(parent, location))
            };
            stacks.push(if repeats_parent { parent } else { intern() });
        }
        let mut values = std::collections::BTreeMap::<_, [i64; 2]>::new();
        for &(stack, time) in &samples.samples {
            let [count, nanoseconds] = values.entry(stacks[stack]).or_default();
            (*count, *nanoseconds) = (*count + 1, *nanoseconds + time.as_nanos() as i64);
        }
        profile.samples = values
            .keys()
            .map(|&stack| Sample { stack, labels: 0 })
            .collect();
        profile.values = values.into_values().flatten().collect();
        table.fill(&mut profile, self.settings.demangle);
        profile
    }
}
