//! The request that is set up once and started many times.
//!
//! The buffers are lent to the operation while the core's `Persistent` is active, and to the user otherwise.

use std::fmt;

use rmpi_core::message::{self, Persistent};

use super::owned::OnDrop;
use super::stationary::Stationary;
use crate::error::{AtCaller, On, Origin, Result, Source};
use crate::point_to_point::Status;

type Starter<B> = Box<dyn FnMut(&mut B) -> Result<message::Request> + Send>;

const PRESENT: &str = "a request has its buffer until it is consumed";

/// An operation that can run many times on the buffer `B`, which it owns.
///
/// It is *active* from [`start`](Self::start) until a wait or test reports the outcome. In between runs the buffer
/// can be read, written and resized. Dropping an active request does what dropping an
/// [`OwnedRequest`](super::OwnedRequest) does.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(1, |world| -> Result<()> {
/// let mut pair = [world.persistent_receive(0, 0, 0)?, world.persistent_send(SendMode::Standard, 0, 0, 0)?];
/// for step in 0..3 {
///     *pair[1].buffer_mut()? = step;
///     pair.start_all()?;
///     pair.wait_all()?;
///     assert_eq!(*pair[0].buffer()?, step);
/// }
/// # Ok(()) }).unwrap();
/// ```
#[must_use = "a persistent request does nothing until it is started"]
pub struct PersistentRequest<B: Send + 'static> {
    run: Persistent,
    /// The starter may own more that the operation uses, so the two stay together.
    parts: Option<(Stationary<B>, Starter<B>)>,
    on_drop: OnDrop,
    origin: Origin,
}

impl<B: Send + 'static> PersistentRequest<B> {
    /// Each start runs `start`, whose operation may use the buffer for as long as the core's request demands.
    #[doc(hidden)]
    pub fn new(
        source: &impl Source,
        buffer: B,
        on_drop: OnDrop,
        start: impl FnMut(&mut B) -> Result<message::Request> + Send + 'static,
    ) -> Self {
        let parts = Some((Stationary::new(Box::new(buffer)), Box::new(start) as Starter<B>));
        Self { run: Persistent::default(), parts, on_drop, origin: source.origin() }
    }

    /// Starts the operation. It is collective if the operation is.
    ///
    /// # Errors
    /// `Request` if it is active, and those of starting the operation.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Start")]
    pub fn start(&mut self) -> Result<()> {
        let (buffer, start) = self.parts.as_mut().expect(PRESENT);
        self.run.start(|| start(buffer.get_mut())).on(&self.origin).at_caller()
    }

    /// Waits for the operation. An inactive request gives an empty status at once.
    ///
    /// # Errors
    /// The operation's own, after which it can be started again.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Wait")]
    pub fn wait(&mut self) -> Result<Status> {
        self.run.wait().map(Status).on(&self.origin).at_caller()
    }

    /// What [`wait`](Self::wait) gives, if that needs no waiting.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Test")]
    pub fn test(&mut self) -> Option<Result<Status>> {
        Some(self.run.test()?.map(Status).on(&self.origin).at_caller())
    }

    /// Whether [`wait`](Self::wait) would return at once. It drives progress, and leaves the outcome in place.
    #[doc(alias = "MPI_Request_get_status")]
    pub fn is_complete(&self) -> bool {
        self.run.active().is_none_or(message::Request::is_complete_after_pass)
    }

    /// Asks that this run of a send or receive not take place. See [`Status::is_cancelled`].
    #[doc(alias = "MPI_Cancel")]
    pub fn cancel(&self) {
        if let Some(request) = self.run.active() {
            request.cancel();
        }
    }

    /// Whether it has been started and its outcome has not been taken.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.run.active().is_some()
    }

    /// The buffer.
    ///
    /// # Errors
    /// `Request` if the request is active.
    #[inline]
    #[track_caller]
    pub fn buffer(&self) -> Result<&B> {
        self.run.check_inactive("read the buffer of").on(&self.origin).at_caller()?;
        Ok(self.parts.as_ref().expect(PRESENT).0.get())
    }

    /// The buffer, to be changed. Fails like [`buffer`](Self::buffer).
    #[inline]
    #[track_caller]
    pub fn buffer_mut(&mut self) -> Result<&mut B> {
        self.run.check_inactive("change the buffer of").on(&self.origin).at_caller()?;
        Ok(self.parts.as_mut().expect(PRESENT).0.get_mut())
    }

    /// Waits for the operation if it is active, and gives the buffer back. Fails like [`wait`](Self::wait).
    #[track_caller]
    #[doc(alias = "MPI_Request_free")]
    pub fn into_buffer(mut self) -> Result<B> {
        self.wait()?;
        Ok(*self.parts.take().expect(PRESENT).0.into_box())
    }
}

impl<B: Send + 'static> Drop for PersistentRequest<B> {
    fn drop(&mut self) {
        self.on_drop.apply(self.run.take(), self.parts.take());
    }
}

impl<B: Send + 'static> fmt::Debug for PersistentRequest<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PersistentRequest").field("active", &self.is_active()).finish_non_exhaustive()
    }
}

/// Starting and completing a slice of [`PersistentRequest`]s. Requests are reported with their indices, and
/// inactive ones are passed over.
pub trait PersistentRequests {
    /// Starts each in turn, and stops at the first error.
    #[track_caller]
    #[doc(alias = "MPI_Startall")]
    fn start_all(&mut self) -> Result<()>;

    /// Waits for all, and gives a status for each.
    ///
    /// # Errors
    /// The first in the slice. The requests after it stay active.
    #[track_caller]
    #[doc(alias = "MPI_Waitall")]
    fn wait_all(&mut self) -> Result<Vec<Status>>;

    /// Waits for one. `None` if none is active.
    #[track_caller]
    #[doc(alias = "MPI_Waitany")]
    fn wait_any(&mut self) -> Option<(usize, Result<Status>)>;

    /// Waits for one, and reports all that are complete by then.
    #[track_caller]
    #[doc(alias = "MPI_Waitsome")]
    fn wait_some(&mut self) -> Vec<(usize, Result<Status>)>;

    /// What [`wait_all`](Self::wait_all) gives, if all are complete.
    #[track_caller]
    #[doc(alias = "MPI_Testall")]
    fn test_all(&mut self) -> Option<Result<Vec<Status>>>;

    /// One that is complete, if there is one.
    #[track_caller]
    #[doc(alias = "MPI_Testany")]
    fn test_any(&mut self) -> Option<(usize, Result<Status>)>;

    /// Those that are complete.
    #[track_caller]
    #[doc(alias = "MPI_Testsome")]
    fn test_some(&mut self) -> Vec<(usize, Result<Status>)>;
}

fn active<B: Send>(requests: &[PersistentRequest<B>]) -> impl Iterator<Item = (usize, &message::Request)> {
    requests.iter().enumerate().filter_map(|(index, request)| Some((index, request.run.active()?)))
}

/// A loop keeps the user's line in errors, which a closure would not.
#[track_caller]
fn report<B: Send>(
    requests: &mut [PersistentRequest<B>],
    indices: Vec<usize>,
) -> Vec<(usize, Result<Status>)> {
    let mut reports = Vec::with_capacity(indices.len());
    for index in indices {
        reports.push((index, requests[index].wait()));
    }
    reports
}

impl<B: Send + 'static> PersistentRequests for [PersistentRequest<B>] {
    fn start_all(&mut self) -> Result<()> {
        for request in self {
            request.start()?;
        }
        Ok(())
    }

    fn wait_all(&mut self) -> Result<Vec<Status>> {
        let mut statuses = Vec::with_capacity(self.len());
        for request in self {
            statuses.push(request.wait()?);
        }
        Ok(statuses)
    }

    fn wait_any(&mut self) -> Option<(usize, Result<Status>)> {
        let index = message::Request::wait_any(|| active(self))?;
        Some((index, self[index].wait()))
    }

    fn wait_some(&mut self) -> Vec<(usize, Result<Status>)> {
        report(self, message::Request::wait_some(|| active(self)))
    }

    fn test_all(&mut self) -> Option<Result<Vec<Status>>> {
        if message::Request::test_all(active(self).map(|(_, request)| request)) {
            Some(self.wait_all())
        } else {
            None
        }
    }

    fn test_any(&mut self) -> Option<(usize, Result<Status>)> {
        let index = message::Request::test_any(active(self))?;
        Some((index, self[index].wait()))
    }

    fn test_some(&mut self) -> Vec<(usize, Result<Status>)> {
        report(self, message::Request::test_some(active(self)))
    }
}
