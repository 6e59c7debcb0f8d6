//! The messages of one collective. Each carries the call's heading and number as its tag, and is checked on arrival.
//!
//! A team runs one call at a time and two ranks' messages keep their order, so a receive takes any tag.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use smallvec::SmallVec;

use super::heading::{Heading, Tense};
use super::journal::Journal;
use crate::datatype::{Buffer, BufferMut};
use crate::error::{Error, ErrorClass, Result};
use crate::ids::{Rank, Tag};
use crate::message::{Transfer, Vigil};

/// How many messages go each way at once in an exchange with many ranks.
const WINDOW: usize = 32;
/// Data up to this length comes in one frame, which is worth a look before a receive is started.
const SHORT: usize = 8 << 10;

/// A team's context, during one call.
#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    pub(super) context: &'a Journal,
    pub(super) heading: Heading,
    /// Present if only some of the context's ranks take part. Ranks are then indices into it.
    subset: Option<&'a Subset>,
}

/// Some of a context's ranks.
pub(super) struct Subset {
    pub(super) ranks: Box<[u32]>,
    /// This rank's index among them.
    pub(super) own: usize,
}

/// What [`Link::keep_watch`] remembers of one wait.
#[derive(Default)]
pub(super) struct Watch {
    vigil: Vigil,
    has_told: bool,
}

/// A receive that has started.
struct Arrival<'a> {
    transfer: Transfer<'a>,
    from: usize,
    len: usize,
}

/// A send that has started.
pub(super) struct Departure<'a> {
    transfer: Transfer<'a>,
    to: usize,
}

impl<'a> Link<'a> {
    #[inline]
    pub(super) fn new(context: &'a Journal, heading: Heading) -> Self {
        Self { context, heading, subset: None }
    }

    /// The same call's link among some of the context's ranks.
    pub(super) fn among(self, subset: &'a Subset) -> Self {
        Self { subset: Some(subset), ..self }
    }

    #[inline]
    pub(super) fn rank(self) -> usize {
        self.subset.map_or(self.context.rank().index(), |subset| subset.own)
    }

    #[inline]
    pub(super) fn size(self) -> usize {
        self.subset.map_or(self.context.size(), |subset| subset.ranks.len())
    }

    /// How many ranks data can come from and go to. They are another group's on a link between two.
    pub(super) fn targets(self) -> usize {
        self.subset.map_or(self.context.targets().size(), |subset| subset.ranks.len())
    }

    /// What the context, and so the user, calls one of this link's ranks.
    #[inline]
    pub(super) fn actual(self, rank: usize) -> usize {
        self.subset.map_or(rank, |subset| subset.ranks[rank] as usize)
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

    pub(super) fn start_send<'b>(self, to: usize, data: Buffer<'b>) -> Result<Departure<'b>> {
        let to = self.actual(to);
        Ok(Departure { transfer: self.context.outgoing(Rank::at(to), self.tag(), data)?, to })
    }

    #[inline]
    fn tag(self) -> Tag {
        self.heading.numbered(self.context.number())
    }

    /// What a wait for the context's rank `awaited` does whenever it is pending, lest that be in another call.
    /// Returns whether a lull has just passed.
    #[inline]
    pub(super) fn keep_watch(self, watch: &mut Watch, awaited: usize) -> Result<bool> {
        if !watch.vigil.is_due() {
            return Ok(false);
        }
        if !std::mem::replace(&mut watch.has_told, true) {
            self.context.give_notice(awaited);
        }
        self.context.check_notices().map(|()| true)
    }

    /// It watches for word that the receiver has given up, since that rank would never take a long message.
    fn finish_send(self, Departure { mut transfer, to }: Departure<'_>) -> impl Future<Output = Result<()>> {
        let mut watch = Watch::default();
        poll_fn(move |context| {
            let mut poll = Pin::new(&mut transfer).poll(context);
            if poll.is_pending() && self.context.has_message(Rank::at(to), Heading::FAILED.tag()) {
                // It may have taken the message meanwhile, and given up in a later call.
                poll = Pin::new(&mut transfer).poll(context);
                if poll.is_pending() {
                    return Poll::Ready(Err(self.heading.deserted(to)));
                }
            }
            if poll.is_pending() {
                self.keep_watch(&mut watch, to)?;
                context.waker().wake_by_ref();
            }
            poll.map_ok(drop)
        })
    }

    /// Makes a whole call of two ranks that is one message from `sender`, if that takes no waiting. Returns whether it
    /// has. If not, nothing has happened.
    #[inline]
    pub(super) fn pass_at_once(self, sender: usize, buffer: &mut BufferMut<'_>) -> Result<bool> {
        let other = self.actual(self.above(1));
        self.context.begin(self.heading, buffer.len());
        let has_passed = if sender == self.rank() {
            self.context.try_send(Rank::at(other), self.tag(), &buffer.as_buffer())
        } else {
            self.receive_at_once(other, buffer)?
        };
        if !has_passed {
            self.context.retract();
        }
        Ok(has_passed)
    }

    /// Returns whether the data of the context's rank `from` has come.
    fn receive_at_once(self, from: usize, buffer: &mut BufferMut<'_>) -> Result<bool> {
        let len = buffer.len();
        if len <= SHORT
            && let Some(status) = self.context.receive_directly(Rank::at(from), Tag::ANY, buffer)?
        {
            return self.check(status.tag, status.len, from, len).map(|()| true);
        }
        Ok(false)
    }

    /// Nothing if the data has come at once.
    fn start_receive<'b>(self, from: usize, mut buffer: BufferMut<'b>) -> Result<Option<Arrival<'b>>> {
        let (from, len) = (self.actual(from), buffer.len());
        if self.receive_at_once(from, &mut buffer)? {
            return Ok(None);
        }
        Ok(Some(Arrival { transfer: self.context.incoming(Rank::at(from), Tag::ANY, buffer)?, from, len }))
    }

    fn finish_receive(
        self,
        Arrival { mut transfer, from, len }: Arrival<'_>,
    ) -> impl Future<Output = Result<()>> {
        let mut watch = Watch::default();
        poll_fn(move |context| match Pin::new(&mut transfer).poll(context) {
            Poll::Ready(Ok(status)) => Poll::Ready(self.check(status.tag, status.len, from, len)),
            Poll::Ready(Err(error)) => Poll::Ready(Err(self.explain(&error, from, len))),
            Poll::Pending => self
                .keep_watch(&mut watch, from)
                .map_or_else(|error| Poll::Ready(Err(error)), |_| Poll::Pending),
        })
    }

    /// Checks a message with this tag and length, for which a receive of `len` bytes from that rank was meant.
    #[inline]
    fn check(self, tag: Tag, sent: usize, from: usize, len: usize) -> Result<()> {
        if tag != self.tag() {
            self.context.check_tag(self.heading, tag, from)?;
        }
        if sent == len { Ok(()) } else { Err(self.heading.other_length(len, from, sent, Tense::Present)) }
    }

    /// Words the failure of such a receive. A message that it has refused may belong to another call.
    #[cold]
    fn explain(self, error: &Error, from: usize, len: usize) -> Error {
        let is_refusal = matches!(error.class(), ErrorClass::Truncate | ErrorClass::Type);
        let cause = self.context.misfit().filter(|_| is_refusal).and_then(|(source, tag, sent)| {
            // Another receive of this call may have refused one since.
            self.check(tag, sent, source.index(), if source.index() == from { len } else { sent }).err()
        });
        cause.unwrap_or_else(|| self.heading.explain(error, len, from))
    }

    pub(super) async fn send(self, to: usize, data: Buffer<'_>) -> Result<()> {
        self.finish_send(self.start_send(to, data)?).await
    }

    pub(super) async fn receive(self, from: usize, buffer: BufferMut<'_>) -> Result<()> {
        let Some(arrival) = self.start_receive(from, buffer)? else { return Ok(()) };
        self.finish_receive(arrival).await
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
        self.finish_send(departure).await
    }

    /// Carries out all the sends and receives at once.
    pub(super) async fn exchange<'b, 'c>(
        self,
        sends: impl Iterator<Item = (usize, Buffer<'b>)>,
        receives: impl Iterator<Item = (usize, BufferMut<'c>)>,
    ) -> Result<()> {
        let (mut departures, mut arrivals) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
        for (to, data) in sends {
            departures.push(self.start_send(to, data)?);
        }
        for (from, buffer) in receives {
            arrivals.extend(self.start_receive(from, buffer)?);
        }
        for arrival in arrivals {
            self.finish_receive(arrival).await?;
        }
        for departure in departures {
            self.finish_send(departure).await?;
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
