//! Which requests has the allocator refused?

use crate::record::ContextId;

/// Past this many different requests, each new one takes the place of the last.
const MOST_REFUSALS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub struct Request {
    pub context: ContextId,
    pub size: u64,
}

/// Each request with how often it was refused. The one that was refused last comes last.
#[derive(Clone, Default)]
pub struct Refusals(pub Vec<(Request, u64)>);

impl Refusals {
    pub fn add(&mut self, request: Request) {
        let known = self.0.iter().position(|(known, _)| *known == request);
        let times_before = known.map_or(0, |position| self.0.remove(position).1);
        self.0.truncate(MOST_REFUSALS - 1);
        self.0.push((request, times_before + 1));
    }
}
