//! What the rules make of each function, worked out once.

use regex::Regex;
use rustc_hash::FxHashMap;

use super::rules::Rules;
use crate::profile::{CUT_FRAME, Function, FunctionId, Profile};
use crate::symbols::is_library;

/// How strongly a frame asks to be the site. The innermost frame with the highest claim is.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Claim {
    #[default]
    Library,
    Own,
    /// It matches [`Rules::own`].
    Named,
}

impl Claim {
    pub fn is_own(self) -> bool {
        self > Self::Library
    }
}

#[derive(Clone, Copy)]
pub struct FunctionClass {
    /// The first function that has this one's name and file.
    pub canonical: FunctionId,
    pub claim: Claim,
    pub is_focused: bool,
    pub is_ignored: bool,
    /// Whether the profile asks for the function to be left out, with all that it calls.
    pub is_dropped: bool,
    /// Whether it stands for frames that were cut out.
    pub is_cut: bool,
    pub is_allocator: bool,
}

/// The class of each of the profile's functions, in their order.
pub fn classify_functions(profile: &Profile, rules: &Rules) -> Vec<FunctionClass> {
    let classifier = Classifier::new(profile, rules);
    let mut first_alike = FxHashMap::default();
    let mut classes = Vec::with_capacity(profile.functions.len());
    for (index, function) in profile.functions.iter().enumerate() {
        let canonical = *first_alike
            .entry((&function.name, &function.file))
            .or_insert(FunctionId::from_index(index));
        classes.push(classifier.classify(function, canonical));
    }
    classes
}

struct Classifier<'a> {
    rules: &'a Rules,
    dependencies: &'a [String],
    allocator_symbols: &'a [String],
    drop_frames: Option<Regex>,
    keep_frames: Option<Regex>,
}

impl<'a> Classifier<'a> {
    fn new(profile: &'a Profile, rules: &'a Rules) -> Self {
        let run = profile.run.as_ref();
        Self {
            rules,
            dependencies: run.map_or(&[], |run| &run.dependencies),
            allocator_symbols: run.map_or(&[], |run| &run.allocator_symbols),
            drop_frames: whole_name_pattern(&profile.drop_frames),
            keep_frames: whole_name_pattern(&profile.keep_frames),
        }
    }

    fn classify(&self, function: &Function, canonical: FunctionId) -> FunctionClass {
        let is_cut = function.name == CUT_FRAME;
        let is_allocator = self.allocator_symbols.contains(&function.symbol);
        let claim = if matches_name_or_file(self.rules.own.as_ref(), function) {
            Claim::Named
        } else if is_cut {
            Claim::Library
        } else if self.rules.all_frames {
            Claim::Own
        } else if is_allocator || is_library(&function.symbol, &function.file, self.dependencies) {
            Claim::Library
        } else {
            Claim::Own
        };
        FunctionClass {
            canonical,
            claim,
            is_focused: matches_name_or_file(self.rules.focus.as_ref(), function),
            is_ignored: matches_name_or_file(self.rules.ignore.as_ref(), function),
            is_dropped: self.is_dropped(function),
            is_cut,
            is_allocator,
        }
    }

    /// pprof's patterns are for the name without its parameters.
    fn is_dropped(&self, function: &Function) -> bool {
        let name = function.name.split('(').next().unwrap_or_default();
        let is_match = |pattern: &Regex| pattern.is_match(name);
        self.drop_frames.as_ref().is_some_and(is_match)
            && !self.keep_frames.as_ref().is_some_and(is_match)
    }
}

/// Gives nothing for a pattern that is empty or not valid.
fn whole_name_pattern(pattern: &str) -> Option<Regex> {
    if pattern.is_empty() {
        return None;
    }
    Regex::new(&format!("^(?:{pattern})$")).ok()
}

fn matches_name_or_file(pattern: Option<&Regex>, function: &Function) -> bool {
    let Some(pattern) = pattern else {
        return false;
    };
    pattern.is_match(&function.name)
        || (!function.file.is_empty() && pattern.is_match(&function.file))
}
