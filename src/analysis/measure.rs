//! The figures of a run that can be limited or compared as a whole.

use super::growth::Trends;
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE, Profile, SampleId, TEMP_OBJECTS,
};

/// Less than this is an error of floating-point arithmetic, and no part of a figure.
pub const ROUNDING_MARGIN: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Bytes,
    Count,
    Live,
    Peak,
    /// The most that a site had live at once.
    Max,
    Temp,
    /// The size of linear memory when the run ended.
    Memory,
    /// The deepest use of the stack in memory.
    Stack,
    /// The instructions that were run.
    Fuel,
    /// Bytes that are definitely or indirectly lost.
    Lost,
    /// Bytes that each call leaves behind.
    Growth,
    /// Live bytes, and those that only JavaScript's finalizers have freed.
    Unfreed,
    /// The objects of wasm-bindgen and embind that the program has not freed itself.
    Forgotten,
}

impl Measure {
    pub const ALL: [Self; 13] = [
        Self::Bytes,
        Self::Count,
        Self::Live,
        Self::Peak,
        Self::Max,
        Self::Temp,
        Self::Memory,
        Self::Stack,
        Self::Fuel,
        Self::Lost,
        Self::Growth,
        Self::Unfreed,
        Self::Forgotten,
    ];

    /// The measure's key in a budget file.
    pub fn word(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Count => "count",
            Self::Live => "live",
            Self::Peak => "peak",
            Self::Temp => "temp",
            Self::Memory => "memory",
            Self::Fuel => "fuel",
            Self::Lost => "lost",
            Self::Growth => "growth",
            Self::Unfreed => "unfreed",
            Self::Forgotten => "forgotten",
            Self::Max => "max",
            Self::Stack => "stack",
        }
    }

    /// Whether it is in bytes, and not a number of things.
    pub fn is_size(self) -> bool {
        !matches!(
            self,
            Self::Count | Self::Temp | Self::Fuel | Self::Forgotten
        )
    }

    /// The unit as pprof names it.
    pub fn unit(self) -> &'static str {
        if self.is_size() { "bytes" } else { "count" }
    }

    /// Whether only a leak scan gives it.
    pub fn needs_scan(self) -> bool {
        matches!(self, Self::Lost | Self::Growth)
    }

    /// Whether a budget's suppressions apply to it.
    pub fn is_of_leaks(self) -> bool {
        self.needs_scan() || matches!(self, Self::Unfreed | Self::Forgotten)
    }

    /// Whether it depends on when JavaScript's finalizers run.
    pub fn varies_with_finalizers(self) -> bool {
        matches!(
            self,
            Self::Live | Self::Peak | Self::Max | Self::Memory | Self::Growth
        )
    }

    /// False for a figure of the whole run.
    pub fn has_sites(self) -> bool {
        !matches!(self, Self::Memory | Self::Stack | Self::Fuel)
    }

    /// False for a figure that only a site has.
    pub fn has_total(self) -> bool {
        self != Self::Max
    }

    /// The sample type that says which sites are responsible for the figure.
    pub fn sample_type(self) -> Option<&'static str> {
        match self {
            Self::Bytes => Some(ALLOC_SPACE),
            Self::Count => Some(ALLOC_OBJECTS),
            Self::Live => Some(INUSE_SPACE),
            // Linear memory is as large as the peak made it.
            Self::Peak | Self::Memory => Some(PEAK_SPACE),
            Self::Temp => Some(TEMP_OBJECTS),
            Self::Fuel
            | Self::Lost
            | Self::Growth
            | Self::Unfreed
            | Self::Forgotten
            | Self::Max
            | Self::Stack => None,
        }
    }

    /// Gives nothing if the profile does not have the figure.
    pub fn total(self, profile: &Profile) -> Option<i64> {
        let run = profile.run.as_ref();
        match self {
            Self::Memory => run?.linear_memory?.try_into().ok(),
            Self::Stack => run?.stack.as_ref()?.deepest.try_into().ok(),
            Self::Fuel => run?.fuel?.try_into().ok(),
            _ => Some(self.shares(profile)?.total()),
        }
    }

    /// Gives nothing if the profile cannot tell which samples are responsible.
    pub fn shares(self, profile: &Profile) -> Option<Shares> {
        let by_sample = match self {
            Self::Lost => lost_bytes(profile)?,
            Self::Growth => bytes_left_per_call(profile)?,
            Self::Unfreed => unfreed_bytes(profile)?,
            Self::Forgotten => forgotten_objects(profile)?,
            _ => values_of_type(profile, self.sample_type()?)?,
        };
        Some(Shares(by_sample))
    }
}

fn values_of_type(profile: &Profile, sample_type: &str) -> Option<Vec<f64>> {
    let position = profile.type_index(sample_type)?;
    let samples = profile.samples_and_values();
    Some(samples.map(|(_, values)| values[position] as f64).collect())
}

fn lost_bytes(profile: &Profile) -> Option<Vec<f64>> {
    let mut by_sample = vec![0.0; profile.samples.len()];
    for group in &profile.leaks()?.groups {
        if group.class().is_lost() {
            by_sample[group.sample_id().index()] += group.blocks.unwrap_or_default().bytes as f64;
        }
    }
    Some(by_sample)
}

fn unfreed_bytes(profile: &Profile) -> Option<Vec<f64>> {
    profile.script_objects()?;
    let live = values_of_type(profile, INUSE_SPACE)?;
    let both = live.into_iter().zip(profile.finalized_bytes());
    Some(
        both.map(|(live, finalized)| live + finalized as f64)
            .collect(),
    )
}

fn forgotten_objects(profile: &Profile) -> Option<Vec<f64>> {
    // Where no object was seen at all, a figure of zero would prove nothing.
    let objects = profile
        .script_objects()
        .filter(|it| !it.groups.is_empty())?;
    let mut by_sample = vec![0.0; profile.samples.len()];
    for group in &objects.groups {
        by_sample[group.sample_id().index()] += group.forgotten() as f64;
    }
    Some(by_sample)
}

fn bytes_left_per_call(profile: &Profile) -> Option<Vec<f64>> {
    let trends = Trends::new(profile)?;
    let mut by_sample = vec![0.0; profile.samples.len()];
    for (sample, trend) in trends.by_sample {
        by_sample[sample.index()] += trends.calls.rate_of(trend.steady.bytes);
    }
    Some(by_sample)
}

/// Each sample's part in a figure. A part can be a fraction, since growth is for one call.
#[derive(Default)]
pub struct Shares(Vec<f64>);

impl Shares {
    pub fn iter(&self) -> impl Iterator<Item = (SampleId, f64)> {
        (0..).map(SampleId).zip(self.0.iter().copied())
    }

    pub fn total(&self) -> i64 {
        round_up(self.0.iter().sum())
    }

    /// A copy in which the samples that are not wanted have no part.
    pub fn only(&self, is_wanted: impl Fn(SampleId) -> bool) -> Self {
        let kept = self
            .iter()
            .map(|(sample, share)| if is_wanted(sample) { share } else { 0.0 });
        Self(kept.collect())
    }
}

/// Makes a figure whole in such a way that a fraction of a byte for each call is still growth.
pub fn round_up(amount: f64) -> i64 {
    (amount - ROUNDING_MARGIN).ceil() as i64
}
