//! All-to-all, among all ranks or among neighbours.

use super::broadcast::doublings;
use super::{FEW_RANKS, SEGMENT};
use crate::collective::call::Neighborhood;
use crate::collective::link::Link;
use crate::collective::parts::{Parts, PartsMut};
use crate::collective::reduction::segments;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::Rank;

/// The longest part that is worth sending by way of other ranks.
const SHORT_PART: usize = 256;

pub(super) async fn all_to_all(
    link: Link<'_>,
    send: Option<&Parts<'_>>,
    receive: &mut PartsMut<'_>,
) -> Result<()> {
    let (rank, size) = (link.rank(), link.size());
    let even = receive.is_even() && send.is_none_or(Parts::is_even);
    if even && size > FEW_RANKS && receive.get(rank, size).len() <= SHORT_PART {
        return by_doubling(link, send, receive).await;
    }
    let link = link.with(|heading| heading.long(true));
    let Some(send) = send else { return in_place(link, receive).await };
    receive.get_mut(rank, size).copy_from(send.get(rank, size));
    // Each rank starts with another, so that none is everybody's target at once.
    let mut parts: Vec<_> = receive.split(size).into_iter().enumerate().collect();
    parts.rotate_left(rank);
    let sends: Vec<_> = (1..size).map(|step| (link.above(step), send.get(link.above(step), size))).collect();
    link.exchange_in_step(sends.into_iter(), parts.into_iter().skip(1).rev()).await
}

/// In each step the ranks form pairs, which swap their parts a segment at a time.
async fn in_place(link: Link<'_>, parts: &mut PartsMut<'_>) -> Result<()> {
    let (rank, size) = (link.rank(), link.size());
    let mut stage = Vec::new();
    for step in 0..size {
        let partner = (size + step - rank) % size;
        if partner == rank {
            continue;
        }
        let mut part = parts.get_mut(partner, size);
        let len = part.len();
        for range in segments(len, SEGMENT) {
            let link = link.with(|heading| heading.typed(part.as_buffer()).more(range.end < len));
            stage.resize(2 * range.len(), 0);
            let (ours, theirs) = stage.split_at_mut(range.len());
            part.as_buffer().pack(range.start, ours);
            link.swap(partner, Buffer::bytes(ours), partner, BufferMut::bytes(theirs)).await?;
            part.unpack(range.start, theirs);
        }
    }
    Ok(())
}

/// Bruck's algorithm: a part travels one step for each bit of the distance to its target.
async fn by_doubling(link: Link<'_>, send: Option<&Parts<'_>>, receive: &mut PartsMut<'_>) -> Result<()> {
    let size = link.size();
    let (len, link) = (receive.get(0, size).len(), link.with(|heading| heading.typed(receive.get(0, size))));
    let place = move |distance: usize| distance * len..(distance + 1) * len;
    let (mut stage, mut ours, mut theirs) = (vec![0; size * len], Vec::new(), Vec::new());
    for distance in 0..size {
        let target = link.above(distance);
        let part = send.map_or_else(|| receive.get(target, size), |send| send.get(target, size));
        part.pack(0, &mut stage[place(distance)]);
    }
    for bit in doublings(size) {
        let moving: Vec<usize> = (0..size).filter(|distance| distance & bit != 0).collect();
        ours.clear();
        moving.iter().for_each(|&distance| ours.extend_from_slice(&stage[place(distance)]));
        theirs.resize(ours.len(), 0);
        link.swap(link.above(bit), Buffer::bytes(&ours), link.below(bit), BufferMut::bytes(&mut theirs))
            .await?;
        for (index, distance) in moving.into_iter().enumerate() {
            stage[place(distance)].copy_from_slice(&theirs[place(index)]);
        }
    }
    for distance in 0..size {
        receive.get_mut(link.below(distance), size).unpack(0, &stage[place(distance)]);
    }
    Ok(())
}

/// Sends each destination the part that `send` gives for its index.
pub(super) async fn with_neighbors<'a>(
    link: Link<'_>,
    neighbors @ Neighborhood { sources, .. }: &Neighborhood,
    send: impl Fn(usize) -> Buffer<'a>,
    receive: &mut PartsMut<'_>,
) -> Result<()> {
    let real = |rank: Rank| (rank != Rank::NULL).then_some(rank.index());
    let sends: Vec<_> = neighbors.departures().map(|(index, target)| (target, send(index))).collect();
    let parts = sources.iter().zip(receive.split(sources.len()));
    let receives: Vec<_> = parts.filter_map(|(&source, part)| Some((real(source)?, part))).collect();
    link.exchange(sends.into_iter(), receives.into_iter()).await
}
