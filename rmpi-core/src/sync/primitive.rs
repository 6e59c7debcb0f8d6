//! The one import point for what the lock-free protocols are built from. `tests/loom` has its twin.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering, fence};
pub(crate) use std::thread::yield_now;

pub(crate) use crate::os::{futex, membarrier};

/// A number that is not zero, and that no other live thread has.
#[inline]
pub(crate) fn thread_key() -> u64 {
    thread_local!(static ANCHOR: u8 = const { 0 });
    ANCHOR.with(|anchor| std::ptr::from_ref(anchor).addr() as u64)
}
