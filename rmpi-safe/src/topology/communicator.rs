//! What all communicators can do, and the plain kind.

use rmpi_core::comm::Comm;
use rmpi_core::runtime;

use super::{AnyProcess, AsHandle, CommunicatorHandle, Process, Rank};
use crate::error::OrPanic;

/// Something that belongs to a communicator.
pub trait AsCommunicator {
    /// The kind of communicator.
    type Out: Communicator;
    /// The communicator.
    fn as_communicator(&self) -> &Self::Out;
}

/// A group of processes and a private space for their messages.
pub trait Communicator: AsHandle {
    /// The same communicator in `rmpi-core`'s terms.
    #[inline]
    fn as_core(&self) -> &Comm {
        self.as_handle().core()
    }

    /// How many ranks a message can be addressed to: the remote group's in an intercommunicator.
    #[inline]
    fn target_size(&self) -> Rank {
        self.as_core().targets().size() as Rank
    }

    /// The number of processes.
    #[inline]
    #[doc(alias = "MPI_Comm_size")]
    fn size(&self) -> Rank {
        self.as_core().size() as Rank
    }

    /// This process's rank.
    #[inline]
    #[doc(alias = "MPI_Comm_rank")]
    fn rank(&self) -> Rank {
        self.as_core().rank().0
    }

    /// The process with rank `r`, as a partner or a root.
    ///
    /// # Panics
    /// If there is none.
    #[inline]
    #[track_caller]
    fn process_at_rank(&self, r: Rank) -> Process<'_> {
        let size = self.target_size();
        assert!((0..size).contains(&r), "rank {r} is outside the communicator's {size} ranks");
        Process::new(self.as_handle(), r)
    }

    /// The source that stands for every process.
    #[inline]
    fn any_process(&self) -> AnyProcess<'_> {
        AnyProcess::new(self.as_handle())
    }

    /// This process, as a partner or a root.
    #[inline]
    fn this_process(&self) -> Process<'_> {
        Process::new(self.as_handle(), self.rank())
    }

    /// Ends every rank of the job at once. The job's exit status is `errorcode`.
    #[doc(alias = "MPI_Abort")]
    fn abort(&self, errorcode: std::ffi::c_int) -> ! {
        runtime::abort(errorcode)
    }
}

/// A communicator within one group.
pub struct SimpleCommunicator(pub(crate) CommunicatorHandle);

impl SimpleCommunicator {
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
}

impl AsHandle for SimpleCommunicator {
    #[inline]
    fn as_handle(&self) -> &CommunicatorHandle {
        &self.0
    }
}

impl Communicator for SimpleCommunicator {}

impl AsCommunicator for SimpleCommunicator {
    type Out = Self;

    #[inline]
    fn as_communicator(&self) -> &Self {
        self
    }
}
