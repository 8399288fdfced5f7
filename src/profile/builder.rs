//! Makes a profile out of named frames, stacks and samples.

use std::borrow::Cow;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{
    Function, FunctionId, LabelSetId, Labels, Line, Location, LocationId, Period, Profile, Sample,
    SampleId, SampleType, StackId,
};
use crate::symbols::{Frame, demangle, without_tag};

/// Fewer names than this are not worth a second thread.
const NAMES_PER_THREAD: usize = 256;

/// A profile in the making. It keeps each function once, and all else as it is given.
pub struct ProfileBuilder<'a> {
    profile: Profile,
    /// Demangling is slow, so the functions go into the profile at the end, all at once.
    functions: FxHashMap<FunctionKey<'a>, FunctionId>,
}

#[derive(PartialEq, Eq, Hash)]
struct FunctionKey<'a> {
    symbol: Cow<'a, str>,
    file: &'a str,
}

impl<'a> ProfileBuilder<'a> {
    /// `period` is the type and the amount that one sample stands for.
    pub fn new(
        sample_types: Vec<SampleType>,
        default_type: usize,
        period: (SampleType, i64),
    ) -> Self {
        let (sample_type, amount) = period;
        let mut profile = Profile::new(sample_types, default_type);
        profile.period = Some(Period {
            sample_type,
            amount,
        });
        Self {
            profile,
            functions: FxHashMap::default(),
        }
    }

    /// `frames` are those at one instruction, innermost first.
    pub fn add_location(&mut self, address: u64, frames: Vec<Frame<'a>>) -> LocationId {
        let lines = frames
            .into_iter()
            .map(|frame| self.line_of(frame))
            .collect();
        self.profile.push_location(Location { address, lines })
    }

    fn line_of(&mut self, Frame { symbol, file, line }: Frame<'a>) -> Line {
        let next = FunctionId::from_index(self.functions.len());
        let function = *self
            .functions
            .entry(FunctionKey { symbol, file })
            .or_insert(next);
        Line { function, line }
    }

    pub fn add_stack(&mut self, parent: StackId, location: LocationId) -> StackId {
        self.profile.push_stack(parent, location)
    }

    /// Gives nothing for the empty stack.
    pub fn innermost_location(&self, stack: StackId) -> Option<LocationId> {
        self.profile.locations_of(stack).next()
    }

    pub fn add_labels(&mut self, labels: Labels) -> LabelSetId {
        self.profile.push_labels(labels)
    }

    /// `values` has one for each sample type.
    pub fn add_sample(&mut self, sample: Sample, values: &[i64]) -> SampleId {
        self.profile.push_sample(sample, values)
    }

    /// Names the functions, and gives the profile.
    pub fn finish(mut self, names: Names) -> Profile {
        let mut functions: Vec<_> = self.functions.into_iter().collect();
        functions.sort_unstable_by_key(|(_, id)| *id);
        self.profile.functions = functions
            .into_par_iter()
            .with_min_len(NAMES_PER_THREAD)
            .map(|(key, _)| Function {
                name: names.of(&key.symbol),
                symbol: key.symbol.into_owned(),
                file: key.file.to_owned(),
            })
            .collect();
        self.profile
    }
}

/// How a profile spells the names of functions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Names {
    Demangled,
    /// As the module has them.
    Raw,
}

impl Names {
    /// The name of the function that has this symbol.
    pub fn of(self, symbol: &str) -> String {
        match self {
            Self::Demangled => demangle(symbol).into_owned(),
            Self::Raw => without_tag(symbol).to_owned(),
        }
    }
}
