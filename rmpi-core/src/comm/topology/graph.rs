//! Graphs of ranks. An edge may be repeated, and may lead from a rank to itself.

use crate::ensure;
use crate::error::Result;
use crate::ids::Rank;

/// A graph that every rank knows in full.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Graph {
    neighbors: Vec<Box<[Rank]>>,
}

impl Graph {
    /// The graph in which rank `r` has the `r`th list as its neighbours.
    ///
    /// # Errors
    /// If a neighbour is not one of the graph's ranks.
    pub fn new(lists: impl IntoIterator<Item: IntoIterator<Item = Rank>>) -> Result<Self> {
        let graph = Self { neighbors: lists.into_iter().map(Box::from_iter).collect() };
        let size = graph.size();
        for (from, to) in graph.edges() {
            ensure!(
                to.index() < size,
                Topology,
                "rank {from}'s neighbour {to} is outside a graph of {size} ranks"
            );
        }
        Ok(graph)
    }

    /// The number of ranks.
    #[doc(alias = "MPI_Graphdims_get")]
    pub fn size(&self) -> usize {
        self.neighbors.len()
    }

    /// Every rank with each of its neighbours, in the order given.
    #[doc(alias = "MPI_Graph_get")]
    pub fn edges(&self) -> impl Iterator<Item = (Rank, Rank)> {
        let lists = self.neighbors.iter().enumerate();
        lists.flat_map(|(from, list)| list.iter().map(move |&to| (Rank::at(from), to)))
    }

    /// The neighbours of `rank`, in the order given.
    ///
    /// # Errors
    /// If it is not in the graph.
    #[doc(alias("MPI_Graph_neighbors", "MPI_Graph_neighbors_count"))]
    pub fn neighbors(&self, rank: Rank) -> Result<&[Rank]> {
        let size = self.size();
        ensure!(rank.index() < size, Rank, "rank {rank} is outside a graph of {size} ranks");
        Ok(&self.neighbors[rank.index()])
    }

    /// Fails unless any two ranks list each other equally often, as neighbourhood collectives need.
    pub(crate) fn check_symmetry(&self) -> Result<()> {
        let mut forward: Vec<_> = self.edges().collect();
        let mut backward: Vec<_> = self.edges().map(|(from, to)| (to, from)).collect();
        forward.sort_unstable();
        backward.sort_unstable();
        for (a, b) in forward.into_iter().zip(backward) {
            let (from, to) = a.min(b);
            ensure!(
                a == b,
                Topology,
                "ranks {from} and {to} do not list each other equally often in the graph"
            );
        }
        Ok(())
    }
}

/// The other end of one of a rank's edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Neighbor {
    /// Its rank.
    pub rank: i32,
    /// The edge's weight. rmpi stores it, and it has no effect.
    pub weight: Option<u32>,
}

impl From<i32> for Neighbor {
    fn from(rank: i32) -> Self {
        Self { rank, weight: None }
    }
}

impl From<(i32, u32)> for Neighbor {
    fn from((rank, weight): (i32, u32)) -> Self {
        Self { rank, weight: Some(weight) }
    }
}

/// An edge of a distributed graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    /// The rank that sends.
    pub source: i32,
    /// The rank that receives.
    pub destination: i32,
    /// rmpi stores it, and it has no effect.
    pub weight: Option<u32>,
}

impl From<(i32, i32)> for Edge {
    fn from((source, destination): (i32, i32)) -> Self {
        Self { source, destination, weight: None }
    }
}

impl From<(i32, i32, u32)> for Edge {
    fn from((source, destination, weight): (i32, i32, u32)) -> Self {
        Self { source, destination, weight: Some(weight) }
    }
}

/// One rank's edges in a directed graph.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(alias("MPI_Dist_graph_neighbors", "MPI_Dist_graph_neighbors_count"))]
pub struct DistributedGraph {
    /// Where the edges that end at this rank start.
    pub sources: Vec<Neighbor>,
    /// Where the edges that start at this rank end.
    pub destinations: Vec<Neighbor>,
}
