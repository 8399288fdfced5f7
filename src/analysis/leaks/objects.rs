//! The objects that JavaScript has made, by class, and the lines that made those it forgot.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::profile::attribution::{Attribution, Place};
use crate::profile::{Blocks, ObjectGroup};

/// What has become of some objects.
#[derive(Clone, Copy, Default)]
pub struct Fates {
    pub made: u64,
    /// By the program itself.
    pub freed: u64,
    /// By a finalizer, after the program had dropped them.
    pub finalized: u64,
}

impl Fates {
    pub fn live(self) -> u64 {
        self.forgotten() - self.finalized
    }

    /// Those that the program has not freed. It does not depend on JavaScript's collector.
    pub fn forgotten(self) -> u64 {
        self.made - self.freed
    }

    fn add(&mut self, group: &ObjectGroup) {
        self.made += group.made;
        self.freed += group.freed;
        self.finalized += group.finalized;
    }
}

pub struct ClassRow<'a> {
    pub name: &'a str,
    pub fates: Fates,
    /// The lines that have forgotten any, the one with most first.
    pub lines: Vec<(Place<'a>, Fates)>,
}

/// The objects whose samples pass the filters.
#[derive(Default)]
pub struct Objects<'a> {
    /// The class with most forgotten objects comes first.
    pub classes: Vec<ClassRow<'a>>,
    /// All that finalizers have freed.
    pub finalized: Blocks,
}

impl<'a> Objects<'a> {
    pub fn new(attribution: &Attribution<'a>) -> Self {
        let Some(stored) = attribution.profile.script_objects() else {
            return Self::default();
        };
        let mut by_class = BTreeMap::<&str, (Fates, BTreeMap<Place, Fates>)>::new();
        for group in &stored.groups {
            if attribution.passes_filters(group.sample_id()) {
                let charge = attribution.charge(group.sample_id());
                let line = attribution.site_place(charge.caller.or(charge.site));
                let name = &stored.classes[group.class as usize];
                let (of_class, by_line) = by_class.entry(name).or_default();
                of_class.add(group);
                by_line.entry(line).or_default().add(group);
            }
        }
        let mut classes = Vec::new();
        for (name, (fates, by_line)) in by_class {
            let mut lines = Vec::from_iter(by_line);
            lines.retain(|(_, fates)| fates.forgotten() > 0);
            lines.sort_by_key(|(_, fates)| Reverse(fates.forgotten()));
            classes.push(ClassRow { name, fates, lines });
        }
        classes.sort_by_key(|class| Reverse((class.fates.forgotten(), class.fates.made)));

        let mut finalized = Blocks::default();
        for entry in &stored.finalized {
            if attribution.passes_filters(entry.sample_id()) {
                finalized += entry.blocks.unwrap_or_default();
            }
        }
        Self { classes, finalized }
    }

    pub fn forgotten(&self) -> u64 {
        self.classes.iter().map(|it| it.fates.forgotten()).sum()
    }
}
