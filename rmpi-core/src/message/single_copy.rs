//! The protocol of a message that goes from buffer to buffer on one node.
//!
//! The offer names a slot. If both buffers lie in shared memory the answer names the receive's, and both operations wait
//! in their links' `bulk` queues to take pieces of the [`Joint`] copy. So a rank that is busy elsewhere leaves all of
//! it to the other. The one that ends the copy says so with a `Copied` frame.
//!
//! A receiver that can get at the sender's buffer, but cannot lend its own, copies *alone* and does not answer until
//! the end. If it cannot go on, it asks for the rest in frames.
//!
//! An offer that is short enough to go unasked is paid for like such a message. If its receiver runs out of other work
//! before a receive has matched, it *fetches* the data to its own memory, and so the send returns as it would have.

use super::announcement::Announcement;
use super::engine::Engine;
use super::exchange::{Exchange, Protocol};
use super::frame::{Frame, Lending};
use super::joint::{Joint, SlotId, Source};
use super::operation::{OperationId, Work};
use super::outbound::cannot_reply;
use super::status::Status;
use crate::heap::{Place, SINGLE_COPY_BYTES};
use crate::ids::Peer;
use crate::sync::joint_copy::Progress;

/// An operation's part in a copy.
pub(super) struct Share {
    pub(super) joint: Joint,
    /// Present in a receive.
    source: Option<Source>,
    /// The peer's operation, once the offer has been accepted.
    partner: Option<OperationId>,
    /// The receive's buffer, if it has lent that.
    target: Option<Place>,
    /// What the operation reports.
    status: Status,
    is_queued: bool,
}

impl Share {
    pub(super) fn new(joint: Joint, source: Option<Source>, status: Status) -> Box<Self> {
        Box::new(Self { joint, source, partner: None, target: None, status, is_queued: false })
    }
}

impl Work {
    fn share(&mut self) -> Option<&mut Share> {
        match self {
            Self::Send(sending) => sending.share.as_deref_mut(),
            Self::Receive(receiving) => receiving.share().map(|(share, _)| share),
            _ => None,
        }
    }
}

impl Protocol {
    fn share(&mut self, id: OperationId) -> &mut Share {
        self.operations.work(id).share().expect("the operation takes part in a copy")
    }

    /// Has a receive that has matched `peer`'s offer copy from the sender's buffer, if that suits. Returns whether it does.
    pub(super) fn join_copy(
        &mut self,
        receive: OperationId,
        (peer, send, slot): (Peer, OperationId, SlotId),
    ) -> bool {
        let process = self.links[peer.index()].acquaintance.process.filter(|_| self.would_read());
        let Work::Receive(receiving) = self.operations.work(receive) else { return false };
        let Some((buffer, status)) = receiving.to_fill() else { return false };
        let Some(joint) = self.slots.join(peer, slot, status.len) else { return false };
        let Some(source) = joint.source(process).filter(|source| source.suits(buffer.layout())) else {
            return false;
        };
        let can_lend = matches!(source, Source::Shared(_)) && buffer.layout().is_plain();
        let target = Place::of(buffer.as_ptr(), status.len).filter(|_| can_lend);
        receiving.take_part(Share::new(joint, Some(source), status));
        self.begin_copy(receive, send, target);
        let answer = target.map(|target| Frame::Accept { send, receive, lending: Lending::ToPeer(target) });
        self.queue_for(peer).control.extend(answer);
        true
    }

    pub(super) fn begin_copy(&mut self, id: OperationId, partner: OperationId, target: Option<Place>) {
        let share = self.share(id);
        (share.partner, share.target, share.is_queued) = (Some(partner), target, true);
        let peer = share.joint.peer();
        self.queue_for(peer).bulk.push_back(id);
    }

    /// Copies a piece for a queued operation, unless it takes no part in a copy. Returns the piece's length.
    pub(super) fn copy_piece(&mut self, id: OperationId) -> Option<usize> {
        let before = self.operations.work(id).share()?.joint.copied;
        let (progress, share) = match self.operations.work(id) {
            Work::Send(sending) => {
                let (share, data) = sending.share_and_data()?;
                (share.joint.push(data, share.target?), share)
            }
            Work::Receive(receiving) => {
                let (share, buffer) = receiving.share()?;
                let buffer = buffer.expect("a receive that has let go is in no queue");
                (share.joint.pull(share.source?, buffer, share.target.is_none()), share)
            }
            _ => unreachable!("only transfers are queued"),
        };
        let (peer, len) = (share.joint.peer(), share.joint.copied - before);
        match progress {
            Ok(Progress::Yielded) | Err(_) if share.target.is_none() => self.ask_for_the_rest(id),
            Ok(progress) => self.note_progress(id, progress),
            Err(error) => cannot_reply(&peer, &error),
        }
        Some(len)
    }

    fn ask_for_the_rest(&mut self, receive: OperationId) {
        self.note_progress(receive, Progress::Yielded);
        let Share { joint, partner, status, .. } = self.share(receive);
        let (peer, len, status, send) =
            (joint.peer(), joint.copied, *status, partner.expect("it has an offer"));
        let Work::Receive(receiving) = self.operations.work(receive) else {
            unreachable!("a receive is alone")
        };
        receiving.resume(peer, len, status);
        self.queue_for(peer).control.push_back(Frame::Resume { send, receive, len });
        // The last piece of a vast message may be empty.
        if len == status.len {
            self.operations.finish(receive, Ok(status));
        }
    }

    fn note_progress(&mut self, id: OperationId, progress: Progress) {
        if progress == Progress::Underway {
            return;
        }
        let share = self.share(id);
        let (peer, partner) = (share.joint.peer(), share.partner);
        if std::mem::take(&mut share.is_queued) {
            let bulk = &mut self.links[peer.index()].bulk;
            bulk.remove(bulk.iter().position(|&queued| queued == id).expect("the operation is queued"));
        }
        if let Some(operation) = partner.filter(|_| progress == Progress::Ended) {
            self.queue_for(peer).control.push_back(Frame::Copied { operation, ours: Some(id) });
        }
    }

    /// Finishes an operation whose copy has ended, once both ranks know that.
    pub(super) fn finish_copy(&mut self, id: OperationId) {
        let outcome = Ok(self.share(id).status);
        self.operations.finish(id, outcome);
    }

    pub(super) fn on_copied(&mut self, id: OperationId) {
        self.note_progress(id, Progress::Yielded);
        self.share(id).joint.word().free();
        self.finish_copy(id);
    }

    /// Takes an operation's buffer back, if it is a receive that takes part in a copy.
    pub(super) fn forfeit_copy(&mut self, id: OperationId) {
        if let Some(share) = self.operations.work(id).share().filter(|share| share.source.is_some()) {
            let progress = share.joint.word().forfeit();
            self.note_progress(id, progress);
        }
    }
}

impl Exchange {
    /// Whether to let `peer` copy a message of these bytes from where they are.
    #[inline]
    pub(super) fn would_lend(&mut self, peer: Peer, data: &[u8]) -> bool {
        let is_shared = || Place::of(data.as_ptr(), data.len()).is_some();
        data.len() >= SINGLE_COPY_BYTES
            && Engine::running().member().is_near(peer)
            && (is_shared() || self.would_be_read(peer, data.len()))
    }

    /// Fetches the oldest offer that has been paid for, if it is still waiting. Returns whether there was one to look at.
    #[cold]
    pub(super) fn fetch_offer(&mut self) -> bool {
        let Protocol { fetchable, early, slots, links, .. } = &mut self.protocol;
        let Some((message, age)) = fetchable.pop_front() else { return false };
        if let Some(early) = early.get_mut(message.0 as usize).filter(|it| it.age == age && !it.is_withdrawn)
            && let Announcement { peer, len, offer: Some(offer), .. } = early.announcement
            && let Lending::ToPeer(slot) = offer.lending
            && let Some(joint) = slots.join(peer, slot, len)
            && let Some(source) = joint.source(links[peer.index()].acquaintance.process)
            && let Some(data) = joint.pull_all(source)
        {
            early.announcement = Announcement { offer: None, buffered: true, ..early.announcement };
            early.data = data.into();
            self.protocol
                .queue_for(peer)
                .control
                .push_back(Frame::Copied { operation: offer.send, ours: None });
            self.flush();
        }
        true
    }
}
