//! Conflicting holders exclude each other, and no waiter sleeps through an unlock.

use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use crate::check;
use crate::doorbell::Doorbell;
use crate::doorbell_models::sleep_until;
use crate::lock_word::LockKind::{self, Exclusive, Shared};
use crate::lock_word::{Attempt, LockWord};
use crate::primitive::AtomicU32;
use crate::witness::Witness;

#[derive(Default)]
struct Part {
    word: [AtomicU32; 2],
    bell: AtomicU32,
    data: Witness,
}

impl Part {
    /// Takes the lock as a window does, but claims at once and defers to nobody.
    fn visit(&self, kind: LockKind) {
        let lock = LockWord::new(&self.word);
        if !lock.try_lock(kind) {
            let mut waiter = lock.queue(kind);
            waiter.claim();
            sleep_until(&self.bell, || (waiter.attempt(true) == Attempt::Taken).then_some(()));
        }
        let value = self.data.get();
        if kind == Exclusive {
            self.data.set(value + 1);
        }
        if lock.unlock(kind) {
            Doorbell(&self.bell).ring();
        }
    }

    fn spawn(self: &Arc<Self>, kind: LockKind) -> JoinHandle<()> {
        let part = Arc::clone(self);
        thread::spawn(move || part.visit(kind))
    }
}

fn contest(preemptions: usize, kinds: &'static [LockKind]) {
    check(preemptions, move || {
        let part = Arc::new(Part::default());
        let others: Vec<_> = kinds[1..].iter().map(|&kind| part.spawn(kind)).collect();
        part.visit(kinds[0]);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(part.data.get() as usize, kinds.iter().filter(|&&kind| kind == Exclusive).count());
        assert!(LockWord::new(&part.word).try_lock(Exclusive), "no hold or claim is left");
    });
}

#[test]
fn writers_take_turns() {
    contest(4, &[Exclusive, Exclusive]);
}

#[test]
fn a_writer_and_a_reader_take_turns() {
    contest(4, &[Exclusive, Shared]);
}

#[test]
fn a_writer_waits_for_both_of_two_readers() {
    contest(2, &[Shared, Shared, Exclusive]);
}

#[test]
fn a_claim_holds_newcomers_back_unless_they_push() {
    check(0, || {
        let word = Default::default();
        let lock = LockWord::new(&word);
        assert!(lock.try_lock(Shared));
        let (mut writer, reader) = (lock.queue(Exclusive), lock.queue(Shared));
        writer.claim();
        assert!(!lock.try_lock(Shared));
        assert_eq!([writer.attempt(false), reader.attempt(false)], [Attempt::Held, Attempt::Claimed]);
        assert_eq!(reader.attempt(true), Attempt::Taken);
        assert!(lock.try_lock(Shared), "the claim has been revoked");
        writer.claim();
        assert!((0..3).all(|_| lock.unlock(Shared)));
        assert_eq!([writer.attempt(false), reader.attempt(false)], [Attempt::Taken, Attempt::Held]);
    });
}
