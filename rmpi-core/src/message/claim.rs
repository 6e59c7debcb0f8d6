//! Matching a message without using it up, and putting it back where it was.
//!
//! A *claim* is a posted receive with no buffer. Its message is kept like an unexpected one, but out of others' reach.
//! A message that is put back goes to the oldest posted receive that admits it, or else takes the place that its
//! age gives it. If its data has gone to a buffer already, a *feed* brings that back, as its sender would.

use std::cell::Cell;
use std::future::poll_fn;

use smallvec::SmallVec;

use super::context::Context;
use super::direct::Next;
use super::engine::Engine;
use super::envelope::{Envelope, Pattern};
use super::exchange::{Exchange, Phase, Protocol};
use super::inbound::{Announcement, Early, Stream};
use super::operation::OperationId;
use super::probe::Message;
use super::request::Request;
use super::status::Status;
use super::unexpected::EarlyId;
use crate::datatype::{BufferMut, Signature};
use crate::error::{Error, Result};

/// How many claims in a row may look longer than a blocking receive does, and find nothing. Posting a claim delays its
/// rank's answer so much that the peer's next look would fail too.
const LONG_LOOKS: u32 = 8;

thread_local!(static LONG_LOOKS_LEFT: Cell<u32> = const { Cell::new(LONG_LOOKS) });

impl Protocol {
    /// Ends a claim. Its status has the message's id in place of a length.
    pub(super) fn grant(&mut self, claim: OperationId, message: EarlyId) {
        self.operations.finish(claim, Ok(Status { len: message.0 as usize, ..Status::EMPTY }));
    }

    fn put_back(&mut self, message: EarlyId) {
        if self.phase != Phase::Open {
            return;
        }
        let Early { announcement: Announcement { envelope, .. }, is_withdrawn, .. } =
            self.early[message.0 as usize];
        if is_withdrawn {
            return self.give_back(message);
        }
        match self.posted.take(envelope) {
            Some(id) if self.is_claim(id) => self.grant(id, message),
            Some(id) => self.begin_early(id, message),
            None => self.unexpected.reinsert(envelope, message, |id| self.early[id.0 as usize].age),
        }
    }

    fn hold(&self, id: EarlyId, exact: bool) -> Held {
        let Early { announcement, data, .. } = &self.early[id.0 as usize];
        let status = Status::of(announcement.envelope, announcement.len);
        let is_at_hand = announcement.offer.is_none() && data.len() == status.len;
        Held { message: Message { id: Some(id), status, exact }, is_at_hand }
    }
}

impl Exchange {
    #[inline(always)]
    fn hold_next(&mut self, pattern: Pattern, looks: u32) -> Option<Held> {
        let Next { peer, status, signature, .. } = self.next_message(pattern, looks)?;
        let envelope = Envelope { source: status.source, tag: status.tag, ..pattern.wanted };
        let announcement =
            Announcement { peer, envelope, signature, len: status.len, offer: None, buffered: true };
        let arrival = self.transport.rings.peek(peer)?;
        let id = Some(self.protocol.store(announcement, arrival.contents().1));
        arrival.consume();
        Some(Held { message: Message { id, status, exact: pattern.exact }, is_at_hand: true })
    }
}

/// What came of an attempt to claim a message.
pub(super) enum Claimed {
    Now(Held),
    Later(Claim),
}

impl Context {
    /// The direct path of a claim, which takes a short message that is there within a moment.
    #[inline(always)]
    pub(super) fn claim_directly(&self, pattern: Pattern) -> Option<Held> {
        let left = LONG_LOOKS_LEFT.replace(LONG_LOOKS);
        let held =
            self.engine().lock().hold_next(pattern, self.direct_looks() * if left > 0 { 4 } else { 1 });
        if held.is_none() {
            LONG_LOOKS_LEFT.set(left.saturating_sub(1));
        }
        held
    }

    /// Claims the oldest message that matches, or else the next that comes.
    pub(super) fn start_claim(&self, pattern: Pattern) -> Result<Claimed> {
        self.engine().change_quietly(|exchange| {
            exchange.protocol.check_open()?;
            let protocol = &mut exchange.protocol;
            Ok(match protocol.claim(pattern.wanted) {
                Some((message, _)) => Claimed::Now(protocol.hold(message, pattern.exact)),
                None => Claimed::Later(Claim {
                    request: Request::of(protocol.post_claim(pattern)),
                    exact: pattern.exact,
                }),
            })
        })
    }
}

/// A claim that has been posted. Dropping it puts back the message that it may have got.
pub(super) struct Claim {
    request: Request,
    exact: bool,
}

impl Claim {
    /// Waits for the message, within a task.
    pub(super) async fn granted(mut self) -> Result<Held> {
        let granted = poll_fn(|context| self.request.poll_in_task(context)).await?;
        Ok(self.hold(granted))
    }

    fn hold(&self, granted: Status) -> Held {
        Engine::running().inspect(|exchange| exchange.protocol.hold(EarlyId(granted.len as u32), self.exact))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.request.id().is_some() {
            self.request.cancel();
            if let Some(Ok(granted @ Status { cancelled: false, .. })) = self.request.try_take() {
                drop(self.hold(granted));
            }
        }
    }
}

/// A message that has been claimed. Dropping it puts it back.
pub(super) struct Held {
    message: Message,
    is_at_hand: bool,
}

impl Held {
    /// The empty message from no rank.
    pub(super) const NULL: Self =
        Self { message: Message { id: None, status: Status::NULL, exact: false }, is_at_hand: true };

    #[inline]
    pub(super) fn status(&self) -> Status {
        self.message.status
    }

    /// Whether, when it was claimed, all its data had come and its sender waited for no answer.
    #[inline]
    pub(super) fn is_at_hand(&self) -> bool {
        self.is_at_hand
    }

    /// The message, which is no longer put back.
    #[inline]
    pub(super) fn into_message(mut self) -> Message {
        Message { id: self.message.id.take(), ..self.message }
    }

    /// Uses it up, as a receive that fails with `error` does.
    #[cold]
    pub(super) fn refuse(self, error: Error) -> Error {
        drop(self.into_message());
        error
    }

    /// Receives it, when all its data has come and its sender waits for no answer.
    #[inline(always)]
    pub(super) fn deliver(mut self, mut buffer: BufferMut<'_>) -> Result<Status> {
        let Some(id) = self.message.id.take() else { return Ok(Status::NULL) };
        Engine::running().change_quietly(|exchange| {
            let protocol = &mut exchange.protocol;
            protocol.check_open()?;
            let Early { announcement, data, .. } = &protocol.early[id.0 as usize];
            let (peer, credit) = (announcement.peer, announcement.credit());
            let fits = announcement.outcome(&buffer, self.message.exact).map(|_| buffer.unpack(0, data));
            protocol.early.remove(id.0 as usize);
            protocol.repay(peer, credit);
            exchange.flush();
            fits
        })?;
        Ok(self.message.status)
    }

    /// What is needed to put it back once it has been received.
    pub(super) fn stub(&self) -> Stub {
        let id = self.message.id.expect("the message from no rank is at hand");
        Engine::running().inspect(|exchange| {
            let protocol = &exchange.protocol;
            let Early { announcement, age, .. } = protocol.early[id.0 as usize];
            Stub { announcement, age, exact: self.message.exact }
        })
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        if let Some(id) = self.message.id.take() {
            Engine::running().change(|exchange| {
                exchange.protocol.put_back(id);
                exchange.flush();
            });
        }
    }
}

/// All of a message but its data.
#[derive(Clone, Copy)]
pub(super) struct Stub {
    announcement: Announcement,
    age: u64,
    exact: bool,
}

impl Stub {
    /// The outcome that receiving the message into `buffer` would have.
    pub(super) fn outcome(self, buffer: &BufferMut<'_>) -> Result<Status> {
        self.announcement.outcome(buffer, self.exact)
    }

    /// Whether the message fits `buffer`, and could be read back from there unchanged. A `bool` would alter a byte.
    pub(super) fn survives_in(self, buffer: &BufferMut<'_>) -> bool {
        let is_altered = self.announcement.signature == Signature::BYTES && buffer.layout().has_bools();
        !is_altered && self.outcome(buffer).is_ok()
    }

    pub(super) fn status(self) -> Status {
        Status::of(self.announcement.envelope, self.announcement.len)
    }

    /// Whether the message has been put back, and has yet to get all its data.
    pub(super) fn is_being_fed(self) -> bool {
        Engine::running().inspect(|exchange| exchange.protocol.feeds.contains_key(&self.age))
    }

    /// Whether the message's sender has had its answer and has sent all, as it has if that was put back.
    pub(super) fn is_settled(self) -> bool {
        self.announcement.offer.is_none() && !self.announcement.buffered
    }

    /// Puts the message back after a receive has started on it. All its data must then be [fed](Self::feed).
    pub(super) fn put_back(self) {
        let announcement = Announcement { offer: None, buffered: false, ..self.announcement };
        let early = Early {
            announcement,
            data: SmallVec::with_capacity(announcement.len),
            age: self.age,
            is_withdrawn: false,
        };
        Engine::running().change(|exchange| {
            let protocol = &mut exchange.protocol;
            let message = EarlyId(protocol.early.insert(early) as u32);
            if announcement.len > 0 {
                protocol.feeds.insert(self.age, Stream::Early(message));
            }
            protocol.put_back(message);
        });
    }

    /// Gives the message the piece of its data that ends at `end`.
    pub(super) fn feed(self, piece: &[u8], end: usize) {
        Engine::running().change(|exchange| {
            let protocol = &mut exchange.protocol;
            protocol.pour(protocol.feeds[&self.age], piece);
            if end == self.announcement.len {
                protocol.feeds.remove(&self.age);
            }
        });
    }
}
