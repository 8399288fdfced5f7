//! `--verify`: the check of every store against the live blocks.
