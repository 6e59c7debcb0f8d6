//! At most one thread is inside the biased lock, and each sees what the last one wrote.

use std::sync::Arc;

use loom::thread;

use crate::biased::BiasedLock;
use crate::check;
use crate::witness::Witness;

fn count<const STREAK: u32>(lock: &BiasedLock<Witness, STREAK>, times: u32) {
    for _ in 0..times {
        let total = lock.lock();
        total.set(total.get() + 1);
    }
}

/// This thread counts `before` times alone, and then `ours` times while others count as `theirs` says.
fn contend<const STREAK: u32>(preemptions: usize, before: u32, ours: u32, theirs: &'static [u32]) {
    check(preemptions, move || {
        let lock = Arc::new(BiasedLock::<Witness, STREAK>::default());
        count(&lock, before);
        let spawn = |&times| {
            let lock = Arc::clone(&lock);
            thread::spawn(move || count(&lock, times))
        };
        let others: Vec<_> = theirs.iter().map(spawn).collect();
        count(&lock, ours);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(lock.lock().get(), before + ours + theirs.iter().sum::<u32>());
    });
}

#[test]
fn the_gate_excludes_while_nobody_owns_the_lock() {
    contend::<8>(3, 0, 2, &[2]);
}

#[test]
fn an_owner_is_evicted_wherever_it_is() {
    contend::<2>(4, 2, 2, &[1]);
}

#[test]
fn ownership_passes_back_and_forth() {
    contend::<1>(3, 1, 2, &[2]);
}
