//! Reductions on the board. Ranks post their operands, and whoever needs a result combines them in place there.

use std::ops::Range;

use super::memory::Board;
use super::rounds::Rounds;
use crate::collective::reduction::{Bracketing, Recipients, Reduction, segments};
use crate::error::Result;
use crate::op::Reducer;

/// The bytes that go through the whole tree at a time, so that partial results stay in the nearest cache.
const BLOCK: usize = 2 << 10;
/// Each rank combines all operands by itself if that means reading no more than this.
const SHORT: usize = 16 << 10;

/// Whether it is quicker for each rank to read all operands than to divide the work.
#[inline]
pub(super) fn is_short(ranks: usize, len: usize) -> bool {
    ranks <= 2 || len.saturating_mul(ranks) <= SHORT
}

/// The most whole values of `granule` bytes that fit `room`, in bytes.
#[inline]
fn whole(room: usize, granule: usize) -> usize {
    if granule.is_power_of_two() { room & !(granule - 1) } else { room - room % granule }
}

/// Combines operands that lie on the board.
struct Fold<'a> {
    board: &'a Board,
    reducer: &'a Reducer,
    /// The length of each post.
    len: usize,
    /// The first rank of the right operand, among three or more.
    split: fn(ranks: &Range<usize>, size: usize) -> usize,
    size: usize,
}

fn split_reduction(ranks: &Range<usize>, size: usize) -> usize {
    let tree = Bracketing::new(size);
    tree.ranks_of((tree.leaf_of(ranks.start) + tree.leaf_of(ranks.end - 1)).div_ceil(2)).start
}

/// The bracketing of a scan over messages, whose last step brings a rank what lies below a power of two.
fn split_scan(ranks: &Range<usize>, _: usize) -> usize {
    ranks.end - (1 << (ranks.len() - 1).ilog2())
}

impl Fold<'_> {
    /// Sets `out` to the combined operands of `ranks`, from `offset` in their posts on.
    #[inline]
    fn run(&self, ranks: Range<usize>, offset: usize, out: &mut [u8]) {
        if ranks.len() == 2 {
            let operand = |rank| &self.board.data(rank, self.len)[offset..][..out.len()];
            return self.reducer.combine(operand(ranks.start), operand(ranks.start + 1), out);
        }
        let block = whole(BLOCK, self.reducer.granule());
        for (index, out) in out.chunks_mut(block).enumerate() {
            self.block(ranks.clone(), offset + index * block, out);
        }
    }

    fn block(&self, ranks: Range<usize>, offset: usize, out: &mut [u8]) {
        let len = out.len();
        let operand = |rank| &self.board.data(rank, self.len)[offset..][..len];
        match ranks.len() {
            1 => return out.copy_from_slice(operand(ranks.start)),
            2 => return self.reducer.combine(operand(ranks.start), operand(ranks.start + 1), out),
            _ => {}
        }
        let middle = (self.split)(&ranks, self.size);
        let (left, right) = (ranks.start..middle, middle..ranks.end);
        if right.len() == 1 {
            self.block(left, offset, out);
            return self.reducer.fold_left(out, operand(right.start));
        }
        self.block(right, offset, out);
        if left.len() == 1 {
            return self.reducer.fold(operand(left.start), out);
        }
        with_scratch(len, |partial| {
            self.block(left, offset, partial);
            self.reducer.fold(partial, out);
        });
    }
}

/// Lends at most a block.
#[inline]
fn with_scratch(len: usize, work: impl FnOnce(&mut [u8])) {
    #[repr(align(64))]
    struct Aligned<const N: usize>([u8; N]);

    if len <= 64 { work(&mut Aligned([0; 64]).0[..len]) } else { work(&mut Aligned([0; BLOCK]).0[..len]) }
}

impl Rounds<'_> {
    /// Posts a range of this rank's operand, and waits for the same of `ranks`.
    #[inline]
    async fn share_operands(
        &mut self,
        reduction: &Reduction<'_>,
        range: &Range<usize>,
        ranks: Range<usize>,
    ) -> Result<()> {
        let label = self.label(reduction.operand().len());
        self.make_room(range.len()).await?;
        self.board.post(label, range.len(), |post, _| reduction.operand().pack(range.start, post));
        self.expect(ranks, label).await
    }

    /// Each rank combines the operands of `ranks` by itself, as far as it wants the result.
    #[inline]
    async fn fold_alone(
        &mut self,
        reduction: &mut Reduction<'_>,
        wanted: Range<usize>,
        ranks: Range<usize>,
        split: fn(&Range<usize>, usize) -> usize,
    ) -> Result<()> {
        let granule = reduction.reducer.granule();
        for range in segments(reduction.operand().len(), whole(self.board.chunk(), granule)) {
            self.share_operands(reduction, &range, ranks.clone()).await?;
            let (start, end) = (range.start.max(wanted.start), range.end.min(wanted.end));
            if start >= end {
                continue;
            }
            let Reduction { receive, reducer, .. } = reduction;
            let fold = Fold { board: self.board, reducer, len: range.len(), split, size: self.link.size() };
            if let Some(result) = receive.as_bytes_mut() {
                fold.run(
                    ranks.clone(),
                    start - range.start,
                    &mut result[start - wanted.start..end - wanted.start],
                );
                continue;
            }
            for block in segments(end - start, whole(BLOCK, granule)) {
                with_scratch(block.len(), |out| {
                    fold.run(ranks.clone(), start + block.start - range.start, out);
                    receive.unpack(start + block.start - wanted.start, out);
                });
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) async fn reduce(
        &mut self,
        reduction: &mut Reduction<'_>,
        recipients: Recipients,
    ) -> Result<()> {
        let (rank, size, len) = (self.link.rank(), self.link.size(), reduction.operand().len());
        let wanted = recipients.wanted(rank, len);
        if !is_short(size, len) {
            return self.fold_together(reduction, wanted).await;
        }
        let listens = !matches!(recipients, Recipients::Root(root) if root != rank);
        self.fold_alone(reduction, wanted, 0..if listens { size } else { 0 }, split_reduction).await
    }

    /// Of each chunk, every rank combines one slice and posts that result.
    async fn fold_together(&mut self, reduction: &mut Reduction<'_>, wanted: Range<usize>) -> Result<()> {
        let (rank, size, granule) = (self.link.rank(), self.link.size(), reduction.reducer.granule());
        let label = self.label(reduction.operand().len());
        // Slices of whole cache lines, where the values allow it.
        let unit = if granule.is_power_of_two() { granule.max(64) } else { granule };
        for range in segments(label.len, whole(self.board.chunk(), granule)) {
            self.share_operands(reduction, &range, 0..size).await?;
            let (len, width) = (range.len(), range.len().div_ceil(size).next_multiple_of(unit));
            let slice = |rank: usize| (rank * width).min(len)..((rank + 1) * width).min(len);
            self.make_room(slice(rank).len()).await?;
            self.board.post(label, slice(rank).len(), |post, board| {
                let fold = Fold { board, reducer: &reduction.reducer, len, split: split_reduction, size };
                fold.run(0..size, slice(rank).start, post);
            });
            for distance in 0..size {
                let source = self.link.above(distance);
                let (start, len) = (range.start + slice(source).start, slice(source).len());
                if start < wanted.end && start + len > wanted.start {
                    reduction.deliver(&wanted, start, self.read(source, label, len).await?);
                }
            }
        }
        Ok(())
    }

    /// For operands that are [short](is_short).
    pub(super) async fn scan(&mut self, reduction: &mut Reduction<'_>, exclusive: bool) -> Result<()> {
        let ranks = 0..self.link.rank() + usize::from(!exclusive);
        let wanted = 0..if ranks.is_empty() { 0 } else { reduction.operand().len() };
        self.fold_alone(reduction, wanted, ranks, split_scan).await
    }
}
