//! The frames that stand for the type of a block, and for no call.

use super::SiteId;
use super::event::{FIRST_CALLER_SITE, FIRST_TYPE_SITE};

/// The number by which a runtime knows a type, such as the id of a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeNumber(pub u32);

impl TypeNumber {
    /// Stands for any number that a site has no room for.
    pub const TOO_LARGE: Self = Self(FIRST_CALLER_SITE.0 - FIRST_TYPE_SITE.0 - 1);
}

impl SiteId {
    /// Gives nothing for a site of another kind.
    pub fn type_number(self) -> Option<TypeNumber> {
        let is_type = (FIRST_TYPE_SITE..FIRST_CALLER_SITE).contains(&self);
        is_type.then(|| TypeNumber(self.0 - FIRST_TYPE_SITE.0))
    }
}
