//! A readers-writer lock in one word, which never waits by itself.
//!
//! Anybody may take the lock when it is free, because handing it to a waiter that is not running would stall
//! everyone. A waiter that has lost too often *claims* the next turn, and others then hold back.

use super::primitive::{AtomicU64, Ordering};

const READER: u64 = 1;
const READERS: u64 = (1 << 30) - 1;
const WRITER: u64 = 1 << 30;
const CLAIMED: u64 = 1 << 31;
const WAITER: u64 = 1 << 32;

/// Whom a lock keeps out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// Only exclusive locks.
    #[doc(alias = "MPI_LOCK_SHARED")]
    Shared,
    /// Every other lock.
    #[doc(alias = "MPI_LOCK_EXCLUSIVE")]
    Exclusive,
}

impl LockKind {
    #[inline]
    fn hold(self) -> u64 {
        if self == Self::Shared { READER } else { WRITER }
    }

    #[inline]
    fn conflicts(self) -> u64 {
        if self == Self::Shared { WRITER } else { WRITER | READERS }
    }
}

/// A lock over a word that starts as zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LockWord<'a>(pub(crate) &'a AtomicU64);

impl<'a> LockWord<'a> {
    /// Takes the lock unless it is held in a conflicting way, or claimed.
    #[inline]
    pub(crate) fn try_lock(self, kind: LockKind) -> bool {
        self.take(kind, CLAIMED).is_ok()
    }

    /// Fails with the word, if a bit of `obstacles` or a conflicting holder is in it.
    #[inline]
    fn take(self, kind: LockKind, obstacles: u64) -> Result<u64, u64> {
        let take = |word| (word & (kind.conflicts() | obstacles) == 0).then_some(word + kind.hold());
        // Acquire pairs with the release in `unlock`.
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, take)
    }

    /// Gives up a hold of this kind. Returns whether there are waiters, whom the caller must then wake.
    #[inline]
    #[must_use]
    pub(crate) fn unlock(self, kind: LockKind) -> bool {
        self.0.fetch_sub(kind.hold(), Ordering::Release) >= WAITER
    }

    /// Asks to be woken by every unlock from now on.
    pub(crate) fn queue(self, kind: LockKind) -> Waiter<'a> {
        // All changes are to one word: either an unlock sees this one, or the next attempt sees the unlock.
        self.0.fetch_add(WAITER, Ordering::Relaxed);
        Waiter { lock: self, kind, claimant: false }
    }
}

/// What came of a waiter's attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attempt {
    Taken,
    /// A holder conflicts. Its unlock will wake the waiter.
    Held,
    /// Only another's claim is in the way. Nobody will wake the waiter when that ends.
    Claimed,
}

/// A place among a lock's waiters.
#[derive(Debug)]
pub(crate) struct Waiter<'a> {
    lock: LockWord<'a>,
    kind: LockKind,
    claimant: bool,
}

impl Waiter<'_> {
    /// Tries for the lock. A `pushy` attempt ignores another's claim.
    pub(crate) fn attempt(&self, pushy: bool) -> Attempt {
        match self.lock.take(self.kind, if pushy || self.claimant { 0 } else { CLAIMED }) {
            Ok(_) => Attempt::Taken,
            Err(word) if word & self.kind.conflicts() != 0 => Attempt::Held,
            Err(_) => Attempt::Claimed,
        }
    }

    /// Claims the next turn, unless somebody has.
    pub(crate) fn claim(&mut self) {
        let claim = |word| (word & CLAIMED == 0).then_some(word | CLAIMED);
        self.claimant |= self.lock.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).is_ok();
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.lock.0.fetch_sub(WAITER + if self.claimant { CLAIMED } else { 0 }, Ordering::Relaxed);
    }
}
