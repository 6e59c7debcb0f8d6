//! Communicators with a topology. Every rank keeps its number in one.

use std::sync::Arc;

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::Comm;
use super::hints::Agreed;
use super::topology::{Cartesian, DistributedGraph, Edge, Graph, Neighbor, Topology};
use super::vote::{Ballot, Call, digest, part};
use crate::collective::{Collective, Neighborhood, Parts, PartsMut, Turn};
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::group::Group;
use crate::ids::Rank;
use crate::info::Info;
use crate::message::{Context, ContextId, Procedure};
use crate::{ensure, error};

/// A topology, and what it means for this rank's neighbourhood collectives.
pub(super) struct Shape {
    topology: Topology,
    neighborhood: Result<Arc<Neighborhood>>,
}

impl Shape {
    fn new(topology: Topology, rank: Rank) -> Self {
        let mutual = |ranks: Vec<Rank>, cartesian| Neighborhood {
            sources: ranks.clone(),
            destinations: ranks,
            cartesian,
        };
        let ranks = |neighbors: &[Neighbor]| neighbors.iter().map(|neighbor| Rank(neighbor.rank)).collect();
        let neighborhood = match &topology {
            Topology::Cartesian(grid) => grid.neighbors(rank).map(|ranks| mutual(ranks, true)),
            Topology::Graph(graph) => {
                graph.check_symmetry().and(graph.neighbors(rank)).map(|ranks| mutual(ranks.to_vec(), false))
            }
            Topology::DistributedGraph(DistributedGraph { sources, destinations }) => Ok(Neighborhood {
                sources: ranks(sources),
                destinations: ranks(destinations),
                cartesian: false,
            }),
        };
        Self { topology, neighborhood: neighborhood.map(Arc::new) }
    }
}

/// One end of an edge, on its way to the rank at that end.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct End {
    /// The rank at the other end.
    neighbor: i32,
    weight: u32,
    is_weighted: u16,
    is_source: u16,
}

impl Comm {
    /// How the ranks are arranged.
    #[doc(alias = "MPI_Topo_test")]
    pub fn topology(&self) -> Option<&Topology> {
        self.0.shape.as_ref().map(|shape| &shape.topology)
    }

    /// The grid.
    ///
    /// # Errors
    /// If the communicator has none.
    pub fn cartesian(&self) -> Result<&Cartesian> {
        let Some(Topology::Cartesian(grid)) = self.topology() else { return Err(lacks("grid")) };
        Ok(grid)
    }

    /// The graph. Fails like [`cartesian`](Self::cartesian).
    pub fn graph(&self) -> Result<&Graph> {
        let Some(Topology::Graph(graph)) = self.topology() else { return Err(lacks("graph")) };
        Ok(graph)
    }

    /// This rank's part of the distributed graph. Fails like [`cartesian`](Self::cartesian).
    pub fn distributed_graph(&self) -> Result<&DistributedGraph> {
        let Some(Topology::DistributedGraph(graph)) = self.topology() else {
            return Err(lacks("distributed graph"));
        };
        Ok(graph)
    }

    /// This rank's partners in neighbourhood collectives.
    ///
    /// # Errors
    /// If the communicator has no topology, or a graph in which some edge has no reverse.
    pub fn neighborhood(&self) -> Result<&Arc<Neighborhood>> {
        self.0.shape.as_ref().ok_or_else(|| lacks("topology"))?.neighborhood.as_ref().map_err(Clone::clone)
    }

    /// The rank that this process would have in a topology of `size` ranks, if any.
    ///
    /// # Errors
    /// If the communicator is too small, or an intercommunicator.
    #[doc(alias("MPI_Cart_map", "MPI_Graph_map"))]
    pub fn place_in_topology(&self, size: usize) -> Result<Option<Rank>> {
        let available = self.size();
        self.check_intra("a topology")?;
        ensure!(
            size <= available,
            Topology,
            "a topology of {size} ranks does not fit a communicator of {available}"
        );
        Ok(Some(self.rank()).filter(|rank| rank.index() < size))
    }

    /// A communicator whose ranks form `grid`, or `None` for ranks that are left over. Collective.
    ///
    /// A rank that could not make its grid passes the error, so that the call fails on all ranks.
    ///
    /// # Errors
    /// Also if the ranks' grids differ, or as [`place_in_topology`](Self::place_in_topology) does.
    #[doc(alias = "MPI_Cart_create")]
    pub fn create_cartesian(
        &self,
        grid: Result<Cartesian>,
    ) -> Procedure<impl Future<Output = Result<Option<Self>>> + Send + use<>> {
        self.create_known(
            Call::Cartesian,
            grid.map(|grid| (grid.size(), digest(&grid), Topology::Cartesian(grid))),
        )
    }

    /// Like [`create_cartesian`](Self::create_cartesian), for a graph.
    #[doc(alias = "MPI_Graph_create")]
    pub fn create_graph(
        &self,
        graph: Result<Graph>,
    ) -> Procedure<impl Future<Output = Result<Option<Self>>> + Send + use<>> {
        self.create_known(
            Call::Graph,
            graph.map(|graph| (graph.size(), digest(&graph), Topology::Graph(graph))),
        )
    }

    /// Makes a topology that all ranks know in full, from its size, its digest and itself.
    fn create_known(
        &self,
        call: Call,
        plan: Result<(usize, u64, Topology)>,
    ) -> Procedure<impl Future<Output = Result<Option<Self>>> + Send + use<>> {
        let plan = plan.and_then(|plan| self.place_in_topology(plan.0).map(|_| plan));
        self.procedure(move |this, mut turn| async move {
            let ballot = plan
                .as_ref()
                .map(|&(_, digest, _)| (Ballot { digest, ..Ballot::default() }, Agreed::default()));
            let tally = this.vote(&mut turn, call, ballot).await?;
            tally.check_alike("topology")?;
            let (size, _, topology) = plan?;
            let group = || Group::from_peers(this.group().peers().take(size));
            Ok(this.place_in_topology(size)?.map(|_| this.arranged(tally.id(), group(), topology)))
        })
    }

    /// The grid of the ranks whose coordinates differ from this one's only where `retain` is true. Collective.
    ///
    /// # Errors
    /// On all ranks, if there is no grid, or the flags differ or are not one for each dimension.
    #[doc(alias = "MPI_Cart_sub")]
    pub fn slice_cartesian(
        &self,
        retain: &[bool],
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        let (slice, digest) =
            (self.cartesian().and_then(|grid| grid.slice(self.rank(), retain)), digest(retain));
        self.procedure(move |this, mut turn| async move {
            let ballot = slice
                .as_ref()
                .map(|(_, first)| (Ballot { digest, color: first.0 as u32, key: 0 }, Agreed::default()));
            let tally = this.vote(&mut turn, Call::SliceCartesian, ballot).await?;
            tally.check_alike("dimensions to retain")?;
            let (grid, first) = slice?;
            let (group, id) =
                part(this.group(), &tally.local, first.0 as u32).expect("this rank chose the color");
            Ok(this.arranged(id, group, Topology::Cartesian(grid)))
        })
    }

    /// A communicator with a directed graph, of which each rank passes its own edges. Collective.
    ///
    /// # Errors
    /// On all ranks, if a neighbour is out of range or the two ends of an edge do not list it alike, and as
    /// [`set_info`](Self::set_info) does.
    #[doc(alias = "MPI_Dist_graph_create_adjacent")]
    pub fn create_adjacent_graph(
        &self,
        graph: DistributedGraph,
        info: &Info,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        // Each edge is added at its source and taken away at its destination, so all ranks' sums cancel.
        let own = self.rank().0;
        let outgoing = graph.destinations.iter().map(|to| digest((own, to.rank, to.weight)));
        let incoming = graph.sources.iter().map(|from| digest((from.rank, own, from.weight)).wrapping_neg());
        let ballot =
            Ballot { digest: outgoing.chain(incoming).fold(0, u64::wrapping_add), ..Ballot::default() };
        let ranks = graph.sources.iter().chain(&graph.destinations).map(|neighbor| neighbor.rank);
        let (agreed, info) = (self.check_neighbors(ranks).and(Agreed::of(info)), info.clone());
        self.procedure(move |this, mut turn| async move {
            let tally = this
                .vote(&mut turn, Call::AdjacentGraph, agreed.as_ref().map(|&agreed| (ballot, agreed)))
                .await?;
            let balance = tally.local.iter().map(|vote| vote.ballot.digest).fold(0, u64::wrapping_add);
            ensure!(balance == 0, Topology, "the two ends of some edge of the graph do not list it alike");
            let comm = this.arranged(tally.id(), this.group().clone(), Topology::DistributedGraph(graph));
            comm.take_hints(info).await.map(|()| comm)
        })
    }

    /// A communicator with the directed graph of all the edges that any rank passes. Collective.
    ///
    /// A rank's neighbours are in the order of the ranks that passed the edges, and then in the order passed.
    ///
    /// # Errors
    /// On all ranks, if an end of an edge is out of range, and as [`set_info`](Self::set_info) does.
    #[doc(alias = "MPI_Dist_graph_create")]
    pub fn create_distributed_graph(
        &self,
        edges: Vec<Edge>,
        info: &Info,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        let ranks = edges.iter().flat_map(|edge| [edge.source, edge.destination]);
        let (agreed, info) = (self.check_neighbors(ranks).and(Agreed::of(info)), info.clone());
        self.procedure(move |this, mut turn| async move {
            let ballot = agreed.as_ref().map(|&agreed| (Ballot::default(), agreed));
            let tally = this.vote(&mut turn, Call::DistributedGraph, ballot).await?;
            let graph = deliver_edges(&mut turn, this.size(), &edges).await?;
            let comm = this.arranged(tally.id(), this.group().clone(), Topology::DistributedGraph(graph));
            comm.take_hints(info).await.map(|()| comm)
        })
    }

    fn check_neighbors(&self, mut ranks: impl Iterator<Item = i32>) -> Result<()> {
        let size = self.size();
        self.check_intra("a topology")?;
        match ranks.find(|&rank| Rank(rank).index() >= size) {
            Some(rank) => Err(error!(Rank, "neighbour {rank} is outside the communicator's {size} ranks")),
            None => Ok(()),
        }
    }

    fn arranged(&self, id: ContextId, group: Group, topology: Topology) -> Self {
        let context = Context::new(id, group.clone(), group);
        let shape = Shape::new(topology, context.rank());
        self.child(context, Some(Arc::new(shape)))
    }
}

fn lacks(what: &'static str) -> crate::error::Error {
    error!(Topology, "the communicator has no {what}")
}

/// Sends each edge to the ranks at its ends.
async fn deliver_edges(turn: &mut Turn, size: usize, edges: &[Edge]) -> Result<DistributedGraph> {
    let mut outgoing = vec![Vec::new(); size];
    for edge in edges {
        let (weight, is_weighted) = (edge.weight.unwrap_or(0), edge.weight.is_some().into());
        outgoing[edge.source as usize].push(End {
            neighbor: edge.destination,
            weight,
            is_weighted,
            is_source: 0,
        });
        outgoing[edge.destination as usize].push(End {
            neighbor: edge.source,
            weight,
            is_weighted,
            is_source: 1,
        });
    }
    let mut counts: Vec<u64> = outgoing.iter().map(|ends| ends.len() as u64).collect();
    turn.perform(Collective::AllToAll { send: None, receive: PartsMut::Even(BufferMut::of(&mut counts)) })
        .await?;
    let mut incoming: Vec<_> = counts.iter().map(|&count| vec![End::new_zeroed(); count as usize]).collect();
    let send = Parts::Each(outgoing.iter().map(|ends| Buffer::bytes(ends.as_bytes())).collect());
    let receive =
        PartsMut::Each(incoming.iter_mut().map(|ends| BufferMut::bytes(ends.as_mut_bytes())).collect());
    turn.perform(Collective::AllToAll { send: Some(send), receive }).await?;

    let mut graph = DistributedGraph::default();
    for end in incoming.into_iter().flatten() {
        let list = if end.is_source == 1 { &mut graph.sources } else { &mut graph.destinations };
        list.push(Neighbor { rank: end.neighbor, weight: (end.is_weighted == 1).then_some(end.weight) });
    }
    Ok(graph)
}
