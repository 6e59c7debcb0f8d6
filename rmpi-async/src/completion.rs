//! The one future of operations that have started.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rmpi_core::message::Procedure;
use rmpi_safe::error::{Error, Result};
use rmpi_safe::request::OwnedRequest;
use tokio::task::coop;

/// The outcome of an operation that has started. The call that made it says what dropping it does.
///
/// An operation that was over at once allocates nothing. Awaiting it still counts against the task's budget, so a
/// loop of such lets other tasks run.
///
/// # Cancel safety
/// Awaiting `&mut completion` loses nothing if it is interrupted.
#[must_use = "the operation has started, but only awaiting this tells how it ends"]
pub struct Completion<T, E = Error>(Stage<Result<T, E>>);

enum Stage<T> {
    /// Empty once it has been polled.
    Over(Option<T>),
    Running(Pin<Box<dyn Future<Output = T> + Send + Sync>>),
}

impl<T, E> Unpin for Completion<T, E> {}

impl<T, E> Completion<T, E> {
    #[inline(always)]
    pub(crate) fn ready(outcome: Result<T, E>) -> Self {
        Self(Stage::Over(Some(outcome)))
    }

    /// `outcome` only reports on an operation that goes on without it.
    pub(crate) fn running(outcome: impl Future<Output = Result<T, E>> + Send + Sync + 'static) -> Self {
        Self(Stage::Running(Box::pin(outcome)))
    }
}

impl<T: Send + 'static> Completion<T> {
    /// Starts a procedure that the engine finishes if this is dropped.
    pub(crate) fn finishing(procedure: Procedure<impl Future<Output = Result<T>> + Send + 'static>) -> Self {
        procedure.try_outcome().map_or_else(|rest| Self::running(rest.start()), Self::ready)
    }

    /// Starts a procedure that stops if this is dropped.
    pub(crate) fn stopping(procedure: Procedure<impl Future<Output = Result<T>> + Send + 'static>) -> Self {
        procedure.try_outcome().map_or_else(|rest| Self::running(rest.start().stop_on_drop()), Self::ready)
    }
}

impl<T: Send> From<OwnedRequest<T>> for Completion<T> {
    fn from(request: OwnedRequest<T>) -> Self {
        Self::running(request)
    }
}

impl<T: Send> From<Result<OwnedRequest<T>>> for Completion<T> {
    fn from(started: Result<OwnedRequest<T>>) -> Self {
        started.map_or_else(|error| Self::ready(Err(error)), Self::from)
    }
}

impl<T, E> Future for Completion<T, E> {
    type Output = Result<T, E>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T, E>> {
        let budget = ready!(coop::poll_proceed(context));
        let outcome = match &mut self.0 {
            Stage::Over(outcome) => outcome.take().expect("a future is not polled after it has completed"),
            Stage::Running(running) => ready!(running.as_mut().poll(context)),
        };
        budget.made_progress();
        Poll::Ready(outcome)
    }
}

impl<T, E> fmt::Debug for Completion<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").finish_non_exhaustive()
    }
}
