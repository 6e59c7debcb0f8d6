//! Keeps many frequent visitors away from something while its one owner changes it.
//!
//! A visitor writes only words of its own, its *presence*, so visitors never contend. It announces itself and then
//! looks at the gate; the owner shuts the gate and then looks at every presence. A fence on both sides makes one of
//! them see the other. Visits are short and wait for nobody, so both sides merely yield.
//!
//! A visitor that keeps coming for one item may name it as its *favourite*, and then needs only a light fence to visit
//! that item alone. The owner pays with a heavy one if it changes somebody's favourite.

use super::primitive::{AtomicU32, AtomicU64, Ordering, fence, membarrier, yield_now};

/// A gate over a word that starts as zero. The word counts openings and shuttings, so it is odd while shut.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gate<'a> {
    pub(crate) word: &'a AtomicU64,
    /// Not zero, and different for each gate that a presence is used with.
    pub(crate) name: u32,
}

/// A visitor's words, which start as zero. They serve one visit at a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Presence<'a> {
    pub(crate) inside: &'a AtomicU32,
    pub(crate) favourite: &'a AtomicU64,
}

impl<'a> Gate<'a> {
    #[inline(always)]
    fn step_in(self, presence: Presence<'a>, fence: impl FnOnce()) -> Visit<'a> {
        // Release hands on what our last visit released, as this store hides that one.
        presence.inside.store(self.name, Ordering::Release);
        // Pairs with the fences in `shut`.
        fence();
        // Acquire pairs with the release that opened the gate.
        Visit { inside: presence.inside, version: self.word.load(Ordering::Acquire) }
    }

    /// Waits until the gate is open, and goes in.
    #[inline]
    pub(crate) fn enter(self, presence: Presence<'a>) -> Visit<'a> {
        loop {
            let visit = self.step_in(presence, || fence(Ordering::SeqCst));
            if visit.version.is_multiple_of(2) {
                return visit;
            }
            drop(visit);
            while !self.word.load(Ordering::Relaxed).is_multiple_of(2) {
                yield_now();
            }
        }
    }

    /// Goes in for the visitor's favourite, unless the gate has been shut since the visit of this version named it.
    #[inline(always)]
    pub(crate) fn enter_for_favourite(self, presence: Presence<'a>, version: u64) -> Option<Visit<'a>> {
        Some(self.step_in(presence, membarrier::light)).filter(|visit| visit.version == version)
    }

    /// Runs `change` when no visitor is inside, but perhaps for a favourite other than `item`. Only one thread at a
    /// time may call this.
    pub(crate) fn shut(
        self,
        presences: impl Iterator<Item = Presence<'a>> + Clone,
        item: Option<u64>,
        change: impl FnOnce(),
    ) {
        let await_visitors = || {
            for presence in presences.clone() {
                // Acquire pairs with the release that ends a visit.
                while presence.inside.load(Ordering::Acquire) == self.name {
                    yield_now();
                }
            }
        };
        let version = self.word.load(Ordering::Relaxed);
        self.word.store(version + 1, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        await_visitors();
        // Acquire pairs with the release in `name_favourite`, which ends all visits for the one before.
        if presences.clone().any(|presence| Some(presence.favourite.load(Ordering::Acquire)) == item) {
            membarrier::heavy();
            await_visitors();
        }
        change();
        self.word.store(version + 2, Ordering::Release);
    }
}

impl Presence<'_> {
    /// Call it during a visit that [`Gate::enter`] has begun.
    pub(crate) fn name_favourite(self, item: u64) {
        self.favourite.store(item, Ordering::Release);
    }
}

/// A stay inside a [`Gate`].
#[derive(Debug)]
pub(crate) struct Visit<'a> {
    inside: &'a AtomicU32,
    /// The same for two visits only if nothing has changed between them.
    pub(crate) version: u64,
}

impl Drop for Visit<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.inside.store(0, Ordering::Release);
    }
}
