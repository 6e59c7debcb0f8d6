//! The thread that drives progress for futures that are parked, unpolled or dropped.
//!
//! A process that awaits nothing never starts it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use super::engine::Engine;
use super::operation::UNATTENDED;
use crate::sync::watch::{Duty, Watch};

/// How many fruitless polls, of all futures together, may follow some progress before futures park.
const EAGER_POLLS: u32 = 200;

/// How long the thread keeps out of the way once it has seen that others drive progress.
const NAP: Duration = Duration::from_micros(500);

/// The same on a rank that serves other machines. Its naps go on for good, and short ones would slow it by a twentieth.
/// The courier ends one when the others stop.
const LONG_NAP: Duration = Duration::from_millis(100);

/// How many naps follow its last work. Waking it from a deeper sleep takes a core from a rank that is in a hurry.
const IDLE_NAPS: u32 = 20;

#[derive(Default)]
pub(super) struct Watcher {
    thread: OnceLock<Thread>,
    polls_left: AtomicU32,
    watch: Watch,
    /// Whether naps are long, and whether one has begun since the courier last ended one. Both are only hints.
    pub(super) is_beside_courier: AtomicBool,
    awaits_courier: AtomicBool,
}

impl Watcher {
    /// Some thread other than the watcher's is driving progress.
    #[inline]
    pub(super) fn note_activity(&self) {
        self.watch.note_activity();
    }

    /// A future has got on, so more is likely to happen soon.
    #[inline]
    pub(super) fn note_progress(&self) {
        self.polls_left.store(EAGER_POLLS, Ordering::Relaxed);
    }

    /// Whether a pending future should stay awake. Threads may miscount together, which does no harm.
    pub(super) fn may_spin(&self) -> bool {
        let left = self.polls_left.load(Ordering::Relaxed);
        self.polls_left.store(left.saturating_sub(1), Ordering::Relaxed);
        left > 0
    }

    /// Call it after leaving an operation unattended. It starts no thread.
    #[inline]
    pub(super) fn summon(&self) {
        self.watch.summon();
    }

    /// Call it after leaving an operation unattended that this thread is likely to come back to.
    #[inline]
    pub(super) fn stand_by(&self) {
        self.note_activity();
        self.thread();
        self.summon();
    }

    /// Call it after parking a future.
    pub(super) fn engage(&self) {
        self.watch.hand_over();
        self.thread().unpark();
    }

    /// The courier has found that no other thread drives progress.
    pub(super) fn end_long_nap(&self) {
        if self.awaits_courier.swap(false, Ordering::Relaxed) {
            self.thread().unpark();
        }
    }

    /// The thread, which this starts if need be.
    #[inline]
    pub(super) fn thread(&self) -> &Thread {
        self.thread.get_or_init(|| {
            let engine = Engine::running();
            let thread = thread::Builder::new().name("rmpi-progress".into()).spawn(move || {
                loop {
                    engine.watcher.watch.serve(engine);
                    engine.watcher.watch.rest(engine, IDLE_NAPS);
                }
            });
            thread.expect("awaiting needs one more thread").thread().clone()
        })
    }
}

impl Duty for Engine {
    fn is_needed(&self) -> bool {
        // Whoever adds one summons the thread afterwards, which makes that visible.
        UNATTENDED.load(Ordering::Relaxed) > 0
    }

    fn progress(&self) -> bool {
        Engine::progress(self)
    }

    fn sleep_if(&self, is_idle: impl FnOnce() -> bool) {
        let drowsy = self.prepare_to_sleep();
        if is_idle() {
            self.sleep(drowsy);
        }
    }

    fn nap(&self) {
        let is_long = self.watcher.is_beside_courier.load(Ordering::Relaxed);
        self.watcher.awaits_courier.store(is_long, Ordering::Relaxed);
        thread::park_timeout(if is_long { LONG_NAP } else { NAP });
    }
}
