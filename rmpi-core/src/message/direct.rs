//! Short cuts for the common case of a send, a receive and a delivery.
//!
//! Each does exactly what `outbound` or `inbound` would, or does nothing and says so. They are written for the
//! compiler: all of one is inlined into a function that calls nothing on its way and copies no struct through
//! memory. Loading such a copy waits for all earlier stores, among them that of the last message sent.

use super::engine::Engine;
use super::envelope::{Envelope, Pattern};
use super::exchange::{BYTES_PER_PASS, Exchange, Phase, Protocol, cost};
use super::frame::Frame;
use super::operation::OperationId;
use super::outbound::ONE_FRAME;
use super::status::Status;
use crate::datatype::{Buffer, BufferMut, RetainedBufferMut, Signature, copy_bytes};
use crate::ids::Peer;
use crate::stores::Stores;
use crate::transport::{Header, RingArrival};

/// The data of a send.
pub(super) trait Cargo {
    fn len(&self) -> usize;
    fn signature(&self) -> Signature;
    fn load(&self, payload: &mut [u8], stores: Stores);
}

impl Cargo for Buffer<'_> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        self.signature()
    }

    #[inline(always)]
    fn load(&self, payload: &mut [u8], stores: Stores) {
        self.pack_for_peer(0, payload, stores);
    }
}

/// Packed data that is too short for streaming stores. Knowing that, the compiler drops much of a send.
pub(super) struct Packed<'a>(pub(super) &'a [u8], pub(super) Signature);

impl Packed<'_> {
    pub(super) const MOST: usize = 1 << 10;
}

impl Cargo for Packed<'_> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn signature(&self) -> Signature {
        self.1
    }

    #[inline(always)]
    fn load(&self, payload: &mut [u8], _: Stores) {
        copy_bytes(self.0, payload);
    }
}

impl Protocol {
    /// Starts a receive, if no message is waiting and no table must grow.
    #[inline(always)]
    pub(super) fn try_post(
        &mut self,
        pattern: Pattern,
        buffer: impl FnOnce() -> RetainedBufferMut,
    ) -> Option<OperationId> {
        let id = self.operations.vacancy()?;
        if self.phase == Phase::Open && self.unexpected.is_empty() && self.posted.has_room() {
            self.posted.push(pattern.wanted, id);
            return Some(self.insert_receive(pattern, buffer));
        }
        None
    }

    /// Handles a frame, but for its credit, if it is a message that the oldest receive takes as it is.
    #[inline(always)]
    fn try_finish_oldest(&mut self, header: &Header, payload: &[u8]) -> bool {
        let Some((envelope, signature)) = Frame::decode_whole(header, payload.len()) else { return false };
        let Some(id) = self.posted.oldest_for(envelope) else { return false };
        let finished =
            self.operations.try_finish(id, Status::of(envelope, payload.len()), signature, payload);
        if finished {
            self.posted.take_oldest();
        }
        finished
    }
}

impl Exchange {
    /// Sends a short message, unless that would mean waiting.
    #[inline(always)]
    pub(super) fn try_send(&mut self, peer: Peer, envelope: Envelope, data: &impl Cargo) -> bool {
        let (Some(link), len) = (self.protocol.links.existing(peer), data.len()) else { return false };
        if len > ONE_FRAME || link.credit < cost(len) || !link.ordered.is_empty() {
            return false;
        }
        let header = Frame::Message { envelope, signature: data.signature(), len }.encode();
        let sent = self.transport.rings.send(
            peer,
            header,
            len,
            #[inline(always)]
            |payload, stores| data.load(payload, stores),
        );
        if sent {
            link.credit -= cost(len);
        }
        sent
    }

    /// Delivers whole messages from `peer` while each is for the oldest receive. Returns whether any was.
    #[inline(always)]
    pub(super) fn try_deliver(&mut self, peer: Peer) -> bool {
        self.deliver_run::<true>(peer) || self.deliver_run::<false>(peer)
    }

    /// With `TINY` it takes only those that lie in their slots, and so needs no call to copy.
    #[inline(never)]
    fn deliver_run<const TINY: bool>(&mut self, peer: Peer) -> bool {
        let mut credit = 0;
        while credit < BYTES_PER_PASS
            && let Some(arrival) =
                self.transport.rings.peek(peer).filter(|arrival| !TINY || arrival.is_inline())
            && let (header, payload) = arrival.contents()
            && self.protocol.try_finish_oldest(header, payload)
        {
            credit += cost(payload.len());
            arrival.consume();
        }
        self.protocol.repay(peer, credit);
        if TINY && credit > 0 {
            self.transport.rings.expect_to_send(peer);
        }
        credit > 0
    }

    /// A peer whose next frame is the first that a receive could take, if nothing else needs attention.
    ///
    /// The receive may have posted a `claim`. It looks for a frame `looks` more times before it gives up.
    #[inline(always)]
    fn await_sender(
        &mut self,
        Pattern { wanted, from, .. }: Pattern,
        claim: Option<OperationId>,
        mut looks: u32,
    ) -> Option<Peer> {
        let Self { transport, protocol, runnable, .. } = self;
        let is_first = if claim.is_some() {
            protocol.posted.oldest_for(wanted) == claim
        } else {
            protocol.posted.is_empty()
        };
        if !(is_first && protocol.backlog.is_empty() && runnable.is_empty() && protocol.phase == Phase::Open)
        {
            return None;
        }
        if !protocol.unexpected.is_empty() && protocol.unexpected.find(wanted).is_some() {
            return None;
        }
        if from.is_some_and(|peer| transport.cluster_to(peer).is_some()) {
            return None;
        }
        loop {
            let sender = if from.is_some() { from } else { transport.rings.next_sender() };
            if let Some(peer) = sender
                && transport.rings.peek(peer).is_some()
            {
                return Some(peer);
            }
            looks = looks.checked_sub(1)?;
            std::hint::spin_loop();
        }
    }

    /// Receives a message straight from its ring into `buffer`, if it is one frame and there within `looks` looks.
    #[inline(always)]
    pub(super) fn try_receive(
        &mut self,
        pattern: Pattern,
        claim: Option<OperationId>,
        buffer: &mut BufferMut<'_>,
        looks: u32,
    ) -> Option<Status> {
        let peer = self.await_sender(pattern, claim, looks)?;
        let status = match self.receive_frame::<true>(peer, pattern, buffer) {
            Some(status) => status,
            None => self.receive_frame::<false>(peer, pattern, buffer)?,
        };
        if let Some(claim) = claim {
            self.protocol.posted.take_oldest();
            self.protocol.operations.discard(claim);
        }
        self.protocol.repay(peer, cost(status.len));
        self.flush();
        Some(status)
    }

    /// With `TINY` it takes only a frame that lies in its slot, into a plain buffer, and so needs no call to copy.
    #[inline(always)]
    fn receive_frame<const TINY: bool>(
        &mut self,
        peer: Peer,
        Pattern { wanted, exact, .. }: Pattern,
        buffer: &mut BufferMut<'_>,
    ) -> Option<Status> {
        let mut arrival = self.transport.rings.peek(peer).filter(|arrival| !TINY || arrival.is_inline())?;
        arrival.fetch_answer();
        let (status, signature) = whole_message(&arrival, wanted)?;
        let fits = status.len == buffer.len() || (status.len < buffer.len() && !exact);
        if !(fits && buffer.accepts(signature, status.len)) {
            return None;
        }
        let payload = arrival.contents().1;
        if TINY {
            copy_bytes(payload, &mut buffer.as_bytes_mut()?[..payload.len()]);
        } else {
            buffer.unpack(0, payload);
        }
        if TINY {
            // Not sooner: a peer that polls would take the line back before the answer is in it.
            arrival.expect_to_answer();
        }
        arrival.consume();
        Some(status)
    }
}

/// What a frame says of itself, if it is a whole message that a receive with the envelope `wanted` takes.
#[inline(always)]
fn whole_message(arrival: &RingArrival<'_>, wanted: Envelope) -> Option<(Status, Signature)> {
    let (header, payload) = arrival.contents();
    let (envelope, signature) = Frame::decode_whole(header, payload.len())?;
    wanted.admits(envelope).then_some((Status::of(envelope, payload.len()), signature))
}

/// A short message that has been seen in its ring, by a receive that makes its buffer to suit and outside the lock.
pub(super) struct Glimpse {
    pub(super) status: Status,
    pattern: Pattern,
    claim: Option<OperationId>,
}

impl Glimpse {
    /// That of the message which [`Exchange::try_receive`] would take.
    #[inline(always)]
    pub(super) fn of(pattern: Pattern, claim: Option<OperationId>, looks: u32) -> Option<Self> {
        let mut exchange = Engine::running().lock();
        let peer = exchange.await_sender(pattern, claim, looks)?;
        let (status, _) = whole_message(&exchange.transport.rings.peek(peer)?, pattern.wanted)?;
        Some(Self { status, pattern: Pattern { from: Some(peer), ..pattern }, claim })
    }

    /// Receives it, unless another thread has been quicker. A buffer that it would fill takes nothing shorter.
    #[inline(always)]
    pub(super) fn receive(self, buffer: &mut BufferMut<'_>) -> Option<Status> {
        let pattern =
            Pattern { exact: self.pattern.exact || buffer.len() == self.status.len, ..self.pattern };
        Engine::running().lock().try_receive(pattern, self.claim, buffer, 0)
    }
}
