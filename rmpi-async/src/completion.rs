//! The one future of operations that have started.

use std::convert::identity;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use rmpi_core::message::{Landing, Pending, Procedure, Readiness, Reception, Request};
use rmpi_safe::error::{Error, Result};
use rmpi_safe::request::OwnedRequest;
use tokio::task::{coop, yield_now};

/// The outcome of an operation that has started, and that goes on whether or not this is polled. The call that made
/// it says what dropping it does.
///
/// A transfer that was over at once allocates nothing. Awaiting it still counts against the task's budget, so a
/// loop of such lets other tasks run.
///
/// Any [`OwnedRequest`] converts into one, which adds that cooperation and the progress in the background:
///
/// ```
/// use rmpi_async::prelude::*;
///
/// #[rmpi_async::main(ranks = 2)]
/// async fn main(world: AsyncComm) -> Result<()> {
///     let other = 1 - world.rank();
///     let request = world.blocking().start_exchange_in_place(Route::new(other, other), [world.rank()])?;
///     assert_eq!(Completion::from(request).await?.0, [other]);
///     Ok(())
/// }
/// ```
///
/// # Cancel safety
/// Awaiting `&mut completion` loses nothing if it is interrupted.
#[must_use = "the operation has started, but only awaiting this tells how it ends"]
pub struct Completion<T, E = Error>(Stage<Result<T, E>>);

enum Stage<T> {
    /// Empty once it has been polled.
    Over(Option<T>),
    Running(Box<dyn Running<T>>),
}

/// An operation that gives a value.
pub(crate) trait Underway: AsRef<Request> + Send + 'static {
    type Value;

    /// It is called when the request is complete, and so does not wait.
    fn take(self) -> Result<Self::Value>;
}

impl<T: Send + 'static> Underway for Pending<T> {
    type Value = T;

    fn take(self) -> Result<T> {
        self.wait()
    }
}

impl<T: Send> Underway for OwnedRequest<T> {
    type Value = T;

    #[inline]
    fn take(self) -> Result<T> {
        self.wait()
    }
}

impl<L: Landing> Underway for Reception<L> {
    type Value = L::Output;

    #[inline]
    fn take(self) -> Result<L::Output> {
        self.wait()
    }
}

/// An operation, and the way from its outcome to a `T`.
trait Running<T>: Send {
    fn request(&self) -> &Request;
    fn conclude(self: Box<Self>) -> T;
}

impl<T, O: Underway, F: FnOnce(Result<O::Value>) -> T + Send> Running<T> for (O, F) {
    fn request(&self) -> &Request {
        self.0.as_ref()
    }

    fn conclude(self: Box<Self>) -> T {
        let (operation, conclude) = *self;
        conclude(operation.take())
    }
}

/// The same outcome, with an error located at the line of the user's call.
#[inline(always)]
#[track_caller]
pub(crate) fn located<T>(outcome: Result<T>) -> Result<T> {
    // A closure would be the caller.
    match outcome {
        Ok(value) => Ok(value),
        Err(error) => Err(error.at_caller()),
    }
}

/// The same future, with an error located at the line of the user's call.
#[inline(always)]
#[track_caller]
pub(crate) fn locating<T>(future: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
    let location = Location::caller();
    async move { future.await.map_err(|error| error.at(location)) }
}

impl<T, E> Unpin for Completion<T, E> {}

impl<T, E> Completion<T, E> {
    #[inline(always)]
    pub(crate) fn ready(outcome: Result<T, E>) -> Self {
        Self(Stage::Over(Some(outcome)))
    }

    /// Gives what `conclude` makes of the operation's outcome, which it takes only in the poll that returns it.
    #[inline]
    #[track_caller]
    pub(crate) fn concluding<O: Underway>(
        operation: O,
        conclude: impl FnOnce(Result<O::Value>) -> Result<T, E> + Send + 'static,
    ) -> Self {
        operation.as_ref().drive_in_background();
        let location = Location::caller();
        let conclude = move |outcome: Result<O::Value>| conclude(outcome.map_err(|error| error.at(location)));
        Self(Stage::Running(Box::new((operation, conclude))))
    }
}

impl<T> Completion<T> {
    /// Like [`concluding`](Self::concluding), for an operation that may have failed to start.
    #[inline]
    #[track_caller]
    pub(crate) fn of<O: Underway>(
        started: Result<O>,
        conclude: impl FnOnce(Result<O::Value>) -> Result<T> + Send + 'static,
    ) -> Self {
        match located(started) {
            Ok(operation) => Self::concluding(operation, conclude),
            Err(error) => Self::ready(Err(error)),
        }
    }
}

impl<T: Send + 'static> Completion<T> {
    #[inline]
    #[track_caller]
    pub(crate) fn running(operation: impl Underway<Value = T>) -> Self {
        Self::concluding(operation, identity)
    }

    /// Starts a procedure that the engine finishes if this is dropped.
    #[track_caller]
    pub(crate) fn finishing(procedure: Procedure<impl Future<Output = Result<T>> + Send + 'static>) -> Self {
        Self::start(procedure, identity)
    }

    /// Starts a procedure that stops if this is dropped.
    #[track_caller]
    pub(crate) fn stopping(procedure: Procedure<impl Future<Output = Result<T>> + Send + 'static>) -> Self {
        Self::start(procedure, Pending::stop_on_drop)
    }

    #[track_caller]
    fn start(
        procedure: Procedure<impl Future<Output = Result<T>> + Send + 'static>,
        prepare: fn(Pending<T>) -> Pending<T>,
    ) -> Self {
        match procedure.try_outcome() {
            Ok(outcome) => Self::ready(located(outcome)),
            Err(rest) => Self::running(prepare(rest.start())),
        }
    }
}

/// Dropping it does what dropping the request does.
impl<T: Send> From<OwnedRequest<T>> for Completion<T> {
    #[inline]
    #[track_caller]
    fn from(request: OwnedRequest<T>) -> Self {
        if request.as_ref().is_complete() { Self::ready(request.wait()) } else { Self::running(request) }
    }
}

/// A request that has failed to start gives its error when it is awaited.
impl<T: Send> From<Result<OwnedRequest<T>>> for Completion<T> {
    #[inline]
    #[track_caller]
    fn from(started: Result<OwnedRequest<T>>) -> Self {
        match started {
            Ok(request) => Self::from(request),
            Err(error) => Self::ready(Err(error)),
        }
    }
}

fn poll_request(request: &Request, context: &mut Context<'_>) -> Poll<()> {
    match request.advance(context.waker()) {
        Readiness::Complete => return Poll::Ready(()),
        // A task that wakes itself is polled many times before timers and sockets get their turn. This wakes it after.
        Readiness::Busy => drop(pin!(yield_now()).poll(context)),
        Readiness::Parked => {}
    }
    Poll::Pending
}

impl<T, E> Future for Completion<T, E> {
    type Output = Result<T, E>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T, E>> {
        let budget = ready!(coop::poll_proceed(context));
        let outcome = match &mut self.0 {
            Stage::Over(outcome) => outcome.take().expect("a future is not polled after it has completed"),
            Stage::Running(running) => {
                ready!(poll_request(running.request(), context));
                let Stage::Running(running) = mem::replace(&mut self.0, Stage::Over(None)) else {
                    unreachable!()
                };
                running.conclude()
            }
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
