//! Which frame a stack is charged to.
//!
//! The innermost frame of an allocation is nearly always library code, which tells the user little.
//! So a stack is charged to its *site*: the innermost frame of the user's own. In
//!
//! ```text
//! main → parse → Vec::push → RawVec::grow
//! ```
//!
//! the site is the line of `parse` that calls `Vec::push`, and it allocates *via* `Vec::push`. A
//! stack with no frame of the user's is charged to its innermost frame, or to the export through
//! which a host asked for the block. The user's frames include those of their JavaScript, so a line
//! of that is the site of all that it has a package allocate.
//!
//! Each function is classed once. Each stack then starts from its parent's charge and looks only at
//! its own innermost location, so the work is linear in the profile's tables.

mod charge;
mod classes;
mod place;
mod rules;

pub use charge::Charge;
pub use classes::Claim;
pub use place::{NO_STACK, Place};
pub use rules::Rules;

use super::{FunctionId, Line, LocationId, Profile, Sample, SampleId, StackId};
use classes::{FunctionClass, classify_functions};

/// A profile as it looks under one set of [`Rules`].
pub struct Attribution<'a> {
    pub profile: &'a Profile,
    /// By function.
    classes: Vec<FunctionClass>,
    /// By stack.
    charges: Vec<Charge>,
    needs_focus: bool,
    /// By label set, whether it has the labels that the rules ask for.
    is_label_set_wanted: Vec<bool>,
}

impl<'a> Attribution<'a> {
    pub fn new(profile: &'a Profile, rules: &Rules) -> Self {
        let classes = classify_functions(profile, rules);
        let mut charges = Vec::with_capacity(profile.stacks.len());
        charges.push(Charge::default());
        for stack in profile.nonempty_stacks() {
            let mut charge = charges[stack.parent.index()];
            for frame in profile.location(stack.location).lines.iter().rev() {
                charge.enter(classes[frame.function.index()], frame.line, rules);
            }
            charges.push(charge);
        }
        let label_sets = profile.label_sets.iter();
        Self {
            profile,
            classes,
            charges,
            needs_focus: rules.focus.is_some(),
            is_label_set_wanted: label_sets.map(|set| rules.accepts_labels(set)).collect(),
        }
    }

    /// The stack, the charge and the values of each sample that passes the filters.
    pub fn samples(&self) -> impl Iterator<Item = (StackId, Charge, &'a [i64])> {
        self.profile
            .samples_and_values()
            .map(|(sample, values)| (sample.stack, self.charge_of(sample), values))
            .filter(|(_, charge, _)| self.accepts(charge))
    }

    pub fn passes_filters(&self, sample: SampleId) -> bool {
        self.accepts(&self.charge(sample))
    }

    pub fn charge(&self, sample: SampleId) -> Charge {
        self.charge_of(self.profile.sample(sample))
    }

    /// The place that a sample is charged to.
    pub fn site_of(&self, sample: SampleId) -> Place<'a> {
        self.site_place(self.charge(sample).site)
    }

    /// The place of a [`Charge::site`], or [`NO_STACK`] for none.
    pub fn site_place(&self, site: Option<Line>) -> Place<'a> {
        site.map_or(NO_STACK, |frame| self.place(frame))
    }

    pub fn place(&self, frame: Line) -> Place<'a> {
        self.profile.place(frame)
    }

    /// Whether a function is the user's, and not a library's.
    pub fn is_own(&self, function: FunctionId) -> bool {
        self.class(function).claim.is_own()
    }

    /// A location's frames, innermost first. Functions with one name and file have one id.
    pub fn frames_at(&self, location: LocationId) -> impl DoubleEndedIterator<Item = Line> {
        let lines = &self.profile.location(location).lines;
        lines.iter().map(|frame| Line {
            function: self.class(frame.function).canonical,
            line: frame.line,
        })
    }

    /// A stack's frames, innermost first. Functions with one name and file have one id.
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = Line> {
        self.profile
            .locations_of(stack)
            .flat_map(|location| self.frames_at(location))
    }

    /// The site, then the user's frames and the cuts outside it, innermost first.
    pub fn own_frames(&self, stack: StackId) -> Vec<Line> {
        let site = self.charges[stack.index()].site;
        let mut own = Vec::new();
        for frame in self.frames(stack).skip_while(|frame| Some(*frame) != site) {
            let class = self.class(frame.function);
            let is_site = own.is_empty();
            if is_site || class.claim.is_own() || class.is_cut {
                own.push(frame);
            }
        }
        own
    }

    fn class(&self, function: FunctionId) -> FunctionClass {
        self.classes[function.index()]
    }

    fn charge_of(&self, sample: Sample) -> Charge {
        let mut charge = self.charges[sample.stack.index()];
        charge.labels = sample.labels;
        charge
    }

    fn accepts(&self, charge: &Charge) -> bool {
        !charge.is_ignored
            && (charge.is_focused || !self.needs_focus)
            && self.is_label_set_wanted[charge.labels.index()]
    }
}
