//! When the thread that drives progress for absent owners works, and when it sleeps.
//!
//! It sleeps in three ways. While other threads drive progress, and for a while after its last work, it *naps*, which
//! ends by itself. After that it sleeps on a bell of its own, which whoever leaves it an operation rings. While it has
//! one, it sleeps on the rank's doorbell. So a pass follows every ring, however the owner has stopped driving progress.

use super::doorbell::Doorbell;
use super::primitive::{AtomicBool, AtomicU32, Ordering};

/// The work that the thread does.
pub(crate) trait Duty {
    /// Whether some operation has an owner that may not drive progress.
    fn is_needed(&self) -> bool;
    /// Makes one pass. Returns whether anything moved.
    fn progress(&self) -> bool;
    /// Arms the rank's doorbell, and sleeps on it if `is_idle` then holds.
    fn sleep_if(&self, is_idle: impl FnOnce() -> bool);
    /// Lets a short time pass.
    fn nap(&self);
}

/// What the thread shares with those that it serves.
#[derive(Default)]
pub(crate) struct Watch {
    bell: AtomicU32,
    /// Whether the thread must ask again if it is needed.
    summoned: AtomicBool,
    /// Only a hint, so it orders nothing.
    others_active: AtomicBool,
}

impl Watch {
    /// The caller is about to drive progress.
    #[inline]
    pub(crate) fn note_activity(&self) {
        self.others_active.store(true, Ordering::Relaxed);
    }

    /// Call it after making the thread [needed](Duty::is_needed). It makes no system call unless that has long been idle.
    #[inline]
    pub(crate) fn summon(&self) {
        // Release pairs with the acquire in `serve`. Unlike a store, a swap also hands on other threads' summons.
        self.summoned.swap(true, Ordering::Release);
        Doorbell(&self.bell).ring();
    }

    /// Like [`summon`](Self::summon), for a caller that stops driving progress.
    pub(crate) fn hand_over(&self) {
        self.others_active.store(false, Ordering::Relaxed);
        self.summon();
    }

    /// Returns once the thread has been summoned. It naps up to `naps` times before it sleeps.
    pub(crate) fn rest(&self, duty: &impl Duty, naps: u32) {
        for _ in 0..naps {
            if self.summoned.load(Ordering::Relaxed) {
                return;
            }
            duty.nap();
        }
        let armed = Doorbell(&self.bell).arm();
        if !self.summoned.load(Ordering::Relaxed) {
            armed.sleep();
        }
    }

    /// Works for as long as the thread is needed, if it has been summoned. The thread alternates this and a rest.
    pub(crate) fn serve(&self, duty: &impl Duty) {
        if !self.summoned.swap(false, Ordering::Acquire) {
            return;
        }
        loop {
            if self.others_active.swap(false, Ordering::Relaxed) {
                // Arming the doorbell would make every message to this busy rank cost a system call.
                duty.nap();
            } else if !duty.is_needed() {
                return;
            } else if !duty.progress() {
                duty.sleep_if(|| !duty.progress() && duty.is_needed());
                // Activity from during the sleep may be long over, so it must not put off the work that ended it.
                let was_active = self.others_active.swap(false, Ordering::Relaxed);
                let mut goes_on = was_active;
                while goes_on {
                    goes_on = duty.progress() && !self.others_active.load(Ordering::Relaxed);
                }
                self.others_active.fetch_or(was_active, Ordering::Relaxed);
            }
        }
    }
}
