//! The collectives that only move data. Stages hold the ranks' parts packed, in the order of their positions.

use std::ops::Range;

use super::{LEADER, Tiers};
use crate::collective::call::Collective;
use crate::collective::parts::{Parts, PartsMut};
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::Rank;

fn scaled(range: Range<usize>, unit: usize) -> Range<usize> {
    range.start * unit..range.end * unit
}

impl Tiers<'_> {
    pub(super) async fn barrier(&mut self) -> Result<()> {
        self.collect(Buffer::empty()).await?;
        self.across_while_awaited(Collective::Barrier).await?;
        self.spread(BufferMut::empty()).await
    }

    pub(super) async fn broadcast(&mut self, root: usize, mut buffer: BufferMut<'_>) -> Result<()> {
        let (node, index) = self.map.locate(root);
        let leader_lacks_it = self.is_on(node) && index != LEADER.index();
        if leader_lacks_it {
            self.locally(Collective::Broadcast { root: Rank::at(index), buffer: buffer.reborrow() }).await?;
        }
        self.across(Collective::Broadcast { root: Rank::at(node), buffer: buffer.reborrow() }).await?;
        if leader_lacks_it { Ok(()) } else { self.spread(buffer).await }
    }

    pub(super) async fn all_gather(
        &mut self,
        send: Option<Buffer<'_>>,
        receive: &mut PartsMut<'_>,
    ) -> Result<()> {
        let (map, rank, size) = (self.map, self.link.rank(), self.link.size());
        if let Some(send) = send {
            receive.get_mut(rank, size).copy_from(send);
        }
        if let PartsMut::Even(whole) = receive
            && map.is_in_order
        {
            let count = whole.count() / size;
            return self.fill_in(whole.reborrow(), |position| position * count).await;
        }
        self.name_type(receive.sample(size));
        let mut starts = vec![0; size + 1];
        for (position, rank) in map.ranks().enumerate() {
            starts[position + 1] = starts[position] + receive.get(rank, size).len();
        }
        let (mut stage, own) = (vec![0; starts[size]], map.own_node().start + map.near.own);
        receive.get(rank, size).pack(0, &mut stage[starts[own]..starts[own + 1]]);
        self.fill_in(BufferMut::bytes(&mut stage), |position| starts[position]).await?;
        for (rank, bounds) in map.ranks().zip(starts.windows(2)) {
            receive.get_mut(rank, size).unpack(0, &stage[bounds[0]..bounds[1]]);
        }
        Ok(())
    }

    /// An all-gather in place, into a buffer in which each position's part has the first element `start(position)`.
    async fn fill_in(&mut self, mut whole: BufferMut<'_>, start: impl Fn(usize) -> usize) -> Result<()> {
        let ranks: Vec<_> =
            self.map.own_node().map(|position| start(position)..start(position + 1)).collect();
        let receive = PartsMut::ranges(whole.reborrow(), &ranks)?;
        self.locally(Collective::AllGather { send: None, receive }).await?;
        let nodes: Vec<_> = self.map.nodes().map(|node| start(node.start)..start(node.end)).collect();
        let receive = PartsMut::ranges(whole.reborrow(), &nodes)?;
        self.across(Collective::AllGather { send: None, receive }).await?;
        self.spread(whole).await
    }

    pub(super) async fn gather(
        &mut self,
        root: usize,
        send: Option<Buffer<'_>>,
        receive: &mut PartsMut<'_>,
    ) -> Result<()> {
        let (rank, size, (node, index)) = (self.link.rank(), self.link.size(), self.map.locate(root));
        let own = send.unwrap_or_else(|| receive.get(rank, size));
        let len = own.len();
        self.name_type(own);
        let bundle = self.collect(own).await?;
        let mut stage = self.stage(if self.is_on(node) { size * len } else { 0 });
        let (send, parts) = (Some(Buffer::bytes(&bundle)), self.by_node(&mut stage)?);
        self.across(Collective::Gather { root: Rank::at(node), send, receive: parts }).await?;
        if self.is_on(node) {
            self.hand_over(LEADER.index(), index, size * len, &mut stage).await?;
        }
        if rank == root {
            self.unpack_all(&stage, receive);
        }
        Ok(())
    }

    pub(super) async fn scatter(
        &mut self,
        root: usize,
        send: &Parts<'_>,
        receive: Option<&mut BufferMut<'_>>,
    ) -> Result<()> {
        let (rank, size, (node, index)) = (self.link.rank(), self.link.size(), self.map.locate(root));
        let own = receive.as_ref().map_or_else(|| send.get(rank, size), |receive| receive.as_buffer());
        let len = own.len();
        self.name_type(own);
        let mut stage = if rank == root { self.pack_all(send) } else { Vec::new() };
        if self.is_on(node) {
            self.hand_over(index, LEADER.index(), size * len, &mut stage).await?;
        }
        let mut bundle = self.stage(self.map.own_node().len() * len);
        let (parts, room) = (self.by_node(&mut stage)?, Some(BufferMut::bytes(&mut bundle)));
        self.across(Collective::Scatter { root: Rank::at(node), send: parts.as_parts(), receive: room })
            .await?;
        let part = self.deal(&bundle, len).await?;
        if let Some(receive) = receive {
            receive.unpack(0, &part);
        }
        Ok(())
    }

    pub(super) async fn all_to_all(
        &mut self,
        send: Option<&Parts<'_>>,
        receive: &mut PartsMut<'_>,
    ) -> Result<()> {
        let (size, near) = (self.link.size(), self.map.own_node().len());
        let len = receive.get(0, size).len();
        self.name_type(receive.get(0, size));
        let row = self.pack_all(&send.cloned().unwrap_or_else(|| receive.as_parts()));
        // By near source and then by target.
        let mut ours = self.collect(Buffer::bytes(&row)).await?;
        if self.leads() && len > 0 {
            let mut outgoing = Vec::with_capacity(ours.len());
            for node in self.map.nodes() {
                ours.chunks(row.len()).for_each(|row| outgoing.extend(&row[scaled(node.clone(), len)]));
            }
            // By source and then by near target.
            let mut incoming = vec![0; ours.len()];
            let (send, receive) = (self.by_node(&mut outgoing)?, self.by_node(&mut incoming)?);
            self.across(Collective::AllToAll { send: Some(send.as_parts()), receive }).await?;
            for (index, part) in incoming.chunks(len).enumerate() {
                let (source, target) = (index / near, index % near);
                ours[(target * size + source) * len..][..len].copy_from_slice(part);
            }
        } else {
            // Other nodes may have been given data, and must hear that this one has none.
            self.across(Collective::Barrier).await?;
        }
        let column = self.deal(&ours, row.len()).await?;
        self.unpack_all(&column, receive);
        Ok(())
    }

    /// Has the ranks compare the type of data that travels packed.
    fn name_type(&mut self, sample: Buffer<'_>) {
        self.link = self.link.with(|heading| heading.typed(sample));
    }

    /// The parts of this node's ranks at its leader, and nothing elsewhere.
    async fn collect(&mut self, part: Buffer<'_>) -> Result<Vec<u8>> {
        let mut bundle = self.stage(self.map.own_node().len() * part.len());
        let receive = PartsMut::Even(BufferMut::bytes(&mut bundle));
        self.locally(Collective::Gather { root: LEADER, send: Some(part), receive }).await?;
        Ok(bundle)
    }

    /// This rank's `len` bytes of its leader's bundle.
    async fn deal(&mut self, bundle: &[u8], len: usize) -> Result<Vec<u8>> {
        let mut part = vec![0; len];
        let (send, receive) = (Parts::Even(Buffer::bytes(bundle)), Some(BufferMut::bytes(&mut part)));
        self.locally(Collective::Scatter { root: LEADER, send, receive }).await?;
        Ok(part)
    }

    /// A stage that has equally much for each rank, in one part for each node.
    fn by_node<'b>(&self, stage: &'b mut [u8]) -> Result<PartsMut<'b>> {
        let unit = stage.len() / self.link.size();
        if self.map.is_uniform() {
            return Ok(PartsMut::Even(BufferMut::bytes(stage)));
        }
        let ranges: Vec<_> = self.map.nodes().map(|node| scaled(node, unit)).collect();
        PartsMut::ranges(BufferMut::bytes(stage), &ranges)
    }

    fn pack_all(&self, parts: &Parts<'_>) -> Vec<u8> {
        let (size, len) = (self.link.size(), parts.get(0, self.link.size()).len());
        let mut stage = vec![0; size * len];
        for (position, rank) in self.map.ranks().enumerate() {
            parts.get(rank, size).pack(0, &mut stage[position * len..][..len]);
        }
        stage
    }

    fn unpack_all(&self, stage: &[u8], parts: &mut PartsMut<'_>) {
        let (size, len) = (self.link.size(), stage.len() / self.link.size());
        for (position, rank) in self.map.ranks().enumerate() {
            parts.get_mut(rank, size).unpack(0, &stage[position * len..][..len]);
        }
    }
}
