//! Hints: [`Info`] carries them as text, and typed builders make the ones that rmpi knows.

pub use rmpi_core::info::Info;
