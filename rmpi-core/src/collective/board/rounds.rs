//! Posting on the board and waiting for others' posts, during one call.

use super::memory::{Board, Label};
use crate::collective::link::Link;
use crate::error::Result;
use crate::ids::Rank;

/// How often a rank that has a core looks for a post before it attends to other work between looks.
const EAGER_LOOKS: u32 = 400;
/// How many bytes a call moves before it lets other operations move.
const BYTES_PER_POLL: usize = 256 << 10;

/// A board, during one call.
pub(super) struct Rounds<'a> {
    pub(super) link: Link<'a>,
    pub(super) board: &'a mut Board,
    moved: usize,
}

impl<'a> Rounds<'a> {
    #[inline]
    pub(super) fn new(link: Link<'a>, board: &'a mut Board) -> Self {
        Self { link, board, moved: 0 }
    }

    /// The label of a call whose data has `len` bytes.
    #[inline]
    pub(super) fn label(&self, len: usize) -> Label {
        Label { heading: self.link.heading, len }
    }

    /// Looks for a post for about as long as it takes to come if its rank is in step.
    #[inline]
    fn look(&mut self, rank: usize, round: u64) -> bool {
        let looks = if self.link.context.engine().is_crowded() { 1 } else { EAGER_LOOKS };
        (0..looks).any(|_| self.board.has_posted(rank, round))
    }

    async fn wait(&mut self, rank: usize, round: u64) -> Result<()> {
        let Self { link, board, .. } = self;
        let attempt = || {
            // Read first, as what the rank posted before it left still counts.
            let left = board.has_left(rank);
            let posted = board.has_posted(rank, round);
            (posted || left).then_some(posted)
        };
        if link.context.until(Rank::at(rank), attempt).await? {
            Ok(())
        } else {
            Err(link.heading.deserted(rank))
        }
    }

    /// Waits until this rank can post `len` bytes.
    #[inline]
    pub(super) async fn make_room(&mut self, len: usize) -> Result<()> {
        if self.moved >= BYTES_PER_POLL {
            self.moved = 0;
            self.link.context.engine().pause().await;
        }
        if let Some(round) = self.board.obstacle(len) {
            for rank in 0..self.link.size() {
                if !self.look(rank, round) {
                    self.wait(rank, round).await?;
                }
            }
            self.board.update_horizon();
        }
        self.moved += len;
        Ok(())
    }

    /// Waits for a rank's post of this round, checks its label and gives its `len` bytes.
    #[inline]
    pub(super) async fn read(&mut self, rank: usize, expected: Label, len: usize) -> Result<&[u8]> {
        if !self.look(rank, self.board.round()) {
            self.wait(rank, self.board.round()).await?;
        }
        if self.board.label(rank) != expected {
            compare(expected, rank, self.board.label(rank))?;
        }
        self.moved += len;
        Ok(self.board.data(rank, len))
    }

    /// Waits for the posts of the given ranks, which all have the same label.
    #[inline]
    pub(super) async fn expect(&mut self, ranks: std::ops::Range<usize>, label: Label) -> Result<()> {
        for rank in ranks {
            if rank != self.link.rank() {
                self.read(rank, label, 0).await?;
            }
        }
        Ok(())
    }

    /// A round without data, which ends once all ranks have posted it.
    #[inline]
    pub(super) async fn meet(&mut self, label: Label) -> Result<()> {
        self.make_room(0).await?;
        self.board.post(label, 0, |_, _| {});
        self.expect(0..self.link.size(), label).await
    }
}

/// Labels that differ may still be of the same call, since bytes pass for any type.
#[cold]
fn compare(ours: Label, rank: usize, theirs: Label) -> Result<()> {
    ours.heading.long(false).expect(theirs.heading.long(false), rank)?;
    if ours.len != theirs.len {
        return Err(ours.heading.other_length(ours.len, rank, theirs.len));
    }
    ours.heading.expect(theirs.heading, rank)
}
