//! Spawning and connecting, awaited.

use std::time::Duration;

use rmpi_safe::prelude::*;
use rmpi_safe::processes::{Port, PortName, Program};
use rmpi_safe::topology::InterCommunicator;

use crate::{AsyncComm, Completion};

/// These are the calls of [`Processes`], and give intercommunicators.
///
/// # Cancel safety
/// The engine finishes a call whose future is dropped, and drops the communicator. So a dropped `accept` takes the next
/// client, unless the port is closed first.
impl AsyncComm {
    /// Starts the root's `programs` as one job. Collective.
    #[track_caller]
    #[doc(alias("MPI_Comm_spawn", "MPI_Comm_spawn_multiple"))]
    pub fn spawn_job(&self, root: Rank, programs: impl IntoIterator<Item = Program>) -> Completion<Self> {
        Completion::of(self.site(), || self.blocking().start_spawn_job(root, programs), Self::joined)
    }

    /// The intercommunicator to the group that spawned this job, until it is disconnected.
    #[doc(alias = "MPI_Comm_get_parent")]
    pub fn parent(&self) -> Option<Self> {
        Self::new(self.blocking().parent()?).ok()
    }

    /// Waits for a group to connect to the root's port. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Comm_accept")]
    pub fn accept<'a>(&self, root: Rank, port: impl Into<Option<&'a Port>>) -> Completion<Self> {
        Completion::of(self.site(), || self.blocking().start_accept(root, port), Self::joined)
    }

    /// Waits for the group that has opened the port which the root names to accept. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Comm_connect")]
    pub fn connect(
        &self,
        root: Rank,
        port: impl Into<Option<PortName>>,
        patience: impl Into<Option<Duration>>,
    ) -> Completion<Self> {
        Completion::of(self.site(), || self.blocking().start_connect(root, port, patience), Self::joined)
    }

    /// Waits until all messages of the communicator have left, after which it connects no jobs. Collective. Its clones
    /// must not be used afterwards.
    #[track_caller]
    #[doc(alias = "MPI_Comm_disconnect")]
    pub fn disconnect(self) -> Completion<()> {
        Completion::finishing(self.site(), rmpi_core::dynamic::disconnect(self.blocking().as_core()))
    }

    fn joined(comm: Result<InterCommunicator>) -> Result<Self> {
        Self::new(comm?)
    }
}
