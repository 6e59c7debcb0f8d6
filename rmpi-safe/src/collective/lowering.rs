//! The core's description of each of rsmpi's calls, which its blocking and immediate forms share.
//!
//! rsmpi ignores what is left over when a buffer is divided among the ranks, and what a reduction's receive buffer
//! has beyond the operand. So those elements are cut off here.

use rmpi_core::collective::{Collective, Parts, PartsMut, ROOT, Reduction};
use rmpi_core::comm::Comm;
use rmpi_core::{ensure, ids};

use crate::datatype::{
    Buffer, BufferMut, Elements, ElementsMut, PartitionedBuffer, PartitionedBufferMut, lower, lower_mut,
    lower_partition, lower_partition_mut,
};
use crate::error::Result;
use crate::operation::{self, Operation};
use crate::topology::Rank;

#[inline]
fn divisible(comm: &Comm, count: usize) -> usize {
    count - count % comm.targets().size()
}

#[inline(always)]
pub(super) fn even<'a>(comm: &Comm, buffer: &'a (impl Buffer + ?Sized)) -> Parts<'a> {
    let whole = lower(buffer);
    Parts::Even(whole.slice(0, divisible(comm, whole.count())))
}

#[inline(always)]
pub(super) fn even_mut<'a>(comm: &Comm, buffer: &'a mut (impl BufferMut + ?Sized)) -> PartsMut<'a> {
    let whole = lower_mut(buffer);
    let count = divisible(comm, whole.count());
    PartsMut::Even(whole.into_slice(0, count))
}

#[inline]
pub(super) fn each(partition: &(impl PartitionedBuffer + ?Sized)) -> Result<Parts<'_>> {
    lower_partition(partition).and_then(|(whole, ranges)| Parts::ranges(whole, &ranges))
}

#[inline]
pub(super) fn each_mut(partition: &mut (impl PartitionedBufferMut + ?Sized)) -> Result<PartsMut<'_>> {
    lower_partition_mut(partition).and_then(|(whole, ranges)| PartsMut::ranges(whole, &ranges))
}

#[inline(always)]
pub(super) fn reduction<'a>(
    send: Elements<'a>,
    receive: ElementsMut<'a>,
    op: &impl Operation,
) -> Result<Reduction<'a>> {
    let longer = receive.len() > send.len();
    let count = longer.then(|| receive.layout().count_in(send.len())).flatten().unwrap_or(receive.count());
    Reduction::new(Some(send), receive.into_slice(0, count), &operation::lower(op))
}

#[inline]
pub(super) fn all_gather<'a>(send: &'a (impl Buffer + ?Sized), receive: PartsMut<'a>) -> Collective<'a> {
    Collective::AllGather { send: Some(lower(send)), receive }
}

#[inline]
pub(super) fn all_to_all<'a>(send: Parts<'a>, receive: PartsMut<'a>) -> Collective<'a> {
    Collective::AllToAll { send: Some(send), receive }
}

#[inline]
pub(super) fn reduce_scatter(reduction: Reduction<'_>) -> Collective<'_> {
    Collective::ReduceScatter { counts: None, reduction }
}

/// A root, and whether the caller has used the form of a call that is meant for it.
#[derive(Clone, Copy)]
pub(super) struct Rooted<'c> {
    pub(super) comm: &'c Comm,
    pub(super) root: Rank,
    pub(super) as_root: bool,
}

impl Rooted<'_> {
    #[inline(always)]
    fn rank(self) -> Result<ids::Rank> {
        let (own, root) = (self.comm.rank().0, self.root);
        if self.comm.team().is_between_groups() {
            return Ok(if self.as_root { ROOT } else { ids::Rank(root) });
        }
        ensure!(
            !self.as_root || own == root,
            Root,
            "rank {own} made the root's call, but the root is {root}"
        );
        ensure!(self.as_root || own != root, Root, "rank {own} is the root, so its call must end in `_root`");
        Ok(ids::Rank(root))
    }

    #[inline(always)]
    pub(super) fn gather<'a>(self, send: Elements<'a>, receive: PartsMut<'a>) -> Result<Collective<'a>> {
        Ok(Collective::Gather { root: self.rank()?, send: Some(send), receive })
    }

    #[inline(always)]
    pub(super) fn scatter<'a>(self, send: Parts<'a>, receive: ElementsMut<'a>) -> Result<Collective<'a>> {
        Ok(Collective::Scatter { root: self.rank()?, send, receive: Some(receive) })
    }

    #[inline(always)]
    pub(super) fn reduce<'a>(
        self,
        send: Elements<'a>,
        receive: ElementsMut<'a>,
        op: &impl Operation,
    ) -> Result<Collective<'a>> {
        let root = self.rank()?;
        // The root of an intercommunicator has no operand, so its send buffer says nothing about the result.
        let reduction = match root {
            ROOT => Reduction::new(None, receive, &operation::lower(op)),
            _ => reduction(send, receive, op),
        };
        Ok(Collective::Reduce { root, reduction: reduction? })
    }
}
