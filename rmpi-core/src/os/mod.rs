//! The only place that makes system calls.

pub(crate) mod cores;
pub(crate) mod disk;
mod file_io;
pub(crate) mod foreign;
pub(crate) mod fork;
pub(crate) mod futex;
pub(crate) mod handover;
pub(crate) mod inherit;
pub(crate) mod lifeline;
pub(crate) mod machine;
pub(crate) mod membarrier;
pub(crate) mod memory;
pub(crate) mod poller;
pub(crate) mod process;
pub(crate) mod room;
pub(crate) mod signal;
pub(crate) mod threads;
