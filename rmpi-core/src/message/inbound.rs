//! The receiver's side of the protocols.

use smallvec::SmallVec;
use zerocopy::FromBytes;

use super::announcement::{Announcement, Offer};
use super::envelope::{Envelope, Pattern};
use super::exchange::{BYTES_PER_PASS, Exchange, FINALIZED, Phase, Protocol, cost};
use super::frame::{Frame, Lending, Terms};
use super::operation::{OperationId, Work};
use super::receiving::{Receiving, Stage};
use super::status::Status;
use super::unexpected::EarlyId;
use crate::datatype::RetainedBufferMut;
use crate::error;
use crate::error::Result;
use crate::ids::Peer;
use crate::transport::Header;

/// A message that came before its receive, and as much of its data as has come.
pub(super) struct Early {
    pub(super) announcement: Announcement,
    pub(super) data: SmallVec<[u8; 32]>,
    /// Its place in the order in which messages were kept.
    pub(super) age: u64,
    /// Whether its sender has asked for it back while it was claimed.
    pub(super) is_withdrawn: bool,
}

/// Where the rest of an eager message goes.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    Receive(OperationId),
    Early(EarlyId),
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
    pub(super) fn insert_receive(
        &mut self,
        pattern: Pattern,
        buffer: impl FnOnce() -> RetainedBufferMut,
    ) -> OperationId {
        self.operations.insert(
            #[inline(always)]
            || Work::Receive(Receiving { buffer: Some(buffer()), stage: Stage::Posted(pattern) }),
        )
    }

    /// Starts a receive.
    pub(super) fn post(&mut self, pattern: Pattern, buffer: RetainedBufferMut) -> Result<OperationId> {
        self.check_admits(pattern.wanted.context)?;
        let id = self.insert_receive(pattern, || buffer);
        match self.claim(pattern.wanted) {
            Some((message, _)) => self.begin_early(id, message),
            None => self.posted.push(pattern.wanted, id),
        }
        Ok(id)
    }

    /// Posts a claim, for which no message is waiting.
    pub(super) fn post_claim(&mut self, pattern: Pattern) -> OperationId {
        let id = self
            .operations
            .insert(|| Work::Receive(Receiving { buffer: None, stage: Stage::Posted(pattern) }));
        self.posted.push(pattern.wanted, id);
        id
    }

    /// Whether a receive that has just left the posted ones is a claim.
    #[inline(always)]
    pub(super) fn is_claim(&mut self, id: OperationId) -> bool {
        self.receiving(id).buffer.is_none()
    }

    /// The message that a receive would take now.
    pub(super) fn probe(&mut self, wanted: Envelope) -> Option<(EarlyId, Status)> {
        let message = self.unexpected.find(wanted)?;
        let Announcement { envelope, len, .. } = self.early[message.0 as usize].announcement;
        Some((message, Status::of(envelope, len)))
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
        exact: bool,
        buffer: RetainedBufferMut,
    ) -> Result<OperationId> {
        self.check_open()?;
        let wanted = self.early[message.0 as usize].announcement.envelope;
        let id = self.insert_receive(Pattern { wanted, from: None, exact }, || buffer);
        self.begin_early(id, message);
        Ok(id)
    }

    pub(super) fn begin_early(&mut self, id: OperationId, message: EarlyId) {
        let Early { announcement, data, age, .. } = self.early.remove(message.0 as usize);
        if let Some(feed) = self.feeds.get_mut(&age) {
            *feed = Stream::Receive(id);
        }
        self.begin(id, announcement, &data);
    }

    /// Ends a receive that has not matched. Returns false if it has.
    pub(super) fn unpost(&mut self, id: OperationId, outcome: Result<Status>) -> bool {
        let Stage::Posted(Pattern { wanted, .. }) = self.receiving(id).stage else { return false };
        self.posted.remove(wanted, id);
        self.operations.finish(id, outcome);
        true
    }

    /// Gives a receive its message, of which `data` has come.
    #[inline(always)]
    fn begin(&mut self, id: OperationId, message: Announcement, data: &[u8]) {
        self.repay(message.peer, message.credit());
        let Work::Receive(receiving) = self.operations.work(id) else {
            unreachable!("the operation is a receive")
        };
        let mut buffer = receiving.buffer.as_mut().expect("a posted receive has its buffer").as_buffer_mut();
        let outcome =
            message.outcome(&buffer, matches!(receiving.stage, Stage::Posted(Pattern { exact: true, .. })));
        match outcome {
            Ok(_) => buffer.unpack(0, data),
            Err(_) => {
                receiving.let_go();
                self.hearsay.misfit = Some(message);
            }
        }
        if data.len() == message.len {
            self.operations.finish(id, outcome);
        } else {
            receiving.stage =
                Stage::Filling { from: message.peer, filled: data.len(), len: message.len, outcome };
            if message.buffered {
                self.links[message.peer.index()].stream = Some(Stream::Receive(id));
            }
        }
        if let Some(offer) = message.offer {
            self.accept(id, message.peer, offer);
        }
    }

    fn accept(&mut self, receive: OperationId, peer: Peer, Offer { send, lending, .. }: Offer) {
        let lending = match lending {
            Lending::ToPeer(slot) if self.join_copy(receive, (peer, send, slot)) => return,
            Lending::ToSystem => Lending::ToSystem,
            _ => Lending::No,
        };
        self.queue_for(peer).control.push_back(Frame::Accept { send, receive, lending });
    }

    /// Answers like [`on_announcement`](Self::on_announcement).
    fn fill(&mut self, id: OperationId, data: &[u8]) -> bool {
        let Receiving { buffer, stage: Stage::Filling { filled, len, outcome, .. } } = self.receiving(id)
        else {
            unreachable!("data follows a match")
        };
        if let Some(buffer) = buffer {
            buffer.as_buffer_mut().unpack_piece(*filled, data, *len);
        }
        *filled += data.len();
        if filled < len {
            return false;
        }
        let outcome = outcome.clone();
        self.operations.finish(id, outcome);
        self.posted.is_empty()
    }

    /// Gives a message its next piece. Answers like [`on_announcement`](Self::on_announcement).
    #[inline]
    pub(super) fn pour(&mut self, stream: Stream, piece: &[u8]) -> bool {
        match stream {
            Stream::Receive(id) => return self.fill(id, piece),
            Stream::Early(message) => self.early[message.0 as usize].data.extend_from_slice(piece),
        }
        false
    }

    /// Gives back the credit of messages that we no longer buffer.
    #[inline(always)]
    pub(super) fn repay(&mut self, peer: Peer, credit: usize) {
        let link = &mut self.links[peer.index()];
        link.freed += credit;
        if link.freed >= link.instalment {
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
        let posted = self.posted.take(message.envelope);
        let Some(id) = posted.filter(|&id| !self.is_claim(id)) else {
            self.keep(message, data, posted);
            return !whole && message.buffered;
        };
        self.begin(id, message, data);
        whole && self.posted.is_empty()
    }

    #[inline(never)]
    fn keep(&mut self, announcement: Announcement, start: &[u8], claim: Option<OperationId>) {
        if !self.admits(announcement.envelope.context) && announcement.offer.is_some() {
            if let Some(claim) = claim {
                self.operations.finish(claim, Err(error!(Other, "{FINALIZED}")));
            }
            // No receive will find it, but it is listed as never received.
            self.store(Announcement { offer: None, buffered: false, ..announcement }, &[]);
            return self.refuse(announcement);
        }
        let message = self.store(announcement, start);
        match claim {
            Some(claim) => self.grant(claim, message),
            None => self.unexpected.push(announcement.envelope, message),
        }
        if announcement.buffered && start.len() < announcement.len {
            self.links[announcement.peer.index()].stream = Some(Stream::Early(message));
        }
        if !announcement.buffered && announcement.credit() > 0 {
            // A rank that is never idle fetches nothing, so those that have been received go here.
            let is_gone = |&mut (it, age): &mut (EarlyId, u64)| {
                self.early.get(it.0 as usize).is_none_or(|it| it.age != age)
            };
            while self.fetchable.pop_front_if(is_gone).is_some() {}
            self.fetchable.push_back((message, self.kept));
        }
    }

    /// Keeps a message where no receive finds it yet.
    #[inline(always)]
    pub(super) fn store(&mut self, announcement: Announcement, start: &[u8]) -> EarlyId {
        let mut data = SmallVec::with_capacity(if announcement.buffered { announcement.len } else { 0 });
        data.extend_from_slice(start);
        self.kept += 1;
        EarlyId(self.early.insert(Early { announcement, data, age: self.kept, is_withdrawn: false }) as u32)
    }

    fn refuse(&mut self, message: Announcement) {
        if let Some(Offer { send, .. }) = message.offer {
            self.repay(message.peer, message.credit());
            self.queue_for(message.peer).control.push_back(Frame::Refuse { send });
        }
    }

    fn on_withdraw(&mut self, peer: Peer, envelope: Envelope, send: OperationId) {
        let is_it = |early: &Early| {
            early.announcement.peer == peer
                && early.announcement.offer.is_some_and(|offer| offer.send == send)
        };
        let found =
            self.unexpected.with_envelope(envelope).find(|message| is_it(&self.early[message.0 as usize]));
        if let Some(message) = found {
            self.unexpected.remove(envelope, message);
            self.give_back(message);
        } else if let Some((_, claimed)) = self.early.iter_mut().find(|(_, early)| is_it(early)) {
            claimed.is_withdrawn = true;
        }
    }

    /// Lets the sender take back an offer that no receive can find.
    pub(super) fn give_back(&mut self, message: EarlyId) {
        let Early { announcement, .. } = self.early.remove(message.0 as usize);
        self.refuse(announcement);
    }

    /// Starts nothing from now on, and tells those who wait for us to receive that we never will.
    pub(super) fn close(&mut self) {
        self.phase = Phase::Closed;
        let doomed =
            self.early.iter_mut().filter(|(_, early)| !early.announcement.envelope.context.is_service());
        let waiting = doomed.map(|(_, early)| {
            let announcement = early.announcement;
            early.announcement.offer = None;
            announcement
        });
        for announcement in waiting.collect::<Vec<_>>() {
            self.refuse(announcement);
        }
        // Without credit every send takes the path that checks the phase.
        self.links.iter_mut().for_each(|link| link.withheld += std::mem::take(&mut link.credit));
    }

    /// Undoes [`close`](Self::close), for what starts from now on.
    pub(super) fn reopen(&mut self) {
        self.phase = Phase::Open;
        self.links.iter_mut().for_each(|link| link.credit += std::mem::take(&mut link.withheld));
    }

    /// Ends the receives that have not matched, when nothing more can come.
    pub(super) fn fail_receives(&mut self) {
        self.phase = Phase::Over;
        // A detached receive that has waited in vain has lost nothing.
        let unheard = std::mem::take(&mut self.operations.unheard);
        let receives = self.operations.iter().filter(|(_, work, _)| matches!(work, Work::Receive(_)));
        for id in receives.map(|(id, ..)| id).collect::<Vec<_>>() {
            self.unpost(id, Err(error!(Other, "{FINALIZED}")));
        }
        self.operations.unheard = unheard;
    }

    /// Handles any frame. Answers like [`on_announcement`](Self::on_announcement).
    #[inline(always)]
    fn on_frame(&mut self, peer: Peer, header: &Header, payload: &[u8]) -> bool {
        let Frame::Message { envelope, signature, len } = Frame::decode(header) else {
            return self.on_other(peer, header, payload);
        };
        self.on_announcement(
            Announcement { peer, envelope, signature, len, offer: None, buffered: true },
            payload,
        )
    }

    #[inline(never)]
    fn on_other(&mut self, peer: Peer, header: &Header, payload: &[u8]) -> bool {
        match Frame::decode(header) {
            Frame::Message { .. } => unreachable!("handled by the caller"),
            Frame::More => {
                return self.pour(self.links[peer.index()].stream.expect("a message is under way"), payload);
            }
            Frame::Offer { envelope, signature, is_paid, lending } => {
                let (terms, data) = Terms::read_from_prefix(payload).expect("an offer has terms");
                let (len, offer) =
                    (terms.len as usize, Some(Offer { send: OperationId(terms.send), lending, is_paid }));
                let buffered = is_paid && data.len() == len;
                let message = Announcement { peer, envelope, signature, len, offer, buffered };
                return self.on_announcement(message, data);
            }
            Frame::Data { receive } => return self.fill(receive, payload),
            Frame::Withdraw { envelope, send } => self.on_withdraw(peer, envelope, send),
            Frame::Accept { send, receive, lending } => self.on_accept(send, receive, lending),
            Frame::Copied { operation, .. } => self.on_copied(operation),
            Frame::Resume { send, receive, len } => self.on_resume(send, receive, len),
            Frame::Introduce(introduction) => self.on_introduction(peer, introduction),
            Frame::Readable => self.links[peer.index()].acquaintance.is_read_by_peer = true,
            Frame::Refuse { send } => self.on_refuse(send),
            Frame::Credit { bytes } if self.phase == Phase::Open => self.links[peer.index()].credit += bytes,
            Frame::Credit { bytes } => self.links[peer.index()].withheld += bytes,
            Frame::Notice { context, notice } => self.hearsay.keep(context, peer, notice),
        }
        false
    }
}

impl Exchange {
    /// Handles frames from `peer`. Returns whether there were any.
    #[inline]
    pub(super) fn drain(&mut self, peer: Peer) -> bool {
        self.transport.rings.peek(peer).is_some() && self.drain_some(peer)
    }

    pub(super) fn drain_some(&mut self, peer: Peer) -> bool {
        if self.try_deliver(peer) {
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
}
