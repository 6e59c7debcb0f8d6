//! Shared memory that comes and goes while a job runs: leases, the program's own allocations, and the way from a
//! buffer in either to another process.

mod allocator;
mod arena;
mod atlas;
mod lease;
mod legacy;

pub use allocator::SharedHeap;
pub(crate) use arena::{Arena, enrol};
pub(crate) use atlas::{LONGEST_REACH, Place, Reached, Whereabouts};
pub(crate) use lease::{Extent, Lease, MAX_BYTES};
pub(crate) use legacy::bequeath;

/// The shortest buffer that is worth copying once. For less, agreeing on that takes as long as a second copy.
pub(crate) const SINGLE_COPY_BYTES: usize = 32 << 10;
