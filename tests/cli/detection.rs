//! Finding and proving allocators, and noticing their inlined copies.
