//! The receiver's side of the protocols.

use smallvec::SmallVec;
use zerocopy::FromBytes;

use super::envelope::Envelope;
use super::exchange::{BYTES_PER_PASS, Exchange, FINALIZED, Phase, Protocol, cost};
use super::frame::{Frame, Terms};
use super::operation::{OperationId, Work};
use super::status::Status;
use super::unexpected::EarlyId;
use crate::datatype::{BufferMut, RetainedBufferMut, Signature};
use crate::error::Result;
use crate::ids::Peer;
use crate::transport::Header;
use crate::{ensure, error};

/// What the first frame of a message says about it.
#[derive(Clone, Copy)]
struct Announcement {
    peer: Peer,
    envelope: Envelope,
    signature: Signature,
    len: usize,
    /// The send that waits for our answer, if this is an offer.
    offer: Option<OperationId>,
    /// Whether its data comes unasked, paid for with credit.
    buffered: bool,
}

impl Announcement {
    #[inline]
    fn eager(peer: Peer, envelope: Envelope, signature: Signature, len: usize) -> Self {
        Self { peer, envelope, signature, len, offer: None, buffered: true }
    }

    /// What its sender has paid.
    #[inline]
    fn credit(self) -> usize {
        if self.buffered { cost(self.len) } else { 0 }
    }

    #[inline]
    fn status(self) -> Status {
        Status { source: self.envelope.source, tag: self.envelope.tag, len: self.len, cancelled: false }
    }

    /// The outcome of receiving this message into `buffer`. A buffer that does not fit is left untouched.
    #[inline(always)]
    fn outcome(self, buffer: &BufferMut<'_>) -> Result<Status> {
        let (Self { signature, len, .. }, room) = (self, buffer.len());
        let Envelope { source, tag, .. } = self.envelope;
        ensure!(
            len <= room,
            Truncate,
            "a message of {len} bytes from rank {source} with tag {tag} does not fit a buffer of {room} bytes"
        );
        let layout = buffer.layout();
        ensure!(
            buffer.accepts(signature, len),
            Type,
            "rank {source} sent {signature} with tag {tag}, but the receive is of {layout}"
        );
        Ok(self.status())
    }
}

/// A message that came before its receive, and as much of its data as has come.
pub(super) struct Early {
    announcement: Announcement,
    data: SmallVec<[u8; 32]>,
}

/// Where the rest of an eager message goes.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    Receive(OperationId),
    Early(EarlyId),
}

enum Stage {
    /// `from` is the only peer that can satisfy it, if there is just one.
    Posted {
        wanted: Envelope,
        from: Option<Peer>,
    },
    Filling {
        filled: usize,
        len: usize,
        outcome: Result<Status>,
    },
}

/// A receive that is not complete.
pub(super) struct Receiving {
    /// Without one, the data is thrown away.
    pub(super) buffer: Option<RetainedBufferMut>,
    stage: Stage,
}

impl Receiving {
    /// The one peer for whose message this receive is still posted.
    #[inline]
    pub(super) fn awaited(&self) -> Option<Peer> {
        match self.stage {
            Stage::Posted { from, .. } => from,
            Stage::Filling { .. } => None,
        }
    }

    /// Stops using the receiver's buffer.
    pub(super) fn let_go(&mut self) {
        self.buffer = None;
    }
}

impl Protocol {
    #[inline]
    fn receiving(&mut self, id: OperationId) -> &mut Receiving {
        let Work::Receive(receiving) = self.operations.work(id) else {
            unreachable!("the operation is a receive")
        };
        receiving
    }

    #[inline(always)]
    fn insert_receive(
        &mut self,
        buffer: impl FnOnce() -> RetainedBufferMut,
        wanted: Envelope,
        from: Option<Peer>,
    ) -> OperationId {
        let stage = Stage::Posted { wanted, from };
        self.operations.insert(
            #[inline(always)]
            || Work::Receive(Receiving { buffer: Some(buffer()), stage }),
        )
    }

    /// Starts a receive.
    #[inline(always)]
    pub(super) fn post(
        &mut self,
        wanted: Envelope,
        from: Option<Peer>,
        buffer: impl FnOnce() -> RetainedBufferMut,
    ) -> Result<OperationId> {
        self.check_open()?;
        let id = self.insert_receive(buffer, wanted, from);
        if !self.unexpected.is_empty()
            && let Some((message, _)) = self.claim(wanted)
        {
            self.begin_early(id, message);
        } else {
            self.posted.push(wanted, id);
        }
        Ok(id)
    }

    /// Starts a receive if no message is waiting and no table must grow.
    #[inline(always)]
    pub(super) fn try_post(
        &mut self,
        wanted: Envelope,
        from: Option<Peer>,
        buffer: impl FnOnce() -> RetainedBufferMut,
    ) -> Option<OperationId> {
        let id = self.operations.vacancy()?;
        if self.phase == Phase::Open && self.unexpected.is_empty() && self.posted.has_room() {
            self.posted.push(wanted, id);
            return Some(self.insert_receive(buffer, wanted, from));
        }
        None
    }

    /// The message that a receive would take now.
    pub(super) fn probe(&mut self, wanted: Envelope) -> Option<(EarlyId, Status)> {
        let message = self.unexpected.find(wanted)?;
        Some((message, self.early[message.0 as usize].announcement.status()))
    }

    /// Like [`probe`](Self::probe), and no other receive can take the message afterwards.
    pub(super) fn claim(&mut self, wanted: Envelope) -> Option<(EarlyId, Status)> {
        let (message, status) = self.probe(wanted)?;
        self.unexpected.remove(self.early[message.0 as usize].announcement.envelope, message);
        Some((message, status))
    }

    pub(super) fn receive_claimed(
        &mut self,
        message: EarlyId,
        buffer: RetainedBufferMut,
    ) -> Result<OperationId> {
        self.check_open()?;
        let id = self.insert_receive(|| buffer, self.early[message.0 as usize].announcement.envelope, None);
        self.begin_early(id, message);
        Ok(id)
    }

    fn begin_early(&mut self, id: OperationId, message: EarlyId) {
        let Early { announcement, data } = self.early.remove(message.0 as usize);
        self.begin(id, announcement, &data);
    }

    /// Ends a receive that has not matched. Returns false if it has.
    pub(super) fn unpost(&mut self, id: OperationId, outcome: Result<Status>) -> bool {
        let Stage::Posted { wanted, .. } = self.receiving(id).stage else { return false };
        self.posted.remove(wanted, id);
        self.operations.finish(id, outcome);
        true
    }

    /// Gives a receive its message, of which `data` has come.
    #[inline(always)]
    fn begin(&mut self, id: OperationId, message: Announcement, data: &[u8]) {
        self.repay(message.peer, message.credit());
        if let Some(send) = message.offer {
            self.queue_for(message.peer).control.push_back(Frame::Accept { send, receive: id });
        }
        let receiving = self.receiving(id);
        let mut buffer = receiving.buffer.as_mut().expect("a posted receive has its buffer").as_buffer_mut();
        let outcome = message.outcome(&buffer);
        match outcome {
            Ok(_) => buffer.unpack(0, data),
            Err(_) => receiving.let_go(),
        }
        if data.len() == message.len {
            return self.operations.finish(id, outcome);
        }
        receiving.stage = Stage::Filling { filled: data.len(), len: message.len, outcome };
        if message.buffered {
            self.links[message.peer.index()].stream = Some(Stream::Receive(id));
        }
    }

    /// Answers like [`on_announcement`](Self::on_announcement).
    fn fill(&mut self, id: OperationId, data: &[u8]) -> bool {
        let Receiving { buffer, stage: Stage::Filling { filled, len, outcome } } = self.receiving(id) else {
            unreachable!("data follows a match")
        };
        if let Some(buffer) = buffer {
            buffer.as_buffer_mut().unpack(*filled, data);
        }
        *filled += data.len();
        if filled < len {
            return false;
        }
        let outcome = outcome.clone();
        self.operations.finish(id, outcome);
        self.posted.is_empty()
    }

    /// Gives back the credit of messages that we no longer buffer.
    #[inline(always)]
    fn repay(&mut self, peer: Peer, credit: usize) {
        let link = &mut self.links[peer.index()];
        link.freed += credit;
        if link.freed >= self.limits.credit / 4 {
            self.announce_credit(peer);
        }
    }

    #[cold]
    fn announce_credit(&mut self, peer: Peer) {
        let link = self.queue_for(peer);
        link.control.push_back(Frame::Credit { bytes: std::mem::take(&mut link.freed) });
    }

    /// Returns whether the frames behind it had better stay in the ring, from where a receive that is about to
    /// start would copy just once.
    #[inline(always)]
    fn on_announcement(&mut self, message: Announcement, data: &[u8]) -> bool {
        let whole = data.len() == message.len;
        let Some(id) = self.posted.take(message.envelope) else {
            self.keep(message, data);
            return !whole && message.buffered;
        };
        self.begin(id, message, data);
        whole && self.posted.is_empty()
    }

    #[inline(never)]
    fn keep(&mut self, announcement: Announcement, start: &[u8]) {
        if self.phase == Phase::Closed && announcement.offer.is_some() {
            return self.refuse(announcement);
        }
        let mut data = SmallVec::with_capacity(if announcement.buffered { announcement.len } else { 0 });
        data.extend_from_slice(start);
        let message = EarlyId(self.early.insert(Early { announcement, data }) as u32);
        self.unexpected.push(announcement.envelope, message);
        if announcement.buffered && start.len() < announcement.len {
            self.links[announcement.peer.index()].stream = Some(Stream::Early(message));
        }
    }

    fn refuse(&mut self, message: Announcement) {
        if let Some(send) = message.offer {
            self.repay(message.peer, message.credit());
            self.queue_for(message.peer).control.push_back(Frame::Refuse { send });
        }
    }

    fn on_withdraw(&mut self, peer: Peer, envelope: Envelope, send: OperationId) {
        let is_it = |message: &EarlyId| {
            let announcement = self.early[message.0 as usize].announcement;
            announcement.peer == peer && announcement.offer == Some(send)
        };
        let found = self.unexpected.with_envelope(envelope).find(is_it);
        if let Some(message) = found {
            self.unexpected.remove(envelope, message);
            let Early { announcement, .. } = self.early.remove(message.0 as usize);
            self.refuse(announcement);
        }
    }

    /// Starts nothing from now on, and tells those who wait for us to receive that we never will.
    pub(super) fn close(&mut self) {
        self.phase = Phase::Closed;
        let waiting = self.early.iter_mut().map(|(_, early)| {
            let announcement = early.announcement;
            early.announcement.offer = None;
            announcement
        });
        for announcement in waiting.collect::<Vec<_>>() {
            self.refuse(announcement);
        }
        // Without credit every send takes the path that checks the phase.
        self.links.iter_mut().for_each(|link| link.credit = 0);
    }

    /// Ends the receives that have not matched, when nothing more can come.
    pub(super) fn fail_receives(&mut self) {
        let receives = self.operations.iter().filter(|(_, work, _)| matches!(work, Work::Receive(_)));
        for id in receives.map(|(id, ..)| id).collect::<Vec<_>>() {
            self.unpost(id, Err(error!(Other, "{FINALIZED}")));
        }
    }

    /// Handles the frames that are not the common `Message`.
    /// Handles the commonest frame without a call: a short message that the oldest receive takes as it is.
    #[inline(always)]
    fn try_deliver(&mut self, header: &Header, payload: &[u8]) -> bool {
        let Some((envelope, signature)) = Frame::decode_whole(header, payload.len()) else { return false };
        let status =
            Status { source: envelope.source, tag: envelope.tag, len: payload.len(), cancelled: false };
        let Some(id) = self.posted.oldest_for(envelope) else { return false };
        let finished = self.operations.try_finish(id, status, signature, payload);
        if finished {
            self.posted.take_oldest();
        }
        finished
    }

    /// Handles any frame. Answers like [`on_announcement`](Self::on_announcement).
    #[inline(always)]
    fn on_frame(&mut self, peer: Peer, header: &Header, payload: &[u8]) -> bool {
        let Frame::Message { envelope, signature, len } = Frame::decode(header) else {
            return self.on_other(peer, header, payload);
        };
        self.on_announcement(Announcement::eager(peer, envelope, signature, len), payload)
    }

    #[inline(never)]
    fn on_other(&mut self, peer: Peer, header: &Header, payload: &[u8]) -> bool {
        match Frame::decode(header) {
            Frame::Message { .. } => unreachable!("handled by the caller"),
            Frame::More => match self.links[peer.index()].stream.expect("a message is under way") {
                Stream::Receive(id) => return self.fill(id, payload),
                Stream::Early(message) => self.early[message.0 as usize].data.extend_from_slice(payload),
            },
            Frame::Offer { envelope, signature, with_data } => {
                let (terms, data) = Terms::read_from_prefix(payload).expect("an offer has terms");
                let (len, offer) = (terms.len as usize, Some(OperationId(terms.send)));
                let message = Announcement { peer, envelope, signature, len, offer, buffered: with_data };
                return self.on_announcement(message, data);
            }
            Frame::Data { receive } => return self.fill(receive, payload),
            Frame::Withdraw { envelope, send } => self.on_withdraw(peer, envelope, send),
            Frame::Accept { send, receive } => self.on_accept(send, receive),
            Frame::Refuse { send } => self.on_refuse(send),
            Frame::Credit { bytes } if self.phase == Phase::Open => self.links[peer.index()].credit += bytes,
            Frame::Credit { .. } => {}
        }
        false
    }
}

impl Exchange {
    /// Handles frames from `peer`. Returns whether there were any.
    #[inline]
    pub(super) fn drain(&mut self, peer: Peer) -> bool {
        self.transport.peek(peer).is_some() && self.drain_some(peer)
    }

    fn drain_some(&mut self, peer: Peer) -> bool {
        let delivered = self.deliver_short(peer);
        self.protocol.repay(peer, delivered);
        if delivered > 0 {
            return true;
        }
        let mut spent = 0;
        while spent < BYTES_PER_PASS
            && let Some(arrival) = self.transport.peek(peer)
        {
            let (header, payload) = arrival.contents();
            spent += cost(payload.len());
            let enough = self.protocol.on_frame(peer, header, payload);
            arrival.consume();
            if enough {
                break;
            }
        }
        true
    }

    /// Delivers short messages for as long as each is for the oldest receive. Returns their cost.
    #[inline(never)]
    fn deliver_short(&mut self, peer: Peer) -> usize {
        let mut spent = 0;
        while let Some(arrival) = self.transport.peek_short(peer)
            && let (header, payload) = arrival.contents()
            && self.protocol.try_deliver(header, payload)
        {
            spent += cost(payload.len());
            arrival.consume();
        }
        spent
    }

    /// Receives the next frame straight into `buffer`, if that is what a receive would do and it succeeds.
    ///
    /// It looks for one `looks` times more, and gives up at once if anything else needs attention.
    #[inline(always)]
    pub(super) fn try_receive(
        &mut self,
        from: Option<Peer>,
        wanted: Envelope,
        buffer: &mut BufferMut<'_>,
        mut looks: u32,
    ) -> Option<Status> {
        let Self { transport, protocol, runnable, .. } = self;
        let idle = protocol.posted.is_empty() && protocol.backlog.is_empty() && runnable.is_empty();
        if !(idle && protocol.phase == Phase::Open) {
            return None;
        }
        if !protocol.unexpected.is_empty() && protocol.unexpected.find(wanted).is_some() {
            return None;
        }
        let (peer, arrival) = loop {
            if let Some(peer) = from.or_else(|| transport.next_sender())
                && let Some(arrival) = transport.peek(peer)
            {
                break (peer, arrival);
            }
            looks = looks.checked_sub(1)?;
            std::hint::spin_loop();
        };
        let (header, payload) = arrival.contents();
        let len = payload.len();
        let (envelope, signature) = Frame::decode_whole(header, len)?;
        if !wanted.admits(envelope) || len > buffer.len() || !buffer.accepts(signature, len) {
            return None;
        }
        buffer.unpack(0, payload);
        arrival.consume();
        let message = Announcement::eager(peer, envelope, signature, len);
        protocol.repay(message.peer, message.credit());
        self.flush();
        Some(message.status())
    }
}
