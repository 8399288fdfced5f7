//! Modules that are at an engine's limits.
