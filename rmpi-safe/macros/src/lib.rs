//! The macros that `rmpi-safe` and `rmpi-async` re-export. Use them through those crates.

mod crate_path;
