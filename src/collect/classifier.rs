//! Tells a recorder which line a stack will be charged to, while the guest still runs.
//!
//! It follows the usual rules of [attribution](crate::profile::attribution), from the innermost frame
//! out. Those on exports and on merged functions need the whole profile, and are left out.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::frames_class::FramesClass;
use super::module::CollectedModule;
use super::scripts::Scripts;
use super::site_frames::interpreted_frame;
use crate::record::{
    CallerFrame, Callers, DefinedFrames, InterpretedFrames, InterpretedId, Membership,
    StackClassifier, Step,
};
use crate::sync::lock;

/// There is one for each instance, since each numbers its callers.
pub struct Classifier {
    module: Arc<CollectedModule>,
    scripts: Arc<Mutex<Scripts>>,
    by_caller: Mutex<FxHashMap<CallerFrame, FramesClass>>,
    by_interpreted: Mutex<FxHashMap<InterpretedId, FramesClass>>,
}

impl Classifier {
    pub fn new(module: Arc<CollectedModule>, scripts: Arc<Mutex<Scripts>>) -> Self {
        Self {
            module,
            scripts,
            by_caller: Mutex::default(),
            by_interpreted: Mutex::default(),
        }
    }

    /// Each step comes with whether it lies below an interpreted frame.
    fn class_of(
        &self,
        steps: impl Iterator<Item = (Step, bool)>,
        frames: DefinedFrames,
    ) -> Membership {
        let has_callers = frames.callers.count() > 0;
        let mut sites = self.module.site_classes();
        let mut class = FramesClass::default();
        for (step, is_below_interpreted) in steps {
            class.add_outer(match step {
                Step::Call(site) => {
                    let find = || self.module.class_of_site(site, has_callers);
                    let of_site = *sites.entry(site).or_insert_with(find);
                    if is_below_interpreted {
                        of_site.without_claim()
                    } else {
                        of_site
                    }
                }
                Step::Caller(CallerFrame::Unknown)
                | Step::Interpreted(InterpretedId::CUT)
                | Step::Cut => class.unknown_outside(),
                Step::Caller(frame) => self.class_of_callers(frame, frames.callers),
                Step::Interpreted(id) => self.class_of_interpreted(id, frames.interpreted),
                Step::Type(_) | Step::Phase(_) | Step::Thread(_) => continue,
            });
            if class.is_settled(self.module.patterns()) {
                break;
            }
        }
        class.membership()
    }

    fn class_of_interpreted(&self, id: InterpretedId, frames: &InterpretedFrames) -> FramesClass {
        *lock(&self.by_interpreted).entry(id).or_insert_with(|| {
            let frame = interpreted_frame(id, frames, self.module.interpreter());
            FramesClass::of(&frame, &[], self.module.patterns())
        })
    }

    /// The class of a frame of JavaScript, with all those outside it.
    fn class_of_callers(&self, innermost: CallerFrame, callers: &Callers) -> FramesClass {
        let mut by_caller = lock(&self.by_caller);
        *by_caller.entry(innermost).or_insert_with(|| {
            let (scripts, patterns) = (lock(&self.scripts).clone(), self.module.patterns());
            let mut class = FramesClass::default();
            let mut next = innermost;
            while let CallerFrame::Known(id) = next
                && !class.is_settled(patterns)
            {
                let (caller, outer) = callers.get(id);
                class.add_outer(FramesClass::of(&scripts.frame_of(caller), &[], patterns));
                next = outer;
            }
            if next == CallerFrame::Unknown {
                class.add_outer(class.unknown_outside());
            }
            class
        })
    }
}

impl StackClassifier for Classifier {
    fn classify(&self, steps: &mut dyn Iterator<Item = Step>, frames: DefinedFrames) -> Membership {
        if self.module.interpreter().is_none() {
            return self.class_of(steps.map(|step| (step, false)), frames);
        }
        let steps: Vec<_> = steps.collect();
        let outermost = steps
            .iter()
            .rposition(|it| matches!(it, Step::Interpreted(_)));
        let is_below = (0..).map(|position| Some(position) < outermost);
        self.class_of(steps.into_iter().zip(is_below), frames)
    }
}
