//! Reductions on the board. Ranks post their operands, and whoever needs a result combines them where they lie.

use std::ops::Range;

use smallvec::SmallVec;

use super::fold::{Operands, Posted, whole};
use super::memory::Label;
use super::rounds::{Rounds, Step};
use crate::collective::reduction::Reduction;
use crate::datatype::copy_bytes;

/// Each rank combines all operands by itself if that means reading no more than this.
const SHORT: usize = 16 << 10;
/// The same where ranks share cores, since a second round then means another switch to each.
const SHORT_IF_CROWDED: usize = 96 << 10;

/// Whether it is quicker for each rank to read all operands than to divide the work.
#[inline]
fn is_short(ranks: usize, len: usize) -> bool {
    len.saturating_mul(ranks) <= SHORT
}

/// The bytes of `range` that `rank` of `size` works on. They are whole cache lines, where values of `granule` allow it.
pub(super) fn slice(range: &Range<usize>, granule: usize, rank: usize, size: usize) -> Range<usize> {
    slice_in(range, if granule.is_power_of_two() { granule.max(64) } else { granule }, rank, size)
}

/// The same in whole `unit`s.
fn slice_in(range: &Range<usize>, unit: usize, rank: usize, size: usize) -> Range<usize> {
    let width = range.len().div_ceil(size).next_multiple_of(unit);
    let edge = |rank: usize| (range.start + rank * width).min(range.end);
    edge(rank)..edge(rank + 1)
}

/// Whether each rank works out its result of a scan by itself.
#[inline]
pub(super) fn is_alone(ranks: usize, len: usize) -> bool {
    ranks <= 2 || is_short(ranks, len)
}

impl Rounds<'_> {
    /// Leaves the result at `root`, or without one at every rank.
    #[inline]
    pub(super) fn reduce(&mut self, reduction: &mut Reduction<'_>, root: Option<usize>) -> Step {
        let (rank, size) = (self.link.rank(), self.link.size());
        let listens = root.is_none_or(|root| root == rank);
        // Two ranks move as much either way. Dividing pays only if both would otherwise run a costly operator.
        let is_pair = size == 2 && (root.is_some() || reduction.is_predefined());
        let (len, is_crowded) = (reduction.operand().len(), self.link.context.engine().is_crowded());
        let saves_switches =
            is_crowded && reduction.is_predefined() && len.saturating_mul(size) <= SHORT_IF_CROWDED;
        if !(is_pair || is_short(size, len) || saves_switches) {
            return self.fold_together(reduction, listens);
        }
        // Ranks that all post are all busy, so short pieces would overlap nothing.
        let step = if root.is_none() { self.board.chunk() } else { self.piece(len) };
        self.fold_alone(reduction, Operands::All(if listens { size } else { 0 }), root != Some(rank), step)
    }

    pub(super) fn scan(&mut self, reduction: &mut Reduction<'_>, exclusive: bool) -> Step {
        let end = self.link.rank() + usize::from(!exclusive);
        if !is_alone(self.link.size(), reduction.operand().len()) {
            return self.scan_together(reduction, end);
        }
        let step = self.piece(reduction.operand().len());
        self.fold_alone(reduction, Operands::Below(end), self.link.rank() + 1 < self.link.size(), step)
    }

    /// Each rank combines the operands that it wants by itself, `step` bytes at a time. It posts its own if it `is_heard`.
    fn fold_alone(
        &mut self,
        reduction: &mut Reduction<'_>,
        operands: Operands,
        is_heard: bool,
        step: usize,
    ) -> Step {
        let (rank, label) = (self.link.rank(), self.label(reduction.operand().len()));
        self.for_segments(label.len, whole(step, reduction.reducer.granule()), |this, range| {
            if this.posts() == 0 {
                let len = if is_heard { range.len() } else { 0 };
                this.post(label, len, |post, board| board.pack(reduction.operand(), range.start, post))?;
            }
            this.expect_all(operands.ranks(), label)?;
            if !operands.ranks().is_empty() {
                let posted =
                    Posted { board: this.board, rank, operands, len: range.len(), anchor: (range.start, 0) };
                posted.fold_into_result(reduction, range.clone(), range.start);
            }
            Ok(())
        })
    }

    /// Of each chunk, every rank combines one slice and posts that result, for each rank that `listens`.
    fn fold_together(&mut self, reduction: &mut Reduction<'_>, listens: bool) -> Step {
        let (link, rank, size) = (self.link, self.link.rank(), self.link.size());
        let (label, granule) = (self.label(reduction.operand().len()), reduction.reducer.granule());
        self.for_segments(label.len, whole(self.board.chunk(), granule), |this, range| {
            let slice = |rank: usize| slice(&range, granule, rank, size);
            let ours = slice(rank);
            if this.posts() == 0 {
                this.post_for_others(label, reduction, &range, &ours)?;
            }
            if this.posts() == 1 {
                this.expect_all(0..size, label)?;
                this.post(label, ours.len(), |post, board| {
                    let (operands, anchor) = (Operands::All(size), (range.start, 0));
                    let posted = Posted { board, rank, operands, len: range.len(), anchor };
                    if listens {
                        posted.fold_into_result(reduction, ours.clone(), ours.start);
                        return board.pack(reduction.receive.as_buffer(), ours.start, post);
                    }
                    posted.fold_by_blocks(reduction, ours.clone(), |_, start, block| {
                        post[start - ours.start..][..block.len()].copy_from_slice(block);
                    });
                })?;
            }
            if listens {
                this.expect_all(0..size, label)?;
                for source in (1..size).map(|distance| link.above(distance)) {
                    reduction
                        .receive
                        .unpack(slice(source).start, this.board.data(source, slice(source).len()));
                }
            }
            Ok(())
        })
    }

    /// Posts a range of the operand, but for the slice that only this rank combines.
    fn post_for_others(
        &mut self,
        label: Label,
        reduction: &Reduction<'_>,
        range: &Range<usize>,
        ours: &Range<usize>,
    ) -> Step {
        self.post(label, range.len(), |post, board| {
            board.pack(reduction.operand(), range.start, &mut post[..ours.start - range.start]);
            board.pack(reduction.operand(), ours.end, &mut post[ours.end - range.start..]);
        })
    }

    /// Of each chunk, every rank scans one slice and posts a row for each rank. This rank wants the operands below
    /// `end` combined. A row is bracketed as a scan over messages does it.
    fn scan_together(&mut self, reduction: &mut Reduction<'_>, end: usize) -> Step {
        let (rank, size) = (self.link.rank(), self.link.size());
        let (label, granule) = (self.label(reduction.operand().len()), reduction.reducer.granule());
        self.for_segments(label.len, size * whole(self.board.chunk() / size, granule), |this, range| {
            let slice = |rank: usize| slice_in(&range, granule, rank, size);
            let (ours, len) = (slice(rank), slice(rank).len());
            if this.posts() == 0 {
                this.post_for_others(label, reduction, &range, &ours)?;
            }
            if this.posts() == 1 {
                this.expect_all(0..size, label)?;
                this.post(label, size * len, |rows, board| {
                    reduction.operand().pack(ours.start, &mut rows[rank * len..][..len]);
                    for source in (0..size).filter(|&source| source != rank) {
                        let theirs = &board.data(source, range.len())[ours.start - range.start..];
                        copy_bytes(theirs, &mut rows[source * len..][..len]);
                    }
                    for distance in (0..).map(|step| 1 << step).take_while(|&distance| distance < size) {
                        for row in (distance..size).rev() {
                            let (lower, upper) = rows.split_at_mut(row * len);
                            reduction
                                .reducer
                                .fold(&lower[(row - distance) * len..][..len], &mut upper[..len]);
                        }
                    }
                })?;
            }
            let Some(row) = end.checked_sub(1) else { return Ok(()) };
            this.expect_all(0..size, label)?;
            for (source, slice) in (0..size).map(|source| (source, slice(source))) {
                let rows = this.board.data(source, size * slice.len());
                reduction.receive.unpack(slice.start, &rows[row * slice.len()..][..slice.len()]);
            }
            Ok(())
        })
    }

    /// Each rank posts a piece of every other's share, side by side, and combines the pieces of its own.
    pub(super) fn reduce_scatter(&mut self, reduction: &mut Reduction<'_>, counts: Option<&[usize]>) -> Step {
        let (rank, size, label) = (self.link.rank(), self.link.size(), self.label(reduction.operand().len()));
        let shares: SmallVec<[_; 8]> = reduction.shares(counts, size).collect();
        let longest = shares.iter().map(Range::len).max().unwrap_or(0);
        self.for_segments(
            longest,
            whole(self.board.chunk() / size, reduction.reducer.granule()),
            |this, range| {
                let (width, len) = (range.len(), size * range.len());
                let piece = |rank: usize| {
                    let Range { start, end } = shares[rank];
                    end.min(start + range.start)..end.min(start + range.end)
                };
                if this.posts() == 0 {
                    this.post(label, len, |post, board| {
                        for target in (0..size).filter(|&target| target != rank) {
                            let piece = piece(target);
                            board.pack(
                                reduction.operand(),
                                piece.start,
                                &mut post[target * width..][..piece.len()],
                            );
                        }
                    })?;
                }
                this.expect_all(0..size, label)?;
                if !piece(rank).is_empty() {
                    let (operands, anchor) = (Operands::All(size), (piece(rank).start, rank * width));
                    let posted = Posted { board: this.board, rank, operands, len, anchor };
                    posted.fold_into_result(reduction, piece(rank), range.start);
                }
                Ok(())
            },
        )
    }
}
