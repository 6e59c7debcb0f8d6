//! The locks that make a part's accumulates atomic.
//!
//! Every accumulate, of one element or of millions, holds the stripes of all bytes that it is changing. A
//! lock-free instruction for single elements would lose updates against a vector loop on the same cell. A holder
//! waits for nothing but other stripes, in ascending order.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::os::memory::shared_struct;

/// The bytes that one lock covers, unless a hint says otherwise. Taking it is then 2% of a bulk accumulate.
pub(super) const DEFAULT_WIDTH: usize = 16 << 10;
/// Beyond this many, stripes repeat.
pub(super) const MOST: usize = 64;

shared_struct! {
    pub(super) struct Stripe {
        taken: AtomicU32,
    }
}

impl Stripe {
    #[inline(always)]
    fn lock(&self) {
        // Acquire pairs with the release in `unlock`.
        if self.taken.swap(1, Ordering::Acquire) != 0 {
            self.contend();
        }
    }

    #[cold]
    fn contend(&self) {
        for attempt in 0u64.. {
            // After some microseconds the holder is probably not running.
            if attempt < 64 {
                std::hint::spin_loop()
            } else {
                std::thread::yield_now()
            }
            if self.taken.load(Ordering::Relaxed) == 0 && self.taken.swap(1, Ordering::Acquire) == 0 {
                return;
            }
        }
    }

    #[inline(always)]
    fn unlock(&self) {
        self.taken.store(0, Ordering::Release);
    }
}

/// A part's stripes. Their number and their width are powers of two.
pub(super) struct Stripes<'a> {
    locks: &'a [Stripe],
    shift: u32,
}

impl<'a> Stripes<'a> {
    /// How many a part of `size` bytes has.
    pub(super) fn count(size: usize, width: usize) -> usize {
        size.div_ceil(width).min(MOST).next_power_of_two()
    }

    pub(super) fn new(locks: &'a [Stripe], width: usize) -> Self {
        Self { locks, shift: width.trailing_zeros() }
    }

    /// The bytes from `position` to the end of its stripe.
    #[inline]
    pub(super) fn rest(&self, position: usize) -> usize {
        (1 << self.shift) - (position & ((1 << self.shift) - 1))
    }

    /// Keeps other accumulates from the `len` bytes at `position`, which are not none.
    #[inline(always)]
    pub(super) fn hold(&self, position: usize, len: usize) -> Held<'a> {
        let (first, last) = (position >> self.shift, (position + (len - 1)) >> self.shift);
        match self.locks.get(first & self.locks.len().wrapping_sub(1)) {
            Some(stripe) if first == last => {
                stripe.lock();
                Held { locks: std::slice::from_ref(stripe), set: 1 }
            }
            _ => Held { locks: self.locks, set: self.lock_several(first, last) },
        }
    }

    #[cold]
    fn lock_several(&self, first: usize, last: usize) -> u64 {
        let is_touched = |index: &usize| index.wrapping_sub(first) & (self.locks.len() - 1) <= last - first;
        (0..self.locks.len()).filter(is_touched).fold(0, |set, index| {
            self.locks[index].lock();
            set | 1 << index
        })
    }
}

/// Stripes that this thread has taken.
pub(super) struct Held<'a> {
    locks: &'a [Stripe],
    /// A bit for each of them.
    set: u64,
}

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn unlock_several(locks: &[Stripe], set: u64) {
            locks
                .iter()
                .enumerate()
                .filter(|(index, _)| set >> index & 1 == 1)
                .for_each(|(_, stripe)| stripe.unlock());
        }
        match self.locks {
            [stripe] => stripe.unlock(),
            locks => unlock_several(locks, self.set),
        }
    }
}
