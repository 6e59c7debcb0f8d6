//! Communicators, groups, topologies, and the processes in them.
//!
//! A communicator is `Send + Sync`. Dropping one frees it, and waits for no other rank.

mod cartesian;
mod communicator;
mod constructors;
mod graph;
mod group;
mod handle;
mod inter;
mod process;
mod simple;

pub use cartesian::{CartesianCommunicator, CartesianLayout, balance_dimensions};
pub use communicator::{AsCommunicator, Color, Communicator, Key};
pub use constructors::{CommunicatorConstructors, SplitType};
pub use graph::{DistributedGraphCommunicator, GraphCommunicator};
pub use group::{Group, SystemGroup, UserGroup};
pub(crate) use handle::{AsHandle, CommunicatorHandle};
pub use inter::{InterCommunicator, MergeOrder};
pub use process::{AnyProcess, Process};
pub use rmpi_core::comm::CommunicatorRelation;
pub use rmpi_core::comm::topology::{Edge, Neighbor};
pub use rmpi_core::group::GroupRelation;
pub use simple::{IntoTopology, SimpleCommunicator, Topology};

pub use crate::attribute::AnyCommunicator;

/// A process's place in a communicator or group.
pub type Rank = std::ffi::c_int;

/// The traits of this module.
pub mod traits {
    pub use super::{AnyCommunicator, AsCommunicator, Communicator, Group};
}
