//! Puts the profiles of several instances into one, in which labels keep them apart.
//!
//! Functions and locations that instances have in common are kept once. Stacks, label sets and
//! samples are appended, so each instance's ids only move up by a fixed amount.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::timeline::sum_of_timelines;
use super::{
    ALLOC_OBJECTS, ALLOC_SPACE, Blocks, EMPTY_STACK, FORMAT_VERSION, Function, FunctionId,
    INSTANCE_LABEL, LabelSetId, Line, Location, LocationId, MODULE_LABEL, Period, Profile, Run,
    Sample, SampleId, SampleType, StackId,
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
}

impl Part {
    fn allocated_bytes(&self) -> i64 {
        self.profile.totals()[ALLOC_SPACE_POSITION]
    }
}

/// One profile of all parts. A single part gets no labels.
pub fn merge(mut parts: Vec<Part>) -> Result<Profile> {
    let left_out = remove_idle_helpers(&mut parts);
    let mut whole = if parts.len() == 1 {
        parts.remove(0).profile
    } else {
        merge_several(parts)?
    };
    whole.run_mut().add_diagnostics(&left_out);
    Ok(whole)
}

/// Glue has tiny wasm-gc helpers, which must not cost the real module its live figures.
fn remove_idle_helpers(parts: &mut Vec<Part>) -> Vec<Diagnostic> {
    if !parts.iter().any(|part| part.profile.has_live_figures()) {
        return Vec::new();
    }
    let idle = parts.extract_if(.., |part| {
        !part.profile.has_live_figures() && part.allocated_bytes() == 0
    });
    idle.map(|part| Diagnostic::IdleInstanceLeftOut {
        instance: part.instance,
    })
    .collect()
}

fn merge_several(mut parts: Vec<Part>) -> Result<Profile> {
    ensure_sizes_can_be_summed(&parts)?;
    let mut runs: Vec<_> = parts
        .iter_mut()
        .map(|part| part.profile.run.take().unwrap_or_default())
        .collect();
    name_marks_after_instances(&parts, &mut runs);

    let mut tables = MergedTables::new(empty_profile(&parts));
    let types = &tables.profile.sample_types;
    let live_figures = if parts.iter().all(|part| part.profile.sample_types == *types) {
        LiveFigures::Kept
    } else {
        LiveFigures::Dropped
    };
    let mut whole_run = start_of_run(&runs, live_figures);
    for (part, run) in parts.iter().zip(runs) {
        let first_sample = SampleId::from_index(tables.profile.samples.len());
        tables.append(part);
        add_run(&mut whole_run, run, &part.module, first_sample);
    }
    whole_run.marks.sort_by_key(|mark| mark.micros);

    let mut whole = tables.profile;
    whole.run = Some(whole_run);
    Ok(whole)
}

/// Live figures are dropped from all parts if one of them has none.
#[derive(Clone, Copy, PartialEq)]
enum LiveFigures {
    Kept,
    Dropped,
}

/// One instance with stray stores fails the whole, and only all of them together verify it.
fn verdict_of_all(runs: &[Run]) -> Option<bool> {
    if runs.iter().any(|run| run.verified == Some(false)) {
        return Some(false);
    }
    let is_verified = |run: &Run| run.verified == Some(true);
    runs.iter().all(is_verified).then_some(true)
}

fn ensure_sizes_can_be_summed(parts: &[Part]) -> Result<()> {
    let mut allocated = 0;
    for part in parts {
        allocated += part.allocated_bytes() as u128;
        ensure!(
            allocated < ALLOCATED_LIMIT,
            "the instances' sizes are too large to add up"
        );
    }
    Ok(())
}

/// Where several instances made marks, `parse` becomes `app.wasm#2:parse`.
fn name_marks_after_instances(parts: &[Part], runs: &mut [Run]) {
    let runs_with_marks = runs.iter().filter(|run| !run.marks.is_empty()).count();
    if runs_with_marks < 2 {
        return;
    }
    for (part, run) in parts.iter().zip(runs) {
        for mark in &mut run.marks {
            if !mark.name.is_empty() {
                mark.name = format!("{}:{}", part.instance, mark.name);
            }
        }
    }
}

/// A profile with what the parts have in common, and no samples.
fn empty_profile(parts: &[Part]) -> Profile {
    let mut profile = Profile::new(shared_sample_types(parts), ALLOC_SPACE_POSITION);
    profile.period = Some(Period {
        sample_type: SampleType::new("space", "bytes"),
        amount: 1,
    });
    if let Some(first) = parts.first() {
        profile.time_nanos = first.profile.time_nanos;
        if parts.iter().all(|part| part.module == first.module) {
            profile.program = first.profile.program.clone();
        }
    }
    profile
}

/// A profile that lacks sample types lacks the last ones, so the shortest list is shared by all.
fn shared_sample_types(parts: &[Part]) -> Vec<SampleType> {
    let lists = parts.iter().map(|part| &part.profile.sample_types);
    match lists.min_by_key(|types| types.len()) {
        Some(shortest) => shortest.clone(),
        None => vec![
            SampleType::new(ALLOC_OBJECTS, "count"),
            SampleType::new(ALLOC_SPACE, "bytes"),
        ],
    }
}

/// The profile that the parts are appended to.
struct MergedTables<'a> {
    profile: Profile,
    /// By symbol and file.
    functions: FxHashMap<(&'a str, &'a str), FunctionId>,
    /// By address and frames.
    locations: FxHashMap<(u64, Vec<Line>), LocationId>,
}

impl<'a> MergedTables<'a> {
    fn new(profile: Profile) -> Self {
        Self {
            profile,
            functions: FxHashMap::default(),
            locations: FxHashMap::default(),
        }
    }

    fn append(&mut self, part: &'a Part) {
        let source = &part.profile;
        let locations: Vec<_> = source
            .locations
            .iter()
            .map(|location| self.intern_location(location, source))
            .collect();
        let whole = &mut self.profile;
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

    fn intern_location(&mut self, location: &Location, source: &'a Profile) -> LocationId {
        let address = location.address;
        let lines: Vec<_> = location
            .lines
            .iter()
            .map(|frame| Line {
                function: self.intern_function(source.function(frame.function)),
                line: frame.line,
            })
            .collect();
        *self
            .locations
            .entry((address, lines.clone()))
            .or_insert_with(|| self.profile.push_location(Location { address, lines }))
    }

    fn intern_function(&mut self, function: &'a Function) -> FunctionId {
        *self
            .functions
            .entry((&function.symbol, &function.file))
            .or_insert_with(|| self.profile.push_function(function.clone()))
    }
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

/// The record of the whole run, before [`add_run`] has added each part's.
fn start_of_run(runs: &[Run], live_figures: LiveFigures) -> Run {
    let mut whole = Run {
        format_version: FORMAT_VERSION,
        timeline: sum_of_timelines(runs),
        ..Run::default()
    };
    let Some(first) = runs.first() else {
        return whole;
    };
    whole.ending = first.ending.clone();
    whole.counts_growth = first.counts_growth;
    whole.verified = verdict_of_all(runs);
    let checked_stores = runs.iter().map(|run| run.checked_stores);
    whole.checked_stores = checked_stores.fold(0, u64::saturating_add);
    match live_figures {
        LiveFigures::Kept => whole.add_diagnostic(&Diagnostic::PeaksAreSummed),
        LiveFigures::Dropped => {
            whole.add_diagnostic(&Diagnostic::LiveFiguresDroppedInMerge);
            for moment in &mut whole.timeline {
                moment.live = 0;
                moment.highest = 0;
            }
        }
    }
    whole
}

/// `first_sample` is where the part's samples start in the whole.
fn add_run(whole: &mut Run, part: Run, module: &str, first_sample: SampleId) {
    if part.explains_missing_lines() {
        whole.explains_missing_lines = Some(true);
    }
    add_missing(&mut whole.doubts, attributed_to(module, &part.doubts));
    add_missing(&mut whole.notes, attributed_to(module, &part.notes));
    add_missing(&mut whole.dependencies, part.dependencies);

    let memory = whole.linear_memory.get_or_insert(0);
    *memory = memory.saturating_add(part.linear_memory.unwrap_or(0));

    if whole.sizes.len() < part.sizes.len() {
        whole.sizes.resize(part.sizes.len(), Blocks::default());
    }
    for (sum, size_class) in whole.sizes.iter_mut().zip(part.sizes) {
        *sum += size_class;
    }

    for mut mark in part.marks {
        for sample in &mut mark.samples {
            *sample += first_sample.0;
        }
        whole.marks.push(mark);
    }
}

fn attributed_to(module: &str, sentences: &[String]) -> Vec<String> {
    sentences
        .iter()
        .map(|sentence| format!("{module}: {sentence}"))
        .collect()
}

/// Instances of one module repeat each other, so only what `all` lacks is added.
fn add_missing(all: &mut Vec<String>, mut texts: Vec<String>) {
    texts.retain(|text| !all.contains(text));
    all.extend(texts);
}
