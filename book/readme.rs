//! The README as documentation, so that `cargo test` runs its program.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}
