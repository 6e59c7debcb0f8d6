//! Progress on behalf of futures whose executor has parked them.
//!
//! A pending future first drives progress itself and asks to be polled again, which is the spinning of the
//! waiting policy. When that has been fruitless for a while it parks, and a background thread sleeps on the
//! doorbell for it. A process that parks no future never starts that thread.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use super::engine::Engine;

/// How many fruitless polls, of all futures together, may follow a completion before futures park.
const EAGER_POLLS: u32 = 200;

/// How long the thread keeps out of the way once it has seen that others drive progress.
const NAP: Duration = Duration::from_micros(500);

#[derive(Default)]
pub(super) struct Watcher {
    thread: OnceLock<Thread>,
    polls_left: AtomicU32,
    others_active: AtomicBool,
}

impl Watcher {
    /// Some thread other than the watcher's is driving progress.
    #[inline]
    pub(super) fn note_activity(&self) {
        self.others_active.store(true, Ordering::Relaxed);
    }

    /// A future has completed, so the next is likely to complete soon.
    #[inline]
    pub(super) fn note_completion(&self) {
        self.polls_left.store(EAGER_POLLS, Ordering::Relaxed);
    }

    /// Whether a pending future should stay awake. Threads may miscount together, which does no harm.
    pub(super) fn may_spin(&self) -> bool {
        let left = self.polls_left.load(Ordering::Relaxed);
        self.polls_left.store(left.saturating_sub(1), Ordering::Relaxed);
        left > 0
    }

    /// Call it after parking a future.
    pub(super) fn engage(&self, engine: &'static Engine) {
        self.others_active.store(false, Ordering::Relaxed);
        let start = || {
            let builder = thread::Builder::new().name("rmpi-progress".into());
            builder.spawn(move || watch(engine)).expect("awaiting needs one more thread").thread().clone()
        };
        self.thread.get_or_init(start).unpark();
    }
}

fn watch(engine: &'static Engine) {
    let is_needed = || engine.inspect(|exchange| exchange.protocol.operations.parked > 0);
    loop {
        if engine.watcher.others_active.swap(false, Ordering::Relaxed) {
            // Arming the doorbell would make every message to this busy rank cost a system call.
            thread::park_timeout(NAP);
        } else if !is_needed() {
            thread::park();
        } else if !engine.progress() {
            let drowsy = engine.prepare_to_sleep();
            if !engine.progress() && is_needed() {
                engine.sleep(drowsy);
            }
        }
    }
}
