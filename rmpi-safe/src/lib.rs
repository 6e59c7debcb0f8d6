//! Typed, safe MPI for Rust programs.

pub mod datatype;
pub mod error;
pub mod ffi;
pub mod operation;
pub mod raw;
pub mod topology;

/// An MPI error code.
pub type Error = std::ffi::c_int;
/// A number of elements, in rsmpi's calls.
pub type Count = std::ffi::c_int;
/// A message's tag.
pub type Tag = std::ffi::c_int;
/// An address, or the distance between two, in bytes.
pub type Address = i64;
