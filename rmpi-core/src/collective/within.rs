//! Collectives within one group: which algorithm carries out a call.

use super::call::{Collective, Seat};
use super::link::Link;
use super::messages;
use super::reduction::{Recipients, Reduction};
use crate::error::Result;

/// The bytes of a reduce-scatter's result that this rank gets.
fn share(link: Link<'_>, counts: Option<&[usize]>, reduction: &Reduction<'_>) -> Recipients {
    let (seat, operand) = (Seat { rank: link.rank(), size: link.size(), remote: None }, reduction.operand());
    let share = seat.shares(counts, operand.count()).nth(seat.rank).expect("every rank has a share");
    Recipients::Scattered(share.start * operand.layout().size()..share.end * operand.layout().size())
}

/// Carries out a call that has passed its checks.
pub(super) async fn perform(link: Link<'_>, call: &mut Collective<'_>) -> Result<()> {
    match call {
        Collective::Barrier => messages::barrier(link).await,
        Collective::Broadcast { root, buffer } => {
            messages::broadcast(link, root.index(), buffer.reborrow()).await
        }
        Collective::Gather { root, send, receive } => {
            messages::gather(link, root.index(), *send, receive).await
        }
        Collective::Scatter { root, send, receive } => {
            messages::scatter(link, root.index(), send, receive.as_mut().map(|receive| receive.reborrow()))
                .await
        }
        Collective::AllGather { send, receive } => messages::all_gather(link, *send, receive).await,
        Collective::AllToAll { send, receive } => messages::all_to_all(link, send.as_ref(), receive).await,
        Collective::Reduce { root, reduction } => {
            messages::reduce(link, reduction, &Recipients::Root(root.index())).await
        }
        Collective::AllReduce(reduction) => messages::reduce(link, reduction, &Recipients::All).await,
        Collective::ReduceScatter { counts, reduction } => {
            let recipients = share(link, counts.as_deref(), reduction);
            messages::reduce(link, reduction, &recipients).await
        }
        Collective::Scan(reduction) => messages::scan(link, reduction, false).await,
        Collective::ExclusiveScan(reduction) => messages::scan(link, reduction, true).await,
        Collective::NeighborAllGather { neighbors, send, receive } => {
            let send = *send;
            messages::with_neighbors(link, neighbors, move |_| send, receive).await
        }
        Collective::NeighborAllToAll { neighbors, send, receive } => {
            let parts = neighbors.destinations.len();
            messages::with_neighbors(link, neighbors, |index| send.get(index, parts), receive).await
        }
    }
}
