//! Fences whose whole cost falls on one side.
//!
//! A [`light`] fence and a [`heavy`] fence order memory as two sequentially consistent fences do. The
//! light one emits no instruction; the heavy one has the kernel interrupt every core that runs an
//! enrolled process. That suits a hot path (send a message, then see whether the peer sleeps) which races
//! with a cold one (say that we sleep, then look for messages).

use std::sync::atomic::{AtomicBool, Ordering, compiler_fence, fence};

use rustix::thread::{MembarrierCommand, membarrier};

static ENROLLED: AtomicBool = AtomicBool::new(false);

/// Makes this process's light fences free. Where the kernel or a sandbox refuses, they stay full fences.
///
/// Call it before any fence is relied on. All ranks of a node get the same answer from the kernel.
pub(crate) fn enroll() {
    ENROLLED.store(membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok(), Ordering::Relaxed);
}

/// The cheap side of the pair.
#[inline]
pub(crate) fn light() {
    if ENROLLED.load(Ordering::Relaxed) {
        compiler_fence(Ordering::SeqCst);
    } else {
        std::hint::cold_path();
        fence(Ordering::SeqCst);
    }
}

/// The costly side of the pair: a few microseconds.
pub(crate) fn heavy() {
    fence(Ordering::SeqCst);
    // A launcher rings and sleeps without having enrolled, and the call needs no enrolment.
    let outcome = membarrier(MembarrierCommand::GlobalExpedited);
    assert!(outcome.is_ok() || !ENROLLED.load(Ordering::Relaxed), "membarrier failed: {outcome:?}");
}
