//! Copies functions and locations from other profiles into one, and keeps each once.

use rustc_hash::FxHashMap;

use super::{Function, FunctionId, Line, Location, LocationId, Profile};

pub struct SharedTables {
    pub profile: Profile,
    /// By symbol and file.
    functions: FxHashMap<(String, String), FunctionId>,
    /// By address and frames.
    locations: FxHashMap<(u64, Vec<Line>), LocationId>,
}

impl SharedTables {
    /// `profile` has no functions yet.
    pub fn new(profile: Profile) -> Self {
        Self {
            profile,
            functions: FxHashMap::default(),
            locations: FxHashMap::default(),
        }
    }

    pub fn intern_location(&mut self, location: &Location, source: &Profile) -> LocationId {
        let address = location.address;
        let lines: Vec<_> = location
            .lines
            .iter()
            .map(|frame| Line {
                function: self.intern_function(source.function(frame.function)),
                line: frame.line,
            })
            .collect();
        *self
            .locations
            .entry((address, lines.clone()))
            .or_insert_with(|| self.profile.push_location(Location { address, lines }))
    }

    pub fn intern_function(&mut self, function: &Function) -> FunctionId {
        *self
            .functions
            .entry((function.symbol.clone(), function.file.clone()))
            .or_insert_with(|| self.profile.push_function(function.clone()))
    }
}
