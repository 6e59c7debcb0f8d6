//! Collectives within one group, through shared memory.
//!
//! The ranks share a *board* and go through *rounds* on it. In each, every rank posts once and reads the posts that
//! it needs, so data that many ranks want is written once, and a short call is one step however many ranks there
//! are. A call that is left to messages announces itself all the same.

mod copy;
mod fold;
mod history;
mod manifest;
mod medium;
mod memory;
mod reduce;
mod rounds;
mod short;
mod single_copy;
mod uneven;

pub use medium::limit_shared_memory;
pub(super) use medium::{Medium, agree};
use rounds::{Rounds, Step, Stop};
use uneven::Traffic;

use super::call::Collective;
use super::counted::{Counted, Lens, Pattern};
use super::link::Link;
use super::messages;
use super::parts::{Parts, PartsMut};
use crate::datatype::BufferMut;
use crate::error::Result;
use crate::heap::SINGLE_COPY_BYTES;

/// The length of a call's data or longest part, and how much it would like to post, if a board can carry it.
#[inline]
fn measure(link: Link<'_>, call: &Collective<'_>) -> Option<(usize, usize)> {
    let (rank, size) = (link.rank(), link.size());
    let (once, dealt) = (|len| Some((len, len)), |len: usize| Some((len, len.saturating_mul(size - 1))));
    match call {
        Collective::Barrier => once(0),
        Collective::Broadcast { buffer, .. } => once(buffer.len()),
        Collective::Gather { send, receive: receive @ PartsMut::Even(_), .. } => {
            once(send.unwrap_or_else(|| receive.get(rank, size)).len())
        }
        Collective::Scatter { send: send @ Parts::Even(_), receive, .. } => {
            dealt(receive.as_ref().map_or_else(|| send.get(rank, size).len(), BufferMut::len))
        }
        Collective::AllGather { receive: PartsMut::Each(parts), .. } => {
            once(parts.iter().map(BufferMut::len).max()?)
        }
        Collective::AllGather { receive, .. } => once(receive.get(rank, size).len()),
        Collective::AllToAll { send: None | Some(Parts::Even(_)), receive: receive @ PartsMut::Even(_) } => {
            dealt(receive.get(rank, size).len())
        }
        Collective::ReduceScatter { counts, reduction }
            if reduction.reducer.granule() * size <= medium::SMALLEST_CHUNK =>
        {
            let longest = reduction.shares(counts.as_deref(), size).map(|share| share.len()).max()?;
            Some((reduction.operand().len(), longest.saturating_mul(size)))
        }
        Collective::Reduce { reduction, .. }
        | Collective::AllReduce(reduction)
        | Collective::Scan(reduction)
        | Collective::ExclusiveScan(reduction)
            if reduction.reducer.granule() <= medium::SMALLEST_CHUNK =>
        {
            once(reduction.operand().len())
        }
        _ => None,
    }
}

/// Whether a call whose data has `len` bytes is quicker over messages.
#[inline]
fn suits_messages(link: Link<'_>, call: &Collective<'_>, len: usize) -> bool {
    match call {
        // A post would not hold a value for each rank.
        Collective::Scan(reduction) | Collective::ExclusiveScan(reduction) => {
            reduction.reducer.granule() * link.size() > medium::SMALLEST_CHUNK
                && !reduce::is_alone(link.size(), len)
        }
        // It is one message, and a ring is made for those.
        Collective::Broadcast { .. } | Collective::Gather { .. } | Collective::Scatter { .. }
            if link.size() == 2 =>
        {
            len > manifest::SHORT
        }
        // Each part has one reader, who may copy it from where it is and waits for no third rank.
        Collective::Gather { .. } | Collective::Scatter { .. } => len >= SINGLE_COPY_BYTES,
        Collective::AllToAll { send: Some(_), .. } => link.size() > 2 && len >= SINGLE_COPY_BYTES,
        _ => false,
    }
}

/// Carries out a call that has not begun, if it is short and needs no waiting. Returns whether it has ended.
/// Otherwise [`attempt`] or [`perform`] does the rest.
#[inline(always)]
pub(super) fn directly(
    link: Link<'_>,
    medium: &mut Medium,
    call: &mut Collective<'_>,
    may_yield: bool,
) -> bool {
    let Some(rounds) = medium.rounds(link) else { return false };
    rounds.yielding(may_yield).directly(call).is_some()
}

/// Takes a call as far as it goes without waiting, if the board suits it as it is. Returns whether it has ended.
/// Otherwise [`perform`] does the rest.
#[inline]
pub(super) fn attempt(
    link: Link<'_>,
    medium: &mut Medium,
    call: &mut Collective<'_>,
    may_yield: bool,
) -> Result<bool> {
    let Some((len, need)) = measure(link, call) else { return Ok(false) };
    if medium.is_cramped(need) || suits_messages(link, call, len) || single_copy::may_suit(call, len) {
        return Ok(false);
    }
    match medium.rounds(link).map(|rounds| advance(&mut rounds.yielding(may_yield), call, len)) {
        Some(Ok(())) => Ok(true),
        Some(Err(Stop::Fails(error))) => Err(error),
        _ => Ok(false),
    }
}

/// Whether there is a board for a counted call, after it has been given room for a manifest.
pub(super) async fn suits_counted(link: Link<'_>, medium: &mut Medium, pattern: &Pattern) -> Result<bool> {
    // A rank may have more neighbours than a manifest has entries.
    let suits = !pattern.is_among_neighbors();
    if suits && medium.is_cramped(manifest::ROOM) {
        Box::pin(medium.adapt(link, 0, manifest::ROOM)).await?;
    }
    Ok(suits && medium.is_shared())
}

/// Carries out a counted call that the board [suits](suits_counted), or only finds the lengths of its parts.
pub(super) async fn count(
    link: Link<'_>,
    medium: &mut Medium,
    counted: &mut Counted<'_>,
) -> Result<Option<Lens>> {
    medium.rounds(link).expect("there is a board").count(counted).await
}

/// Enters a call in the journal, unless the board carries it. Such a call may not come this way on every rank.
#[inline]
pub(super) fn enter(link: Link<'_>, medium: &Medium, call: &Collective<'_>) {
    let len = measure(link, call).map(|(len, _)| len);
    if !medium.is_shared() || len.map_or(!uneven::takes(call), |len| suits_messages(link, call, len)) {
        link.context.begin(link.heading, len.unwrap_or(0));
    }
}

/// Carries out a call of ranks that share a node, on their board or else over messages.
///
/// The algorithms over messages are boxed, so that a call that waits on the board is small to make and to move.
pub(super) async fn perform(link: Link<'_>, medium: &mut Medium, call: &mut Collective<'_>) -> Result<()> {
    if on_board(link, medium, call).await? { Ok(()) } else { Box::pin(messages::perform(link, call)).await }
}

/// Returns false if the call is for messages to do, on every rank.
async fn on_board(link: Link<'_>, medium: &mut Medium, call: &mut Collective<'_>) -> Result<bool> {
    if uneven::takes(call) {
        // Only a board that exists grows for a manifest, so these calls count as short ones until there is one.
        let need = if medium.is_shared() { manifest::ROOM } else { 0 };
        if medium.note_call(link, need) {
            Box::pin(medium.adapt(link, 0, need)).await?;
        }
        let Some(mut rounds) = medium.rounds(link) else { return Ok(false) };
        return Box::pin(async { rounds.swap(Traffic::of(link, call)).await }).await.map(|()| true);
    }
    let Some((len, need)) = measure(link, call) else {
        return medium.announce(link, 0..0, 0).await.map(|()| false);
    };
    if suits_messages(link, call, len) {
        // A rank that only sends need not wait for the others.
        let sources = match call {
            Collective::Broadcast { root, .. } | Collective::Scatter { root, .. } => {
                root.index()..root.index() + 1
            }
            Collective::Gather { root, .. } if root.index() != link.rank() => 0..0,
            _ => 0..link.size(),
        };
        return medium.announce(link, sources, len).await.map(|()| false);
    }
    if medium.note_call(link, need) {
        Box::pin(medium.adapt(link, len, need)).await?;
    }
    if single_copy::may_suit(call, len) && medium.copy_once(link, call, len).await? {
        return Ok(true);
    }
    let Some(mut rounds) = medium.rounds(link) else { return Ok(false) };
    rounds.finish(|rounds| advance(rounds, call, len)).await.map(|()| true)
}

#[inline]
fn advance(rounds: &mut Rounds<'_>, call: &mut Collective<'_>, len: usize) -> Step {
    match call {
        Collective::Barrier => rounds.meet(0..rounds.link.size(), rounds.label(0)),
        Collective::Broadcast { root, buffer } => rounds.broadcast(root.index(), buffer),
        Collective::Gather { root, send, receive } => rounds.gather(Some(root.index()), *send, receive, len),
        Collective::Scatter { root, send, receive } => rounds.scatter(root.index(), send, receive),
        Collective::AllGather { send, receive } => rounds.gather(None, *send, receive, len),
        Collective::AllToAll { send, receive } => rounds.all_to_all(send.as_ref(), receive),
        Collective::Reduce { root, reduction } => rounds.reduce(reduction, Some(root.index())),
        Collective::AllReduce(reduction) => rounds.reduce(reduction, None),
        Collective::ReduceScatter { counts, reduction } => {
            rounds.reduce_scatter(reduction, counts.as_deref())
        }
        Collective::Scan(reduction) => rounds.scan(reduction, false),
        Collective::ExclusiveScan(reduction) => rounds.scan(reduction, true),
        _ => unreachable!("other calls have no measure"),
    }
}
