//! Which line a run of frames is charged to, and which of a budget's patterns it matches.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use regex::Regex;

use crate::profile::attribution::Claim;
use crate::record::{LineKey, Membership, PatternSet};
use crate::symbols::{Frame, demangle, is_library};

/// What a run of frames says of the stacks that have it.
#[derive(Clone, Copy, Default)]
pub struct FramesClass {
    /// The innermost of the frames that have the highest claim to be the site.
    strongest: Option<(Claim, LineKey)>,
    patterns: PatternSet,
}

impl FramesClass {
    /// Stands for frames that are not known, and so ends the search for the site.
    const CUT: (Claim, LineKey) = (Claim::Own, LineKey(0));

    pub fn of(frame: &Frame, dependencies: &[String], patterns: &[Regex]) -> Self {
        let name = demangle(&frame.symbol);
        let is_library = is_library(&frame.symbol, frame.file, dependencies);
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let line = LineKey(hasher.hash_one((&name, frame.file, frame.line)));
        let mut found = PatternSet::default();
        for (position, pattern) in patterns.iter().enumerate() {
            if pattern.is_match(&name) {
                found.insert(position);
            }
        }
        Self {
            strongest: Some((Claim::usual(&frame.symbol, is_library), line)),
            patterns: found,
        }
    }

    /// For frames that are never the site.
    pub fn without_claim(self) -> Self {
        Self {
            strongest: None,
            ..self
        }
    }

    pub fn add_outer(&mut self, outer: Self) {
        let claim = |class: &Self| class.strongest.map(|(claim, _)| claim);
        if claim(&outer) > claim(self) {
            self.strongest = outer.strongest;
        }
        self.patterns.extend(outer.patterns);
    }

    /// Whether no frame further out can change it.
    pub fn is_settled(&self, patterns: &[Regex]) -> bool {
        patterns.is_empty() && self.strongest.is_some_and(|(claim, _)| claim.is_own())
    }

    /// The class of unknown frames outside these. They end the search, and leave the site to those inside them.
    pub fn unknown_outside(&self) -> Self {
        let strongest = match self.strongest {
            Some((claim, line)) if claim >= Claim::Library => (Claim::Own, line),
            _ => Self::CUT,
        };
        Self {
            strongest: Some(strongest),
            patterns: PatternSet::default(),
        }
    }

    pub fn membership(self) -> Membership {
        let (_, line) = self.strongest.unwrap_or(Self::CUT);
        Membership {
            line,
            patterns: self.patterns,
        }
    }
}
