//! Locking whether or not an earlier holder has panicked.
//!
//! A program may catch a panic and go on, so that must not make every later call fail.

use std::sync::{Mutex, MutexGuard, PoisonError};

#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
