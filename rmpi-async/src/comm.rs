//! Communicators whose calls are awaited.

use std::borrow::Cow;
use std::sync::Arc;

use rmpi_core::comm::Comm;
use rmpi_core::error::Site;
use rmpi_safe::attribute::Carrier;
use rmpi_safe::prelude::*;
use rmpi_safe::topology::Key;

use crate::Completion;

/// A communicator for tasks. Clones are the same communicator, and the last to be dropped frees it.
///
/// Its messages and collectives are those of [`Messages`] and [`Collectives`], and fail in the same ways. Each starts
/// at its call, so tasks that share a communicator must agree on the order in which they call collectives.
///
/// # Cancel safety
/// The engine finishes a send or a collective whose future is dropped, and drops its result. A receive that is
/// dropped loses no message: the next receive finds that where it was in the order of messages.
#[derive(Clone, Debug)]
pub struct AsyncComm(Arc<SimpleCommunicator>);

impl AsyncComm {
    /// Takes over a communicator of any kind.
    ///
    /// # Errors
    /// `Other` if MPI has been finalized.
    pub fn new(comm: impl Into<SimpleCommunicator>) -> Result<Self> {
        rmpi_core::runtime::check_open()?;
        Ok(Self::owning(comm.into()))
    }

    /// The same communicator with the calls that block, for other threads.
    #[inline]
    pub fn blocking(&self) -> &SimpleCommunicator {
        &self.0
    }

    /// This process's rank.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.0.rank()
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> Rank {
        self.0.size()
    }

    /// The hints in use.
    #[doc(alias = "MPI_Comm_get_info")]
    pub fn info(&self) -> Info {
        self.0.info()
    }

    /// Every hint that was given, whether or not it is in use.
    pub fn requested_info(&self) -> Info {
        self.0.requested_info()
    }

    /// Adds hints, or replaces their values, like [`CommunicatorInfo::set_info`]. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Comm_set_info")]
    pub fn set_info(&self, info: &Info) -> Completion<()> {
        Completion::finishing(self.site(), self.0.as_core().set_info(info))
    }

    /// A communicator of the same ranks, whose traffic is apart from this one's. Collective. The attributes and hints
    /// are copied as they are now.
    #[track_caller]
    #[doc(alias = "MPI_Comm_idup")]
    pub fn duplicate(&self) -> Completion<Self> {
        Completion::of(self.site(), || self.0.start_duplicate(), |comm| comm.map(Self::owning))
    }

    /// Like [`duplicate`](Self::duplicate), but the duplicate has the hints in `info` and no others.
    #[track_caller]
    #[doc(alias = "MPI_Comm_idup_with_info")]
    pub fn duplicate_with_info(&self, info: &Info) -> Completion<Self> {
        Completion::of(self.site(), || self.0.start_duplicate_with_info(info), |comm| comm.map(Self::owning))
    }

    /// A communicator of the ranks that give the same colour, ordered by key, or `None` for no colour. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Comm_split")]
    pub fn split(&self, color: Color, key: Key) -> Completion<Option<Self>> {
        Completion::of(self.site(), || self.0.start_split(color, key), |part| Ok(part?.map(Self::owning)))
    }

    /// The caller's call on this communicator.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn site(&self) -> Site {
        Site::of(self.0.as_core())
    }

    fn owning(comm: SimpleCommunicator) -> Self {
        Self(Arc::new(comm))
    }
}

impl Carrier<Comm> for AsyncComm {
    #[inline]
    fn host(&self) -> Cow<'_, Comm> {
        self.0.host()
    }
}
