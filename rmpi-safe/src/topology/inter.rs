//! Communicators between two groups.

use super::{Communicator, CommunicatorHandle, Rank, SimpleCommunicator, UserGroup};
use crate::error::{On, OrPanic};

/// A communicator between two disjoint groups. Sources, destinations and roots are ranks of the other group.
///
/// [`create_intercommunicator`](super::CommunicatorConstructors::create_intercommunicator) makes one.
#[derive(Debug)]
pub struct InterCommunicator(pub(crate) CommunicatorHandle);

/// Where a group's ranks go in a [merge](InterCommunicator::merge).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeOrder {
    /// First.
    Low,
    /// Last.
    High,
}

impl InterCommunicator {
    /// The size of the other group.
    #[doc(alias = "MPI_Comm_remote_size")]
    pub fn remote_size(&self) -> Rank {
        self.target_size()
    }

    /// The other group.
    #[doc(alias = "MPI_Comm_remote_group")]
    pub fn remote_group(&self) -> UserGroup {
        self.as_core().targets().clone().into()
    }

    /// A communicator of both groups, one after the other. Collective over both.
    ///
    /// If they ask for the same place, all ranks still agree on an order.
    ///
    /// # Panics
    /// If the ranks of one group ask for different places.
    #[track_caller]
    #[doc(alias = "MPI_Intercomm_merge")]
    pub fn merge(&self, merge_order: MergeOrder) -> SimpleCommunicator {
        SimpleCommunicator::owning(
            self.as_core().merge(merge_order == MergeOrder::High).wait().on(self.as_core()).or_panic(),
        )
    }
}

impl TryFrom<SimpleCommunicator> for InterCommunicator {
    /// The communicator, if it has only one group.
    type Error = SimpleCommunicator;

    fn try_from(comm: SimpleCommunicator) -> Result<Self, SimpleCommunicator> {
        if comm.test_inter() { Ok(Self(comm.0)) } else { Err(comm) }
    }
}
