//! Communicators whose ranks form a graph.

use rmpi_core::comm::topology::{DistributedGraph, Graph};
use rmpi_core::ids;

use super::{Communicator, CommunicatorHandle, Neighbor, Rank};
use crate::error::{AtCaller, On, Result};

/// A communicator whose ranks form a graph that each of them knows in full.
#[derive(Debug)]
pub struct GraphCommunicator(pub(crate) CommunicatorHandle);

impl GraphCommunicator {
    fn graph(&self) -> &Graph {
        self.as_core().graph().expect("this type is given only to communicators with a graph")
    }

    /// Every rank with each of its neighbours, in the order given.
    #[doc(alias("MPI_Graph_get", "MPI_Graphdims_get"))]
    pub fn edges(&self) -> impl Iterator<Item = (Rank, Rank)> {
        self.graph().edges().map(|(from, to)| (from.0, to.0))
    }

    /// The neighbours of `rank`, in the order given.
    ///
    /// # Errors
    /// If the communicator has no such rank.
    #[track_caller]
    #[doc(alias("MPI_Graph_neighbors", "MPI_Graph_neighbors_count"))]
    pub fn neighbors(&self, rank: Rank) -> Result<Vec<Rank>> {
        Ok(self
            .graph()
            .neighbors(ids::Rank(rank))
            .on(self.as_core())
            .at_caller()?
            .iter()
            .map(|neighbor| neighbor.0)
            .collect())
    }
}

/// A communicator whose ranks form a directed graph, of which each knows its own edges.
#[derive(Debug)]
pub struct DistributedGraphCommunicator(pub(crate) CommunicatorHandle);

impl DistributedGraphCommunicator {
    fn graph(&self) -> &DistributedGraph {
        self.as_core()
            .distributed_graph()
            .expect("this type is given only to communicators with such a graph")
    }

    /// Where the edges that end at this rank start, in the order in which neighbourhood collectives receive.
    #[doc(alias("MPI_Dist_graph_neighbors", "MPI_Dist_graph_neighbors_count"))]
    pub fn sources(&self) -> &[Neighbor] {
        &self.graph().sources
    }

    /// Where the edges that start at this rank end, in the order in which neighbourhood collectives send.
    pub fn destinations(&self) -> &[Neighbor] {
        &self.graph().destinations
    }
}
