//! An operation that its owner leaves is finished by the watching thread. Loom reports a lost wake-up as a deadlock.

use std::sync::Arc;

use loom::sync::{Condvar, Mutex};
use loom::thread;

use crate::check;
use crate::doorbell::Doorbell;
use crate::primitive::{AtomicBool, AtomicU32, Ordering};
use crate::watch::{Duty, Watch};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Operation {
    #[default]
    Attended,
    Unattended,
    Done,
    /// The owner has been woken, and the watching thread is to end.
    Over,
}

/// An engine with one operation, which one message finishes.
#[derive(Default)]
struct Rank {
    watch: Watch,
    bell: AtomicU32,
    /// It is relaxed, so only the doorbell makes it visible.
    has_message: AtomicBool,
    operation: Mutex<Operation>,
    waker: Condvar,
}

impl Duty for Rank {
    fn is_needed(&self) -> bool {
        *self.operation.lock().unwrap() == Operation::Unattended
    }

    fn progress(&self) -> bool {
        let mut operation = self.operation.lock().unwrap();
        let is_open = matches!(*operation, Operation::Attended | Operation::Unattended);
        let moves = is_open && self.has_message.load(Ordering::Relaxed);
        if moves {
            *operation = Operation::Done;
            self.waker.notify_all();
        }
        moves
    }

    fn sleep_if(&self, is_idle: impl FnOnce() -> bool) {
        let armed = Doorbell(&self.bell).arm();
        if is_idle() {
            armed.sleep();
        }
    }

    fn nap(&self) {
        thread::yield_now();
    }
}

impl Rank {
    fn is_over(&self) -> bool {
        *self.operation.lock().unwrap() == Operation::Over
    }

    fn send(&self) {
        self.has_message.store(true, Ordering::Relaxed);
        Doorbell(&self.bell).ring();
    }

    fn leave(&self) {
        let mut operation = self.operation.lock().unwrap();
        if *operation == Operation::Attended {
            *operation = Operation::Unattended;
        }
    }

    fn poll(&self) {
        self.watch.note_activity();
        if self.progress() {
            Doorbell(&self.bell).ring();
        }
    }
}

/// Runs `owner` beside a sender and the watching thread, and then sleeps until the operation is done.
fn check_finishes(owner: fn(&Rank)) {
    check(2, move || {
        let rank = Arc::new(Rank::default());
        let (sender, watcher) = (Arc::clone(&rank), Arc::clone(&rank));
        let sender = thread::spawn(move || sender.send());
        let watcher = thread::spawn(move || {
            while !watcher.is_over() {
                watcher.watch.serve(&*watcher);
                if !watcher.is_over() {
                    watcher.watch.rest(&*watcher, 0);
                }
            }
        });
        owner(&rank);
        let mut operation = rank.operation.lock().unwrap();
        while *operation != Operation::Done {
            operation = rank.waker.wait(operation).unwrap();
        }
        *operation = Operation::Over;
        drop(operation);
        rank.watch.summon();
        Doorbell(&rank.bell).ring();
        sender.join().unwrap();
        watcher.join().unwrap();
    });
}

#[test]
fn a_parked_future_is_woken() {
    check_finishes(|rank| {
        rank.poll();
        rank.leave();
        rank.watch.hand_over();
    });
}

#[test]
fn a_future_that_is_polled_and_then_left_alone_is_finished() {
    check_finishes(|rank| {
        rank.leave();
        rank.watch.summon();
        rank.poll();
    });
}
