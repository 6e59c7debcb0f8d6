//! Operations that all ranks of a communicator take part in.
//!
//! Invariant *enclosed*: a nonblocking collective borrows only what its request keeps: buffers and an operator
//! that outlive the scope of rsmpi's request, or the call that an owned or persistent request holds.
#![expect(unsafe_code)]

mod communicator;
mod lowering;
mod root;

pub use communicator::CommunicatorCollectives;
use rmpi_core::collective::Collective;
use rmpi_core::comm::Comm;
use rmpi_core::message;
pub use root::Root;

use crate::error::{OrPanic, Result};
pub use crate::operation::{
    Operation, SystemOperation, UnsafeUserFunction, UnsafeUserOperation, UserOperation, reduce_local_into,
};

/// rsmpi's traits of this module.
pub mod traits {
    pub use super::{CommunicatorCollectives, Operation, Root};
}

#[inline]
#[track_caller]
fn run<'a>(comm: &Comm, call: impl FnOnce() -> Result<Collective<'a>>) {
    call().and_then(|call| comm.team().run(call)).or_panic();
}

/// # Safety
/// *Enclosed*.
#[inline]
unsafe fn start<'a>(comm: &Comm, call: impl FnOnce() -> Result<Collective<'a>>) -> Result<message::Request> {
    // SAFETY: the caller's promise.
    unsafe { comm.team().start(call()?) }
}
