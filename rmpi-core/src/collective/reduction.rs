//! The operands of a reduction, and the one order in which they are combined.

use std::ops::Range;

use super::heading::{Heading, Kind};
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::op::{Op, Operator, Reducer};

/// This rank's operand, the buffer for its result, and the operator.
#[derive(Debug)]
pub struct Reduction<'a> {
    pub(super) send: Option<Buffer<'a>>,
    pub(super) receive: BufferMut<'a>,
    pub(super) reducer: Reducer,
    pub(super) op: Option<Op>,
}

impl<'a> Reduction<'a> {
    /// Without `send` the operand is in `receive`, as with `MPI_IN_PLACE`. A rank that gets no result may give
    /// an empty `receive`.
    ///
    /// # Errors
    /// `Op` if the operator does not fit the operand's type.
    #[inline(always)]
    pub fn new(send: Option<Buffer<'a>>, receive: BufferMut<'a>, operator: &Operator) -> Result<Self> {
        let reducer = operator.bind(send.map_or(receive.layout(), |send| send.layout()))?;
        Ok(Self { send, receive, reducer, op: operator.predefined() })
    }

    #[inline(always)]
    pub(super) fn operand(&self) -> Buffer<'_> {
        self.send.unwrap_or(self.receive.as_buffer())
    }

    #[inline]
    pub(super) fn is_predefined(&self) -> bool {
        self.op.is_some()
    }

    #[inline(always)]
    pub(super) fn heading(&self, kind: Kind) -> Heading {
        Heading::new(kind).reducing(self.op).typed(self.operand())
    }

    /// The same operand and operator, with the result going elsewhere.
    pub(super) fn redirected<'b>(&'b self, receive: BufferMut<'b>) -> Reduction<'b> {
        Reduction { send: Some(self.operand()), receive, reducer: self.reducer.clone(), op: self.op }
    }

    /// The same operator, in place on packed elements.
    pub(super) fn of_packed<'b>(&self, packed: &'b mut [u8]) -> Reduction<'b> {
        Reduction {
            send: None,
            receive: BufferMut::bytes(packed),
            reducer: self.reducer.clone(),
            op: self.op,
        }
    }

    pub(super) fn reborrow(&mut self) -> Reduction<'_> {
        Reduction {
            send: self.send,
            receive: self.receive.reborrow(),
            reducer: self.reducer.clone(),
            op: self.op,
        }
    }

    /// The bytes of a reduce-scatter's result that each of `size` ranks gets.
    pub(super) fn shares(&self, counts: Option<&[usize]>, size: usize) -> impl Iterator<Item = Range<usize>> {
        let (even, unit) = (self.operand().count() / size, self.operand().layout().size());
        (0..size).scan(0, move |end, rank| {
            let start = *end;
            *end += unit * counts.map_or(even, |counts| counts[rank]);
            Some(start..*end)
        })
    }
}

/// How the operands of one node, or the results of several, are bracketed. Every algorithm follows it, so that floating-point results depend on nothing but
/// the operands and how many ranks lie on which node.
///
/// It is a perfect binary tree with the ranks in order. Where those are not a power of two, each of the first
/// leaves is a pair of ranks.
#[derive(Clone, Copy)]
pub(super) struct Bracketing {
    pub(super) leaves: usize,
    pairs: usize,
}

impl Bracketing {
    #[inline(always)]
    pub(super) fn new(ranks: usize) -> Self {
        let leaves = 1 << ranks.ilog2();
        Self { leaves, pairs: ranks - leaves }
    }

    pub(super) fn leaf_of(self, rank: usize) -> usize {
        if rank < 2 * self.pairs { rank / 2 } else { rank - self.pairs }
    }

    /// The one or two ranks of a leaf.
    #[inline]
    pub(super) fn ranks_of(self, leaf: usize) -> Range<usize> {
        leaf + leaf.min(self.pairs)..leaf + 1 + (leaf + 1).min(self.pairs)
    }
}

/// Consecutive ranges of at most `step` that cover `0..len`. There is always at least one.
#[inline]
pub(super) fn segments(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let next = move |last: &Range<usize>| (last.end < len).then(|| last.end..len.min(last.end + step));
    std::iter::successors(Some(0..len.min(step)), next)
}
