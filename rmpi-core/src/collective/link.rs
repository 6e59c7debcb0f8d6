//! The messages of one collective. Each carries the call's heading as its tag, and is checked on arrival.
//!
//! A team runs one call at a time and two ranks' messages keep their order, so a receive takes any tag.

use smallvec::SmallVec;

use super::heading::Heading;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::{Rank, Tag};
use crate::message::{Context, Transfer};

/// How many messages go each way at once in an exchange with many ranks.
const WINDOW: usize = 32;

/// A team's context, during one call.
#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    pub(super) context: &'a Context,
    pub(super) heading: Heading,
}

/// A receive that has started.
struct Arrival<'a> {
    transfer: Transfer<'a>,
    from: usize,
    len: usize,
}

impl<'a> Link<'a> {
    #[inline]
    pub(super) fn rank(self) -> usize {
        self.context.rank().index()
    }

    #[inline]
    pub(super) fn size(self) -> usize {
        self.context.size()
    }

    /// The rank `distance` above this one, around the ring. The distance is at most the size.
    #[inline]
    pub(super) fn above(self, distance: usize) -> usize {
        let rank = self.rank() + distance;
        if rank < self.size() { rank } else { rank - self.size() }
    }

    /// The rank `distance` below this one, around the ring.
    #[inline]
    pub(super) fn below(self, distance: usize) -> usize {
        self.above(self.size() - distance)
    }

    /// The same link with more in its heading.
    #[inline]
    pub(super) fn with(self, change: impl FnOnce(Heading) -> Heading) -> Self {
        Self { heading: change(self.heading), ..self }
    }

    pub(super) fn start_send<'b>(self, to: usize, data: Buffer<'b>) -> Result<Transfer<'b>> {
        self.context.outgoing(Rank::at(to), self.heading.tag(), data)
    }

    fn start_receive<'b>(self, from: usize, buffer: BufferMut<'b>) -> Result<Arrival<'b>> {
        let len = buffer.len();
        Ok(Arrival { transfer: self.context.incoming(Rank::at(from), Tag::ANY, buffer)?, from, len })
    }

    async fn finish(self, Arrival { transfer, from, len }: Arrival<'_>) -> Result<()> {
        let heading = self.heading;
        let status = transfer.await.map_err(|error| heading.explain(&error, len, from))?;
        heading.expect(Heading(status.tag.0.cast_unsigned()), from)?;
        if status.len == len { Ok(()) } else { Err(heading.other_length(len, from, status.len)) }
    }

    pub(super) async fn send(self, to: usize, data: Buffer<'_>) -> Result<()> {
        self.start_send(to, data)?.await.map(drop)
    }

    pub(super) async fn receive(self, from: usize, buffer: BufferMut<'_>) -> Result<()> {
        self.finish(self.start_receive(from, buffer)?).await
    }

    /// Sends and receives at once.
    pub(super) async fn swap(
        self,
        to: usize,
        data: Buffer<'_>,
        from: usize,
        buffer: BufferMut<'_>,
    ) -> Result<()> {
        let departure = self.start_send(to, data)?;
        self.receive(from, buffer).await?;
        departure.await.map(drop)
    }

    /// Carries out all the sends and receives at once.
    pub(super) async fn exchange<'b, 'c>(
        self,
        sends: impl Iterator<Item = (usize, Buffer<'b>)>,
        receives: impl Iterator<Item = (usize, BufferMut<'c>)>,
    ) -> Result<()> {
        let arrivals = receives.map(|(from, buffer)| self.start_receive(from, buffer));
        let arrivals = arrivals.collect::<Result<SmallVec<[_; 8]>>>()?;
        let departures = sends.map(|(to, data)| self.start_send(to, data));
        let departures = departures.collect::<Result<SmallVec<[_; 8]>>>()?;
        for arrival in arrivals {
            self.finish(arrival).await?;
        }
        for departure in departures {
            departure.await?;
        }
        Ok(())
    }

    /// Like [`exchange`](Self::exchange), a few at a time. Each rank's `n`th send must be another's `n`th receive.
    pub(super) async fn exchange_in_step<'b, 'c>(
        self,
        mut sends: impl ExactSizeIterator<Item = (usize, Buffer<'b>)>,
        mut receives: impl Iterator<Item = (usize, BufferMut<'c>)>,
    ) -> Result<()> {
        while sends.len() > 0 {
            self.exchange(sends.by_ref().take(WINDOW), receives.by_ref().take(WINDOW)).await?;
        }
        Ok(())
    }
}
