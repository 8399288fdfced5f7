//! Which frame a stack is charged to.

use anyhow::{Result, ensure};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::{CUT_FRAME, Function, Labels, Line, MODULE_LABEL, Profile, StackId};
use crate::symbols::is_library;

const LABELS_TO_LIST: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Keeps only the stacks that have a matching frame.
    pub focus: Option<Regex>,
    /// Drops the stacks that have one.
    pub ignore: Option<Regex>,
    /// Matching frames are the site in preference to all others.
    pub own: Option<Regex>,
    /// Counts library code as the user's.
    pub all_frames: bool,
    /// Keeps only the samples that have all of these labels.
    pub labels: Labels,
}

impl Rules {
    pub fn filters(&self) -> bool {
        self.focus.is_some() || self.ignore.is_some() || !self.labels.is_empty()
    }

    /// Refuses a label that no sample has, which would silently leave nothing.
    pub fn check_labels(&self, profiles: &[&Profile]) -> Result<()> {
        for (key, value) in &self.labels {
            let mut values: Vec<_> = profiles
                .iter()
                .flat_map(|profile| profile.label_values(key))
                .collect();
            ensure!(
                !values.is_empty(),
                "no allocation has a label \"{key}\"; leave out --{key}"
            );
            let is_known = values.contains(&value.as_str());
            values.truncate(LABELS_TO_LIST);
            ensure!(
                is_known,
                "no allocation has the {key} \"{value}\"; choose one such as {}",
                values.join(", ")
            );
        }
        Ok(())
    }
}

/// A place in the source. An empty file and a line of zero are not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place<'a> {
    pub function: &'a str,
    pub file: &'a str,
    pub line: u32,
}

pub const NO_STACK: Place = Place {
    function: "[no stack]",
    file: "",
    line: 0,
};

/// A site is the innermost of the frames with the highest claim.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Claim {
    #[default]
    Library,
    Own,
    Named,
}

#[derive(Clone, Copy)]
struct Class {
    /// The first function with the same name and file.
    function: u32,
    claim: Claim,
    focused: bool,
    ignored: bool,
    dropped: bool,
    is_cut: bool,
    is_allocator: bool,
}

/// What is known of a stack after its frames were walked from the outside in.
#[derive(Clone, Copy, Default)]
pub struct Charge {
    pub site: Option<Line>,
    /// The function that the site called.
    pub via: Option<u32>,
    pub in_allocator: bool,
    /// The sample's, as a position in the profile's label sets.
    pub labels: u32,
    claim: Claim,
    focused: bool,
    ignored: bool,
    /// Whether a frame has been met that hides all it calls.
    closed: bool,
}

impl Charge {
    /// Whether the stack has a frame of the user's.
    pub fn is_own(&self) -> bool {
        self.claim > Claim::Library
    }

    fn enter(&mut self, class: Class, line: u32, all_frames: bool) {
        self.closed |= class.dropped && self.site.is_some();
        if self.closed {
            return;
        }
        self.in_allocator |= class.is_allocator;
        self.focused |= class.focused;
        self.ignored |= class.ignored;
        // The true site may be among the frames that were cut, so none outside the cut may take its place.
        let is_passed_over = self.in_allocator
            && class.claim == Claim::Own
            && self.claim > Claim::Library
            && !all_frames;
        if class.claim >= self.claim && !is_passed_over || class.is_cut {
            (self.site, self.via, self.claim) = (
                Some(Line {
                    function: class.function,
                    line,
                }),
                None,
                class.claim,
            );
        } else {
            self.via.get_or_insert(class.function);
        }
    }
}

pub struct Attribution<'a> {
    pub profile: &'a Profile,
    classes: Vec<Class>,
    charges: Vec<Charge>,
    needs_focus: bool,
    wanted_label_sets: Vec<bool>,
}

impl<'a> Attribution<'a> {
    pub fn new(profile: &'a Profile, rules: &Rules) -> Self {
        let classes = classify(profile, rules);
        let mut charges = Vec::with_capacity(profile.stacks.len());
        charges.push(Charge::default());
        for stack in &profile.stacks[1..] {
            let mut charge = charges[stack.parent as usize];
            for line in profile.locations[stack.location as usize]
                .lines
                .iter()
                .rev()
            {
                charge.enter(classes[line.function as usize], line.line, rules.all_frames);
            }
            charges.push(charge);
        }
        let is_wanted = |set: &Labels| rules.labels.iter().all(|label| set.contains(label));
        let wanted_label_sets = profile.label_sets.iter().map(is_wanted).collect();
        Self {
            profile,
            classes,
            charges,
            needs_focus: rules.focus.is_some(),
            wanted_label_sets,
        }
    }

    /// The samples that pass the filters.
    pub fn samples(&self) -> impl Iterator<Item = (StackId, Charge, &'a [i64])> {
        let samples = (0..).zip(self.profile.samples_and_values());
        let charged = samples
            .map(|(position, (sample, values))| (sample.stack, self.charge(position), values));
        charged.filter(|(_, charge, _)| self.passes(charge))
    }

    pub fn passes(&self, charge: &Charge) -> bool {
        !charge.ignored
            && (charge.focused || !self.needs_focus)
            && self.wanted_label_sets[charge.labels as usize]
    }

    pub fn charge(&self, sample: u32) -> Charge {
        let sample = self.profile.samples[sample as usize];
        Charge {
            labels: sample.labels,
            ..self.charges[sample.stack as usize]
        }
    }

    pub fn place(&self, frame: Option<Line>) -> Place<'a> {
        frame.map_or(NO_STACK, |frame| {
            let function = &self.profile.functions[frame.function as usize];
            Place {
                function: &function.name,
                file: &function.file,
                line: frame.line,
            }
        })
    }

    pub fn function_name(&self, function: u32) -> &'a str {
        &self.profile.functions[function as usize].name
    }

    /// The label that keeps sites apart, in a profile of several modules.
    pub fn module_key(&self) -> Option<&'static str> {
        (self.profile.label_values(MODULE_LABEL).len() > 1).then_some(MODULE_LABEL)
    }

    pub fn is_own(&self, function: u32) -> bool {
        self.classes[function as usize].claim > Claim::Library
    }

    /// A location's frames, innermost first. Functions with one name and file have one number.
    pub fn frames_at(&self, location: u32) -> impl DoubleEndedIterator<Item = Line> {
        let lines = self.profile.locations[location as usize].lines.iter();
        lines.map(|line| Line {
            function: self.classes[line.function as usize].function,
            ..*line
        })
    }

    /// The same for a whole stack.
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = Line> {
        self.profile
            .locations_of(stack)
            .flat_map(|location| self.frames_at(location))
    }

    /// The site and the user's frames outside it, innermost first.
    pub fn own_frames(&self, stack: StackId) -> Vec<Line> {
        let site = self.charges[stack as usize].site;
        let mut from_site = self.frames(stack).skip_while(|frame| Some(*frame) != site);
        let is_shown = |frame: &Line| {
            self.is_own(frame.function) || self.classes[frame.function as usize].is_cut
        };
        from_site
            .next()
            .into_iter()
            .chain(from_site.filter(is_shown))
            .collect()
    }
}

fn classify(profile: &Profile, rules: &Rules) -> Vec<Class> {
    let dependencies = profile
        .run
        .as_ref()
        .map_or(&[][..], |run| &run.dependencies);
    let allocators = profile
        .run
        .as_ref()
        .map_or(&[][..], |run| &run.allocator_symbols);
    let whole = |pattern: &str| {
        (!pattern.is_empty())
            .then(|| Regex::new(&format!("^(?:{pattern})$")).ok())
            .flatten()
    };
    let (drop, keep) = (whole(&profile.drop_frames.0), whole(&profile.drop_frames.1));
    let mut first_alike = FxHashMap::default();
    let class = |function: &Function, first: u32| {
        let finds = |pattern: &Option<Regex>| {
            pattern.as_ref().is_some_and(|pattern| {
                pattern.is_match(&function.name)
                    || !function.file.is_empty() && pattern.is_match(&function.file)
            })
        };
        let bare_name = function.name.split('(').next().unwrap_or_default();
        let names = |pattern: &Option<Regex>| {
            pattern
                .as_ref()
                .is_some_and(|pattern| pattern.is_match(bare_name))
        };
        let is_cut = function.name == CUT_FRAME;
        let is_allocator = allocators.contains(&function.symbol);
        let claim = if finds(&rules.own) {
            Claim::Named
        } else if is_cut
            || !rules.all_frames
                && (is_allocator || is_library(&function.symbol, &function.file, dependencies))
        {
            Claim::Library
        } else {
            Claim::Own
        };
        let (focused, ignored) = (finds(&rules.focus), finds(&rules.ignore));
        Class {
            function: first,
            claim,
            focused,
            ignored,
            dropped: names(&drop) && !names(&keep),
            is_cut,
            is_allocator,
        }
    };
    (0..)
        .zip(&profile.functions)
        .map(|(index, function)| {
            class(
                function,
                *first_alike
                    .entry((&function.name, &function.file))
                    .or_insert(index),
            )
        })
        .collect()
}
