//! An operation that gives a value, before and after its caller has chosen how to wait for it.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use super::engine::Engine;
use super::request::Request;
use super::status::Status;
use crate::error::Result;
use crate::mutex::lock;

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
    #[track_caller]
    pub fn wait(self) -> Result<T> {
        match self.0 {
            Stage::Over(outcome) => outcome,
            Stage::Ahead(body) => Engine::running().block_on(body),
        }
    }

    /// Its outcome, if it has needed no waiting.
    #[inline(always)]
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
            *lock(&slot) = Some(value);
            Ok(Status::EMPTY)
        });
        Pending { request, value, stop_on_drop: false }
    }
}

/// A [`Procedure`] that has started. To await it, [advance](Request::advance) its request, and then [`wait`](Self::wait).
///
/// If it is dropped, the engine finishes the procedure and drops its value.
#[derive(Debug)]
#[must_use = "the outcome is lost unless this is waited for"]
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

    /// Waits for the value.
    #[track_caller]
    pub fn wait(mut self) -> Result<T> {
        self.request.wait().map(|_| self.take())
    }

    /// Waits within another operation, and leaves the value to [`wait`](Self::wait) if there is one.
    pub(super) async fn end(&mut self) -> Result<()> {
        poll_fn(|context| self.request.poll_in_task(context)).await.map(drop)
    }

    fn take(&self) -> T {
        let value = lock(&self.value).take();
        value.expect("a procedure that has succeeded has left its value")
    }
}

impl<T> AsRef<Request> for Pending<T> {
    #[inline]
    fn as_ref(&self) -> &Request {
        &self.request
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if !self.stop_on_drop {
            std::mem::take(&mut self.request).detach(Box::new(()));
        }
    }
}
