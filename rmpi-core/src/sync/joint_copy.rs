//! A copy between two processes' buffers, whose pieces both of them claim until none is left.
//!
//! One word holds the number of unclaimed pieces, and says which sides are inside one. A side touches the other's
//! buffer only from there, so either can take its buffer back by closing the word and waiting for one piece at most.
//! Exactly one change of the word leaves nothing unclaimed and nobody inside. Its maker has [`Ended`](Progress::Ended)
//! the copy and must tell the other side, which then frees the word.

use super::primitive::{AtomicU64, Ordering, yield_now};

const PIECES: u64 = u32::MAX as u64;
const IN_USE: u64 = 1 << 32;
/// The receiver may claim no more.
const RECALLED: u64 = 1 << 33;
const ANYBODY: u64 = Side::Sender as u64 | Side::Receiver as u64;

/// Its value is the bit which says that it is inside a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub(crate) enum Side {
    Sender = 1 << 34,
    Receiver = 1 << 35,
}

/// What is left for a side to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// There may be more to claim.
    Underway,
    /// Nothing: the other side will end the copy.
    Yielded,
    /// To tell the other side. All that either has copied is visible.
    Ended,
}

/// A word of zero is free.
#[derive(Clone, Copy)]
pub(crate) struct JointCopy<'a>(pub(crate) &'a AtomicU64);

impl JointCopy<'_> {
    pub(crate) fn is_free(self) -> bool {
        // Acquire pairs with the release in `free`.
        self.0.load(Ordering::Acquire) == 0
    }

    /// For the sender, on a free word. Whatever tells the receiver of it publishes this too.
    pub(crate) fn open(self, pieces: u32) {
        self.0.store(IN_USE | u64::from(pieces), Ordering::Relaxed);
    }

    /// For a side that knows that the other will not touch the word again.
    pub(crate) fn free(self) {
        self.0.store(0, Ordering::Release);
    }

    /// Claims `pieces` pieces, if it can have so many, and runs `copy` for them.
    pub(crate) fn claim(self, side: Side, pieces: u32, copy: impl FnOnce()) -> Progress {
        let (inside, pieces) = (side as u64, u64::from(pieces));
        let barred = if side == Side::Receiver { RECALLED } else { 0 };
        let enter = |word| (word & PIECES >= pieces && word & barred == 0).then(|| word - pieces + inside);
        if self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, enter).is_err() {
            return Progress::Yielded;
        }
        copy();
        // Each release pairs with the acquire of the side that ends the copy, and with that in `outwait`.
        let word = self.0.fetch_sub(inside, Ordering::AcqRel) - inside;
        match (word & PIECES, word & ANYBODY) {
            (0, 0) => Progress::Ended,
            (0, _) => Progress::Yielded,
            _ => Progress::Underway,
        }
    }

    /// Takes the sender's buffer back. The sender must copy what is left by itself.
    pub(crate) fn recall(self) {
        self.0.fetch_or(RECALLED, Ordering::Relaxed);
        self.outwait(Side::Receiver);
    }

    /// Takes the receiver's buffer back. What is left is never copied.
    pub(crate) fn forfeit(self) -> Progress {
        let word = self.0.fetch_and(!PIECES, Ordering::AcqRel);
        self.outwait(Side::Sender);
        if word & PIECES > 0 && word & ANYBODY == 0 { Progress::Ended } else { Progress::Yielded }
    }

    fn outwait(self, other: Side) {
        while self.0.load(Ordering::Acquire) & other as u64 != 0 {
            yield_now();
        }
    }
}
