//! How large a profile may be.

use std::fmt;

use bytesize::ByteSize;

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// The whole file, uncompressed.
    FileBytes,
    /// Any one field but the run.
    FieldBytes,
    /// The run's field, which is larger because a leak scan has entries for every stack.
    RunBytes,
    /// What the run takes once it is decoded, as `run_weight` counts it.
    RunWeight,
    /// All fields but the samples.
    TableBytes,
    /// The fields that are no samples, and the lines of the locations.
    TableEntries,
    /// The text that is copied out of the string table.
    NameBytes,
    /// The different locations that samples name.
    Locations,
    /// The labels of the different label sets.
    Labels,
    /// The entries of the table of stacks.
    Frames,
    Samples,
    Values,
}

impl Limit {
    pub const fn most(self) -> usize {
        match self {
            Self::FileBytes => 1 << 30,
            Self::FieldBytes => 32 << 20,
            Self::RunBytes => 128 << 20,
            Self::RunWeight => 24_000_000,
            Self::TableBytes | Self::NameBytes => 256 << 20,
            Self::TableEntries | Self::Locations | Self::Labels | Self::Samples => 4_000_000,
            Self::Frames | Self::Values => 32_000_000,
        }
    }

    #[inline]
    pub fn check(self, amount: usize) -> Result<(), TooLarge> {
        if amount > self.most() {
            return Err(TooLarge(self));
        }
        Ok(())
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let count = self.most();
        let size = ByteSize(count as u64);
        match self {
            Self::FileBytes => write!(f, "{size} uncompressed"),
            Self::FieldBytes | Self::RunBytes => write!(f, "{size} for one entry"),
            Self::RunWeight => write!(f, "about 6 million leak findings, or 750,000 marks"),
            Self::TableBytes => write!(f, "{size} of names and locations"),
            Self::TableEntries => write!(f, "{count} names, locations and lines"),
            Self::NameBytes => write!(f, "{size} of names"),
            Self::Locations => write!(f, "{count} locations"),
            Self::Labels => write!(f, "{count} labels"),
            Self::Frames => write!(f, "{count} frames"),
            Self::Samples => write!(f, "{count} samples"),
            Self::Values => write!(f, "{count} values"),
        }
    }
}

/// The error for a profile that passes a limit.
#[derive(Debug)]
pub struct TooLarge(Limit);

impl std::error::Error for TooLarge {}

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(limit) = self;
        write!(
            f,
            "the profile is too large: the limit is {limit}; cut it down with \
             `go tool pprof -proto -focus`"
        )
    }
}
