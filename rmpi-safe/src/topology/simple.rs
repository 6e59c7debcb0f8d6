//! The plain kind of communicator, and the way to and from the others.

use rmpi_core::comm::{Comm, topology};
use rmpi_core::runtime;

use super::{
    CartesianCommunicator, Communicator, CommunicatorHandle, DistributedGraphCommunicator, GraphCommunicator,
    InterCommunicator,
};
use crate::error::OrPanic;

/// A communicator whose type says nothing of its shape.
///
/// It is also what duplicating or splitting any other kind gives. [`into_topology`](Self::into_topology) and
/// `InterCommunicator::try_from` lead back.
#[derive(Debug)]
pub struct SimpleCommunicator(pub(crate) CommunicatorHandle);

/// The kinds of topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    /// A graph that every rank knows in full.
    Graph,
    /// A grid.
    Cartesian,
    /// A graph of which each rank knows its own edges.
    DistributedGraph,
    /// None.
    Undefined,
}

/// A communicator, as the type that fits its [`Topology`].
#[derive(Debug)]
pub enum IntoTopology {
    /// It has a graph.
    Graph(GraphCommunicator),
    /// It has a grid.
    Cartesian(CartesianCommunicator),
    /// It has a distributed graph.
    DistributedGraph(DistributedGraphCommunicator),
    /// It has no topology.
    Undefined(SimpleCommunicator),
}

impl SimpleCommunicator {
    #[inline]
    pub(crate) fn owning(comm: Comm) -> Self {
        Self(CommunicatorHandle::owning(comm))
    }

    /// The communicator of all ranks.
    ///
    /// # Panics
    /// Before MPI is initialized.
    #[track_caller]
    #[doc(alias = "MPI_COMM_WORLD")]
    pub fn world() -> Self {
        Self(CommunicatorHandle::borrowed(runtime::world().or_panic().clone()))
    }

    /// The communicator of this rank alone. Panics like [`world`](Self::world).
    #[track_caller]
    #[doc(alias = "MPI_COMM_SELF")]
    pub fn self_comm() -> Self {
        Self(CommunicatorHandle::borrowed(runtime::self_comm().or_panic().clone()))
    }

    /// The kind of topology that the communicator has.
    #[doc(alias = "MPI_Topo_test")]
    pub fn topology(&self) -> Topology {
        match self.as_core().topology() {
            Some(topology::Topology::Graph(_)) => Topology::Graph,
            Some(topology::Topology::Cartesian(_)) => Topology::Cartesian,
            Some(topology::Topology::DistributedGraph(_)) => Topology::DistributedGraph,
            None => Topology::Undefined,
        }
    }

    /// The same communicator, as the type that has its topology's calls.
    pub fn into_topology(self) -> IntoTopology {
        match self.topology() {
            Topology::Graph => IntoTopology::Graph(GraphCommunicator(self.0)),
            Topology::Cartesian => IntoTopology::Cartesian(CartesianCommunicator(self.0)),
            Topology::DistributedGraph => {
                IntoTopology::DistributedGraph(DistributedGraphCommunicator(self.0))
            }
            Topology::Undefined => IntoTopology::Undefined(self),
        }
    }
}

macro_rules! simplify {
    ($($kind:ty),+) => {$(
        impl From<$kind> for SimpleCommunicator {
            fn from(comm: $kind) -> Self {
                Self(comm.0)
            }
        }
    )+};
}

simplify!(CartesianCommunicator, GraphCommunicator, DistributedGraphCommunicator, InterCommunicator);
