//! The ways to make a communicator that rsmpi lacks.

pub use rmpi_core::comm::SplitType;
use rmpi_core::comm::topology::{DistributedGraph, Graph};
use rmpi_core::ids;
use rmpi_core::info::Info;

use super::{
    Color, Communicator, CommunicatorHandle, DistributedGraphCommunicator, Edge, GraphCommunicator,
    InterCommunicator, Key, Neighbor, Process, Rank, SimpleCommunicator,
};
use crate::Tag;
use crate::error::{AtCaller, On, Result};
use crate::request::OwnedRequest;

fn graph(neighbors: &[impl AsRef<[Rank]>]) -> Result<Graph> {
    Graph::new(neighbors.iter().map(|list| list.as_ref().iter().copied().map(ids::Rank)))
}

/// More constructors, for every communicator. All are collective, and every rank keeps its place in a topology.
///
/// If arguments or hints are invalid on one rank, or differ where they must agree, the call fails on all.
pub trait CommunicatorConstructors: Communicator {
    /// [`duplicate`](Communicator::duplicate), with an error where that panics.
    ///
    /// # Errors
    /// An attribute's copy callback's. Other ranks still get their duplicate.
    #[track_caller]
    #[doc(alias = "MPI_Comm_dup")]
    fn try_duplicate(&self) -> Result<SimpleCommunicator> {
        self.as_core().duplicate().wait().on(self.as_core()).at_caller().map(SimpleCommunicator::owning)
    }

    /// Like [`try_duplicate`](Self::try_duplicate), but the duplicate has the hints in `info` and no others.
    #[track_caller]
    #[doc(alias = "MPI_Comm_dup_with_info")]
    fn duplicate_with_info(&self, info: &Info) -> Result<SimpleCommunicator> {
        self.as_core()
            .duplicate_with_info(info)
            .wait()
            .on(self.as_core())
            .at_caller()
            .map(SimpleCommunicator::owning)
    }

    /// Starts [`try_duplicate`](Self::try_duplicate). The attributes and hints are copied as they are now.
    ///
    /// The call takes its place among the communicator's collectives at once. If the request is dropped, the
    /// duplicate is still made, and then freed.
    #[track_caller]
    #[doc(alias = "MPI_Comm_idup")]
    fn start_duplicate(&self) -> Result<OwnedRequest<SimpleCommunicator>> {
        OwnedRequest::of(self.as_core(), self.as_core().duplicate().map(SimpleCommunicator::owning).start())
            .at_caller()
    }

    /// Starts [`duplicate_with_info`](Self::duplicate_with_info), like [`start_duplicate`](Self::start_duplicate).
    #[track_caller]
    #[doc(alias = "MPI_Comm_idup_with_info")]
    fn start_duplicate_with_info(&self, info: &Info) -> Result<OwnedRequest<SimpleCommunicator>> {
        OwnedRequest::of(
            self.as_core(),
            self.as_core().duplicate_with_info(info).map(SimpleCommunicator::owning).start(),
        )
        .at_caller()
    }

    /// [`split_by_color_with_key`](Communicator::split_by_color_with_key), with an error where that panics.
    #[track_caller]
    #[doc(alias = "MPI_Comm_split")]
    fn try_split(&self, color: Color, key: Key) -> Result<Option<SimpleCommunicator>> {
        Ok(self
            .as_core()
            .split(color.0, key)
            .wait()
            .on(self.as_core())
            .at_caller()?
            .map(SimpleCommunicator::owning))
    }

    /// Starts [`try_split`](Self::try_split), like [`start_duplicate`](Self::start_duplicate).
    #[track_caller]
    fn start_split(&self, color: Color, key: Key) -> Result<OwnedRequest<Option<SimpleCommunicator>>> {
        let split = self.as_core().split(color.0, key);
        OwnedRequest::of(self.as_core(), split.map(|part| part.map(SimpleCommunicator::owning)).start())
            .at_caller()
    }

    /// A communicator of the ranks that share a resource, ordered by key and with the hints in `info`.
    ///
    /// A rank that passes `None` gets `None`.
    #[track_caller]
    #[doc(alias = "MPI_Comm_split_type")]
    fn split_by_type(
        &self,
        kind: Option<SplitType>,
        key: Key,
        info: &Info,
    ) -> Result<Option<SimpleCommunicator>> {
        Ok(self
            .as_core()
            .split_by_type(kind, key, info)
            .wait()
            .on(self.as_core())
            .at_caller()?
            .map(SimpleCommunicator::owning))
    }

    /// Joins this communicator's group and a disjoint one, whose ranks make the same call on theirs.
    ///
    /// `leader` is a rank of this communicator. That rank alone reads `remote_leader`: the other group's leader
    /// in a communicator that holds them both. `tag` tells apart calls between the same leaders.
    #[track_caller]
    #[doc(alias = "MPI_Intercomm_create")]
    fn create_intercommunicator(
        &self,
        leader: Rank,
        remote_leader: Option<Process<'_>>,
        tag: Tag,
    ) -> Result<InterCommunicator> {
        let remote = remote_leader.as_ref().map(|process| (process.as_core(), ids::Rank(process.rank())));
        let comm = self
            .as_core()
            .create_inter(ids::Rank(leader), remote, ids::Tag(tag))
            .wait()
            .on(self.as_core())
            .at_caller()?;
        Ok(InterCommunicator(CommunicatorHandle::owning(comm)))
    }

    /// A communicator in which rank `r` has the `r`th list as its neighbours, or `None` for ranks without a list.
    ///
    /// All ranks pass the whole graph.
    #[track_caller]
    #[doc(alias = "MPI_Graph_create")]
    fn create_graph_communicator(
        &self,
        neighbors: &[impl AsRef<[Rank]>],
    ) -> Result<Option<GraphCommunicator>> {
        let comm = self.as_core().create_graph(graph(neighbors)).wait().on(self.as_core()).at_caller()?;
        Ok(comm.map(|comm| GraphCommunicator(CommunicatorHandle::owning(comm))))
    }

    /// The rank that this process would have in that communicator, if any. It is local.
    #[track_caller]
    #[doc(alias = "MPI_Graph_map")]
    fn graph_map(&self, neighbors: &[impl AsRef<[Rank]>]) -> Result<Option<Rank>> {
        let comm = self.as_core();
        let place = graph(neighbors).and_then(|_| comm.place_in_topology(neighbors.len()));
        Ok(place.on(comm).at_caller()?.map(|rank| rank.0))
    }

    /// A communicator with a directed graph, of which each rank passes its own edges.
    ///
    /// A neighbour is a rank, or a rank and a weight. Both ends of an edge must list it, with the same weight.
    #[track_caller]
    #[doc(alias = "MPI_Dist_graph_create_adjacent")]
    fn create_adjacent_graph_communicator(
        &self,
        sources: impl IntoIterator<Item: Into<Neighbor>>,
        destinations: impl IntoIterator<Item: Into<Neighbor>>,
        info: &Info,
    ) -> Result<DistributedGraphCommunicator> {
        let sources = sources.into_iter().map(Into::into).collect();
        let destinations = destinations.into_iter().map(Into::into).collect();
        let comm = self
            .as_core()
            .create_adjacent_graph(DistributedGraph { sources, destinations }, info)
            .wait()
            .on(self.as_core())
            .at_caller()?;
        Ok(DistributedGraphCommunicator(CommunicatorHandle::owning(comm)))
    }

    /// A communicator with the directed graph of all the edges that any rank passes.
    ///
    /// An edge is `(source, destination)` or `(source, destination, weight)`. A rank's neighbours are in the
    /// order of the ranks that passed the edges, and then in the order passed.
    #[track_caller]
    #[doc(alias = "MPI_Dist_graph_create")]
    fn create_distributed_graph_communicator(
        &self,
        edges: impl IntoIterator<Item: Into<Edge>>,
        info: &Info,
    ) -> Result<DistributedGraphCommunicator> {
        let edges = edges.into_iter().map(Into::into).collect();
        let comm =
            self.as_core().create_distributed_graph(edges, info).wait().on(self.as_core()).at_caller()?;
        Ok(DistributedGraphCommunicator(CommunicatorHandle::owning(comm)))
    }
}

impl<C: Communicator + ?Sized> CommunicatorConstructors for C {}
