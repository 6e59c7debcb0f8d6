//! The word on which a rank's threads sleep.
//!
//! A sleeper arms the bell, checks its condition once more and sleeps. Whoever makes a condition true
//! rings afterwards. Either the ringer sees the bell armed or the sleeper sees the condition, because a
//! fence separates the store from the load on both sides. Ringing a bell that nobody armed is one load.

use super::primitive::{AtomicU32, Ordering, futex, membarrier};

/// The low bit. The others count rings, so that a sleeper notices one that came before its sleep.
const ARMED: u32 = 1;

/// A doorbell over a word that starts as zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Doorbell<'a>(pub(crate) &'a AtomicU32);

impl<'a> Doorbell<'a> {
    /// Wakes all who have armed the bell. Call it after the store that makes their condition true.
    #[inline(always)]
    pub(crate) fn ring(self) {
        // Pairs with the heavy fence in `arm`.
        membarrier::light();
        let word = self.0.load(Ordering::Relaxed);
        if word & ARMED != 0 {
            self.wake(word);
        }
    }

    #[cold]
    fn wake(self, armed: u32) {
        // Adding one disarms and counts. A loser may leave the waking to the winner: whoever arms after
        // that finds our store through the fences. Release pairs with the acquire in `Armed::sleep`.
        let rung = armed.wrapping_add(1);
        if self.0.compare_exchange(armed, rung, Ordering::Release, Ordering::Relaxed).is_ok() {
            futex::wake_all(self.0);
        }
    }

    /// Announces a sleep. Check the condition after this, and sleep only if it is still false.
    pub(crate) fn arm(self) -> Armed<'a> {
        let word = self.0.fetch_or(ARMED, Ordering::Relaxed) | ARMED;
        // Pairs with the light fence in `ring`.
        membarrier::heavy();
        Armed { bell: self.0, word }
    }
}

/// Proof that the bell was armed. Dropping it costs the next ringer one needless system call.
#[derive(Debug)]
pub(crate) struct Armed<'a> {
    bell: &'a AtomicU32,
    word: u32,
}

impl Armed<'_> {
    /// Sleeps until the bell has rung since it was armed.
    pub(crate) fn sleep(self) {
        // Acquire pairs with the release in `Doorbell::wake`.
        while self.bell.load(Ordering::Acquire) == self.word {
            futex::wait(self.bell, self.word);
        }
    }

    /// Like [`sleep`](Self::sleep), for at most `limit`. Returns whether the bell has rung.
    pub(crate) fn sleep_for(self, limit: std::time::Duration) -> bool {
        futex::wait_for(self.bell, self.word, limit);
        self.bell.load(Ordering::Acquire) != self.word
    }
}
