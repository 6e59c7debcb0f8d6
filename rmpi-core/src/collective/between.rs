//! Collectives between the two groups of an intercommunicator.
//!
//! Parts go directly from rank to rank. Everything else goes through each group's rank 0, its *leader*, and is
//! spread or combined by a collective within the group.

use super::call::{Collective, ROOT};
use super::carrier::Carrier;
use super::link::Link;
use super::messages;
use super::parts::{Parts, PartsMut};
use super::reduction::Reduction;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::Rank;

const LEADER: Rank = Rank(0);

/// One call's links to the other group and within this one.
pub(super) struct Bridge<'a> {
    pub(super) remote: Link<'a>,
    pub(super) local: Link<'a>,
    pub(super) carrier: &'a mut Carrier,
}

impl Bridge<'_> {
    /// Carries out a call that has passed its checks.
    pub(super) async fn perform(mut self, call: &mut Collective<'_>) -> Result<()> {
        let (remote, leads) = (self.remote, self.local.rank() == LEADER.index());
        let targets = remote.targets();
        match call {
            Collective::Broadcast { root: Rank::NULL, .. }
            | Collective::Gather { root: Rank::NULL, .. }
            | Collective::Scatter { root: Rank::NULL, .. }
            | Collective::Reduce { root: Rank::NULL, .. } => Ok(()),
            Collective::Barrier => {
                self.locally(Collective::Barrier).await?;
                self.swap(Buffer::empty(), BufferMut::empty()).await?;
                self.spread(BufferMut::empty()).await
            }
            Collective::Broadcast { root: ROOT, buffer } => {
                remote.send(LEADER.index(), buffer.as_buffer()).await
            }
            Collective::Broadcast { root, buffer } => {
                if leads {
                    remote.receive(root.index(), buffer.reborrow()).await?;
                }
                self.spread(buffer.reborrow()).await
            }
            Collective::Gather { root: ROOT, receive, .. } => messages::collect(remote, receive, None).await,
            Collective::Gather { root, send: Some(send), .. } => remote.send(root.index(), *send).await,
            Collective::Scatter { root: ROOT, send, .. } => messages::distribute(remote, send, None).await,
            Collective::Scatter { root, receive: Some(receive), .. } => {
                remote.receive(root.index(), receive.reborrow()).await
            }
            Collective::AllGather { send: Some(send), receive } => {
                self.exchange(&Parts::Each(vec![*send; targets]), receive).await
            }
            Collective::AllToAll { send: Some(send), receive } => self.exchange(send, receive).await,
            Collective::Reduce { root: ROOT, reduction } => {
                remote.receive(LEADER.index(), reduction.receive.reborrow()).await
            }
            Collective::Reduce { root, reduction } => {
                let ours = self.combine(reduction).await?;
                if leads { remote.send(root.index(), Buffer::bytes(&ours)).await } else { Ok(()) }
            }
            Collective::AllReduce(reduction) => {
                let ours = self.combine(reduction).await?;
                self.swap(Buffer::bytes(&ours), reduction.receive.reborrow()).await?;
                self.spread(reduction.receive.reborrow()).await
            }
            Collective::ReduceScatter { counts, reduction } => {
                self.reduce_scatter(counts.as_deref(), reduction).await
            }
            _ => unreachable!("the checks refuse what is not defined on an intercommunicator"),
        }
    }

    async fn locally(&mut self, mut call: Collective<'_>) -> Result<()> {
        self.carrier.perform(self.local, &mut call).await
    }

    async fn spread(&mut self, buffer: BufferMut<'_>) -> Result<()> {
        self.locally(Collective::Broadcast { root: LEADER, buffer }).await
    }

    /// The leaders swap data.
    async fn swap(&mut self, ours: Buffer<'_>, theirs: BufferMut<'_>) -> Result<()> {
        if self.local.rank() != LEADER.index() {
            return Ok(());
        }
        self.remote.swap(LEADER.index(), ours, LEADER.index(), theirs).await
    }

    async fn exchange(&mut self, send: &Parts<'_>, receive: &mut PartsMut<'_>) -> Result<()> {
        let size = self.remote.targets();
        let mut sends: Vec<_> = (0..size).map(|rank| (rank, send.get(rank, size))).collect();
        sends.rotate_left(self.local.rank() % size);
        self.remote.exchange(sends.into_iter(), receive.split(size).into_iter().enumerate()).await
    }

    /// This group's result at its leader, and nothing elsewhere.
    async fn combine(&mut self, reduction: &Reduction<'_>) -> Result<Vec<u8>> {
        let mut result =
            vec![0; if self.local.rank() == LEADER.index() { reduction.operand().len() } else { 0 }];
        let reduction = reduction.redirected(BufferMut::bytes(&mut result));
        self.locally(Collective::Reduce { root: LEADER, reduction }).await?;
        Ok(result)
    }

    async fn reduce_scatter(
        &mut self,
        counts: Option<&[usize]>,
        reduction: &mut Reduction<'_>,
    ) -> Result<()> {
        let ours = self.combine(reduction).await?;
        let mut theirs = vec![0; ours.len()];
        self.swap(Buffer::bytes(&ours), BufferMut::bytes(&mut theirs)).await?;
        let shares =
            reduction.shares(counts, self.local.size()).filter(|_| self.local.rank() == LEADER.index());
        let parts = shares.map(|share| Buffer::bytes(&theirs[share])).collect();
        let receive = Some(reduction.receive.reborrow());
        self.locally(Collective::Scatter { root: LEADER, send: Parts::Each(parts), receive }).await
    }
}
