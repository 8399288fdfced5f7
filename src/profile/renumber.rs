//! The places at which a run names a sample.

use super::{Run, SampleId};

impl Run {
    /// Replaces every sample that the run names.
    pub(super) fn renumber_samples(&mut self, new_id: impl Fn(SampleId) -> SampleId) {
        self.visit_samples(|sample| *sample = new_id(SampleId(*sample)).0);
    }

    /// Whether the profile has every sample that the run names.
    pub(super) fn names_only_samples_below(&mut self, count: usize) -> bool {
        let mut are_all_known = true;
        self.visit_samples(|sample| are_all_known &= SampleId(*sample).index() < count);
        are_all_known
    }

    fn visit_samples(&mut self, mut visit: impl FnMut(&mut u32)) {
        for sample in self.marks.iter_mut().flat_map(|mark| &mut mark.samples) {
            visit(sample);
        }
        for history in &mut self.site_histories {
            visit(&mut history.sample);
        }
        for sample in self.holdings.iter_mut().flat_map(|it| &mut it.samples) {
            visit(sample);
        }
        for pin in self.memory.iter_mut().flat_map(|memory| &mut memory.pins) {
            visit(&mut pin.sample);
        }
        for regrowth in &mut self.regrowth {
            visit(&mut regrowth.sample);
        }
        for refusal in &mut self.refusals {
            visit(&mut refusal.sample);
        }
        if let Some(stack) = &mut self.stack {
            let leaving = stack.leftovers.iter_mut().flat_map(|it| &mut it.sample);
            for sample in leaving.chain(&mut stack.deepest_sample) {
                visit(sample);
            }
        }
        if let Some(objects) = &mut self.script_objects {
            for group in &mut objects.groups {
                visit(&mut group.sample);
            }
            for finalized in &mut objects.finalized {
                visit(&mut finalized.sample);
            }
        }
        let Some(leaks) = &mut self.leaks else {
            return;
        };
        for group in &mut leaks.groups {
            visit(&mut group.sample);
        }
        for step in leaks.roots.iter_mut().flat_map(|root| &mut root.steps) {
            visit(&mut step.sample);
        }
        for sample in leaks.invalid_frees.iter_mut().flat_map(|it| &mut it.sample) {
            visit(sample);
        }
        for growth in &mut leaks.growth {
            visit(&mut growth.sample);
        }
    }
}
