//! The request that owns its buffers.
//!
//! Invariant **Untouched**: the state that an operation uses is neither reached nor freed until the core's
//! request has reported completion or been dropped, or the engine lets go of it.
#![expect(unsafe_code)]

use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, mem};

use rmpi_core::{error, message};

use super::generalized::Meeting;
use super::stationary::Stationary;
use crate::error::{AtCaller, Error, On, Origin, Result, Source};

/// What becomes of an operation whose request is dropped before it is complete.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDrop {
    /// The engine finishes it, because other ranks count on it.
    Finish,
    /// It stops, as a receive does.
    Stop,
}

impl OnDrop {
    /// Gives up a request, and the state that its operation uses.
    pub(super) fn apply(self, request: message::Request, state: impl Send + 'static) {
        match self {
            Self::Finish if !request.is_complete() => request.detach(Box::new(state)),
            // That keeps its error.
            Self::Finish => request.detach(Box::new(())),
            Self::Stop => drop(request),
        }
    }
}

/// An operation's state, and the way from that to its result.
trait Conclude<T>: Send {
    fn conclude(self: Box<Self>, outcome: Result<message::Status>) -> Result<T>;
}

impl<T, S: Send, F> Conclude<T> for (S, F, Origin)
where
    F: FnOnce(S, Result<message::Status>) -> Result<T> + Send,
{
    fn conclude(self: Box<Self>, outcome: Result<message::Status>) -> Result<T> {
        let (state, conclude, origin) = *self;
        conclude(state, outcome).on(&origin)
    }
}

enum Stage<T> {
    Running(Stationary<dyn Conclude<T>>, OnDrop),
    Ready(Result<T>),
    Generalized(Arc<Meeting<T>>),
    Reported,
}

/// An operation that has started and owns its buffers. It gives a `T`, which is usually one of them.
///
/// It borrows nothing, so it can be kept in a struct or moved to another thread. It is also a future, for any
/// executor. Dropping it never waits for a peer's program: a receive is cancelled, unless its message is crossing the
/// network, and anything else is finished in the background.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(1, |world| -> Result<()> {
/// let receive = world.start_receive_into(0, ANY_TAG, vec![0.0; 3])?;
/// let send = world.start_send(0, 7, vec![1.0, 2.0, 3.0])?;
/// let (received, status) = receive.wait()?;
/// assert_eq!((received, status.tag()), (send.wait()?, 7));
/// # Ok(()) }).unwrap();
/// ```
///
/// # Cancel safety
/// Awaiting `&mut request` loses nothing if it is interrupted. A receive that is dropped after a message has
/// matched it loses that message.
#[must_use = "only the request can report the outcome"]
#[doc(alias("MPI_Request", "MPI_Request_free"))]
pub struct OwnedRequest<T: 'static> {
    request: message::Request,
    stage: Stage<T>,
}

// SAFETY: a shared reference reaches only the core's request, and a meeting, which is `Sync`.
unsafe impl<T: Send> Sync for OwnedRequest<T> {}
impl<T> Unpin for OwnedRequest<T> {}

impl<T> OwnedRequest<T> {
    /// The request of an operation that is over. It allocates nothing.
    #[inline]
    pub fn ready(outcome: Result<T>) -> Self {
        Self { request: message::Request::COMPLETE, stage: Stage::Ready(outcome) }
    }

    /// Moves `state` to the heap and runs `start`, whose operation may use it for as long as the core's request
    /// demands (Untouched). `conclude` gets it back with the outcome, at once if `start` fails. Errors are meant
    /// for the handler of `source`.
    #[doc(hidden)]
    #[inline]
    pub fn start<S: Send + 'static>(
        source: &impl Source,
        state: S,
        on_drop: OnDrop,
        start: impl FnOnce(&mut S) -> Result<message::Request>,
        conclude: impl FnOnce(S, Result<message::Status>) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let mut held = Stationary::new(Box::new((state, conclude, source.origin())));
        match start(&mut held.get_mut().0) {
            Ok(request) => {
                // SAFETY: the closure only coerces.
                let held = unsafe { held.unsize(|held| held as NonNull<dyn Conclude<T>>) };
                Ok(Self { request, stage: Stage::Running(held, on_drop) })
            }
            Err(error) => held.into_box().conclude(Err(error)).map(|value| Self::ready(Ok(value))),
        }
    }

    /// The request of a procedure in which other ranks take part.
    pub(crate) fn of(source: &impl Source, pending: message::Pending<T>) -> Result<Self>
    where
        T: Send,
    {
        let (request, value) = pending.into_parts();
        Self::start(source, value, OnDrop::Finish, |_| Ok(request), |value, outcome| outcome.map(|_| value()))
    }

    /// The request of an operation that the program completes.
    pub(super) fn meeting(request: message::Request, meeting: Arc<Meeting<T>>) -> Self {
        Self { request, stage: Stage::Generalized(meeting) }
    }

    #[inline(always)]
    fn report(&mut self, outcome: Result<message::Status>) -> Result<T> {
        Self::conclude(mem::replace(&mut self.stage, Stage::Reported), outcome)
    }

    #[inline(always)]
    fn conclude(stage: Stage<T>, outcome: Result<message::Status>) -> Result<T> {
        match stage {
            Stage::Running(held, _) => held.into_box().conclude(outcome),
            Stage::Ready(result) => result,
            Stage::Generalized(meeting) => meeting.take(),
            Stage::Reported => Err(error!(Request, "this request has already reported its outcome")),
        }
    }

    /// Waits for the operation.
    ///
    /// # Errors
    /// The operation's own; `ProcAborted` if it waits for a rank that has finalized; `Request` if a test has
    /// taken the outcome.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Wait")]
    pub fn wait(self) -> Result<T> {
        self.outcome().at_caller()
    }

    /// Like [`wait`](Self::wait), but leaves it to the caller to raise an error.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn outcome(mut self) -> Result<T> {
        // It is taken apart so that it stays in registers, which a call of its destructor would prevent.
        let (stage, mut request) =
            (mem::replace(&mut self.stage, Stage::Reported), mem::take(&mut self.request));
        mem::forget(self);
        let outcome = request.wait();
        Self::conclude(stage, outcome)
    }

    /// Takes the outcome if the operation is complete. Fails like [`wait`](Self::wait).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Test")]
    pub fn test(&mut self) -> Option<Result<T>> {
        let outcome = self.request.test()?;
        Some(self.report(outcome).at_caller())
    }

    /// Whether the operation is complete. It drives progress, as a test does, and leaves the outcome in place.
    #[inline]
    #[doc(alias = "MPI_Request_get_status")]
    pub fn is_complete(&self) -> bool {
        self.request.is_complete_after_pass()
    }

    /// Asks that a send or receive not take place. Its outcome tells whether it did. Other operations go on.
    #[doc(alias = "MPI_Cancel")]
    pub fn cancel(&self) {
        match &self.stage {
            Stage::Generalized(meeting) => meeting.cancel(),
            _ => self.request.cancel(),
        }
    }
}

impl OwnedRequest<()> {
    /// The request of a procedure that only waits for something, and cannot fail.
    pub(crate) fn watching(pending: message::Pending<()>) -> Self {
        let started =
            Self::start(&Origin::NONE, (), OnDrop::Stop, |()| Ok(pending.into_parts().0), |(), _| Ok(()));
        started.expect("it has started")
    }
}

impl<T> Future for OwnedRequest<T> {
    type Output = Result<T>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.request).poll(context).map(|outcome| self.report(outcome).map_err(Error::raise))
    }
}

#[doc(hidden)]
impl<T> AsRef<message::Request> for OwnedRequest<T> {
    #[inline]
    fn as_ref(&self) -> &message::Request {
        &self.request
    }
}

impl<T> Drop for OwnedRequest<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Stage::Running(..) = self.stage
            && let Stage::Running(held, on_drop) = mem::replace(&mut self.stage, Stage::Reported)
        {
            on_drop.apply(mem::take(&mut self.request), held);
        }
    }
}

impl<T> fmt::Debug for OwnedRequest<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedRequest").field("complete", &self.request.is_complete()).finish_non_exhaustive()
    }
}
