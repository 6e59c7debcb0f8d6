//! What a flush does to memory order.
//!
//! Transfers are complete when their calls return, so a flush only has to keep them ahead of what follows. The one
//! costly part of that, keeping a write ahead of a later read, is put off until the thread reads from a window. Of
//! two ranks that each write, flush and read, one still sees the other's data, and a stream of writes pays nothing.

use std::cell::Cell;
use std::sync::atomic::{Ordering, fence};

thread_local! {
    /// Whether the thread has written to a window since its last full fence.
    static WROTE: Cell<bool> = const { Cell::new(false) };
    /// Whether it has also flushed since.
    static OWES: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub(super) fn before_write() {
    WROTE.set(true);
}

#[inline(always)]
pub(super) fn before_read() {
    if OWES.get() {
        full_fence();
    }
}

#[inline(always)]
pub(super) fn before_update() {
    // There, the swap that takes a stripe is a full fence already.
    if !cfg!(target_arch = "x86_64") {
        before_read();
    }
    before_write();
}

#[inline(always)]
pub(super) fn flush() {
    // Pairs with the same fence after another rank's read of a flag that is written next.
    fence(Ordering::AcqRel);
    OWES.set(WROTE.get());
}

#[inline(always)]
pub(super) fn full_fence() {
    fence(Ordering::SeqCst);
    WROTE.set(false);
    OWES.set(false);
}
