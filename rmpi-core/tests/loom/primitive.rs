//! The twin of `sync/primitive.rs`: loom's atomics, and models of what the kernel provides.

use loom::sync::{Condvar, Mutex};

pub(crate) use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering, fence};
pub(crate) use loom::thread::yield_now;

#[derive(Default)]
struct Kernel {
    /// Not loom's, so that numbering the threads orders nothing.
    threads: std::sync::atomic::AtomicU64,
    /// One word for each thread, through which a heavy fence meets that thread's light ones.
    interrupts: [AtomicU32; 3],
    futex_queue: Mutex<()>,
    futex_wake: Condvar,
}

loom::lazy_static! {
    static ref KERNEL: Kernel = Kernel::default();
}

/// Call it before spawning: whoever makes the kernel happens before all who use it.
pub(crate) fn boot() {
    thread_key();
}

pub(crate) fn thread_key() -> u64 {
    loom::thread_local!(static KEY: u64 = KERNEL.threads.fetch_add(1, Ordering::Relaxed) + 1);
    KEY.with(|key| *key)
}

/// A light fence is ordered against every heavy one and, unlike a real fence, against no other light one.
pub(crate) mod membarrier {
    use super::{KERNEL, Ordering, thread_key};

    pub(crate) fn light() {
        KERNEL.interrupts[thread_key() as usize - 1].fetch_add(1, Ordering::AcqRel);
    }

    pub(crate) fn heavy() {
        for word in &KERNEL.interrupts {
            word.fetch_add(1, Ordering::AcqRel);
        }
    }
}

/// All words share one queue, so a sleeper may return early, as a real one may.
pub(crate) mod futex {
    use super::{AtomicU32, KERNEL, Ordering};

    pub(crate) fn wait(word: &AtomicU32, expected: u32) {
        let queue = KERNEL.futex_queue.lock().unwrap();
        if word.load(Ordering::Relaxed) == expected {
            drop(KERNEL.futex_wake.wait(queue));
        }
    }

    /// The time is up at once.
    pub(crate) fn wait_for(_word: &AtomicU32, _expected: u32, _limit: std::time::Duration) {}

    pub(crate) fn wake_all(_word: &AtomicU32) {
        let _queue = KERNEL.futex_queue.lock().unwrap();
        KERNEL.futex_wake.notify_all();
    }
}
