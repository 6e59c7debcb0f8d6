//! Reductions and scans. Each node's operands are bracketed on their own, and then the nodes' results.

use super::{LEADER, Tiers};
use crate::collective::call::Collective;
use crate::collective::parts::Parts;
use crate::collective::reduction::Reduction;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::Rank;

impl Tiers<'_> {
    /// This node's result, packed, at its leader, and nothing elsewhere.
    async fn combine(&mut self, reduction: &Reduction<'_>) -> Result<Vec<u8>> {
        let mut result = self.stage(reduction.operand().len());
        let reduction = reduction.redirected(BufferMut::bytes(&mut result));
        self.locally(Collective::Reduce { root: LEADER, reduction }).await?;
        Ok(result)
    }

    pub(super) async fn all_reduce(&mut self, reduction: &mut Reduction<'_>) -> Result<()> {
        self.locally(Collective::Reduce { root: LEADER, reduction: reduction.reborrow() }).await?;
        self.across_while_awaited(Collective::AllReduce(Reduction { send: None, ..reduction.reborrow() }))
            .await?;
        self.spread(reduction.receive.reborrow()).await
    }

    pub(super) async fn reduce(&mut self, root: usize, reduction: &mut Reduction<'_>) -> Result<()> {
        let (node, index) = self.map.locate(root);
        let mut result = self.combine(reduction).await?;
        self.across(Collective::Reduce { root: Rank::at(node), reduction: reduction.of_packed(&mut result) })
            .await?;
        if self.is_on(node) {
            self.hand_over(LEADER.index(), index, reduction.operand().len(), &mut result).await?;
        }
        if self.link.rank() == root {
            reduction.receive.unpack(0, &result);
        }
        Ok(())
    }

    pub(super) async fn reduce_scatter(
        &mut self,
        counts: Option<&[usize]>,
        reduction: &mut Reduction<'_>,
    ) -> Result<()> {
        let mut result = self.combine(reduction).await?;
        self.across(Collective::AllReduce(reduction.of_packed(&mut result))).await?;
        let shares: Vec<_> = reduction.shares(counts, self.link.size()).collect();
        let near = self.map.near.ranks.iter().filter(|_| self.leads());
        let parts = near.map(|&rank| Buffer::bytes(&result[shares[rank as usize].clone()])).collect();
        let mut share = vec![0; shares[self.link.rank()].len()];
        let (send, receive) = (Parts::Each(parts), Some(BufferMut::bytes(&mut share)));
        self.locally(Collective::Scatter { root: LEADER, send, receive }).await?;
        reduction.receive.unpack(0, &share);
        Ok(())
    }

    /// Each node scans its own operands, and puts the result of all lower nodes before them.
    pub(super) async fn scan(&mut self, reduction: &mut Reduction<'_>, exclusive: bool) -> Result<()> {
        let mut lower = self.combine(reduction).await?;
        self.across(Collective::ExclusiveScan(reduction.of_packed(&mut lower))).await?;
        let scan = if exclusive { Collective::ExclusiveScan } else { Collective::Scan };
        self.locally(scan(reduction.reborrow())).await?;
        if self.is_on(0) {
            return Ok(());
        }
        lower.resize(reduction.operand().len(), 0);
        self.spread(BufferMut::bytes(&mut lower)).await?;
        if !(exclusive && self.leads()) {
            reduction.reducer.fold_left(&mut lower, &reduction.receive.as_buffer().to_vec());
        }
        reduction.receive.unpack(0, &lower);
        Ok(())
    }
}
