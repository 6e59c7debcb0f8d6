//! The sender's side of the protocols.

use zerocopy::IntoBytes;

use super::envelope::Envelope;
use super::exchange::{BYTES_PER_PASS, Exchange, Protocol, cost};
use super::far;
use super::frame::{Frame, Lending, Terms};
use super::operation::{OperationId, Work};
use super::single_copy::Share;
use super::status::Status;
use crate::datatype::{Buffer, RetainedBuffer, Signature};
use crate::error;
use crate::error::{Error, ErrorClass, Result};
use crate::heap::Place;
use crate::ids::Peer;

/// When a send counts as complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// When its buffer is free again.
    Standard,
    /// When a receive has matched it, too.
    Synchronous,
    /// At once. What cannot leave yet is copied, and counts against the attached [`SendBuffer`](super::SendBuffer).
    Buffered,
    /// Like `Standard`. It says that the receive has started, which nothing here relies on.
    Ready,
}

/// Messages up to this length take one frame. Longer ones take several, so that both ranks copy at once.
pub(super) const ONE_FRAME: usize = 8 << 10;

/// The length of the pieces of a message of `len` bytes.
fn piece_len(len: usize) -> usize {
    (len / 8).next_power_of_two().clamp(ONE_FRAME, 16 << 10)
}

enum Stage {
    /// Queued, to go without asking.
    Eager,
    /// Queued, to go as an offer.
    Unoffered {
        /// If so, the receiver has promised to buffer it.
        is_paid: bool,
        /// Whether the receiver may copy from its buffer.
        lends: bool,
    },
    Offered {
        withdrawn: bool,
    },
    Accepted {
        receive: OperationId,
        /// Whether the receive has lent its buffer to the system MPI.
        lends: bool,
    },
    /// The system MPI is reading the data.
    OnTheWire,
}

enum Source {
    Lent(RetainedBuffer),
    /// The sender's request has been dropped, so this is our own packed copy.
    Copied(Vec<u8>),
}

impl Source {
    fn data(&self) -> Buffer<'_> {
        match self {
            Self::Lent(buffer) => buffer.as_buffer(),
            Self::Copied(bytes) => Buffer::bytes(bytes),
        }
    }
}

/// A send that could not be done at once.
pub(super) struct Sending {
    pub(super) peer: Peer,
    pub(super) envelope: Envelope,
    signature: Signature,
    source: Source,
    sent: usize,
    stage: Stage,
    /// Present while the receiver may copy from the buffer that was offered.
    pub(super) share: Option<Box<Share>>,
}

impl Sending {
    fn data(&self) -> Buffer<'_> {
        self.source.data()
    }

    pub(super) fn share_and_data(&mut self) -> Option<(&mut Share, Buffer<'_>)> {
        Some((self.share.as_deref_mut()?, self.source.data()))
    }

    /// For when the receiver's answer shows that it will not look at the slot again.
    fn end_share(&mut self) {
        self.share.take().inspect(|share| share.joint.word().free());
    }

    /// Its receiver, envelope and length.
    pub(super) fn address(&self) -> (Peer, Envelope, usize) {
        (self.peer, self.envelope, self.data().len())
    }

    pub(super) fn is_on_the_wire(&self) -> bool {
        matches!(self.stage, Stage::OnTheWire)
    }

    /// Stops using the sender's buffer, without losing the message.
    pub(super) fn let_go(&mut self) {
        assert!(!self.is_on_the_wire());
        self.share.as_ref().inspect(|share| share.joint.word().recall());
        self.source = Source::Copied(self.data().to_vec());
    }
}

impl Protocol {
    fn sending(&mut self, id: OperationId) -> &mut Sending {
        let Work::Send(sending) = self.operations.work(id) else { unreachable!("the operation is a send") };
        sending
    }

    pub(super) fn on_accept(&mut self, send: OperationId, receive: OperationId, lending: Lending<Place>) {
        let sending = self.sending(send);
        if let Lending::ToPeer(target) = lending {
            sending.stage = Stage::Accepted { receive, lends: false };
            return self.begin_copy(send, receive, Some(target));
        }
        sending.end_share();
        if sending.sent == sending.data().len() {
            return self.operations.finish(send, Ok(Status::EMPTY));
        }
        sending.stage = Stage::Accepted { receive, lends: matches!(lending, Lending::ToSystem) };
        let peer = sending.peer;
        self.queue_for(peer).bulk.push_back(send);
    }

    pub(super) fn on_resume(&mut self, send: OperationId, receive: OperationId, len: usize) {
        self.sending(send).sent = len;
        self.on_accept(send, receive, Lending::No);
    }

    pub(super) fn on_refuse(&mut self, send: OperationId) {
        self.sending(send).end_share();
        let outcome = match *self.sending(send) {
            Sending { stage: Stage::Offered { withdrawn: true }, .. } => Ok(Status::CANCELLED),
            Sending { peer, envelope: Envelope { tag, .. }, .. } => Err(error!(
                ProcAborted,
                "world rank {peer} has finalized without receiving this message with tag {tag}"
            )),
        };
        self.operations.finish(send, outcome);
    }

    /// A send that has begun to move, or is matched first, completes as usual.
    pub(super) fn cancel_send(&mut self, send: OperationId) {
        let sending = self.sending(send);
        let (peer, envelope, len) = (sending.peer, sending.envelope, sending.data().len());
        let paid = match &mut sending.stage {
            Stage::Eager if sending.sent == 0 => true,
            Stage::Unoffered { is_paid, .. } => *is_paid,
            Stage::Offered { withdrawn: withdrawn @ false } => {
                *withdrawn = true;
                return self.queue_for(peer).control.push_back(Frame::Withdraw { envelope, send });
            }
            _ => return,
        };
        let link = &mut self.links[peer.index()];
        link.credit += if paid { cost(len) } else { 0 };
        let place = link.ordered.iter().rposition(|&queued| queued == send).expect("the send is queued");
        link.ordered.remove(place);
        self.operations.finish(send, Ok(Status::CANCELLED));
    }
}

impl Exchange {
    /// Starts any send. A buffered one is a standard one that is about to let go of its buffer.
    pub(super) fn start_send(
        &mut self,
        peer: Peer,
        envelope: Envelope,
        mode: SendMode,
        data: RetainedBuffer,
    ) -> Result<OperationId> {
        self.protocol.check_admits(envelope.context)?;
        let (len, signature) = (data.as_buffer().len(), data.as_buffer().signature());
        self.transport.prepare(peer, len + size_of::<Terms>())?;

        let eager = len <= self.protocol.limits.eager;
        // A rank that only sends has had no reason to look for the credit that came back.
        while eager && self.protocol.links[peer.index()].credit < cost(len) && self.pass() {}
        let one_frame = self.protocol.limits.payload.min(ONE_FRAME);
        let lends = mode != SendMode::Buffered
            && data.as_buffer().as_bytes().is_some_and(|bytes| self.would_lend(peer, bytes));
        let link = self.protocol.queue_for(peer);
        let affordable = eager && link.credit >= cost(len);
        let stage = match mode {
            SendMode::Standard | SendMode::Ready if affordable && lends => {
                Stage::Unoffered { is_paid: true, lends }
            }
            SendMode::Standard | SendMode::Ready | SendMode::Buffered if affordable => Stage::Eager,
            _ => Stage::Unoffered { is_paid: affordable && len + size_of::<Terms>() <= one_frame, lends },
        };
        if matches!(stage, Stage::Eager | Stage::Unoffered { is_paid: true, .. }) {
            link.credit -= cost(len);
        }

        let sending =
            Sending { peer, envelope, signature, source: Source::Lent(data), sent: 0, stage, share: None };
        let id = self.protocol.operations.insert(|| Work::Send(sending));
        self.protocol.links[peer.index()].ordered.push_back(id);
        self.flush();
        Ok(id)
    }

    /// Sends queued frames while there is room. Returns whether there was any.
    #[inline]
    pub(super) fn flush(&mut self) -> bool {
        !self.protocol.backlog.is_empty() && self.flush_backlog()
    }

    fn flush_backlog(&mut self) -> bool {
        let (mut moved, mut index) = (false, 0);
        while let Some(&peer) = self.protocol.backlog.get(index) {
            let mut spent = 0;
            // The end of a copy is reported at once.
            while (spent < BYTES_PER_PASS || !self.protocol.links[peer.index()].control.is_empty())
                && let Some(len) = self.send_next_frame(peer)
            {
                spent += cost(len);
            }
            moved |= spent > 0;
            if spent >= BYTES_PER_PASS {
                self.note_unfinished();
            }
            let link = &mut self.protocol.links[peer.index()];
            link.in_backlog = !(link.control.is_empty() && link.ordered.is_empty() && link.bulk.is_empty());
            if link.in_backlog {
                index += 1;
            } else {
                self.protocol.backlog.swap_remove(index);
            }
        }
        self.transport.dispatch();
        moved
    }

    /// Returns the length of the payload, if a frame went.
    fn send_next_frame(&mut self, peer: Peer) -> Option<usize> {
        let Self { transport, protocol, .. } = self;
        let link = &mut protocol.links[peer.index()];
        if let Some(mut frame) = link.control.front().copied() {
            // The receive may have been dropped since it matched.
            let mut lender = None;
            if let Frame::Accept { receive, lending: lending @ Lending::ToSystem, .. } = &mut frame
                && let Work::Receive(receiving) = protocol.operations.work(*receive)
            {
                if receiving.can_lend() && transport.cluster().is_some_and(|cluster| cluster.takes_payloads())
                {
                    lender = Some((*receive, receiving));
                } else {
                    *lending = Lending::No;
                }
            }
            match transport.prepare(peer, 0) {
                Ok(()) => {}
                // A process of another job has gone, and needs no reply.
                Err(error) if error.class() == ErrorClass::ProcAborted => {
                    return link.control.pop_front().map(|_| 0);
                }
                Err(error) => cannot_reply(&peer, &error),
            }
            transport.send(peer, frame.encode(), 0, |_, _| {}).then(|| link.control.pop_front())?;
            if let Some(((id, receiving), cluster)) = lender.zip(transport.cluster()) {
                receiving.lend(cluster, peer, id);
            }
            if let Frame::Copied { ours: Some(id), .. } = frame {
                protocol.finish_copy(id);
            }
            return Some(0);
        }

        if link.ordered.is_empty()
            && let id = *link.bulk.front()?
            && let Some(len) = protocol.copy_piece(id)
        {
            return Some(len);
        }

        let link = &mut protocol.links[peer.index()];
        let queue = if link.ordered.is_empty() { &mut link.bulk } else { &mut link.ordered };
        let id = *queue.front()?;
        let Work::Send(sending) = protocol.operations.work(id) else { unreachable!("only sends are queued") };
        let Sending { envelope, signature, sent, .. } = *sending;
        let data = sending.source.data();
        let len = data.len();

        let frame = match sending.stage {
            Stage::Unoffered { is_paid, lends } => {
                let slot =
                    data.as_bytes().filter(|_| lends).and_then(|bytes| protocol.slots.open(peer, bytes));
                let lending = match &slot {
                    Some((slot, _)) => Lending::ToPeer(*slot),
                    None if is_paid && lends => {
                        sending.stage = Stage::Eager;
                        return Some(0);
                    }
                    None if len > ONE_FRAME
                        && data.layout().is_dense()
                        && transport.cluster_to(peer).is_some() =>
                    {
                        Lending::ToSystem
                    }
                    None => Lending::No,
                };
                let terms = Terms { len: len as u64, send: id.0 };
                let included = if is_paid && slot.is_none() { len } else { 0 };
                let header = Frame::Offer { envelope, signature, is_paid, lending }.encode();
                let fill = |payload: &mut [u8], stores| {
                    let (head, rest) = payload.split_at_mut(size_of::<Terms>());
                    head.copy_from_slice(terms.as_bytes());
                    data.pack_for_peer(0, rest, stores);
                };
                let is_sent = transport.send(peer, header, size_of::<Terms>() + included, fill);
                sending.share = slot.map(|(_, joint)| Share::new(joint, None, Status::EMPTY));
                if !is_sent {
                    sending.end_share();
                    return None;
                }
                queue.pop_front();
                (sending.sent, sending.stage) = (included, Stage::Offered { withdrawn: false });
                return Some(included);
            }
            Stage::Eager if sent == 0 => Frame::Message { envelope, signature, len },
            Stage::Eager => Frame::More,
            Stage::Accepted { receive, lends: false } => Frame::Data { receive },
            Stage::Accepted { lends: true, .. } => {
                far::lend_data(transport.cluster()?, peer, id, data);
                sending.stage = Stage::OnTheWire;
                return queue.pop_front().map(|_| 0);
            }
            Stage::Offered { .. } | Stage::OnTheWire => unreachable!("such a send is in no queue"),
        };
        let piece = piece_len(len).min(protocol.limits.payload).min(len - sent);
        transport
            .send(peer, frame.encode(), piece, |payload, stores| data.pack_for_peer(sent, payload, stores))
            .then_some(())?;
        sending.sent += piece;
        if sending.sent == len {
            queue.pop_front();
            protocol.operations.finish(id, Ok(Status::EMPTY));
        }
        Some(piece)
    }
}

/// Nobody could be told of this failure, and the peer would wait for ever. A panic will not do: it would free the
/// buffer of an operation that has started and that no request holds yet.
#[cold]
pub(super) extern "C" fn cannot_reply(peer: &Peer, error: &Error) -> ! {
    eprintln!("rmpi: cannot reply to world rank {peer}: {error}");
    std::process::abort()
}
