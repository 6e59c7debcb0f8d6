//! An operation that gives a value, before and after its caller has chosen how to wait for it.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{self, Poll, ready};

use super::engine::Engine;
use super::request::Request;
use super::status::Status;
use crate::error::Result;

/// An operation whose caller has yet to choose between [`wait`](Self::wait) and [`start`](Self::start). It may have
/// done what needs no waiting already.
#[must_use = "a procedure must be waited for or started"]
pub struct Procedure<F: Future>(Stage<F>);

enum Stage<F: Future> {
    Over(F::Output),
    Ahead(F),
}

impl<T, F: Future<Output = Result<T>>> Procedure<Pin<Box<F>>> {
    /// For an operation that is usually [`over`](Self::over) at once, and whose outcome should stay in registers.
    #[cold]
    #[inline(always)]
    pub(crate) fn boxed(body: F) -> Self {
        Self::new(Box::pin(body))
    }
}

impl<T, F: Future<Output = Result<T>>> Procedure<F> {
    /// Every buffer that `body` lends to a transfer must be `body`'s own.
    #[inline(always)]
    pub(crate) fn new(body: F) -> Self {
        Self(Stage::Ahead(body))
    }

    /// One that has needed no waiting.
    #[inline(always)]
    pub(crate) fn over(outcome: Result<T>) -> Self {
        Self(Stage::Over(outcome))
    }

    /// For use within another operation.
    #[inline]
    pub(crate) async fn body(self) -> Result<T> {
        match self.0 {
            Stage::Over(outcome) => outcome,
            Stage::Ahead(body) => body.await,
        }
    }

    /// The same operation, with `convert` applied to its value as its last step.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Procedure<impl Future<Output = Result<U>>> {
        match self.0 {
            Stage::Over(outcome) => Procedure::over(outcome.map(convert)),
            Stage::Ahead(body) => Procedure::new(async move { body.await.map(convert) }),
        }
    }

    /// Runs it on this thread, to its end.
    #[inline(always)]
    pub fn wait(self) -> Result<T> {
        match self.0 {
            Stage::Over(outcome) => outcome,
            Stage::Ahead(body) => Engine::running().block_on(body),
        }
    }

    /// Its outcome, if it has needed no waiting.
    #[inline]
    pub fn try_outcome(self) -> Result<Result<T>, Self> {
        match self.0 {
            Stage::Over(outcome) => Ok(outcome),
            ahead => Err(Self(ahead)),
        }
    }

    /// Starts it now, and leaves the rest to the engine.
    pub fn start(self) -> Pending<T>
    where
        F: Send + 'static,
        T: Send + 'static,
    {
        let value = Arc::new(Mutex::new(None));
        let slot = Arc::clone(&value);
        let request = Engine::running().spawn(async move {
            let value = self.body().await?;
            *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
            Ok(Status::EMPTY)
        });
        Pending { request, value, stop_on_drop: false }
    }
}

/// A [`Procedure`] that has started, as a future for any executor.
///
/// If it is dropped, the engine finishes the procedure and drops its value.
#[derive(Debug)]
#[must_use = "the outcome is lost unless this is awaited"]
pub struct Pending<T> {
    request: Request,
    value: Arc<Mutex<Option<T>>>,
    stop_on_drop: bool,
}

impl<T> Pending<T> {
    /// Makes a drop stop the procedure where it is, which suits those in which no peer takes part.
    pub fn stop_on_drop(mut self) -> Self {
        self.stop_on_drop = true;
        self
    }

    /// The request, and what gives the value once that has succeeded.
    pub fn into_parts(mut self) -> (Request, impl FnOnce() -> T) {
        (std::mem::take(&mut self.request), move || self.take())
    }

    fn take(&self) -> T {
        let value = self.value.lock().unwrap_or_else(PoisonError::into_inner).take();
        value.expect("a future is not polled after it has completed")
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<T>> {
        let outcome = ready!(Pin::new(&mut self.request).poll(context));
        Poll::Ready(outcome.map(|_| self.take()))
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if !self.stop_on_drop {
            std::mem::take(&mut self.request).detach(Box::new(()));
        }
    }
}
