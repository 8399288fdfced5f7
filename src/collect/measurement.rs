//! What a JavaScript program is told of work that it has measured.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::profile::attribution::{Attribution, Place, Rules};
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE, Profile, add_values};

/// The result of `memprofile.measure`. The npm package declares its type.
#[derive(Serialize)]
pub struct Measurement<'a> {
    total: Figures,
    /// The site that allocated most bytes is first.
    sites: Vec<Site<'a>>,
    warnings: &'a [String],
}

/// Those that need frees are absent where frees are not seen.
#[derive(Serialize)]
struct Figures {
    bytes: i64,
    count: i64,
    live: Option<i64>,
    peak: Option<i64>,
    unfreed: Option<i64>,
}

#[derive(Serialize)]
struct Site<'a> {
    function: &'a str,
    file: &'a str,
    line: u32,
    #[serde(flatten)]
    figures: Figures,
}

/// What some samples add up to.
struct Sums {
    /// By sample type.
    values: Vec<i64>,
    finalized_bytes: i64,
}

impl<'a> Measurement<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let attribution = Attribution::new(profile, &Rules::default());
        let finalized = profile.finalized_bytes();
        let mut total = Sums::new(profile);
        let mut by_site = BTreeMap::<Place, Sums>::new();
        for (sample, (_, values)) in profile.sample_ids().zip(profile.samples_and_values()) {
            let finalized_bytes = finalized[sample.index()];
            let site = by_site.entry(attribution.site_of(sample));
            site.or_insert_with(|| Sums::new(profile))
                .add(values, finalized_bytes);
            total.add(values, finalized_bytes);
        }
        let mut sites: Vec<_> = by_site
            .into_iter()
            .map(|(place, sums)| Site {
                function: place.function,
                file: place.file,
                line: place.line,
                figures: sums.figures(profile),
            })
            .collect();
        sites.retain(|site| site.figures.count > 0);
        sites.sort_by_key(|site| -site.figures.bytes);
        Self {
            total: total.figures(profile),
            sites,
            warnings: profile.run.as_ref().map_or(&[], |run| &run.doubts),
        }
    }
}

impl Sums {
    fn new(profile: &Profile) -> Self {
        Self {
            values: vec![0; profile.sample_types.len()],
            finalized_bytes: 0,
        }
    }

    fn add(&mut self, values: &[i64], finalized_bytes: i64) {
        add_values(&mut self.values, values);
        self.finalized_bytes += finalized_bytes;
    }

    fn figures(&self, profile: &Profile) -> Figures {
        // Work that used no module has no sample types for frees, and yet has left nothing.
        let if_absent = profile.samples.is_empty().then_some(0);
        let value = |name| match profile.type_index(name) {
            Some(position) => Some(self.values[position]),
            None => if_absent,
        };
        let live = value(INUSE_SPACE);
        Figures {
            bytes: value(ALLOC_SPACE).unwrap_or(0),
            count: value(ALLOC_OBJECTS).unwrap_or(0),
            live,
            peak: value(PEAK_SPACE),
            unfreed: live.map(|live| live + self.finalized_bytes),
        }
    }
}
