//! Communicators whose calls are awaited.

use std::borrow::Cow;
use std::sync::Arc;

use rmpi_core::comm::Comm;
use rmpi_core::ensure;
use rmpi_safe::attribute::Carrier;
use rmpi_safe::prelude::*;

use crate::Completion;

/// A communicator for tasks. Clones are the same communicator, and the last to be dropped frees it.
#[derive(Clone, Debug)]
pub struct AsyncComm(Arc<SimpleCommunicator>);

impl AsyncComm {
    /// Takes over a communicator of any kind.
    ///
    /// # Errors
    /// `Other` if MPI has been finalized.
    pub fn new(comm: impl Into<SimpleCommunicator>) -> Result<Self> {
        ensure!(!rmpi_safe::is_finalized(), Other, "MPI has been finalized");
        Ok(Self(Arc::new(comm.into())))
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

    /// Completes when every rank has called it.
    pub fn barrier(&self) -> Completion<()> {
        self.0.start_barrier().into()
    }

    /// Combines every rank's value.
    pub fn all_reduce<V, O>(&self, value: V, op: O) -> Completion<V>
    where
        V: BufferMut + Send + 'static,
        O: Operation + Send + 'static,
    {
        self.0.start_all_reduce(value, op).into()
    }

    /// Gives every rank's value.
    pub fn all_gather<T: Equivalence + Send + 'static>(&self, value: T) -> Completion<Vec<T>> {
        self.0.start_all_gather(value).into()
    }

    /// Gives the root every rank's values, one after another.
    pub fn gather_vec<T: Equivalence + Send + 'static>(
        &self,
        root: Rank,
        values: Vec<T>,
    ) -> Completion<Option<Vec<T>>> {
        self.0.start_gather_vec(root, values).into()
    }
}

impl Carrier<Comm> for AsyncComm {
    #[inline]
    fn host(&self) -> Cow<'_, Comm> {
        self.0.host()
    }
}
