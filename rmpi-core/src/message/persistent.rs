//! The life cycle of a request that is started again and again.

use super::request::Request;
use super::status::Status;
use crate::ensure;
use crate::error::Result;

/// A request that is *active* from each start until its outcome has been taken, and then can start again.
///
/// Its holder keeps the arguments, checked once with [`Context::check_send`](super::Context::check_send) or the
/// like. Dropping it drops the running [`Request`].
#[derive(Debug, Default)]
pub struct Persistent(Option<Request>);

impl Persistent {
    /// Runs `start`, which starts the operation.
    ///
    /// # Errors
    /// `Request` if it is active, and those of `start`.
    #[inline]
    #[doc(alias = "MPI_Start")]
    pub fn start(&mut self, start: impl FnOnce() -> Result<Request>) -> Result<()> {
        self.check_inactive("start")?;
        self.0 = Some(start()?);
        Ok(())
    }

    /// Fails with `Request`, saying that one cannot do `action` to it, if it is active.
    #[inline]
    pub fn check_inactive(&self, action: &str) -> Result<()> {
        ensure!(
            self.0.is_none(),
            Request,
            "cannot {action} a persistent request that is active: wait for it first"
        );
        Ok(())
    }

    /// The running request, if it is active.
    #[inline]
    pub fn active(&self) -> Option<&Request> {
        self.0.as_ref()
    }

    /// Makes it inactive, and hands over the running request.
    #[inline]
    pub fn take(&mut self) -> Request {
        self.0.take().unwrap_or_default()
    }

    /// As [`Request::wait`]. An inactive one reports [`Status::EMPTY`] at once.
    #[inline]
    #[track_caller]
    pub fn wait(&mut self) -> Result<Status> {
        self.take().wait()
    }

    /// As [`Request::test`]. An inactive one reports [`Status::EMPTY`] at once.
    #[inline]
    pub fn test(&mut self) -> Option<Result<Status>> {
        let outcome = self.0.get_or_insert_default().test()?;
        self.0 = None;
        Some(outcome)
    }
}
