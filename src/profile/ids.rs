//! The positions in a profile's tables, each a type of its own.

macro_rules! table_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

table_id! {
    /// A position in a profile's functions.
    FunctionId
}

table_id! {
    /// A position in a profile's locations.
    LocationId
}

table_id! {
    /// A position in a profile's stacks.
    StackId
}

table_id! {
    /// A position in a profile's label sets.
    LabelSetId
}

table_id! {
    /// A position in a profile's samples. Marks and leak scans store the bare number.
    SampleId
}

/// The first entry of every table of stacks. It has no frames, and its own fields mean nothing.
pub const EMPTY_STACK: StackId = StackId(0);

/// The first entry of every table of label sets.
pub const NO_LABELS: LabelSetId = LabelSetId(0);
