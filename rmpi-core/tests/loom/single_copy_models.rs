//! Every piece of a joint copy is copied once, one side ends it, and a buffer that has been taken back is left alone.

use std::sync::Arc;

use loom::thread;

use crate::check;
use crate::joint_copy::{JointCopy, Progress, Side};
use crate::primitive::{AtomicU32, AtomicU64};
use crate::visits::Visits;
use crate::witness::Witness;

const PIECES: usize = 2;

#[derive(Default)]
struct Message {
    word: AtomicU64,
    source: Witness,
    target: [Witness; PIECES],
}

impl Message {
    fn offered() -> Arc<Self> {
        let message = Arc::new(Self::default());
        message.source.set(1);
        assert!(JointCopy(&message.word).is_free());
        JointCopy(&message.word).open(PIECES as u32);
        message
    }

    /// Copies pieces while there are any, and returns whether this side has ended the copy.
    fn work(&self, side: Side, source: impl Fn() -> u32) -> bool {
        for copied in 0.. {
            let index = || if side == Side::Sender { copied } else { PIECES - 1 - copied };
            let copy = || self.target[index()].set(self.target[index()].get() + source());
            match JointCopy(&self.word).claim(side, 1, copy) {
                Progress::Underway => {}
                progress => return progress == Progress::Ended,
            }
        }
        unreachable!()
    }

    /// Like `work`. The side that ends the copy reads all of it.
    fn work_and_look(&self, side: Side, source: impl Fn() -> u32) -> bool {
        let has_ended = self.work(side, source);
        assert!(!has_ended || self.target.iter().all(|piece| piece.get() == 1));
        has_ended
    }
}

#[test]
fn two_sides_copy_each_piece_once_and_a_recalled_source_is_not_read() {
    for recalls in [false, true] {
        check(3, move || {
            let message = Message::offered();
            let theirs = Arc::clone(&message);
            let receiver =
                thread::spawn(move || theirs.work_and_look(Side::Receiver, || theirs.source.get()));
            if recalls {
                JointCopy(&message.word).recall();
                message.source.set(9);
            }
            assert_ne!(message.work_and_look(Side::Sender, || 1), receiver.join().unwrap());
            JointCopy(&message.word).free();
            assert!(JointCopy(&message.word).is_free());
        });
    }
}

#[test]
fn a_forfeited_target_is_not_written_and_one_side_still_ends_the_copy() {
    check(3, || {
        let message = Message::offered();
        let theirs = Arc::clone(&message);
        let sender = thread::spawn(move || theirs.work(Side::Sender, || 1));
        let has_ended = JointCopy(&message.word).forfeit() == Progress::Ended;
        message.target.iter().for_each(|piece| piece.set(9));
        assert_ne!(has_ended, sender.join().unwrap());
    });
}

#[test]
fn no_visit_lasts_beyond_the_closing() {
    check(3, || {
        let shared = Arc::new((AtomicU32::new(0), Witness::default()));
        let theirs = Arc::clone(&shared);
        let visitor = thread::spawn(move || {
            for _ in 0..2 {
                Visits(&theirs.0).enter().inspect(|_| theirs.1.set(1));
            }
        });
        Visits(&shared.0).close();
        shared.1.set(2);
        visitor.join().unwrap();
        assert_eq!(shared.1.get(), 2);
    });
}
