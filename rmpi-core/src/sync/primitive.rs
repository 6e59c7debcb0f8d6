//! The one import point for what the lock-free protocols are built from. `tests/loom` has its twin.
#![expect(unsafe_code)]

pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering, fence};
pub(crate) use std::thread::yield_now;

pub(crate) use crate::os::{futex, membarrier};

/// A number that is not zero, and that no other live thread has.
///
/// It is the thread pointer. A library reaches a `thread_local!` by a call, for which the caller must save its registers.
#[inline(always)]
pub(crate) fn thread_key() -> u64 {
    let pointer: u64;
    // SAFETY: the ABI of thread-local storage has the pointer there, and this only reads it.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(pure, readonly, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(pure, readonly, nostack, preserves_flags));
    }
    pointer
}
