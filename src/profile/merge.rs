//! Puts the profiles of several instances into one, in which labels keep them apart.
//!
//! Functions and locations that instances have in common are kept once. Stacks, label sets and
//! samples are appended, so each instance's ids only move up by a fixed amount. The parts come one
//! at a time, since there may be thousands.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::merged_leaks::LeaksSum;
use super::shrink::fit_to_limits;
use super::tables::SharedTables;
use super::timeline::TimelineSum;
use super::{
    ALLOC_OBJECTS, ALLOC_SPACE, Blocks, EMPTY_STACK, FORMAT_VERSION, INSTANCE_LABEL, LabelSetId,
    MODULE_LABEL, Mark, PEAK_SPACE, Period, Profile, Program, Run, Sample, SampleId, SampleType,
    StackId,
};
use crate::diagnostic::Diagnostic;

/// The position of [`ALLOC_SPACE`] among the sample types of every instance.
const ALLOC_SPACE_POSITION: usize = 1;
/// The bytes that all instances allocated must stay below this.
const ALLOCATED_LIMIT: u128 = 1 << 60;

/// The profile of one instance. The timelines of all parts count from one start.
pub struct Part {
    pub module: String,
    pub instance: String,
    pub profile: Profile,
    /// Present if the instance is gone.
    pub gone_at_micros: Option<u64>,
}

/// How many of the first sample types all parts have. The others are dropped.
#[derive(Clone, Copy)]
pub struct CommonTypes {
    count: usize,
    drops_some: bool,
}

impl CommonTypes {
    /// `counts` has the number of each part's sample types.
    pub fn of(counts: impl Iterator<Item = usize>) -> Self {
        let (fewest, most) = counts.minmax().into_option().unwrap_or_default();
        Self {
            count: fewest,
            drops_some: fewest < most,
        }
    }
}

/// One profile of all parts. A single part gets no labels.
pub fn merge(
    mut parts: impl ExactSizeIterator<Item = Result<Part>>,
    common_types: CommonTypes,
) -> Result<Profile> {
    let Some(first) = parts.next().transpose()? else {
        return Ok(empty_profile(allocated_types()));
    };
    if parts.len() == 0 {
        return Ok(fit_to_limits(first.profile));
    }
    let mut merger = Merger::starting_with(&first, common_types);
    merger.add(first)?;
    for part in parts {
        merger.add(part?)?;
    }
    Ok(fit_to_limits(merger.finish()))
}

/// Every instance has these types first.
fn allocated_types() -> Vec<SampleType> {
    vec![
        SampleType::new(ALLOC_OBJECTS, "count"),
        SampleType::new(ALLOC_SPACE, "bytes"),
    ]
}

fn empty_profile(sample_types: Vec<SampleType>) -> Profile {
    let mut profile = Profile::new(sample_types, ALLOC_SPACE_POSITION);
    profile.period = Some(Period {
        sample_type: SampleType::new("space", "bytes"),
        amount: 1,
    });
    profile.run_mut().format_version = FORMAT_VERSION;
    profile
}

struct Merger {
    tables: SharedTables,
    common_types: CommonTypes,
    first_module: String,
    allocated_bytes: u128,
    timeline: TimelineSum,
    marks: Vec<Mark>,
    leaks: LeaksSum,
}

impl Merger {
    /// Takes from the first part what all have in common, and no samples.
    fn starting_with(first: &Part, common_types: CommonTypes) -> Self {
        let sample_types = first.profile.sample_types[..common_types.count].to_vec();
        let mut profile = empty_profile(sample_types);
        profile.time_nanos = first.profile.time_nanos;
        profile.program = first.profile.program.clone();
        let run = profile.run_mut();
        if let Some(first_run) = &first.profile.run {
            run.ending = first_run.ending.clone();
            run.counts_growth = first_run.counts_growth;
            run.verified = first_run.verified;
        }
        Self {
            tables: SharedTables::new(profile),
            common_types,
            first_module: first.module.clone(),
            allocated_bytes: 0,
            timeline: TimelineSum::default(),
            marks: Vec::new(),
            leaks: LeaksSum::default(),
        }
    }

    fn add(&mut self, mut part: Part) -> Result<()> {
        self.allocated_bytes += part.profile.totals()[ALLOC_SPACE_POSITION] as u128;
        ensure!(
            self.allocated_bytes < ALLOCATED_LIMIT,
            "the instances' sizes are too large to add up"
        );
        let mut run = part.profile.run.take().unwrap_or_default();
        self.timeline.add(&run.timeline, part.gone_at_micros);
        if let Some(micros) = part.gone_at_micros {
            run.end_site_histories_at(micros);
        }
        let first_sample = self.tables.profile.samples.len();
        run.renumber_samples(|sample| SampleId::from_index(first_sample + sample.index()));
        for mark in std::mem::take(&mut run.marks) {
            let instance = part.instance.clone();
            self.marks.push(Mark { instance, ..mark });
        }
        if let Some(leaks) = run.leaks.take() {
            self.leaks.add(&part.module, leaks);
        }
        self.add_samples(&part);
        let whole = &mut self.tables.profile;
        if part.module != self.first_module {
            whole.program = Program::default();
        }
        add_run(whole.run_mut(), run, &part.module);
        Ok(())
    }

    fn add_samples(&mut self, part: &Part) {
        let source = &part.profile;
        let locations: Vec<_> = source
            .locations
            .iter()
            .map(|location| self.tables.intern_location(location, source))
            .collect();
        let whole = &mut self.tables.profile;
        let shift = IdShift {
            stacks: whole.nonempty_stacks().len(),
            label_sets: whole.label_sets.len(),
        };

        for stack in source.nonempty_stacks() {
            whole.push_stack(shift.stack(stack.parent), locations[stack.location.index()]);
        }
        for own_labels in &source.label_sets {
            let mut labels = vec![
                (MODULE_LABEL.to_owned(), part.module.clone()),
                (INSTANCE_LABEL.to_owned(), part.instance.clone()),
            ];
            labels.extend_from_slice(own_labels);
            whole.push_labels(labels);
        }
        let type_count = whole.sample_types.len();
        for (sample, values) in source.samples_and_values() {
            whole.push_sample(shift.sample(sample), &values[..type_count]);
        }
        whole.duration_nanos = whole.duration_nanos.max(source.duration_nanos);
    }

    fn finish(self) -> Profile {
        let mut whole = self.tables.profile;
        let peak = whole.type_index(PEAK_SPACE);
        let summed_peaks = peak.map(|at| whole.totals()[at] as u64);
        let has_live_figures = whole.has_live_figures();
        let run = whole.run_mut();
        run.marks = in_one_list(self.marks);
        run.leaks = self.leaks.finish();
        run.timeline = self.timeline.finish();
        if self.common_types.drops_some {
            drop_partial_figures(run, has_live_figures);
        } else if let Some(sum) = summed_peaks.or(run.peak_at_collections) {
            let highest = run.peak_moment().map(|moment| moment.highest);
            let at_once = highest.filter(|&bytes| bytes < sum);
            run.add_diagnostic(&Diagnostic::PeaksAreSummed { at_once });
        }
        whole
    }
}

/// Removes the figures that only some of the instances have.
fn drop_partial_figures(run: &mut Run, has_live_figures: bool) {
    run.holdings = None;
    run.memory = None;
    run.peak_at_collections = None;
    if has_live_figures {
        return run.add_diagnostic(&Diagnostic::PeaksDroppedInMerge);
    }
    run.site_histories.clear();
    for moment in &mut run.timeline {
        moment.live = 0;
        moment.highest = 0;
    }
    run.add_diagnostic(&Diagnostic::LiveFiguresDroppedInMerge);
}

/// Where several instances made marks, `parse` becomes `app.wasm#2:parse`.
fn in_one_list(mut marks: Vec<Mark>) -> Vec<Mark> {
    let has_several = marks.iter().any(|mark| mark.instance != marks[0].instance);
    for mark in &mut marks {
        if has_several && !mark.name.is_empty() {
            mark.name = format!("{}:{}", mark.instance, mark.name);
        }
    }
    marks.sort_by_key(|mark| mark.micros);
    marks
}

/// How far one part's ids move up in the whole.
struct IdShift {
    stacks: usize,
    label_sets: usize,
}

impl IdShift {
    fn stack(&self, id: StackId) -> StackId {
        if id == EMPTY_STACK {
            return EMPTY_STACK;
        }
        StackId::from_index(id.index() + self.stacks)
    }

    fn sample(&self, sample: Sample) -> Sample {
        Sample {
            stack: self.stack(sample.stack),
            labels: LabelSetId::from_index(sample.labels.index() + self.label_sets),
        }
    }
}

fn add_run(whole: &mut Run, mut part: Run, module: &str) {
    whole.take_holdings_from(&mut part);
    for mut package in std::mem::take(&mut part.packages) {
        module.clone_into(&mut package.module);
        if !whole.packages.contains(&package) {
            whole.packages.push(package);
        }
    }
    if part.explains_missing_lines() {
        whole.explains_missing_lines = Some(true);
    }
    add_missing(&mut whole.doubts, attributed_to(module, &part.doubts));
    add_missing(&mut whole.notes, attributed_to(module, &part.notes));
    add_missing(&mut whole.dependencies, part.dependencies);
    add_missing(&mut whole.module_folders, part.module_folders);
    add_missing(&mut whole.source_stamps, part.source_stamps);
    whole.site_histories.append(&mut part.site_histories);
    if let Some(objects) = part.script_objects {
        whole.script_objects.get_or_insert_default().append(objects);
    }

    // One instance with stray stores fails the whole, and only all of them together verify it.
    whole.verified = match (whole.verified, part.verified) {
        (Some(false), _) | (_, Some(false)) => Some(false),
        (so_far, next) => so_far.and(next),
    };
    whole.checked_stores = whole.checked_stores.saturating_add(part.checked_stores);

    let memory = whole.linear_memory.get_or_insert(0);
    *memory = memory.saturating_add(part.linear_memory.unwrap_or(0));

    if let Some(bytes) = part.peak_at_collections {
        let sum = whole.peak_at_collections.get_or_insert(0);
        *sum = sum.saturating_add(bytes);
    }

    if whole.sizes.len() < part.sizes.len() {
        whole.sizes.resize(part.sizes.len(), Blocks::default());
    }
    for (sum, size_class) in whole.sizes.iter_mut().zip(part.sizes) {
        *sum += size_class;
    }
}

fn attributed_to(module: &str, sentences: &[String]) -> Vec<String> {
    sentences
        .iter()
        .map(|sentence| format!("{module}: {sentence}"))
        .collect()
}

/// Instances of one module repeat each other, so only what `all` lacks is added.
fn add_missing<T: PartialEq>(all: &mut Vec<T>, mut items: Vec<T>) {
    items.retain(|item| !all.contains(item));
    all.extend(items);
}
