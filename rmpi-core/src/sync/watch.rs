//! When the thread that drives progress for absent owners works, and when it sleeps.
//!
//! It sleeps in three ways. While other threads drive progress it *naps*, which ends by itself. While no operation
//! needs it, it sleeps on a bell of its own, which whoever leaves it one rings. Otherwise it sleeps on the rank's
//! doorbell. So whatever a thread does before it stops driving progress, a pass follows every later ring.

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
    /// Only a hint, so it orders nothing.
    others_active: AtomicBool,
}

impl Watch {
    /// The caller is about to drive progress.
    #[inline]
    pub(crate) fn note_activity(&self) {
        self.others_active.store(true, Ordering::Relaxed);
    }

    /// Call it after making the thread [needed](Duty::is_needed). It costs one load unless that was idle.
    #[inline]
    pub(crate) fn summon(&self) {
        Doorbell(&self.bell).ring();
    }

    /// Like [`summon`](Self::summon), for a caller that stops driving progress.
    pub(crate) fn hand_over(&self) {
        self.others_active.store(false, Ordering::Relaxed);
        self.summon();
    }

    /// One round of the thread's endless loop.
    pub(crate) fn turn(&self, duty: &impl Duty) {
        if self.others_active.swap(false, Ordering::Relaxed) {
            // Arming the doorbell would make every message to this busy rank cost a system call.
            duty.nap();
        } else if !duty.is_needed() {
            let armed = Doorbell(&self.bell).arm();
            if !duty.is_needed() {
                armed.sleep();
            }
        } else if !duty.progress() {
            duty.sleep_if(|| !duty.progress() && duty.is_needed());
            // Activity from during the sleep may be long over, so it must not put off the work that ended it.
            let was_active = self.others_active.swap(false, Ordering::Relaxed);
            while was_active && !self.others_active.load(Ordering::Relaxed) && duty.progress() {}
            self.others_active.fetch_or(was_active, Ordering::Relaxed);
        }
    }
}
