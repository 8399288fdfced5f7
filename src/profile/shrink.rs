//! Keeps a merged profile within what [`decode`](super::decode) reads.
//!
//! The recorder holds each instance within those limits, but JavaScript adds frames, and any number
//! of instances may be merged. Detail is then given up step by step, and the totals stay as they are:
//!
//! 1. The instances of a module are no longer told apart, so that their equal stacks become one.
//! 2. Stacks keep only their innermost frames, half as many in each further step.

use prost::Message;
use rustc_hash::FxHashMap;

use super::decode::Limit;
use super::tables::SharedTables;
use super::{
    CUT_FRAME, EMPTY_STACK, Function, INSTANCE_LABEL, LabelSetId, Labels, Line, Location,
    LocationId, Mark, NO_LABELS, Profile, Run, Sample, SampleId, StackId, add_values,
};
use crate::diagnostic::Diagnostic;

const FIRST_CUT_FRAMES: usize = 256;
/// No sample's values and labels take more of a file.
const SAMPLE_BYTES: usize = 128;
/// No location's number takes more.
const FRAME_BYTES: usize = 4;
/// Thousands of instances have more.
const MOST_HISTORY_POINTS: usize = 200_000;
/// This leaves room for the timeline and the notes.
const MOST_MARKS: usize = 500_000;
const MOST_REGROWN_STACKS: usize = 200_000;

pub fn fit_to_limits(mut profile: Profile) -> Profile {
    if !fits(&profile) && !profile.label_values(INSTANCE_LABEL).is_empty() {
        profile = Regrouping::new(&profile, usize::MAX).finish();
        profile
            .run_mut()
            .add_diagnostic(&Diagnostic::InstancesJoined);
    }
    let mut frames = FIRST_CUT_FRAMES;
    let mut cut = None;
    while !fits(&profile) && frames > 0 {
        profile = Regrouping::new(&profile, frames).finish();
        cut = Some(Diagnostic::StacksShortened { frames });
        frames /= 2;
    }
    let run = profile.run_mut();
    run.add_diagnostics(&cut);
    drop_late_marks(run);
    drop_holdings_if_too_many(run);
    // With only some of them, a site would seem to have held less than it did.
    let histories = run.site_histories.iter();
    if cut.is_some() || histories.map(|it| it.bytes.len()).sum::<usize>() > MOST_HISTORY_POINTS {
        run.site_histories.clear();
    }
    profile
}

fn fits(profile: &Profile) -> bool {
    let mut depths = vec![0; profile.stacks.len()];
    for (index, stack) in profile.stacks.iter().enumerate().skip(1) {
        depths[index] = depths[stack.parent.index()] + 1u32;
    }
    let (mut frames, mut unshared_frames) = (0, 0);
    let mut previous = EMPTY_STACK;
    for sample in &profile.samples {
        let depth = depths[sample.stack.index()];
        let shared = depths[common_part(profile, previous, sample.stack).index()];
        frames += depth as usize;
        unshared_frames += (depth - shared) as usize;
        previous = sample.stack;
    }

    let functions = profile.functions.iter();
    let name_bytes: usize = functions
        .map(|it| it.name.len() + it.symbol.len() + it.file.len())
        .sum();
    let lines: usize = profile.locations.iter().map(|it| it.lines.len()).sum();
    let labels: usize = profile.label_sets.iter().map(Vec::len).sum();
    // A function has an entry of its own, and up to three texts.
    let entries = 4 * profile.functions.len() + profile.locations.len() + lines + labels;
    let sample_bytes = profile.samples.len() * SAMPLE_BYTES + frames * FRAME_BYTES;
    let other_bytes = Limit::TableBytes.most();
    [
        (Limit::Samples, profile.samples.len()),
        (Limit::Frames, unshared_frames + 1),
        (Limit::TableEntries, entries),
        (Limit::NameBytes, 2 * name_bytes),
        (
            Limit::FileBytes,
            sample_bytes + other_bytes + Limit::RunBytes.most(),
        ),
    ]
    .iter()
    .all(|&(limit, amount)| limit.check(amount).is_ok())
}

/// The outer frames that two stacks share. A parent has a lower id than its children.
fn common_part(profile: &Profile, mut one: StackId, mut other: StackId) -> StackId {
    while one != other {
        if one.index() > other.index() {
            one = profile.stack(one).parent;
        } else {
            other = profile.stack(other).parent;
        }
    }
    one
}

/// They may take a third of the room for the run, since marks may take half.
fn drop_holdings_if_too_many(run: &mut Run) {
    let bytes = run.holdings.as_ref().map_or(0, Message::encoded_len);
    if bytes > Limit::RunBytes.most() / 3 || run.regrowth.len() > MOST_REGROWN_STACKS {
        run.holdings = None;
        run.memory = None;
        run.regrowth = Vec::new();
        run.add_diagnostic(&Diagnostic::HoldingsNotKept);
    }
}

fn drop_late_marks(run: &mut Run) {
    let mut bytes = 0;
    let has_room = |mark: &&Mark| {
        bytes += mark.encoded_len();
        bytes < Limit::RunBytes.most() / 2
    };
    let kept = run
        .marks
        .iter()
        .take(MOST_MARKS)
        .take_while(has_room)
        .count();
    let count = (run.marks.len() - kept) as u64;
    if count > 0 {
        run.marks.truncate(kept);
        run.add_diagnostic(&Diagnostic::MarksNotKept { count });
    }
}

/// Copies a profile without its instances and its outer frames, and adds up what is then equal.
struct Regrouping<'a> {
    source: &'a Profile,
    most_frames: usize,
    tables: SharedTables,
    /// By the source's location, for those that were needed.
    locations: Vec<Option<LocationId>>,
    cut: Option<LocationId>,
    stacks: FxHashMap<(StackId, LocationId), StackId>,
    label_sets: FxHashMap<Labels, LabelSetId>,
    samples: FxHashMap<(StackId, LabelSetId), SampleId>,
}

impl<'a> Regrouping<'a> {
    fn new(source: &'a Profile, most_frames: usize) -> Self {
        let empty = Profile {
            period: source.period.clone(),
            program: source.program.clone(),
            time_nanos: source.time_nanos,
            duration_nanos: source.duration_nanos,
            run: source.run.clone(),
            ..Profile::new(source.sample_types.clone(), source.default_type)
        };
        Self {
            source,
            most_frames,
            tables: SharedTables::new(empty),
            locations: vec![None; source.locations.len()],
            cut: None,
            stacks: FxHashMap::default(),
            label_sets: FxHashMap::from_iter([(Labels::new(), NO_LABELS)]),
            samples: FxHashMap::default(),
        }
    }

    fn finish(mut self) -> Profile {
        let source = self.source;
        let label_sets: Vec<_> = source.label_sets.iter().map(|it| self.labels(it)).collect();
        let mut new_ids = Vec::with_capacity(source.samples.len());
        for (sample, values) in source.samples_and_values() {
            let stack = self.stack(sample.stack);
            new_ids.push(self.add(stack, label_sets[sample.labels.index()], values));
        }
        let mut profile = self.tables.profile;
        let run = profile.run_mut();
        run.renumber_samples(|sample| new_ids[sample.index()]);
        profile
    }

    fn labels(&mut self, labels: &Labels) -> LabelSetId {
        let mut labels = labels.clone();
        labels.retain(|(key, _)| key != INSTANCE_LABEL);
        *self
            .label_sets
            .entry(labels)
            .or_insert_with_key(|labels| self.tables.profile.push_labels(labels.clone()))
    }

    fn stack(&mut self, stack: StackId) -> StackId {
        let mut innermost_first = self.source.locations_of(stack);
        let kept = innermost_first.by_ref().take(self.most_frames);
        let mut locations: Vec<_> = kept.map(|location| self.location(location)).collect();
        if innermost_first.next().is_some() {
            locations.push(self.cut_location());
        }
        let mut new = EMPTY_STACK;
        for location in locations.into_iter().rev() {
            new = *self
                .stacks
                .entry((new, location))
                .or_insert_with(|| self.tables.profile.push_stack(new, location));
        }
        new
    }

    fn location(&mut self, id: LocationId) -> LocationId {
        *self.locations[id.index()].get_or_insert_with(|| {
            self.tables
                .intern_location(self.source.location(id), self.source)
        })
    }

    fn cut_location(&mut self) -> LocationId {
        *self.cut.get_or_insert_with(|| {
            let function = self.tables.intern_function(&Function {
                name: CUT_FRAME.to_owned(),
                symbol: CUT_FRAME.to_owned(),
                file: String::new(),
            });
            let lines = vec![Line::anywhere_in(function)];
            self.tables
                .profile
                .push_location(Location { address: 0, lines })
        })
    }

    fn add(&mut self, stack: StackId, labels: LabelSetId, values: &[i64]) -> SampleId {
        let profile = &mut self.tables.profile;
        if let Some(&id) = self.samples.get(&(stack, labels)) {
            add_values(&mut profile.values[id.index() * values.len()..], values);
            return id;
        }
        let id = profile.push_sample(Sample { stack, labels }, values);
        self.samples.insert((stack, labels), id);
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::{SampleType, decode, encode};

    /// Two instances that each allocate below `a b c` and `d b c`.
    fn two_instances() -> Profile {
        let mut profile = Profile::new(vec![SampleType::new("alloc_space", "bytes")], 0);
        let locations = ["a", "b", "c", "d"].map(|name| {
            let function = profile.push_function(Function {
                name: name.to_owned(),
                symbol: name.to_owned(),
                file: String::new(),
            });
            let lines = vec![Line::anywhere_in(function)];
            profile.push_location(Location { address: 0, lines })
        });
        for (instance, bytes) in [("one", 1), ("two", 10)] {
            let labels = profile.push_labels(vec![(INSTANCE_LABEL.into(), instance.into())]);
            for (path, factor) in [([0, 1, 2], 1), ([3, 1, 2], 100)] {
                let push = |parent, at: &usize| profile.push_stack(parent, locations[*at]);
                let stack = path.iter().fold(EMPTY_STACK, push);
                profile.push_sample(Sample { stack, labels }, &[bytes * factor]);
            }
        }
        profile.run_mut().marks.push(Mark {
            samples: vec![3],
            objects: vec![1],
            bytes: vec![1000],
            ..Mark::default()
        });
        profile
    }

    fn folded(profile: &Profile) -> Vec<String> {
        let line = |(sample, values): (Sample, &[i64])| {
            let names: Vec<_> = profile.function_names(sample.stack).collect();
            format!("{} {}", names.join("<"), values[0])
        };
        profile.samples_and_values().map(line).collect()
    }

    #[test]
    fn a_profile_with_too_many_samples_is_written_so_that_it_can_be_read() {
        let mut profile = two_instances();
        let last = *profile.samples.last().unwrap();
        for _ in 0..Limit::Samples.most() {
            profile.push_sample(last, &[1]);
        }
        let mut file = Vec::new();
        encode(&fit_to_limits(profile), &mut file).unwrap();
        assert_eq!(
            folded(&decode(&file[..]).unwrap()),
            ["c<b<a 11", "c<b<d 4001100"]
        );
    }

    #[test]
    fn each_step_keeps_the_totals_and_leads_the_marks_to_their_new_samples() {
        let joined = Regrouping::new(&two_instances(), usize::MAX).finish();
        assert_eq!(folded(&joined), ["c<b<a 11", "c<b<d 1100"]);
        assert_eq!(joined.run.as_ref().unwrap().marks[0].samples, [1]);

        let cut = Regrouping::new(&joined, 2).finish();
        assert_eq!(folded(&cut), ["c<b<[frames cut] 1111"]);
        assert_eq!(cut.run.unwrap().marks[0].samples, [0]);
    }
}
