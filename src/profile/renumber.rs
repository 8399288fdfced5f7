//! Keeps a run's references right when its samples get new ids.

use super::{Run, SampleId};

impl Run {
    /// Replaces every sample that the run names.
    pub(super) fn renumber_samples(&mut self, new_id: impl Fn(SampleId) -> SampleId) {
        let renumber = |sample: &mut u32| *sample = new_id(SampleId(*sample)).0;
        for sample in self.marks.iter_mut().flat_map(|mark| &mut mark.samples) {
            renumber(sample);
        }
        if let Some(objects) = &mut self.script_objects {
            for group in &mut objects.groups {
                renumber(&mut group.sample);
            }
            for finalized in &mut objects.finalized {
                renumber(&mut finalized.sample);
            }
        }
        let Some(leaks) = &mut self.leaks else {
            return;
        };
        for group in &mut leaks.groups {
            renumber(&mut group.sample);
        }
        for step in leaks.roots.iter_mut().flat_map(|root| &mut root.steps) {
            renumber(&mut step.sample);
        }
        for sample in leaks.invalid_frees.iter_mut().flat_map(|it| &mut it.sample) {
            renumber(sample);
        }
        for growth in &mut leaks.growth {
            renumber(&mut growth.sample);
        }
    }
}
