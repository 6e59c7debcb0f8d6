//! The error of a call that was given a buffer.

use std::fmt;

use crate::error::Error;

/// An error, and the buffer that the failed call was given. `?` turns it into the [`Error`] alone.
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Returned<B> {
    /// What went wrong.
    pub error: Error,
    /// The buffer.
    pub buffer: B,
}

impl<B> Returned<B> {
    /// The buffer if the outcome is good, and both otherwise.
    #[inline(always)]
    #[doc(hidden)]
    pub fn unless(outcome: Result<(), Error>, buffer: B) -> Result<B, Self> {
        match outcome {
            Ok(()) => Ok(buffer),
            Err(error) => Err(Self { error, buffer }),
        }
    }
}

impl<B> From<Returned<B>> for Error {
    fn from(returned: Returned<B>) -> Self {
        returned.error
    }
}

impl<B> fmt::Debug for Returned<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}
