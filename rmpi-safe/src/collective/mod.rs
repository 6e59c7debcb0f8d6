//! Operations that all ranks of a communicator take part in.
//!
//! | To | Use |
//! |---|---|
//! | pass values and get the result back | the methods of [`Collectives`] |
//! | receive into your own memory, in place, in uneven parts or persistently | a [`Call`], such as [`AllReduce`] |
//! | run an rsmpi program | [`CommunicatorCollectives`] and [`Root`] |
//!
//! Invariant *enclosed*: a nonblocking collective borrows only what its request keeps: buffers and an operator
//! that outlive the scope of rsmpi's request, or the call that an owned or persistent request holds.
#![expect(unsafe_code)]

mod calls;
mod collectives;
mod communicator;
mod holders;
mod lowering;
mod narrowing;
mod parts;
mod results;
mod root;
#[cfg(feature = "serde")]
mod serialized;

pub use calls::{
    AllGather, AllReduce, AllToAll, Barrier, Broadcast, Call, ExclusiveScan, Gather, NeighborAllGather,
    NeighborAllToAll, Reduce, ReduceScatter, Scan, Scatter,
};
pub use collectives::Collectives;
pub use communicator::CommunicatorCollectives;
pub use holders::{InPlace, Input, Output, Owned};
pub use parts::{InputParts, OutputParts, Ranges, Selected, Separate};
pub use results::Slices;
use rmpi_core::collective::Collective;
pub use rmpi_core::collective::limit_shared_memory;
use rmpi_core::comm::Comm;
pub use root::Root;
#[cfg(feature = "serde")]
pub use serialized::SerializedCollectives;

use crate::error::{On, OrPanic, Result, Source};
pub use crate::operation::{
    Operation, SystemOperation, UnsafeUserFunction, UnsafeUserOperation, UserOperation, reduce_local_into,
};
use crate::request::Started;

/// On an intercommunicator, what the root of a collective gives as the root.
#[doc(alias = "MPI_ROOT")]
pub const ROOT: crate::Rank = rmpi_core::collective::ROOT.0;

/// rsmpi's traits of this module.
pub mod traits {
    pub use super::{CommunicatorCollectives, Operation, Root};
}

#[inline(always)]
#[track_caller]
fn run<'a>(comm: &Comm, call: impl FnOnce() -> Result<Collective<'a>>) {
    comm.team().run(call().on(comm).or_panic()).on(comm).or_panic();
}

/// # Safety
/// *Enclosed*.
#[inline(always)]
unsafe fn start<'a>(comm: &Comm, call: impl FnOnce() -> Result<Collective<'a>>) -> Started {
    // SAFETY: the caller's promise.
    (comm.origin(), call().and_then(|call| unsafe { comm.team().start(call) }))
}
