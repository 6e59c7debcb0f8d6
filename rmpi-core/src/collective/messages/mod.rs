//! Collectives within one group, over messages.
//!
//! Short data takes a number of steps that grows as the logarithm of the ranks, and may be packed whole on the way.
//! Long data goes from buffer to buffer, or through a stage of one segment.

mod all_to_all;
mod broadcast;
mod gather;
mod reduce;

use all_to_all::{all_to_all, with_neighbors};
use broadcast::{barrier, broadcast};
use gather::{all_gather, gather, scatter};
pub(super) use gather::{collect, distribute};
use reduce::scan;
pub(super) use reduce::{Recipients, reduce};

use super::call::Collective;
use super::link::Link;
use crate::error::Result;

/// The most bytes that are staged at a time.
const SEGMENT: usize = 1 << 20;
/// Up to this many ranks, one step with all of them is quicker than several with one each.
const FEW_RANKS: usize = 8;

/// Carries out a call that has passed its checks.
pub(super) async fn perform(link: Link<'_>, call: &mut Collective<'_>) -> Result<()> {
    match call {
        Collective::Barrier => barrier(link).await,
        Collective::Broadcast { root, buffer } => broadcast(link, root.index(), buffer.reborrow()).await,
        Collective::Gather { root, send, receive } => gather(link, root.index(), *send, receive).await,
        Collective::Scatter { root, send, receive } => {
            scatter(link, root.index(), send, receive.as_mut().map(|receive| receive.reborrow())).await
        }
        Collective::AllGather { send, receive } => all_gather(link, *send, receive).await,
        Collective::AllToAll { send, receive } => all_to_all(link, send.as_ref(), receive).await,
        Collective::Reduce { root, reduction } => {
            reduce(link, reduction, &Recipients::Root(root.index())).await
        }
        Collective::AllReduce(reduction) => reduce(link, reduction, &Recipients::All).await,
        Collective::ReduceScatter { counts, reduction } => {
            let share = reduction.shares(counts.as_deref(), link.size()).nth(link.rank());
            reduce(link, reduction, &Recipients::Scattered(share.expect("every rank has a share"))).await
        }
        Collective::Scan(reduction) => scan(link, reduction, false).await,
        Collective::ExclusiveScan(reduction) => scan(link, reduction, true).await,
        Collective::NeighborAllGather { neighbors, send, receive } => {
            let send = *send;
            with_neighbors(link, neighbors, move |_| send, receive).await
        }
        Collective::NeighborAllToAll { neighbors, send, receive } => {
            let parts = neighbors.destinations.len();
            with_neighbors(link, neighbors, |index| send.get(index, parts), receive).await
        }
        Collective::Counted(_) => unreachable!("its lengths are worked out first"),
    }
}
