//! The shapes that a communicator's ranks can be given. Nothing here communicates.

mod cartesian;
mod dims;
mod graph;

pub use cartesian::Cartesian;
pub use dims::balance_dimensions;
pub use graph::{DistributedGraph, Edge, Graph, Neighbor};

/// How a communicator's ranks are arranged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topology {
    /// In a grid.
    Cartesian(Cartesian),
    /// In a graph that every rank knows in full.
    Graph(Graph),
    /// In a graph of which each rank knows its own edges.
    DistributedGraph(DistributedGraph),
}
