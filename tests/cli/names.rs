//! Which function and line a site is given.
