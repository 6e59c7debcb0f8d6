//! Communicators, and the processes in them.

mod communicator;
mod handle;
mod process;

pub use communicator::{AsCommunicator, Communicator, SimpleCommunicator};
pub(crate) use handle::{AsHandle, CommunicatorHandle};
pub use process::{AnyProcess, Process};

/// A process's place in a communicator or group.
pub type Rank = std::ffi::c_int;

/// The traits of this module.
pub mod traits {
    pub use super::{AsCommunicator, Communicator};
}
