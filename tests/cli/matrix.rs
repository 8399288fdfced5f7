//! Real builds, by allocator and optimisation: each is exact or says that it is not.
