//! The receiver's side of the protocols.

use smallvec::SmallVec;
use zerocopy::FromBytes;

use super::engine::Engine;
use super::envelope::{ContextId, Envelope, Pattern};
use super::exchange::{BYTES_PER_PASS, Exchange, FINALIZED, Phase, Protocol, cost};
use super::far;
use super::frame::{Frame, Lending, Terms};
use super::joint::SlotId;
use super::operation::{OperationId, Work};
use super::single_copy::Share;
use super::status::Status;
use super::unexpected::EarlyId;
use crate::datatype::{Buffer, BufferMut, Layout, RetainedBufferMut, Signature};
use crate::error::{Error, Result};
use crate::ids::Peer;
use crate::transport::{Cluster, Header};
use crate::{ensure, error};

/// What the first frame of a message says about it.
#[derive(Clone, Copy)]
pub(super) struct Announcement {
    pub(super) peer: Peer,
    pub(super) envelope: Envelope,
    pub(super) signature: Signature,
    pub(super) len: usize,
    /// Present while its sender waits for our answer.
    pub(super) offer: Option<Offer>,
    /// Whether its data comes unasked, paid for with credit.
    pub(super) buffered: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub(super) send: OperationId,
    pub(super) lending: Lending<SlotId>,
    pub(super) is_paid: bool,
}

impl Announcement {
    /// What its sender has paid.
    #[inline]
    pub(super) fn credit(self) -> usize {
        if self.buffered || self.offer.is_some_and(|offer| offer.is_paid) { cost(self.len) } else { 0 }
    }

    /// The outcome of receiving this message into `buffer`. A buffer that does not fit is left untouched.
    #[inline(always)]
    pub(super) fn outcome(self, buffer: &BufferMut<'_>, exact: bool) -> Result<Status> {
        let (Self { signature, len, .. }, room) = (self, buffer.len());
        let Envelope { source, tag, .. } = self.envelope;
        let layout = buffer.layout();
        if len > room {
            return Err(too_long(self.envelope, (len, signature), (room, layout)));
        }
        if !buffer.accepts(signature, len) {
            return Err(other_type(self.envelope, signature, layout));
        }
        ensure!(
            len == room || !exact,
            Count,
            "a message of {len} bytes from rank {source} with tag {tag} in a buffer of {room} bytes breaks the hint \
             mpi_assert_exact_length"
        );
        Ok(Status::of(self.envelope, len))
    }
}

/// It names both types, since a wider one is a common reason.
#[cold]
fn too_long(envelope: Envelope, (len, sent): (usize, Signature), (room, wanted): (usize, &Layout)) -> Error {
    let Envelope { source, tag, .. } = envelope;
    error!(
        Truncate,
        "a message of {len} bytes from rank {source} with tag {tag} does not fit a buffer of {room} bytes: it holds \
         {sent}, and the buffer {wanted}"
    )
}

#[cold]
fn other_type(Envelope { context, source, tag }: Envelope, sent: Signature, wanted: &Layout) -> Error {
    // Only in the world is this rank's number known here.
    let is_world = context.object() == ContextId::WORLD;
    let receiver =
        if is_world { format!("rank {}", Engine::running().member().peer()) } else { "this rank".into() };
    let tag = if context.is_users() { format!(" with tag {tag}") } else { String::new() };
    error!(Type, "rank {source} sent {sent}{tag}, but {receiver} receives {wanted}")
}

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

enum Stage {
    Posted(Pattern),
    Filling {
        from: Peer,
        filled: usize,
        len: usize,
        outcome: Result<Status>,
    },
    /// The system MPI is filling the buffer.
    OnTheWire(Status),
    /// Both ranks are.
    Sharing(Box<Share>),
}

/// A receive that is not complete.
pub(super) struct Receiving {
    /// Without one, a posted receive is a claim, and any other throws its data away.
    buffer: Option<RetainedBufferMut>,
    stage: Stage,
}

impl Receiving {
    /// The one peer for whose message this receive is still posted.
    #[inline]
    pub(super) fn awaited(&self) -> Option<Peer> {
        match self.stage {
            Stage::Posted(pattern) => pattern.from.filter(|_| !pattern.wanted.context.is_service()),
            Stage::Filling { .. } | Stage::OnTheWire(_) | Stage::Sharing(_) => None,
        }
    }

    /// What it asks for, until it has matched.
    pub(super) fn pattern(&self) -> Option<Pattern> {
        if let Stage::Posted(pattern) = self.stage { Some(pattern) } else { None }
    }

    /// The one peer on this machine whose frames it needs.
    pub(super) fn sender(&self) -> Option<Peer> {
        match &self.stage {
            Stage::Posted(pattern) => pattern.from,
            Stage::Filling { from, .. } => Some(*from),
            Stage::Sharing(share) => Some(share.joint.peer()),
            Stage::OnTheWire(_) => None,
        }
    }

    /// Stores the whole of a short message in a posted receive, if that takes no call.
    #[inline(always)]
    pub(super) fn try_store(&mut self, signature: Signature, data: &[u8]) -> bool {
        let Self { buffer: Some(buffer), stage: Stage::Posted(Pattern { exact: false, .. }) } = self else {
            return false;
        };
        buffer.try_store(signature, data)
    }

    /// Stops using the receiver's buffer.
    pub(super) fn let_go(&mut self) {
        assert!(self.on_the_wire().is_none());
        self.buffer = None;
    }

    /// The status to come, while the system MPI is filling the buffer.
    pub(super) fn on_the_wire(&self) -> Option<Status> {
        if let Stage::OnTheWire(status) = self.stage { Some(status) } else { None }
    }

    /// Whether a receive that has just matched could take its message as it is.
    pub(super) fn can_lend(&self) -> bool {
        self.buffer.as_ref().is_some_and(|buffer| buffer.as_buffer().layout().is_plain())
    }

    /// The buffer and the status to come of a receive that has just matched, unless it has failed.
    pub(super) fn to_fill(&self) -> Option<(Buffer<'_>, Status)> {
        let Self { buffer: Some(buffer), stage: Stage::Filling { outcome: Ok(status), .. } } = self else {
            return None;
        };
        Some((buffer.as_buffer(), *status))
    }

    pub(super) fn take_part(&mut self, share: Box<Share>) {
        self.stage = Stage::Sharing(share);
    }

    /// Ends its part in a joint copy, and waits for all but the first `filled` bytes to come in frames.
    pub(super) fn resume(&mut self, from: Peer, filled: usize, status: Status) {
        self.stage = Stage::Filling { from, filled, len: status.len, outcome: Ok(status) };
    }

    /// Its part in a joint copy, and its buffer unless it has let go of that.
    pub(super) fn share(&mut self) -> Option<(&mut Share, Option<BufferMut<'_>>)> {
        let Stage::Sharing(share) = &mut self.stage else { return None };
        Some((share, self.buffer.as_mut().map(RetainedBufferMut::as_buffer_mut)))
    }

    /// Lends the buffer of the receive `id`, which [can](Self::can_lend) do that.
    pub(super) fn lend(&mut self, cluster: &mut Cluster, peer: Peer, id: OperationId) {
        let Self { buffer: Some(buffer), stage: Stage::Filling { outcome: Ok(status), .. } } = self else {
            unreachable!("a receive that has failed has no buffer")
        };
        far::lend_room(cluster, peer, id, buffer.as_buffer_mut(), status.len);
        self.stage = Stage::OnTheWire(*status);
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
