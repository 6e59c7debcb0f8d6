//! Matching a message without using it up, and putting it back where it was.
//!
//! A *claim* is a posted receive with no buffer. Its message is kept like an unexpected one, but out of others' reach.
//! A message that is put back goes to the oldest posted receive that admits it, or else takes the place that its
//! age gives it. If its data has gone to a buffer already, a *feed* brings that back, as its sender would.

use std::future::poll_fn;
use std::task::Waker;

use smallvec::SmallVec;

use super::announcement::Announcement;
use super::context::Context;
use super::direct::Glimpse;
use super::engine::Engine;
use super::envelope::Pattern;
use super::exchange::{Phase, Protocol};
use super::inbound::{Early, Stream};
use super::operation::{OperationId, Owner};
use super::probe::Message;
use super::request::Request;
use super::status::Status;
use super::unexpected::EarlyId;
use crate::datatype::{BufferMut, Signature};
use crate::error::{Error, Result};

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

/// What came of an attempt to claim a message.
pub(super) enum Claimed {
    Now(Held),
    Later(Claim),
}

impl Context {
    /// Claims the oldest message that matches, or else the next that comes.
    pub(super) fn start_claim(&self, pattern: Pattern) -> Result<Claimed> {
        self.engine().change_quietly(|exchange| {
            exchange.protocol.check_open()?;
            let protocol = &mut exchange.protocol;
            Ok(match protocol.claim(pattern.wanted) {
                Some((message, _)) => Claimed::Now(protocol.hold(message, pattern.exact)),
                None => Claimed::Later(Claim {
                    request: Request::of(protocol.post_claim(pattern)),
                    pattern,
                    looks: self.direct_looks(),
                }),
            })
        })
    }
}

/// A claim that has been posted. Dropping it puts back the message that it may have got.
pub(super) struct Claim {
    request: Request,
    pattern: Pattern,
    looks: u32,
}

impl Claim {
    /// What has the watcher drive the claim, and wake a waker when that is over.
    #[inline]
    pub(super) fn parking(&self) -> impl FnOnce(Waker) + use<> {
        let id = self.id();
        move |waker| {
            let engine = Engine::running();
            engine
                .change_quietly(|exchange| exchange.protocol.operations.set_owner(id, Owner::Parked(waker)));
            engine.watcher.stand_by();
        }
    }

    /// Takes back that waker.
    #[inline]
    pub(super) fn unpark(&self) {
        drop(Engine::running().inspect(|exchange| exchange.protocol.operations.disown(self.id())));
    }

    /// Receives a short message that is there within a moment, into the buffer that `place` makes from its status.
    /// If that succeeds the claim is over. It must not be parked.
    #[inline(always)]
    pub(super) fn receive_directly<'a>(
        &mut self,
        place: impl FnOnce(Status) -> Result<BufferMut<'a>>,
    ) -> Option<Status> {
        let glimpse = Glimpse::of(self.pattern, Some(self.id()), self.looks)?;
        let mut buffer = place(glimpse.status).ok()?;
        let status = glimpse.receive(&mut buffer)?;
        self.request.raw = 0;
        Engine::running().watcher.note_progress();
        Some(status)
    }

    #[inline]
    fn id(&self) -> OperationId {
        self.request.id().expect("the claim is not over")
    }

    /// Waits for the message, within a task.
    pub(super) async fn granted(mut self) -> Result<Held> {
        let granted = poll_fn(|context| self.request.poll_in_task(context)).await?;
        Ok(self.hold(granted))
    }

    fn withdraw(&mut self) {
        self.request.cancel();
        if let Some(Ok(granted @ Status { cancelled: false, .. })) = self.request.try_take() {
            drop(self.hold(granted));
        }
    }

    fn hold(&self, granted: Status) -> Held {
        Engine::running()
            .inspect(|exchange| exchange.protocol.hold(EarlyId(granted.len as u32), self.pattern.exact))
    }
}

impl Drop for Claim {
    #[inline]
    fn drop(&mut self) {
        if self.request.id().is_some() {
            self.withdraw();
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
