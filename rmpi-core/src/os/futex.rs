//! Sleeping on a word that several processes share.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::thread::futex::{self, Flags};

/// Sleeps while `word` holds `expected`. May return early, so callers check their condition again.
pub(crate) fn wait(word: &AtomicU32, expected: u32) {
    // The call fails only if the word has changed or a signal arrived, and both are early returns.
    let _ = futex::wait(word, Flags::empty(), expected, None);
}

/// Like [`wait`], for no longer than `limit`.
pub(crate) fn wait_for(word: &AtomicU32, expected: u32, limit: Duration) {
    let _ = futex::wait(word, Flags::empty(), expected, limit.try_into().ok().as_ref());
}

/// Wakes every thread that sleeps on `word`.
pub(crate) fn wake_all(word: &AtomicU32) {
    futex::wake(word, Flags::empty(), i32::MAX as u32).expect("a reference is a valid futex address");
}
