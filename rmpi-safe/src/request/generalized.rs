//! Requests for operations that the program carries out itself.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rmpi_core::error;
use rmpi_core::message::{self, Trigger};

use super::OwnedRequest;
use crate::error::{AtCaller, Result};

/// What a generalized request shares with its [`Completer`].
pub(super) struct Meeting<T> {
    outcome: Mutex<Option<Result<T>>>,
    is_complete: AtomicBool,
    on_cancel: Box<dyn Fn(bool) + Send + Sync>,
}

impl<T> Meeting<T> {
    #[cold]
    pub(super) fn take(&self) -> Result<T> {
        let outcome = self.outcome.lock().unwrap_or_else(PoisonError::into_inner).take();
        outcome.unwrap_or_else(|| {
            Err(error!(Request, "the request's completer was dropped without completing it"))
        })
    }

    pub(super) fn cancel(&self) {
        (self.on_cancel)(self.is_complete.load(Ordering::Acquire));
    }
}

impl<T: Send> OwnedRequest<T> {
    /// A request for an operation of the program's own, which can be waited for together with MPI's.
    ///
    /// It gives what its [`Completer`] is given. Each [`cancel`](Self::cancel) runs `on_cancel`, which learns whether
    /// that has happened yet. `on_cancel` and an outcome that nobody has taken are dropped when both halves are gone.
    ///
    /// ```
    /// use rmpi_safe::prelude::*;
    ///
    /// # rmpi_safe::launch(1, |world| -> Result<()> {
    /// let (request, completer) = OwnedRequest::generalized(|_is_complete| ())?;
    /// std::thread::spawn(|| completer.complete(Ok((1..=100).sum::<u32>())));
    /// assert_eq!(request.wait()?, 5050);
    /// # Ok(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    /// `Other` unless the world or a session is in use.
    #[track_caller]
    #[doc(alias = "MPI_Grequest_start")]
    pub fn generalized(on_cancel: impl Fn(bool) + Send + Sync + 'static) -> Result<(Self, Completer<T>)> {
        let (request, trigger) = message::Request::generalized().at_caller()?;
        let on_cancel = Box::new(on_cancel);
        let meeting = Arc::new(Meeting { outcome: Mutex::new(None), is_complete: false.into(), on_cancel });
        Ok((Self::meeting(request, Arc::clone(&meeting)), Completer { meeting, _trigger: trigger }))
    }
}

/// The right to complete a [generalized](OwnedRequest::generalized) request. If it is dropped instead, the request
/// fails with `Request`.
#[must_use = "dropping it fails the request"]
pub struct Completer<T> {
    meeting: Arc<Meeting<T>>,
    _trigger: Trigger,
}

impl<T> Completer<T> {
    /// Gives the request its outcome, and wakes whoever waits for that.
    #[doc(alias = "MPI_Grequest_complete")]
    pub fn complete(self, outcome: Result<T>) {
        *self.meeting.outcome.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
    }
}

impl<T> Drop for Completer<T> {
    fn drop(&mut self) {
        // Pairs with the acquire in `cancel`, so that `on_cancel` sees what the operation has done.
        self.meeting.is_complete.store(true, Ordering::Release);
    }
}

impl<T> fmt::Debug for Completer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completer").finish_non_exhaustive()
    }
}
