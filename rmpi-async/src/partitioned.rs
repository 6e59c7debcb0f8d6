//! Waiting for partitioned messages.

use rmpi_core::error::Site;
use rmpi_safe::point_to_point::{PartitionedReceive, PartitionedSend};
use rmpi_safe::prelude::*;

use crate::Completion;

/// The `wait` of a partitioned send or receive, as a future. None of their other calls but `wait_for` blocks.
///
/// # Cancel safety
/// If the future is dropped, the request stays active and loses nothing.
pub trait PartitionedWait {
    /// What `wait` gives.
    type Output;

    /// Ends the run. A send fails at once if a partition is not ready.
    #[track_caller]
    fn finish(&mut self) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// [`PartitionedReceive::wait_for`] as a future, which loses nothing if it is dropped.
pub trait PartitionedArrival<T> {
    /// One partition, once it has arrived.
    #[track_caller]
    fn partition<'a>(&'a self, index: usize) -> impl Future<Output = Result<&'a [T]>> + Send
    where
        T: 'a;
}

impl<T: Send> PartitionedWait for PartitionedSend<T> {
    type Output = ();

    fn finish(&mut self) -> impl Future<Output = Result<()>> + Send {
        let site = Site::of(self);
        async move {
            if self.is_ready() {
                Completion::from(self.completion()).await?;
            }
            site.raise(self.outcome())
        }
    }
}

impl<T: Send> PartitionedWait for PartitionedReceive<T> {
    type Output = Status;

    fn finish(&mut self) -> impl Future<Output = Result<Status>> + Send {
        let site = Site::of(self);
        async move {
            Completion::from(self.completion()).await?;
            site.raise(self.outcome())
        }
    }
}

impl<T: Sync> PartitionedArrival<T> for PartitionedReceive<T> {
    fn partition<'a>(&'a self, index: usize) -> impl Future<Output = Result<&'a [T]>> + Send
    where
        T: 'a,
    {
        let site = Site::of(self);
        async move {
            Completion::from(self.arrival(index)).await?;
            site.raise(self.outcome_for(index))
        }
    }
}
