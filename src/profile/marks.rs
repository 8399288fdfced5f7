//! What was live at the guest's marks.

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::{
    Blocks, CHOICES_TO_LIST, INSTANCE_LABEL, INUSE_OBJECTS, INUSE_SPACE, Mark, Profile, Run,
    SUM_LIMIT, SampleId, SampleType,
};
use crate::diagnostic::Diagnostic;

/// A mark, and what the user calls it.
pub struct TitledMark<'a> {
    /// The mark's name. From the second of that name on it has a number, as in `parse#2`.
    pub title: String,
    pub mark: &'a Mark,
}

impl Mark {
    /// All that was live at the mark.
    pub fn live(&self) -> Blocks {
        Blocks {
            objects: self.objects.iter().sum(),
            bytes: self.bytes.iter().sum(),
        }
    }

    /// What each sample had live at the mark.
    pub fn live_by_sample(&self) -> impl Iterator<Item = (SampleId, Blocks)> {
        self.samples.iter().enumerate().map(|(entry, &sample)| {
            let live = Blocks {
                objects: self.objects[entry],
                bytes: self.bytes[entry],
            };
            (SampleId(sample), live)
        })
    }

    /// Whether the mark's samples exist, its lists run in step, and its figures can be added up.
    pub(super) fn is_consistent(&self, sample_count: usize) -> bool {
        let mut samples = self.samples.iter();
        samples.all(|&sample| SampleId(sample).index() < sample_count)
            && self.objects.len() == self.samples.len()
            && self.bytes.len() == self.samples.len()
            && can_be_summed(&self.objects)
            && can_be_summed(&self.bytes)
    }
}

fn can_be_summed(values: &[u64]) -> bool {
    let sum: u128 = values.iter().copied().map(u128::from).sum();
    sum < u128::from(SUM_LIMIT)
}

impl Profile {
    /// Every mark, in order of time.
    pub fn marks(&self) -> Vec<TitledMark<'_>> {
        let Some(run) = &self.run else {
            return Vec::new();
        };
        let mut times_seen = FxHashMap::<&str, u32>::default();
        let mut titled = Vec::with_capacity(run.marks.len());
        for mark in &run.marks {
            let times = times_seen.entry(&mark.name).or_default();
            *times += 1;
            let title = if *times == 1 {
                mark.name.clone()
            } else {
                format!("{}#{times}", mark.name)
            };
            titled.push(TitledMark { title, mark });
        }
        titled
    }

    /// A profile of what was live at a mark.
    pub fn at_mark(&self, title: &str) -> Result<Self> {
        let mark = self.find_mark(title)?;
        let mut samples = Vec::with_capacity(mark.samples.len());
        let mut values = Vec::with_capacity(2 * mark.samples.len());
        for (sample, live) in mark.live_by_sample() {
            samples.push(self.sample(sample));
            values.extend([live.objects as i64, live.bytes as i64]);
        }
        let note = Diagnostic::FiguresAtMark {
            title: title.to_owned(),
            is_one_of_several_instances: !self.label_values(INSTANCE_LABEL).is_empty(),
        };
        Ok(Self {
            sample_types: vec![
                SampleType::new(INUSE_OBJECTS, "count"),
                SampleType::new(INUSE_SPACE, "bytes"),
            ],
            default_type: 1,
            samples,
            values,
            run: self.run.as_ref().map(|run| run_at_mark(run, &note)),
            ..self.clone()
        })
    }

    fn find_mark(&self, title: &str) -> Result<&Mark> {
        let marks = self.marks();
        ensure!(
            !marks.is_empty(),
            "--at needs marks, and the guest never called memprofile.mark"
        );
        ensure!(
            self.has_live_figures(),
            "--at needs live figures, and this guest's frees are not seen"
        );
        if let Some(found) = marks.iter().find(|titled| titled.title == title) {
            return Ok(found.mark);
        }
        let choices: Vec<_> = marks
            .iter()
            .take(CHOICES_TO_LIST)
            .map(|titled| titled.title.as_str())
            .collect();
        bail!(
            "there is no mark \"{title}\"; choose one such as {}",
            choices.join(", ")
        )
    }
}

/// Leaves out what holds only for the end of the run or names its samples, and puts `note` first.
fn run_at_mark(run: &Run, note: &Diagnostic) -> Run {
    let mut at_mark = Run {
        linear_memory: None,
        leaks: None,
        script_objects: None,
        holdings: None,
        memory: None,
        regrowth: Vec::new(),
        refusals: Vec::new(),
        stack: None,
        marks: Vec::new(),
        ..run.clone()
    };
    at_mark.notes.insert(0, note.to_string());
    at_mark
}
