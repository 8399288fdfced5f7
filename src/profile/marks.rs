//! What was live at the guest's marks.

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::{Blocks, INSTANCE_LABEL, INUSE_OBJECTS, INUSE_SPACE, Mark, Profile, Run, SampleType};
use crate::diagnostic::Diagnostic;

const NAMES_TO_LIST: usize = 20;

impl Mark {
    pub fn live(&self) -> Blocks {
        Blocks {
            objects: self.objects.iter().sum(),
            bytes: self.bytes.iter().sum(),
        }
    }

    /// Whether its samples exist, and its figures can be added up.
    pub(super) fn is_consistent(&self, samples: usize) -> bool {
        let fits = |values: &[u64]| {
            values.len() == self.samples.len()
                && values.iter().map(|&value| u128::from(value)).sum::<u128>() < 1 << 62
        };
        self.samples
            .iter()
            .all(|&sample| (sample as usize) < samples)
            && fits(&self.objects)
            && fits(&self.bytes)
    }
}

impl Profile {
    /// Each mark with its title: its name, and from the second of that name on its number, as in `parse#2`.
    pub fn marks(&self) -> Vec<(String, &Mark)> {
        let mut seen = FxHashMap::<_, u32>::default();
        let marks = self.run.iter().flat_map(|run| &run.marks);
        marks
            .map(|mark| {
                match *seen
                    .entry(&mark.name)
                    .and_modify(|times| *times += 1)
                    .or_insert(1)
                {
                    1 => (mark.name.clone(), mark),
                    times => (format!("{}#{times}", mark.name), mark),
                }
            })
            .collect()
    }

    /// A profile of what was live at a mark.
    pub fn at_mark(&self, title: &str) -> Result<Self> {
        let marks = self.marks();
        ensure!(
            !marks.is_empty(),
            "--at needs marks, and the guest never called memprofile.mark"
        );
        ensure!(
            self.type_index(INUSE_SPACE).is_some(),
            "--at needs live figures, and this guest's frees are not seen"
        );
        let (_, mark) = marks.iter().find(|mark| mark.0 == title).with_context(|| {
            let titles: Vec<_> = marks
                .iter()
                .take(NAMES_TO_LIST)
                .map(|mark| mark.0.as_str())
                .collect();
            format!(
                "there is no mark \"{title}\"; choose one such as {}",
                titles.join(", ")
            )
        })?;
        let note = Diagnostic::FiguresAtMark {
            title: title.to_owned(),
            is_one_of_several_instances: !self.label_values(INSTANCE_LABEL).is_empty(),
        }
        .to_string();
        let run = self.run.as_ref().map(|run| Run {
            notes: [&[note], &run.notes[..]].concat(),
            linear_memory: None,
            leaks: None,
            marks: Vec::new(),
            ..run.clone()
        });
        let values = mark
            .objects
            .iter()
            .zip(&mark.bytes)
            .flat_map(|(&objects, &bytes)| [objects as i64, bytes as i64]);
        Ok(Self {
            sample_types: vec![
                SampleType::new(INUSE_OBJECTS, "count"),
                SampleType::new(INUSE_SPACE, "bytes"),
            ],
            default_type: 1,
            samples: mark
                .samples
                .iter()
                .map(|&sample| self.samples[sample as usize])
                .collect(),
            values: values.collect(),
            run,
            ..self.clone()
        })
    }
}
