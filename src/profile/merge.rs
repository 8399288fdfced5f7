//! Puts the profiles of several instances into one, in which labels keep them apart.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::{
    ALLOC_OBJECTS, ALLOC_SPACE, EMPTY_STACK, FORMAT_VERSION, INSTANCE_LABEL, INUSE_SPACE, Line,
    Location, MODULE_LABEL, Mark, Moment, Profile, Run, Sample, SampleType,
};

use crate::diagnostic::Diagnostic;

const TIMELINE_POINTS: u64 = 1024;

/// The profile of one instance. Their timelines count from one start.
pub struct Part {
    pub module: String,
    pub instance: String,
    pub profile: Profile,
}

pub fn merge(mut parts: Vec<Part>) -> Result<Profile> {
    // Glue has tiny wasm-gc helpers, which must not cost the real module its live figures.
    let lacks_live = |part: &Part| part.profile.type_index(INUSE_SPACE).is_none();
    let has_live = !parts.iter().all(lacks_live);
    let idle = parts.extract_if(.., |part| {
        has_live && lacks_live(part) && part.profile.totals()[1] == 0
    });
    let left_out: Vec<_> = idle
        .map(|part| Diagnostic::IdleInstanceLeftOut {
            instance: part.instance,
        })
        .collect();
    let mut whole = if parts.len() == 1 {
        parts.remove(0).profile
    } else {
        merge_several(parts)?
    };
    whole.run.get_or_insert_default().add_diagnostics(&left_out);
    Ok(whole)
}

fn merge_several(mut parts: Vec<Part>) -> Result<Profile> {
    // A profile that lacks sample types lacks the last ones.
    let types = parts
        .iter()
        .map(|part| &part.profile.sample_types)
        .min_by_key(|types| types.len())
        .cloned();
    let types = types.unwrap_or_else(|| {
        vec![
            SampleType::new(ALLOC_OBJECTS, "count"),
            SampleType::new(ALLOC_SPACE, "bytes"),
        ]
    });
    let loses_types = parts.iter().any(|part| part.profile.sample_types != types);
    let mut whole = Profile::new(types, 1);
    whole.period = Some((SampleType::new("space", "bytes"), 1));
    let runs: Vec<_> = parts
        .iter_mut()
        .map(|part| part.profile.run.take().unwrap_or_default())
        .collect();
    let mut run = Run {
        format_version: FORMAT_VERSION,
        timeline: sum_of_timelines(&runs, loses_types),
        ..Run::default()
    };
    if let Some(first) = parts.first() {
        (whole.time_nanos, run.ending, run.counts_growth) = (
            first.profile.time_nanos,
            runs[0].ending.clone(),
            runs[0].counts_growth,
        );
        if parts.iter().all(|part| part.module == first.module) {
            whole.program = first.profile.program.clone();
        }
        run.add_diagnostic(if loses_types {
            &Diagnostic::LiveFiguresDroppedInMerge
        } else {
            &Diagnostic::PeaksAreSummed
        });
    }

    let (mut functions, mut locations, mut allocated) =
        (FxHashMap::default(), FxHashMap::default(), 0);
    let several_mark = runs.iter().filter(|run| !run.marks.is_empty()).count() > 1;
    for (
        Part {
            module,
            instance,
            profile,
        },
        mut own,
    ) in parts.iter().zip(runs)
    {
        for mark in own
            .marks
            .iter_mut()
            .filter(|mark| several_mark && !mark.name.is_empty())
        {
            mark.name = format!("{instance}:{}", mark.name);
        }
        allocated += profile.totals()[1] as u128;
        ensure!(
            allocated < 1 << 60,
            "the instances' sizes are too large to add up"
        );
        let mut number_of = |location: &Location| {
            let lines = location.lines.iter().map(|line| {
                let function = &profile.functions[line.function as usize];
                let number = *functions
                    .entry((function.symbol.clone(), function.file.clone()))
                    .or_insert_with(|| {
                        whole.functions.push(function.clone());
                        whole.functions.len() as u32 - 1
                    });
                Line {
                    function: number,
                    ..*line
                }
            });
            let lines: Vec<_> = lines.collect();
            *locations
                .entry((location.address, lines.clone()))
                .or_insert_with(|| {
                    whole.locations.push(Location {
                        address: location.address,
                        lines,
                    });
                    whole.locations.len() as u32 - 1
                })
        };
        let numbers: Vec<_> = profile.locations.iter().map(&mut number_of).collect();
        let (stacks, sets, samples) = (
            whole.stacks.len() as u32 - 1,
            whole.label_sets.len() as u32,
            whole.samples.len() as u32,
        );
        let moved = |stack| {
            if stack == EMPTY_STACK {
                stack
            } else {
                stack + stacks
            }
        };
        profile.stacks[1..].iter().for_each(|stack| {
            _ = whole.push_stack(moved(stack.parent), numbers[stack.location as usize])
        });
        let labels = [
            (MODULE_LABEL.to_owned(), module.clone()),
            (INSTANCE_LABEL.to_owned(), instance.clone()),
        ];
        whole.label_sets.extend(
            profile
                .label_sets
                .iter()
                .map(|set| [&labels[..], set].concat()),
        );
        for (sample, values) in profile.samples_and_values() {
            whole.samples.push(Sample {
                stack: moved(sample.stack),
                labels: sample.labels + sets,
            });
            whole.values.extend(&values[..whole.sample_types.len()]);
        }
        whole.duration_nanos = whole.duration_nanos.max(profile.duration_nanos);
        add_run(&mut run, own, module, samples);
    }
    run.marks.sort_by_key(|mark| mark.micros);
    whole.run = Some(run);
    Ok(whole)
}

/// `first_sample` is where the instance's samples now start.
fn add_run(whole: &mut Run, part: Run, module: &str, first_sample: u32) {
    let add_new = |all: &mut Vec<String>, texts: Vec<String>, prefix: &str| {
        let new: Vec<_> = texts
            .iter()
            .map(|text| format!("{prefix}{text}"))
            .filter(|text| !all.contains(text))
            .collect();
        all.extend(new);
    };
    if part.explains_missing_lines() {
        whole.explains_missing_lines = Some(true);
    }
    add_new(&mut whole.doubts, part.doubts, &format!("{module}: "));
    add_new(&mut whole.notes, part.notes, &format!("{module}: "));
    add_new(&mut whole.dependencies, part.dependencies, "");
    whole.linear_memory = Some(
        whole
            .linear_memory
            .unwrap_or(0)
            .saturating_add(part.linear_memory.unwrap_or(0)),
    );
    whole
        .sizes
        .resize(whole.sizes.len().max(part.sizes.len()), Default::default());
    whole
        .sizes
        .iter_mut()
        .zip(part.sizes)
        .for_each(|(sum, class)| *sum += class);
    let moved = |mark: Mark| Mark {
        samples: mark
            .samples
            .iter()
            .map(|sample| sample + first_sample)
            .collect(),
        ..mark
    };
    whole.marks.extend(part.marks.into_iter().map(moved));
}

/// An instance keeps its last figures until its next point.
fn sum_of_timelines(runs: &[Run], lacks_live: bool) -> Vec<Moment> {
    let Some(end) = runs
        .iter()
        .filter_map(|run| Some(run.timeline.last()?.micros))
        .max()
    else {
        return Vec::new();
    };
    let moments = (1..=TIMELINE_POINTS).map(|step| Moment {
        micros: end * step / TIMELINE_POINTS,
        ..Moment::default()
    });
    let mut sums: Vec<_> = moments.collect();
    for run in runs {
        let (mut points, mut last) = (run.timeline.iter().peekable(), Moment::default());
        for sum in &mut sums {
            let mut highest = last.live;
            while let Some(point) = points.next_if(|point| point.micros <= sum.micros) {
                (highest, last) = (highest.max(point.highest), *point);
            }
            sum.linear_memory = sum.linear_memory.saturating_add(last.linear_memory);
            if !lacks_live {
                (sum.live, sum.highest) = (
                    sum.live.saturating_add(last.live),
                    sum.highest.saturating_add(highest),
                );
            }
        }
    }
    sums
}
