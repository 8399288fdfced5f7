//! The sites that a report refers to by number.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::profile::attribution::Place;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site<'a> {
    pub place: Place<'a>,
    /// Present when the profile is of several modules.
    pub module: Option<&'a str>,
}

/// A position in a report's sites.
#[derive(Clone, Copy, Serialize)]
pub struct SiteIndex(u32);

/// Numbers sites in the order in which they are first met.
#[derive(Default)]
pub struct SiteTable<'a> {
    list: Vec<Site<'a>>,
    indices: FxHashMap<Site<'a>, SiteIndex>,
}

impl<'a> SiteTable<'a> {
    pub fn intern(&mut self, site: Site<'a>) -> SiteIndex {
        *self.indices.entry(site).or_insert_with(|| {
            self.list.push(site);
            SiteIndex(self.list.len() as u32 - 1)
        })
    }

    pub fn into_list(self) -> Vec<Site<'a>> {
        self.list
    }
}
