//! Combines the operands that ranks have posted.

use std::ops::Range;

use super::medium::MAX_RANKS;
use super::memory::{Board, INLINE};
use crate::collective::reduction::{Bracketing, Reduction, segments};
use crate::datatype::copy_bytes;
use crate::op::Reducer;

/// The bytes that go through the whole tree at a time, so that partial results stay in the nearest cache.
const BLOCK: usize = 2 << 10;

const _: () = assert!(MAX_RANKS * INLINE <= BLOCK);

/// The most whole values of `granule` bytes that fit `room`, in bytes.
#[inline]
pub(super) fn whole(room: usize, granule: usize) -> usize {
    if granule.is_power_of_two() { room & !(granule - 1) } else { room - room % granule }
}

/// Which operands are combined, and how they are bracketed.
#[derive(Clone, Copy)]
pub(super) enum Operands {
    /// Those of all ranks, which are so many.
    All(usize),
    /// Those of the ranks below this one, as in a scan over messages.
    Below(usize),
}

impl Operands {
    #[inline]
    pub(super) fn ranks(self) -> Range<usize> {
        let (Self::All(end) | Self::Below(end)) = self;
        0..end
    }

    /// The first rank of the right operand, among three or more.
    fn split(self, ranks: &Range<usize>) -> usize {
        match self {
            Self::All(size) => {
                let tree = Bracketing::new(size);
                tree.ranks_of((tree.leaf_of(ranks.start) + tree.leaf_of(ranks.end - 1)).div_ceil(2)).start
            }
            // The last step of a scan brings a rank what lies below a power of two.
            Self::Below(_) => ranks.end - (1 << (ranks.len() - 1).ilog2()),
        }
    }
}

/// Where the other ranks have put bytes for this one.
pub(super) trait Posts {
    /// The `len` bytes of `rank`.
    fn data(&self, rank: usize, len: usize) -> &[u8];
}

impl Posts for Board {
    #[inline(always)]
    fn data(&self, rank: usize, len: usize) -> &[u8] {
        self.data(rank, len)
    }
}

/// A round in which all other ranks have posted the bytes of their operands that this one wants.
pub(super) struct Posted<'a, B> {
    pub(super) board: &'a B,
    pub(super) rank: usize,
    pub(super) operands: Operands,
    /// The length of each post.
    pub(super) len: usize,
    /// An offset into an operand, and where that byte lies in a post.
    pub(super) anchor: (usize, usize),
}

impl<B: Posts> Posted<'_, B> {
    /// Stores the bytes `wanted` of the result in the receive buffer, from `at` on.
    #[inline(always)]
    pub(super) fn fold_into_result(&self, reduction: &mut Reduction<'_>, wanted: Range<usize>, at: usize) {
        let Reduction { send, receive, reducer, .. } = reduction;
        if let Some(result) = receive.as_bytes_mut() {
            let out = at..at + wanted.len();
            match send.map(|send| send.as_bytes()) {
                Some(Some(own)) => return self.fold(reducer, wanted.start, &own[wanted], &mut result[out]),
                None if out == wanted && self.operands.ranks() == (0..2) && self.rank < 2 => {
                    let (theirs, ours) =
                        (self.posted(1 - self.rank, wanted.start, out.len()), &mut result[out]);
                    return if self.rank == 0 {
                        reducer.fold_left(ours, theirs)
                    } else {
                        reducer.fold(theirs, ours)
                    };
                }
                _ => {}
            }
        }
        self.fold_by_blocks(reduction, wanted.clone(), |reduction, start, block| {
            reduction.receive.unpack(at + start - wanted.start, block);
        });
    }

    /// Hands the bytes `wanted` of the result to `take`, a block at a time and with its offset.
    #[inline(never)]
    pub(super) fn fold_by_blocks(
        &self,
        reduction: &mut Reduction<'_>,
        wanted: Range<usize>,
        mut take: impl FnMut(&mut Reduction<'_>, usize, &[u8]),
    ) {
        let step = whole(BLOCK, reduction.reducer.granule());
        with_scratch(step.min(wanted.len()), |own| {
            with_scratch(own.len(), |out| {
                for block in segments(wanted.len(), step) {
                    let (start, len) = (wanted.start + block.start, block.len());
                    let own = match reduction.operand().as_bytes() {
                        Some(bytes) => &bytes[start..][..len],
                        None => {
                            reduction.operand().pack(start, &mut own[..len]);
                            &own[..len]
                        }
                    };
                    self.fold(&reduction.reducer, start, own, &mut out[..len]);
                    take(reduction, start, &out[..len]);
                }
            });
        });
    }

    /// `len` bytes of another rank's operand, from `start` on.
    #[inline(always)]
    fn posted(&self, rank: usize, start: usize, len: usize) -> &[u8] {
        &self.board.data(rank, self.len)[start - self.anchor.0 + self.anchor.1..][..len]
    }

    /// The same bytes of a rank's operand as `own` is of this one's, which start at `start`. Ours are not read from
    /// our post, whose cache lines the other ranks have taken away.
    #[inline(always)]
    fn operand<'b>(&'b self, rank: usize, start: usize, own: &'b [u8]) -> &'b [u8] {
        if rank == self.rank { own } else { self.posted(rank, start, own.len()) }
    }

    /// Sets `out` to the result from `start` on, given those bytes of this rank's operand.
    #[inline(always)]
    pub(super) fn fold(&self, reducer: &Reducer, start: usize, own: &[u8], out: &mut [u8]) {
        let ranks = self.operands.ranks();
        if ranks.len() == 2 {
            return reducer.combine(self.operand(0, start, own), self.operand(1, start, own), out);
        }
        self.fold_many(reducer, start, own, out);
    }

    /// For few bytes, where calls of the operator cost more than their work: one call combines a whole level of
    /// the tree. With the leaves in bit-reversed order, each level's left operands are the first half.
    fn fold_by_levels(&self, tree: Bracketing, reducer: &Reducer, start: usize, own: &[u8], out: &mut [u8]) {
        with_scratch(tree.leaves * own.len(), |mut level| {
            for (place, stage) in level.chunks_exact_mut(own.len()).enumerate() {
                let ranks = tree.ranks_of(place.reverse_bits() >> (usize::BITS - tree.leaves.ilog2()));
                copy_bytes(self.operand(ranks.start, start, own), stage);
                if ranks.len() == 2 {
                    reducer.fold_left(stage, self.operand(ranks.start + 1, start, own));
                }
            }
            while level.len() > own.len() {
                let (left, right) = level.split_at_mut(level.len() / 2);
                reducer.fold_left(left, right);
                level = left;
            }
            copy_bytes(level, out);
        });
    }

    fn fold_many(&self, reducer: &Reducer, start: usize, own: &[u8], out: &mut [u8]) {
        if let Operands::All(size @ 4..) = self.operands
            && (1..=INLINE).contains(&own.len())
        {
            return self.fold_by_levels(Bracketing::new(size), reducer, start, own, out);
        }
        let (ranks, step) = (self.operands.ranks(), whole(BLOCK, reducer.granule()));
        for (index, (own, out)) in own.chunks(step).zip(out.chunks_mut(step)).enumerate() {
            Block { posted: self, reducer, start: start + index * step, own }.fold(ranks.clone(), out);
        }
    }
}

/// The same few bytes of every operand.
struct Block<'a, B> {
    posted: &'a Posted<'a, B>,
    reducer: &'a Reducer,
    start: usize,
    own: &'a [u8],
}

impl<B: Posts> Block<'_, B> {
    #[inline]
    fn operand(&self, rank: usize) -> &[u8] {
        self.posted.operand(rank, self.start, self.own)
    }

    fn fold(&self, ranks: Range<usize>, out: &mut [u8]) {
        match ranks.len() {
            1 => return out.copy_from_slice(self.operand(ranks.start)),
            2 => return self.reducer.combine(self.operand(ranks.start), self.operand(ranks.start + 1), out),
            _ => {}
        }
        let middle = self.posted.operands.split(&ranks);
        let (left, right) = (ranks.start..middle, middle..ranks.end);
        if right.len() == 1 {
            self.fold(left, out);
            return self.reducer.fold_left(out, self.operand(right.start));
        }
        self.fold(right, out);
        if left.len() == 1 {
            return self.reducer.fold(self.operand(left.start), out);
        }
        with_scratch(out.len(), |partial| {
            self.fold(left, partial);
            self.reducer.fold(partial, out);
        });
    }
}

/// Lends at most a block.
#[inline]
fn with_scratch(len: usize, work: impl FnOnce(&mut [u8])) {
    #[repr(align(64))]
    struct Aligned<const N: usize>([u8; N]);

    let (mut short, mut long);
    work(if len <= 64 {
        short = Aligned([0; 64]);
        &mut short.0[..len]
    } else {
        long = Aligned([0; BLOCK]);
        &mut long.0[..len]
    });
}
