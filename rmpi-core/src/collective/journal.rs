//! The numbers and headings of a team's last calls over messages, by which ranks find that they have disagreed.
//!
//! A rank that only sends in a call learns nothing of the others'. So each message carries its call's number, and one
//! that a later call takes is refused there. Ranks that wait for each other compare notices. A board has its own record.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::heading::{Heading, Tense};
use crate::error::{Error, ErrorClass, Result};
use crate::ids::{Rank, Tag};
use crate::message::{Context, Notice};

/// How many calls are remembered.
const RECENT: u32 = 16;

/// A context of a team's, and its calls. Only the call whose turn it is touches those.
pub(super) struct Journal {
    context: Context,
    /// The number of the call under way.
    number: AtomicU32,
    /// A tag in the low half, and a length in the high one.
    recent: [AtomicU64; RECENT as usize],
}

fn unpack(call: u64) -> (Heading, usize) {
    (Heading::of_tag(Tag(call as i32)), (call >> 32) as usize)
}

impl Journal {
    pub(super) fn new(context: Context) -> Self {
        Self { context, number: 0.into(), recent: Default::default() }
    }

    /// Enters the next call. All ranks must have the same `len`.
    #[inline]
    pub(super) fn begin(&self, heading: Heading, len: usize) {
        let (number, len) = (self.number().wrapping_add(1), len.min(u32::MAX as usize) as u64);
        self.number.store(number, Ordering::Relaxed);
        self.slot(number).store(len << 32 | heading.tag().0 as u64, Ordering::Relaxed);
    }

    /// Undoes [`begin`](Self::begin), for a call that is to be entered again.
    #[inline]
    pub(super) fn retract(&self) {
        self.number.store(self.number().wrapping_sub(1), Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn number(&self) -> u32 {
        self.number.load(Ordering::Relaxed)
    }

    fn slot(&self, number: u32) -> &AtomicU64 {
        &self.recent[(number % RECENT) as usize]
    }

    /// The heading and length of the call `age` before this one.
    fn recall(&self, age: u32) -> Option<(Heading, usize)> {
        let number = self.number().checked_sub(age).filter(|&number| number > 0 && age < RECENT)?;
        Some(unpack(self.slot(number).load(Ordering::Relaxed)))
    }

    /// Tells a rank that this one has long been waiting for it.
    #[cold]
    pub(super) fn give_notice(&self, to: usize) {
        let (number, call) = (self.number(), self.slot(self.number()).load(Ordering::Relaxed));
        self.context.give_notice(Rank::at(to), Notice { number, call });
    }

    /// Fails if a rank has given notice of a call that this one has made differently.
    #[cold]
    pub(super) fn check_notices(&self) -> Result<()> {
        for (rank, Notice { number, call }) in self.context.notices() {
            let age = self.number().wrapping_sub(number);
            if let Some(ours) = self.recall(age) {
                Heading::compare(ours, unpack(call), rank.index(), Tense::of(age))?;
            }
        }
        Ok(())
    }

    /// What is wrong with a message from `rank` that has come during a call with the heading `ours`, if its tag tells.
    #[cold]
    pub(super) fn check_tag(&self, ours: Heading, tag: Tag, rank: usize) -> Result<()> {
        match Heading::read(tag, self.number(), self.targets().size().max(self.size())) {
            (theirs, Some(0)) => ours.expect(theirs, rank),
            (theirs, Some(age)) => {
                Err(self.blame(theirs, age, rank).unwrap_or_else(|| ours.out_of_step(rank)))
            }
            (theirs, None) => ours.expect(theirs, rank).map_err(|error| match error.class() {
                ErrorClass::Root => ours.out_of_step(rank),
                _ => error,
            }),
        }
    }

    /// How the call `age` before this one differs from the one that `rank` made then, if that is known.
    pub(super) fn blame(&self, theirs: Heading, age: u32, rank: usize) -> Option<Error> {
        let (ours, _) = self.recall(age)?;
        Heading::compare((ours.plain(), 0), (theirs.plain(), 0), rank, Tense::Past).err()
    }
}

impl Deref for Journal {
    type Target = Context;

    #[inline(always)]
    fn deref(&self) -> &Context {
        &self.context
    }
}
