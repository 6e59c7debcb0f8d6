//! Short visits of several processes to each other's buffers, which any of them can put an end to.

use super::primitive::{AtomicU32, Ordering, yield_now};

const CLOSED: u32 = 1 << 31;

/// The word counts the visitors. It starts as zero.
#[derive(Clone, Copy)]
pub(crate) struct Visits<'a>(pub(crate) &'a AtomicU32);

/// Dropping it ends the visit.
pub(crate) struct Visit<'a>(&'a AtomicU32);

impl<'a> Visits<'a> {
    /// Begins a visit, unless somebody has closed the word.
    pub(crate) fn enter(self) -> Option<Visit<'a>> {
        let one_more = |word| (word & CLOSED == 0).then_some(word + 1);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok().map(|_| Visit(self.0))
    }

    /// Refuses visits for good, and waits for those that have begun.
    pub(crate) fn close(self) {
        self.0.fetch_or(CLOSED, Ordering::Relaxed);
        // Acquire pairs with the release in `drop`.
        while self.0.load(Ordering::Acquire) != CLOSED {
            yield_now();
        }
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Release);
    }
}
