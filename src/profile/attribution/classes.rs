//! What the rules make of each function, worked out once.

use regex::Regex;
use rustc_hash::FxHashMap;

use super::rules::Rules;
use crate::profile::{CUT_FRAME, Function, FunctionId, Profile, UNKNOWN_CALLER_FRAME};
use crate::symbols::{
    is_allocator_export, is_interpreters, is_nameless, is_own_script, is_packaged, is_script,
    is_wrapper, library_functions,
};
use crate::toolchain::NamedFunction;

/// How strongly a frame asks to be the site. The innermost frame with the highest claim is.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Claim {
    /// It only passes a size on to the allocator, or only carries out an interpreted line.
    #[default]
    Wrapper,
    Library,
    /// It is an export through which a host or the program asks for a block.
    AllocatorExport,
    /// It looks like the user's, but tells them less than the JavaScript that has called it.
    Packaged,
    Own,
    /// It matches [`Rules::own`].
    Named,
}

impl Claim {
    /// The claim of a function where no rule of the user's applies.
    pub fn usual(symbol: &str, is_library: bool) -> Self {
        if !is_library {
            if is_packaged(symbol) {
                Self::Packaged
            } else {
                Self::Own
            }
        } else if is_interpreters(symbol) {
            Self::Wrapper
        } else if is_allocator_export(symbol) {
            Self::AllocatorExport
        } else if is_wrapper(symbol) {
            Self::Wrapper
        } else {
            Self::Library
        }
    }

    pub fn is_own(self) -> bool {
        self >= Self::Own
    }
}

#[derive(Clone, Copy)]
pub struct FunctionClass {
    /// The first function that has this one's name, file and owner.
    pub canonical: FunctionId,
    pub claim: Claim,
    pub is_focused: bool,
    pub is_ignored: bool,
    /// Whether the profile asks for the function to be left out, with all that it calls.
    pub is_dropped: bool,
    /// Whether it stands for frames that were cut out, or never captured.
    pub is_cut: bool,
    /// Whether it is the user's JavaScript, or stands for frames that may have been.
    pub is_caller: bool,
    pub is_allocator: bool,
    pub is_nameless: bool,
    /// Whether it is an interpreter's, and nothing asks to see those.
    pub is_hidden: bool,
}

/// The class of each of the profile's functions, in their order.
pub fn classify_functions(profile: &Profile, rules: &Rules) -> Vec<FunctionClass> {
    let classifier = Classifier::new(profile, rules);
    let mut first_alike = FxHashMap::default();
    let mut classes = Vec::with_capacity(profile.functions.len());
    for (index, function) in profile.functions.iter().enumerate() {
        let mut class = classifier.classify(function, FunctionId::from_index(index));
        class.canonical = *first_alike
            .entry((&function.name, &function.file, class.claim.is_own()))
            .or_insert(class.canonical);
        classes.push(class);
    }
    classes
}

struct Classifier<'a> {
    rules: &'a Rules,
    /// By function.
    is_library: Vec<bool>,
    allocator_symbols: &'a [String],
    drop_frames: Option<Regex>,
    keep_frames: Option<Regex>,
}

impl<'a> Classifier<'a> {
    fn new(profile: &'a Profile, rules: &'a Rules) -> Self {
        let run = profile.run.as_ref();
        let functions: Vec<_> = profile
            .functions
            .iter()
            .map(|function| NamedFunction {
                name: &function.symbol,
                file: &function.file,
            })
            .collect();
        Self {
            rules,
            is_library: library_functions(&functions, run.map_or(&[], |run| &run.dependencies)),
            allocator_symbols: run.map_or(&[], |run| &run.allocator_symbols),
            drop_frames: whole_name_pattern(&profile.drop_frames),
            keep_frames: whole_name_pattern(&profile.keep_frames),
        }
    }

    fn classify(&self, function: &Function, id: FunctionId) -> FunctionClass {
        let is_cut = function.name == CUT_FRAME;
        let is_unknown_caller = function.name == UNKNOWN_CALLER_FRAME;
        let is_allocator = self.allocator_symbols.contains(&function.symbol);
        let claim = if matches_name_or_file(self.rules.own.as_ref(), function) {
            Claim::Named
        } else if is_cut {
            Claim::Library
        } else if self.rules.all_frames {
            Claim::Own
        } else if is_allocator {
            Claim::Library
        } else {
            Claim::usual(&function.symbol, self.is_library[id.index()])
        };
        let is_caller = is_unknown_caller
            || is_own_script(&function.symbol)
            || (claim == Claim::Named && is_script(&function.symbol));
        FunctionClass {
            canonical: id,
            claim,
            is_focused: matches_name_or_file(self.rules.focus.as_ref(), function),
            is_ignored: matches_name_or_file(self.rules.ignore.as_ref(), function),
            is_dropped: self.is_dropped(function),
            is_cut: is_cut || is_unknown_caller,
            is_caller,
            is_allocator,
            is_nameless: is_nameless(&function.symbol),
            is_hidden: is_interpreters(&function.symbol) && !claim.is_own(),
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
