//! The only place that makes system calls.

pub(crate) mod futex;
pub(crate) mod membarrier;
pub(crate) mod memory;
