//! Typed, safe MPI for Rust programs, with no C library.
//!
//! ```
//! use rmpi_safe::prelude::*;
//!
//! #[rmpi_safe::main(ranks = 4)]
//! fn main(world: SimpleCommunicator) -> Result<()> {
//!     assert_eq!(world.all_reduce(world.rank(), SystemOperation::sum())?, 6);
//!     Ok(())
//! }
//! ```
//!
//! [`traits`] has the API of rsmpi 0.8, whose calls panic on an error. [`prelude`] adds calls that return a `Result`,
//! [windows](window) and [attribute keys](attribute).

pub mod attribute;
pub mod collective;
pub mod datatype;
pub mod environment;
pub mod error;
pub mod ffi;
pub mod file;
pub mod handler;
pub mod info;
pub mod launch;
pub mod operation;
pub mod point_to_point;
pub mod prelude;
pub mod processes;
pub mod raw;
pub mod request;
pub mod session;
#[cfg(feature = "system-mpi")]
pub mod system;
pub mod topology;
pub mod window;

pub use environment::{
    Threading, initialize, initialize_with_threading, is_finalized, is_initialized, time, time_resolution,
};
pub use launch::launch;
pub use rmpi_core::heap::SharedHeap;
pub use rmpi_macros::{main, test};
pub use topology::Rank;

/// rsmpi's traits.
pub mod traits {
    pub use crate::attribute::traits::*;
    pub use crate::collective::traits::*;
    pub use crate::datatype::traits::*;
    pub use crate::point_to_point::traits::*;
    pub use crate::raw::traits::*;
    pub use crate::topology::traits::*;
}

/// What the macros expand to.
#[doc(hidden)]
pub mod internal {
    pub use rmpi_core::job::available_cores;

    pub use crate::launch::harness::test;
    pub use crate::launch::launch;
}

/// An MPI error code.
pub type Error = std::ffi::c_int;
/// A number of elements, in rsmpi's calls.
pub type Count = std::ffi::c_int;
/// A message's tag.
pub type Tag = std::ffi::c_int;
/// An address, or the distance between two, in bytes.
pub type Address = i64;

/// The error of rsmpi's calls that start processes.
#[derive(Debug, thiserror::Error)]
pub enum MpiError {
    /// The first number of processes, out of the second, did not start.
    #[error("{0} of {1} processes could not be started")]
    Spawn(Rank, Rank),
    /// A command or an argument has a zero byte in it.
    #[error("a command or an argument has a zero byte in it")]
    StringNul(#[from] std::ffi::NulError),
}
