//! Fills a profile's tables of functions and locations from offsets in the module.

use std::borrow::Cow;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::profile::{Function, Line, Location, Profile};
use crate::symbols::{Frame, demangle};

#[derive(Default)]
pub struct FrameTable<'a> {
    functions: FxHashMap<(Cow<'a, str>, &'a str), u32>,
    locations: Vec<Location>,
}

impl<'a> FrameTable<'a> {
    /// Returns the new location's index.
    pub fn add(&mut self, address: u32, frames: Vec<Frame<'a>>) -> u32 {
        let lines = frames.into_iter().map(|frame| {
            let next = self.functions.len() as u32;
            Line {
                function: *self
                    .functions
                    .entry((frame.symbol, frame.file))
                    .or_insert(next),
                line: frame.line,
            }
        });
        self.locations.push(Location {
            address: address.into(),
            lines: lines.collect(),
        });
        self.locations.len() as u32 - 1
    }

    pub fn fill(self, profile: &mut Profile, demangles: bool) {
        let mut functions: Vec<_> = self.functions.into_iter().collect();
        functions.sort_unstable_by_key(|(_, index)| *index);
        let function = |((symbol, file), _): ((Cow<str>, &str), u32)| Function {
            name: if demangles {
                demangle(&symbol).into_owned()
            } else {
                symbol.to_string()
            },
            symbol: symbol.into_owned(),
            file: file.to_owned(),
        };
        profile.functions = functions
            .into_par_iter()
            .with_min_len(256)
            .map(function)
            .collect();
        profile.locations = self.locations;
    }
}
