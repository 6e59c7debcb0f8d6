//! Keeps many frequent visitors away from something while its one owner changes it.
//!
//! A visitor writes only a word of its own, its *presence*, so visitors never contend. It announces itself and
//! then looks at the gate; the owner shuts the gate and then looks at every presence. A light fence and a heavy
//! one make one of them see the other. Visits are short and wait for nobody, so both sides merely yield.

use super::primitive::{AtomicU32, AtomicU64, Ordering, membarrier, yield_now};

/// A gate over a word that starts as zero. The word counts openings and shuttings, so it is odd while shut.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gate<'a> {
    pub(crate) word: &'a AtomicU64,
    /// Not zero, and different for each gate that a presence is used with.
    pub(crate) name: u32,
}

impl<'a> Gate<'a> {
    /// Waits until the gate is open, and goes in. One presence serves one visit at a time.
    #[inline(always)]
    pub(crate) fn enter(self, presence: &'a AtomicU32) -> Visit<'a> {
        loop {
            // Release hands on what our last visit released, as this store hides that one.
            presence.store(self.name, Ordering::Release);
            // Pairs with the heavy fence in `shut`.
            membarrier::light();
            // Acquire pairs with the release that opened the gate.
            let visit = Visit { presence, version: self.word.load(Ordering::Acquire) };
            if visit.version.is_multiple_of(2) {
                return visit;
            }
            drop(visit);
            while !self.word.load(Ordering::Relaxed).is_multiple_of(2) {
                yield_now();
            }
        }
    }

    /// Runs `change` when no visitor is inside. Only one thread at a time may call this.
    pub(crate) fn shut<T>(
        self,
        presences: impl IntoIterator<Item = &'a AtomicU32>,
        change: impl FnOnce() -> T,
    ) -> T {
        let version = self.word.load(Ordering::Relaxed);
        self.word.store(version + 1, Ordering::Relaxed);
        membarrier::heavy();
        for presence in presences {
            // Acquire pairs with the release that ends a visit.
            while presence.load(Ordering::Acquire) == self.name {
                yield_now();
            }
        }
        let value = change();
        self.word.store(version + 2, Ordering::Release);
        value
    }
}

/// A stay inside a [`Gate`].
#[derive(Debug)]
pub(crate) struct Visit<'a> {
    presence: &'a AtomicU32,
    /// The same for two visits only if nothing has changed between them.
    pub(crate) version: u64,
}

impl Drop for Visit<'_> {
    #[inline]
    fn drop(&mut self) {
        self.presence.store(0, Ordering::Release);
    }
}
