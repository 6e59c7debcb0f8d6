//! Posting on the board and reading others' posts, during one call.
//!
//! Nothing here waits. An algorithm that cannot go on [stops](Stop), and is later run again from the top: the
//! [`Cursor`] makes it skip the segments that it has finished and the posts that it has made. So a call whose peers
//! are in step is a plain function call.

use std::ops::Range;

use super::history;
use super::memory::{Board, Label};
use crate::collective::heading::{Heading, Tense};
use crate::collective::link::{Link, Watch};
use crate::collective::reduction::segments;
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::message::Patience;

/// How often a rank that has a core looks again for a post before it stops. They take about a microsecond.
const EAGER_LOOKS: u32 = 64;
/// How often a rank that shares its core gives way to the others before it stops. After a switch every call and
/// return is mispredicted, so this is much cheaper than a wait in the engine.
const EAGER_YIELDS: u32 = 3;
/// How many bytes a call moves before it lets other operations move.
const BYTES_PER_POLL: usize = 256 << 10;

/// How far the current call has come.
#[derive(Default)]
pub(super) struct Cursor {
    /// Where the segment under way starts.
    offset: usize,
    /// The posts that have been made for it.
    posts: u32,
}

/// Why a call has not ended.
pub(super) enum Stop {
    Waits { rank: usize, round: u64 },
    Pauses,
    Fails(Error),
}

pub(super) type Step<T = ()> = Result<T, Stop>;

/// A board, during one run of a call's algorithm.
pub(super) struct Rounds<'a> {
    pub(super) link: Link<'a>,
    pub(super) board: &'a mut Board,
    cursor: &'a mut Cursor,
    moved: usize,
    yields_left: u32,
    patience: Option<Patience>,
}

impl<'a> Rounds<'a> {
    #[inline]
    pub(super) fn new(link: Link<'a>, board: &'a mut Board, cursor: &'a mut Cursor) -> Self {
        Self { link, board, cursor, moved: 0, yields_left: 0, patience: None }
    }

    /// The same, but if `may_yield` it lets ranks on its core run before it stops.
    #[inline]
    pub(super) fn yielding(self, may_yield: bool) -> Self {
        Self { yields_left: if may_yield { EAGER_YIELDS } else { 0 }, ..self }
    }

    /// Runs `algorithm` again after each stop, until it ends.
    pub(super) async fn finish<T>(&mut self, mut algorithm: impl FnMut(&mut Self) -> Step<T>) -> Result<T> {
        loop {
            self.moved = 0;
            match algorithm(self) {
                Ok(outcome) => return Ok(outcome),
                Err(Stop::Waits { rank, round }) => self.wait(rank, round).await?,
                Err(Stop::Pauses) => self.link.context.engine().pause().await,
                Err(Stop::Fails(error)) => return Err(error),
            }
        }
    }

    async fn wait(&mut self, rank: usize, round: u64) -> Result<()> {
        let Self { link, board, .. } = self;
        let mut watch = Watch::default();
        let attempt = || {
            // Read first, as what the rank posted before it left still counts.
            let left = board.has_left(rank);
            if board.has_posted(rank, round) {
                return Some(Ok(()));
            }
            let outcome = match link.keep_watch(&mut watch, link.actual(rank)) {
                Ok(false) if !left => return None,
                outcome => history::check(*link, board, board.round()).and(outcome),
            };
            outcome.err().or_else(|| left.then(|| link.heading.deserted(link.actual(rank)))).map(Err)
        };
        link.context.until(Rank::at(link.actual(rank)), attempt).await?
    }

    /// The label of a call whose data has `len` bytes.
    #[inline]
    pub(super) fn label(&self, len: usize) -> Label {
        Label { heading: self.link.heading, len }
    }

    /// Does `work` for each segment of `len` bytes that is still to do. It is run again if it stops, so it stores
    /// into a buffer only along with a post or after its last stop.
    #[inline(always)]
    pub(super) fn for_segments(
        &mut self,
        len: usize,
        step: usize,
        mut work: impl FnMut(&mut Self, Range<usize>) -> Step,
    ) -> Step {
        let done = self.cursor.offset;
        for range in segments(len - done, step) {
            if self.moved >= BYTES_PER_POLL {
                return Err(Stop::Pauses);
            }
            work(self, done + range.start..done + range.end)?;
            *self.cursor = Cursor { offset: done + range.end, posts: 0 };
            self.moved += range.len() * self.link.size();
        }
        self.end_call();
        Ok(())
    }

    #[inline]
    pub(super) fn end_call(&mut self) {
        *self.cursor = Cursor::default();
    }

    /// How many posts this rank has made for the segment.
    #[inline]
    pub(super) fn posts(&self) -> u32 {
        self.cursor.posts
    }

    /// Looks for a post for about as long as it takes to come if its rank is in step.
    #[inline(always)]
    pub(super) fn look(&mut self, rank: usize, round: u64) -> Step {
        let (mut looks, stop) = (EAGER_LOOKS, Stop::Waits { rank, round });
        while !self.board.has_posted(rank, round) {
            if self.link.context.engine().is_crowded() {
                if self.yields_left == 0 || !self.patience.get_or_insert(Patience::new(true)).linger() {
                    return Err(stop);
                }
                self.yields_left -= 1;
            } else if looks == 0 {
                return Err(stop);
            } else {
                looks -= 1;
                // Without the hint we would take the line back before its writer's store has landed.
                std::hint::spin_loop();
            }
        }
        Ok(())
    }

    /// Begins the next round, as [`Board::post`] does.
    #[inline(always)]
    pub(super) fn post(&mut self, label: Label, len: usize, fill: impl FnOnce(&mut [u8], &Board)) -> Step {
        if let Some(round) = self.board.obstacle(len) {
            self.make_room(round)?;
        }
        self.board.post(label, len, fill);
        self.cursor.posts += 1;
        Ok(())
    }

    #[inline(never)]
    fn make_room(&mut self, round: u64) -> Step {
        (0..self.link.size()).try_for_each(|rank| self.look(rank, round))?;
        self.board.update_horizon();
        Ok(())
    }

    /// Goes on once `rank` has posted this round with the `expected` label.
    #[inline(always)]
    pub(super) fn expect(&mut self, rank: usize, expected: Label) -> Step {
        self.look(rank, self.board.round())?;
        if self.board.label(rank) == expected && self.board.shares_past(rank) {
            return Ok(());
        }
        compare(self.link, self.board, rank, expected).map_err(Stop::Fails)
    }

    /// Goes on once the other ones of `ranks` have posted this round, all with the same label.
    #[inline(always)]
    pub(super) fn expect_all(&mut self, ranks: Range<usize>, label: Label) -> Step {
        for rank in ranks {
            if rank != self.link.rank() {
                self.expect(rank, label)?;
            }
        }
        Ok(())
    }

    /// A call of one round without data, which ends once `ranks` have posted it.
    #[inline(always)]
    pub(super) fn meet(&mut self, ranks: Range<usize>, label: Label) -> Step {
        self.greet(ranks, label)?;
        self.end_call();
        Ok(())
    }

    /// All of [`meet`](Self::meet) but the end of the call, so it may be run again.
    #[inline(always)]
    pub(super) fn greet(&mut self, ranks: Range<usize>, label: Label) -> Step {
        if self.posts() == 0 {
            self.post(label, 0, |_, _| {})?;
        }
        self.expect_all(ranks, label)
    }

    /// The label of a call that goes on over messages.
    #[inline]
    pub(super) fn announcement(&self, len: usize) -> Label {
        Label { heading: self.link.heading.long(true), len }
    }
}

/// Labels that differ may still be of the same call, since bytes pass for any type.
#[cold]
fn compare(link: Link<'_>, board: &Board, rank: usize, ours: Label) -> Result<()> {
    let (theirs, actual) = (board.label(rank), link.actual(rank));
    let is_in_step = board.shares_past(rank);
    if !is_in_step {
        // After an earlier difference, this round's posts may be of different calls.
        history::check(link, board, board.round() - 1)?;
    }
    Heading::compare((ours.heading, ours.len), (theirs.heading, theirs.len), actual, Tense::Present)?;
    if is_in_step { Ok(()) } else { Err(ours.heading.out_of_step(actual)) }
}
