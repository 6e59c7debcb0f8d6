//! One process of a communicator, or any, as the other end of an operation.

use super::{AsCommunicator, AsHandle, Communicator, CommunicatorHandle, Rank};

/// A process of a communicator.
#[derive(Clone, Copy, Debug)]
pub struct Process<'a> {
    comm: AnyProcess<'a>,
    rank: Rank,
}

impl<'a> Process<'a> {
    #[inline]
    pub(crate) fn new(handle: &'a CommunicatorHandle, rank: Rank) -> Self {
        Self { comm: AnyProcess(handle), rank }
    }

    /// Its rank.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// Whether it is the calling process.
    #[inline]
    pub fn is_self(&self) -> bool {
        self.comm.rank() == self.rank
    }
}

impl AsHandle for Process<'_> {
    #[inline]
    fn as_handle(&self) -> &CommunicatorHandle {
        self.comm.0
    }
}

impl Communicator for Process<'_> {}

impl<'a> AsCommunicator for Process<'a> {
    type Out = AnyProcess<'a>;

    #[inline]
    fn as_communicator(&self) -> &Self::Out {
        &self.comm
    }
}

/// The source that stands for every process of a communicator.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "MPI_ANY_SOURCE")]
pub struct AnyProcess<'a>(&'a CommunicatorHandle);

impl<'a> AnyProcess<'a> {
    #[inline]
    pub(crate) fn new(handle: &'a CommunicatorHandle) -> Self {
        Self(handle)
    }
}

impl AsHandle for AnyProcess<'_> {
    #[inline]
    fn as_handle(&self) -> &CommunicatorHandle {
        self.0
    }
}

impl Communicator for AnyProcess<'_> {}

impl AsCommunicator for AnyProcess<'_> {
    type Out = Self;

    #[inline]
    fn as_communicator(&self) -> &Self {
        self
    }
}
