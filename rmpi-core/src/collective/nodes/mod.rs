//! Collectives of a group that lies on several nodes.
//!
//! They go node first: a node's ranks combine their data at its leader, through their board if they have one, and only
//! the leaders cross the network. A call that would gain nothing by that goes directly from rank to rank.

mod map;
mod movement;
mod reductions;

use std::sync::Arc;

use map::NodeMap;

use super::board::{self, Medium};
use super::call::Collective;
use super::link::Link;
use super::messages;
use super::parts::{Parts, PartsMut};
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::Rank;
use crate::message::Context;

/// A node's leader, among the node's ranks.
const LEADER: Rank = Rank(0);
/// The longest part of a gather, scatter or all-to-all that is worth bundling with the node's others. Either way it
/// crosses the network once.
const SHORT_PART: usize = 1 << 10;
/// The most that a leader stages for such a call.
const LONGEST_BUNDLE: usize = 16 << 20;

/// What a team on several nodes keeps from call to call.
pub(super) struct Nodes {
    map: Arc<NodeMap>,
    /// What carries calls within this rank's node.
    pub(super) medium: Medium,
}

impl Nodes {
    /// Nothing if the context's group lies on one node.
    pub(super) fn of(context: &Context, medium: Medium) -> Option<Self> {
        NodeMap::of(context).map(|map| Self { map, medium })
    }

    /// Follows a wish for or against boards, on which all ranks have agreed.
    pub(super) async fn choose(&mut self, link: Link<'_>, wish: Option<bool>) -> Result<()> {
        self.medium.choose(link.among(&self.map.near), wish).await
    }

    pub(super) fn audit(&mut self, link: Link<'_>) -> Result<()> {
        self.medium.audit(link.among(&self.map.near))
    }

    /// Carries out a call that has passed its checks.
    pub(super) async fn perform(&mut self, link: Link<'_>, call: &mut Collective<'_>) -> Result<()> {
        let map = &*self.map;
        if map.largest == 1 {
            return messages::perform(link, call).await;
        }
        let (rank, size) = (link.rank(), link.size());
        let is_short = |part: Buffer<'_>, copies: usize| {
            part.len() <= SHORT_PART && part.len() * size * copies <= LONGEST_BUNDLE
        };
        let mut tiers = Tiers { link, map, medium: &mut self.medium };
        // A user's operator may not commute, and a scan needs the ranks' order in any case.
        let may_regroup = |reduction: &super::Reduction<'_>| map.is_in_order || reduction.is_predefined();
        match call {
            Collective::Barrier => tiers.barrier().await,
            Collective::Broadcast { root, buffer } => tiers.broadcast(root.index(), buffer.reborrow()).await,
            Collective::AllGather { send, receive } => tiers.all_gather(*send, receive).await,
            Collective::Gather { root, send, receive: receive @ PartsMut::Even(_) }
                if is_short(send.unwrap_or_else(|| receive.get(rank, size)), 1) =>
            {
                tiers.gather(root.index(), *send, receive).await
            }
            Collective::Scatter { root, send: send @ Parts::Even(_), receive }
                if is_short(
                    receive.as_ref().map_or_else(|| send.get(rank, size), BufferMut::as_buffer),
                    1,
                ) =>
            {
                tiers.scatter(root.index(), send, receive.as_mut()).await
            }
            Collective::AllToAll {
                send: send @ (None | Some(Parts::Even(_))),
                receive: receive @ PartsMut::Even(_),
            } if is_short(receive.get(rank, size), map.largest) => {
                tiers.all_to_all(send.as_ref(), receive).await
            }
            Collective::Reduce { root, reduction } if may_regroup(reduction) => {
                tiers.reduce(root.index(), reduction).await
            }
            Collective::AllReduce(reduction) if may_regroup(reduction) => tiers.all_reduce(reduction).await,
            Collective::ReduceScatter { counts, reduction } if may_regroup(reduction) => {
                tiers.reduce_scatter(counts.as_deref(), reduction).await
            }
            Collective::Scan(reduction) if map.is_in_order => tiers.scan(reduction, false).await,
            Collective::ExclusiveScan(reduction) if map.is_in_order => tiers.scan(reduction, true).await,
            call => {
                self.medium.announce(link.among(&map.near), 0..0, 0).await?;
                messages::perform(link, call).await
            }
        }
    }
}

/// One call's ways to the ranks of this node and to the other nodes.
struct Tiers<'a> {
    link: Link<'a>,
    map: &'a NodeMap,
    medium: &'a mut Medium,
}

impl<'a> Tiers<'a> {
    fn leads(&self) -> bool {
        self.map.near.own == LEADER.index()
    }

    fn is_on(&self, node: usize) -> bool {
        self.map.leaders.own == node
    }

    fn near(&self) -> Link<'a> {
        self.link.among(&self.map.near)
    }

    /// A step of this node's ranks.
    async fn locally(&mut self, mut call: Collective<'_>) -> Result<()> {
        Box::pin(board::perform(self.near(), self.medium, &mut call)).await
    }

    /// A step of the leaders, which other ranks skip.
    async fn across(&mut self, mut call: Collective<'_>) -> Result<()> {
        if !self.leads() {
            return Ok(());
        }
        Box::pin(messages::perform(self.link.among(&self.map.leaders), &mut call)).await
    }

    /// The same, once the node's other ranks have come and wait for its result.
    async fn across_while_awaited(&mut self, call: Collective<'_>) -> Result<()> {
        self.link.context.engine().keeping_the_core(self.across(call)).await
    }

    /// Copies the leader's buffer to its node's other ranks.
    async fn spread(&mut self, buffer: BufferMut<'_>) -> Result<()> {
        self.locally(Collective::Broadcast { root: LEADER, buffer }).await
    }

    /// Passes `len` bytes from one rank of this node to another, if they differ. Other ranks skip this.
    async fn hand_over(&mut self, from: usize, to: usize, len: usize, data: &mut Vec<u8>) -> Result<()> {
        match self.map.near.own {
            _ if from == to => Ok(()),
            own if own == from => self.near().send(to, Buffer::bytes(data)).await,
            own if own == to => {
                data.resize(len, 0);
                self.near().receive(from, BufferMut::bytes(data)).await
            }
            _ => Ok(()),
        }
    }

    /// Room for `len` bytes at a leader, and none elsewhere.
    fn stage(&self, len: usize) -> Vec<u8> {
        vec![0; if self.leads() { len } else { 0 }]
    }
}
