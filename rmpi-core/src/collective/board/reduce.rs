//! Reductions on the board. Ranks post their operands, and whoever needs a result combines them where they lie.

use std::ops::Range;

use super::fold::{Operands, Posted, whole};
use super::rounds::{Rounds, Step};
use crate::collective::reduction::{Recipients, Reduction};

/// Each rank combines all operands by itself if that means reading no more than this.
const SHORT: usize = 16 << 10;

/// Whether it is quicker for each rank to read all operands than to divide the work.
#[inline]
pub(super) fn is_short(ranks: usize, len: usize) -> bool {
    ranks <= 2 || len.saturating_mul(ranks) <= SHORT
}

#[inline]
fn overlap(left: &Range<usize>, right: &Range<usize>) -> Range<usize> {
    left.start.max(right.start)..left.end.min(right.end)
}

impl Rounds<'_> {
    #[inline]
    pub(super) fn reduce(&mut self, reduction: &mut Reduction<'_>, recipients: Recipients) -> Step {
        let (rank, size, len) = (self.link.rank(), self.link.size(), reduction.operand().len());
        let wanted = recipients.wanted(rank, len);
        if !is_short(size, len) {
            return self.fold_together(reduction, wanted);
        }
        let (listens, is_heard) = match recipients {
            Recipients::Root(root) => (root == rank, root != rank),
            _ => (true, true),
        };
        self.fold_alone(reduction, wanted, Operands::All(if listens { size } else { 0 }), is_heard)
    }

    /// For operands that are [short](is_short).
    pub(super) fn scan(&mut self, reduction: &mut Reduction<'_>, exclusive: bool) -> Step {
        let end = self.link.rank() + usize::from(!exclusive);
        let wanted = 0..if end == 0 { 0 } else { reduction.operand().len() };
        self.fold_alone(reduction, wanted, Operands::Below(end), self.link.rank() + 1 < self.link.size())
    }

    /// Each rank combines the operands by itself, as far as it wants the result. It posts its own if it `is_heard`.
    fn fold_alone(
        &mut self,
        reduction: &mut Reduction<'_>,
        wanted: Range<usize>,
        operands: Operands,
        is_heard: bool,
    ) -> Step {
        let (rank, label) = (self.link.rank(), self.label(reduction.operand().len()));
        self.for_segments(label.len, whole(self.board.chunk(), reduction.reducer.granule()), |this, range| {
            if this.posts() == 0 {
                let len = if is_heard { range.len() } else { 0 };
                this.post(label, len, |post, _| reduction.operand().pack(range.start, post))?;
            }
            this.expect_all(operands.ranks(), label)?;
            let ours = overlap(&range, &wanted);
            if !ours.is_empty() {
                let at = ours.start - wanted.start;
                Posted { board: this.board, rank, range, operands }.fold_into_result(reduction, ours, at);
            }
            Ok(())
        })
    }

    /// Of each chunk, every rank combines one slice and posts that result.
    fn fold_together(&mut self, reduction: &mut Reduction<'_>, wanted: Range<usize>) -> Step {
        let (link, rank, size) = (self.link, self.link.rank(), self.link.size());
        let (label, granule) = (self.label(reduction.operand().len()), reduction.reducer.granule());
        // Slices of whole cache lines, where the values allow it.
        let unit = if granule.is_power_of_two() { granule.max(64) } else { granule };
        self.for_segments(label.len, whole(self.board.chunk(), granule), |this, range| {
            let width = range.len().div_ceil(size).next_multiple_of(unit);
            let edge = |rank: usize| (range.start + rank * width).min(range.end);
            let slice = |rank: usize| edge(rank)..edge(rank + 1);
            let ours = slice(rank);
            if this.posts() == 0 {
                this.post(label, range.len(), |post, _| {
                    reduction.operand().pack(range.start, &mut post[..ours.start - range.start]);
                    reduction.operand().pack(ours.end, &mut post[ours.end - range.start..]);
                })?;
            }
            if this.posts() == 1 {
                this.expect_all(0..size, label)?;
                this.post(label, ours.len(), |post, board| {
                    let posted = Posted { board, rank, range: range.clone(), operands: Operands::All(size) };
                    posted.fold_by_blocks(reduction, ours.clone(), |reduction, start, block| {
                        reduction.deliver(&wanted, start, block);
                        post[start - ours.start..][..block.len()].copy_from_slice(block);
                    });
                })?;
            }
            let sources = (1..size).map(|distance| link.above(distance));
            let sources = sources.filter(|&source| !overlap(&slice(source), &wanted).is_empty());
            sources.clone().try_for_each(|source| this.expect(source, label))?;
            for source in sources {
                reduction.deliver(&wanted, slice(source).start, this.board.data(source, slice(source).len()));
            }
            Ok(())
        })
    }
}
