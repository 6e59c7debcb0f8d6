//! The one future of operations that have started.

use std::convert::identity;
use std::mem::ManuallyDrop;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use rmpi_core::error::Site;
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
pub struct Completion<T, E = Error> {
    // At most one is present. The compiler would copy an enum through memory, which takes as long as a short transfer.
    result: Outcome<T, E>,
    running: Seldom<Outstanding<T, E>>,
}

struct Outcome<T, E> {
    value: Option<T>,
    error: Seldom<E>,
}

/// An `Option` that is mostly empty, and whose destructor is then no call.
struct Seldom<T>(ManuallyDrop<Option<T>>);

impl<T> Seldom<T> {
    #[inline(always)]
    fn new(value: Option<T>) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Drop for Seldom<T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn discard<T>(_value: T) {}
        if let Some(value) = self.0.take() {
            discard(value);
        }
    }
}

/// An operation that is driven in the background until its outcome is taken.
pub(crate) struct Outstanding<T, E>(Box<dyn Running<T, E>>);

/// An operation that gives a value.
pub(crate) trait Underway: AsRef<Request> + Send + 'static {
    type Value;

    /// A short cut to the value, which each poll tries before it looks at the request.
    #[inline(always)]
    fn attempt(&mut self) -> Option<Result<Self::Value>> {
        None
    }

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

    #[inline(always)]
    fn take(self) -> Result<T> {
        self.outcome()
    }
}

impl<L: Landing> Underway for Reception<L> {
    type Value = L::Output;

    #[inline(always)]
    fn attempt(&mut self) -> Option<Result<L::Output>> {
        self.attempt()
    }

    #[inline(always)]
    fn take(self) -> Result<L::Output> {
        self.take()
    }
}

/// An operation, and the way from its outcome to a result.
trait Running<T, E>: Send {
    fn request(&self) -> &Request;
    fn site(&self) -> Site;
    /// Returns whether a short cut has given the result.
    fn attempt(&mut self, result: &mut Outcome<T, E>) -> bool;
    fn conclude(self: Box<Self>, result: &mut Outcome<T, E>);
}

struct Concluding<O, F> {
    operation: O,
    conclude: Option<F>,
    site: Site,
}

impl<T, E, O: Underway, F: FnOnce(Result<O::Value>) -> Result<T, E> + Send> Running<T, E>
    for Concluding<O, F>
{
    fn request(&self) -> &Request {
        self.operation.as_ref()
    }

    fn site(&self) -> Site {
        self.site
    }

    fn attempt(&mut self, result: &mut Outcome<T, E>) -> bool {
        let Some(outcome) = self.operation.attempt() else { return false };
        result.set(self.conclude.take(), self.site.raise(outcome));
        true
    }

    fn conclude(self: Box<Self>, result: &mut Outcome<T, E>) {
        let Self { operation, conclude, site } = *self;
        result.set(conclude, site.raise(operation.take()));
    }
}

impl<T, E> Outcome<T, E> {
    #[inline(always)]
    fn new(value: Option<T>, error: Option<E>) -> Self {
        Self { value, error: Seldom::new(error) }
    }

    #[inline(always)]
    fn set<V>(&mut self, conclude: Option<impl FnOnce(V) -> Result<T, E>>, outcome: V) {
        match conclude.expect("an operation has one outcome")(outcome) {
            Ok(value) => self.value = Some(value),
            Err(error) => *self.error.0 = Some(error),
        }
    }
}

impl<T, E> Unpin for Completion<T, E> {}

impl<T, E> Outstanding<T, E> {
    /// Gives what `conclude` makes of the operation's outcome, which it takes only in the poll that returns it.
    #[inline(always)]
    pub(crate) fn new<O: Underway>(
        site: Site,
        operation: O,
        conclude: impl FnOnce(Result<O::Value>) -> Result<T, E> + Send + 'static,
    ) -> Self {
        operation.as_ref().drive_in_background();
        Self(Box::new(Concluding { operation, conclude: Some(conclude), site }))
    }

    #[inline(always)]
    pub(crate) fn completion(self) -> Completion<T, E> {
        Completion { result: Outcome::new(None, None), running: Seldom::new(Some(self)) }
    }
}

impl<T, E> Completion<T, E> {
    #[inline(always)]
    pub(crate) fn ready(outcome: Result<T, E>) -> Self {
        match outcome {
            Ok(value) => Self { result: Outcome::new(Some(value), None), running: Seldom::new(None) },
            Err(error) => Self { result: Outcome::new(None, Some(error)), running: Seldom::new(None) },
        }
    }
}

impl<T> Completion<T> {
    /// Like [`Outstanding::new`], for an operation that may fail to start.
    #[inline(always)]
    pub(crate) fn of<O: Underway>(
        site: Site,
        start: impl FnOnce() -> Result<O>,
        conclude: impl FnOnce(Result<O::Value>) -> Result<T> + Send + 'static,
    ) -> Self {
        match site.raise(start()) {
            Ok(operation) => Outstanding::new(site, operation, conclude).completion(),
            Err(error) => Self::ready(Err(error)),
        }
    }
}

impl<T: Send + 'static> Completion<T> {
    #[inline(always)]
    pub(crate) fn running(site: Site, operation: impl Underway<Value = T>) -> Self {
        Outstanding::new(site, operation, identity).completion()
    }

    /// Starts a procedure that the engine finishes if this is dropped.
    pub(crate) fn finishing(
        site: Site,
        procedure: Procedure<impl Future<Output = Result<T>> + Send + 'static>,
    ) -> Self {
        Self::start(site, procedure, identity)
    }

    /// Starts a procedure that stops if this is dropped.
    pub(crate) fn stopping(
        site: Site,
        procedure: Procedure<impl Future<Output = Result<T>> + Send + 'static>,
    ) -> Self {
        Self::start(site, procedure, Pending::stop_on_drop)
    }

    fn start(
        site: Site,
        procedure: Procedure<impl Future<Output = Result<T>> + Send + 'static>,
        prepare: fn(Pending<T>) -> Pending<T>,
    ) -> Self {
        match procedure.try_outcome() {
            Ok(outcome) => Self::ready(site.raise(outcome)),
            Err(rest) => Self::running(site, prepare(rest.start())),
        }
    }
}

/// Dropping it does what dropping the request does.
impl<T: Send> From<OwnedRequest<T>> for Completion<T> {
    #[inline(always)]
    #[track_caller]
    fn from(request: OwnedRequest<T>) -> Self {
        if request.as_ref().is_complete() {
            Self::ready(request.wait())
        } else {
            Self::running(Site::here(), request)
        }
    }
}

/// A request that has failed to start gives its error when it is awaited.
impl<T: Send> From<Result<OwnedRequest<T>>> for Completion<T> {
    #[inline(always)]
    #[track_caller]
    fn from(started: Result<OwnedRequest<T>>) -> Self {
        match started {
            Ok(request) => Self::from(request),
            Err(error) => Self::ready(Err(error)),
        }
    }
}

impl<T, E> Completion<T, E> {
    /// Drives an operation that is running, and replaces it with its outcome.
    #[inline(never)]
    fn advance(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let Some(Outstanding(running)) = &mut *self.running.0 else { return Poll::Ready(()) };
        if running.attempt(&mut self.result) {
            *self.running.0 = None;
            return Poll::Ready(());
        }
        match running.request().advance(context.waker()) {
            Readiness::Complete => {}
            // A task that wakes itself is polled many times before timers and sockets get their turn. This wakes it
            // after they have.
            Readiness::Busy => {
                let _ = pin!(yield_now()).poll(context);
                return Poll::Pending;
            }
            Readiness::Parked => {
                running.request().note_origin(running.site().location());
                return Poll::Pending;
            }
        }
        if let Some(Outstanding(running)) = self.running.0.take() {
            running.conclude(&mut self.result);
        }
        Poll::Ready(())
    }
}

impl<T, E> Future for Completion<T, E> {
    type Output = Result<T, E>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T, E>> {
        let budget = ready!(coop::poll_proceed(context));
        if self.running.0.is_some() {
            ready!(self.advance(context));
        }
        budget.made_progress();
        // Its destructor has nothing left to do, but is a call.
        mem::forget(budget);
        match self.result.value.take() {
            Some(value) => Poll::Ready(Ok(value)),
            None => Poll::Ready(Err(self
                .result
                .error
                .0
                .take()
                .expect("a future is not polled after it has completed"))),
        }
    }
}

impl<T, E> fmt::Debug for Completion<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").finish_non_exhaustive()
    }
}
