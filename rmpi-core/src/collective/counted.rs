//! Collectives in which only the senders know how long the parts are.
//!
//! Over messages the lengths go first and the data second, both in the same pattern. On a board short parts come with
//! their lengths.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::board;
use super::call::{Collective, Neighborhood, ROOT, Seat};
use super::dispatch::Dispatcher;
use super::heading::{Heading, Kind};
use super::link::Link;
use super::parts::{Few, Parts, PartsMut};
use crate::datatype::{Buffer, BufferMut};
use crate::ensure;
use crate::error::Result;
use crate::ids::Rank;

/// Who sends to whom: the [`Collective`] of the same name, with its root or neighbours.
#[derive(Clone, Debug)]
pub enum Pattern {
    /// The root's one part goes to all. It is in the root's receive buffer, so nobody has parts to send.
    Broadcast(Rank),
    /// Every rank's one part goes to the root.
    Gather(Rank),
    /// The root has a part for every rank.
    Scatter(Rank),
    /// Every rank's one part goes to all.
    AllGather,
    /// Every rank has a part for every rank.
    AllToAll,
    /// Every rank's one part goes to its neighbours.
    NeighborAllGather(Arc<Neighborhood>),
    /// Every rank has a part for each neighbour.
    NeighborAllToAll(Arc<Neighborhood>),
}

/// The packed length of each part that comes to a rank.
pub(super) type Lens = SmallVec<[usize; 16]>;

/// A receive buffer that takes the size of what comes.
pub trait Growable: Send {
    /// How many packed bytes it holds now.
    fn packed_len(&self) -> usize;

    /// Becomes one part for each of `lens`, of that many packed bytes. If it is one part of the right length
    /// already, it keeps its contents.
    fn resize(&mut self, lens: &[usize]) -> Result<Few<BufferMut<'_>>>;
}

/// A collective whose receive buffer is sized by what the other ranks send.
pub struct Counted<'a> {
    /// Who sends to whom.
    pub pattern: Pattern,
    /// This rank's parts. A rank that has nothing to send in the pattern has them ignored.
    pub send: Few<Buffer<'a>>,
    /// Gets as many parts as come to this rank, which may be none.
    pub receive: &'a mut dyn Growable,
}

impl Pattern {
    /// How many parts this rank sends and receives.
    fn parts(&self, seat: Seat) -> (usize, usize) {
        let as_root = |root| if seat.is_root(root) { seat.targets() } else { 0 };
        let as_member = |root| usize::from(root != ROOT && root != Rank::NULL);
        match self {
            Self::Broadcast(_) => (0, 1),
            &Self::Gather(root) => (as_member(root), as_root(root)),
            &Self::Scatter(root) => (as_root(root), as_member(root)),
            Self::AllGather => (1, seat.targets()),
            Self::AllToAll => (seat.targets(), seat.targets()),
            Self::NeighborAllGather(neighbors) => (1, neighbors.sources.len()),
            Self::NeighborAllToAll(neighbors) => (neighbors.destinations.len(), neighbors.sources.len()),
        }
    }

    /// How many parts this rank receives, within one group.
    #[inline]
    pub(super) fn receives_in(&self, link: Link<'_>) -> usize {
        self.parts(Seat { rank: link.rank(), size: link.size(), remote: None }).1
    }

    #[inline]
    pub(super) fn is_among_neighbors(&self) -> bool {
        matches!(self, Self::NeighborAllGather(_) | Self::NeighborAllToAll(_))
    }

    /// Which of its parts a rank sends itself.
    #[inline]
    pub(super) fn own_index(&self, rank: usize) -> usize {
        if matches!(self, Self::Scatter(_) | Self::AllToAll) { rank } else { 0 }
    }

    fn call<'a>(&self, send: Parts<'a>, receive: PartsMut<'a>) -> Collective<'a> {
        let one = || send.clone().into_only().unwrap_or(Buffer::empty());
        let only = |receive: PartsMut<'a>| receive.into_only().unwrap_or(BufferMut::empty());
        match self.clone() {
            Self::Broadcast(root) => Collective::Broadcast { root, buffer: only(receive) },
            Self::Gather(root) => Collective::Gather { root, send: Some(one()), receive },
            Self::Scatter(root) => Collective::Scatter { root, send, receive: Some(only(receive)) },
            Self::AllGather => Collective::AllGather { send: Some(one()), receive },
            Self::AllToAll => Collective::AllToAll { send: Some(send), receive },
            Self::NeighborAllGather(neighbors) => {
                Collective::NeighborAllGather { neighbors, send: one(), receive }
            }
            Self::NeighborAllToAll(neighbors) => Collective::NeighborAllToAll { neighbors, send, receive },
        }
    }

    fn of_lengths<'a>(&self, ours: &'a [u64], theirs: &'a mut [u64]) -> Collective<'a> {
        self.call(Parts::Even(Buffer::of(ours)), PartsMut::Even(BufferMut::of(theirs)))
    }
}

impl Counted<'_> {
    pub(super) fn check(&self, seat: Seat) -> Result<Heading> {
        let (needed, given) = (self.pattern.parts(seat).0, self.send.len());
        ensure!(
            needed == 0 || given == needed,
            Count,
            "there are {given} parts to send, but {needed} are needed"
        );
        let heading = match &self.pattern {
            Pattern::Broadcast(root) => seat.rooted(Heading::new(Kind::Broadcast), *root),
            Pattern::Gather(root) => seat.rooted(Heading::new(Kind::Gather), *root),
            Pattern::Scatter(root) => seat.rooted(Heading::new(Kind::Scatter), *root),
            Pattern::AllGather => Ok(Heading::new(Kind::AllGather)),
            Pattern::AllToAll => Ok(Heading::new(Kind::AllToAll)),
            Pattern::NeighborAllGather(neighbors) => neighbors.check(seat, Kind::NeighborAllGather),
            Pattern::NeighborAllToAll(neighbors) => neighbors.check(seat, Kind::NeighborAllToAll),
        };
        // Otherwise a rank that expects data of a known length could take a length for it.
        Ok(heading?.more(true))
    }

    /// Carries out a call that has passed its checks.
    pub(super) async fn perform(&mut self, mut dispatcher: Dispatcher<'_>, heading: Heading) -> Result<()> {
        let (seat, link) = (dispatcher.seat, Link::new(dispatcher.local, heading));
        let medium = &mut dispatcher.carrier.medium;
        let lens = if seat.remote.is_none() && board::suits_counted(link, medium, &self.pattern).await? {
            let Some(lens) = board::count(link, medium, self).await? else { return Ok(()) };
            lens
        } else {
            self.swap_lens(&mut dispatcher, heading).await?
        };
        let send = Parts::Each(self.send[..self.pattern.parts(seat).0].to_vec());
        let mut call = self.pattern.call(send, PartsMut::Each(self.receive.resize(&lens)?.into_vec()));
        Box::pin(dispatcher.perform(call.check(seat)?, &mut call)).await
    }

    async fn swap_lens(&mut self, dispatcher: &mut Dispatcher<'_>, heading: Heading) -> Result<Lens> {
        let (sent, received) = self.pattern.parts(dispatcher.seat);
        let known = if let Pattern::Broadcast(_) = self.pattern { self.receive.packed_len() } else { 0 };
        let ours: Vec<u64> = self.send.iter().take(sent).map(|part| part.len() as u64).collect();
        let mut theirs = vec![known as u64; received];
        Box::pin(dispatcher.perform(heading, &mut self.pattern.of_lengths(&ours, &mut theirs))).await?;
        Ok(theirs.into_iter().map(|len| len as usize).collect())
    }
}

impl fmt::Debug for Counted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counted")
            .field("pattern", &self.pattern)
            .field("send", &self.send)
            .finish_non_exhaustive()
    }
}
