//! A readers-writer lock that never waits by itself.
//!
//! Anybody may take the lock when it is free, because handing it to a waiter that is not running would stall
//! everyone. A waiter that has lost too often *claims* the next turn, and others then hold back.
//!
//! Holders and waiters are counted in different halves of the word, so that a writer leaves with a plain store.

use super::primitive::{AtomicU32, Ordering, membarrier};

/// The holders' half is this, or the number of readers.
const WRITER: u32 = u32::MAX;
/// The waiters' half is this bit and their number.
const CLAIMED: u32 = 1;
const WAITER: u32 = 2;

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

/// A lock over a word that starts as zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LockWord<'a> {
    holders: &'a AtomicU32,
    waiters: &'a AtomicU32,
}

impl<'a> LockWord<'a> {
    #[inline(always)]
    pub(crate) fn new([holders, waiters]: &'a [AtomicU32; 2]) -> Self {
        Self { holders, waiters }
    }

    /// Takes the lock unless it is held in a conflicting way, or claimed.
    #[inline(always)]
    pub(crate) fn try_lock(self, kind: LockKind) -> bool {
        !self.is_claimed() && self.take(kind)
    }

    #[inline(always)]
    fn is_claimed(self) -> bool {
        self.waiters.load(Ordering::Relaxed) & CLAIMED != 0
    }

    /// A waiter whose claim this ends by mistake makes it again.
    fn revoke_claim(self) {
        self.waiters.fetch_and(!CLAIMED, Ordering::Relaxed);
    }

    #[inline(always)]
    fn take(self, kind: LockKind) -> bool {
        // Acquire pairs with the releases in `unlock`.
        self.holders.fetch_update(Ordering::Acquire, Ordering::Relaxed, |holders| kind.join(holders)).is_ok()
    }

    /// Gives up a hold of this kind. Returns whether there are waiters, whose doorbells the caller must then ring.
    #[inline(always)]
    #[must_use]
    pub(crate) fn unlock(self, kind: LockKind) -> bool {
        match kind {
            LockKind::Exclusive => self.holders.store(0, Ordering::Release),
            LockKind::Shared => drop(self.holders.fetch_sub(1, Ordering::Release)),
        }
        // Pairs with the heavy fence with which a waiter arms its doorbell: we see the waiter, or it sees the unlock.
        membarrier::light();
        self.waiters.load(Ordering::Relaxed) != 0
    }

    /// Asks to be woken by every unlock from now on.
    pub(crate) fn queue(self, kind: LockKind) -> Waiter<'a> {
        self.waiters.fetch_add(WAITER, Ordering::Relaxed);
        Waiter { lock: self, kind, claimant: false }
    }
}

impl LockKind {
    /// The holders with one more of this kind, if that conflicts with none.
    #[inline(always)]
    fn join(self, holders: u32) -> Option<u32> {
        match self {
            Self::Shared => holders.checked_add(1),
            Self::Exclusive => (holders == 0).then_some(WRITER),
        }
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
    /// Tries for the lock. A `pushy` attempt revokes another's claim, whose maker may have stopped trying.
    pub(crate) fn attempt(&self, pushy: bool) -> Attempt {
        if pushy {
            self.lock.revoke_claim();
        }
        if pushy || self.claimant || !self.lock.is_claimed() {
            return if self.lock.take(self.kind) { Attempt::Taken } else { Attempt::Held };
        }
        self.kind.join(self.lock.holders.load(Ordering::Relaxed)).map_or(Attempt::Held, |_| Attempt::Claimed)
    }

    /// Claims the next turn, unless somebody has.
    pub(crate) fn claim(&mut self) {
        let claim = |word| (word & CLAIMED == 0).then_some(word | CLAIMED);
        self.claimant |= self.lock.waiters.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).is_ok();
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        if self.claimant {
            self.lock.revoke_claim();
        }
        self.lock.waiters.fetch_sub(WAITER, Ordering::Relaxed);
    }
}
