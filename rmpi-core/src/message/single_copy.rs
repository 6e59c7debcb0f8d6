//! The protocol of a message whose two buffers both lie in shared memory.
//!
//! The offer names a slot, and the answer the receive's buffer. Both operations then wait in their links' `bulk`
//! queues to take a piece of the [`Joint`] copy, so a rank that is busy elsewhere leaves all of it to the other. The
//! one that ends the copy says so with a `Copied` frame.
//!
//! An offer that is short enough to go unasked is paid for like such a message. If its receiver runs out of other work
//! before a receive has matched, it *fetches* the data to its own memory, and so the send returns as it would have.

use super::exchange::{Exchange, Protocol};
use super::frame::{Frame, Lending};
use super::inbound::Announcement;
use super::joint::{self, Joint, SlotId};
use super::operation::{OperationId, Work};
use super::status::Status;
use crate::heap::Place;
use crate::ids::Peer;
use crate::sync::joint_copy::Progress;

/// An operation's part in a copy.
pub(super) struct Share {
    pub(super) joint: Joint,
    /// The peer's operation and the receive's buffer, once the offer has been accepted.
    pub(super) partner: Option<(OperationId, Place)>,
    /// What the operation reports.
    pub(super) status: Status,
    pub(super) is_queued: bool,
}

impl Share {
    pub(super) fn new(joint: Joint, status: Status) -> Box<Self> {
        Box::new(Self { joint, partner: None, status, is_queued: false })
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
    /// Has a receive that has matched `peer`'s offer take part in the copy, if its buffer suits. Returns where that is.
    pub(super) fn join_copy(
        &mut self,
        id: OperationId,
        (peer, send, slot): (Peer, OperationId, SlotId),
    ) -> Option<Place> {
        let Work::Receive(receiving) = self.operations.work(id) else { return None };
        let (buffer, status) = receiving.to_fill()?;
        let target = joint::target_in(buffer, status.len)?;
        receiving.take_part(Share::new(self.slots.join(peer, slot, status.len)?, status));
        self.begin_copy(id, send, target);
        Some(target)
    }

    pub(super) fn begin_copy(&mut self, id: OperationId, partner: OperationId, target: Place) {
        let share = self.operations.work(id).share().expect("the operation takes part in a copy");
        (share.partner, share.is_queued) = (Some((partner, target)), true);
        let peer = share.joint.peer();
        self.queue_for(peer).bulk.push_back(id);
    }

    /// Copies a piece for a queued operation, unless it takes no part in a copy. Returns the piece's length.
    pub(super) fn copy_piece(&mut self, id: OperationId) -> Option<usize> {
        let (progress, len) = match self.operations.work(id) {
            Work::Send(sending) => {
                let (share, data) = sending.share_and_data()?;
                share.joint.push(data, share.partner?.1)
            }
            Work::Receive(receiving) => {
                let (share, buffer) = receiving.share()?;
                share.joint.pull(buffer.expect("a receive that has let go is in no queue"))
            }
            _ => unreachable!("only transfers are queued"),
        };
        self.note_progress(id, progress);
        Some(len)
    }

    fn note_progress(&mut self, id: OperationId, progress: Progress) {
        if progress == Progress::Underway {
            return;
        }
        let share = self.operations.work(id).share().expect("the operation takes part in a copy");
        let (peer, partner, status) = (share.joint.peer(), share.partner, share.status);
        if std::mem::take(&mut share.is_queued) {
            let bulk = &mut self.links[peer.index()].bulk;
            bulk.remove(bulk.iter().position(|&queued| queued == id).expect("the operation is queued"));
        }
        if let Some((operation, _)) = partner.filter(|_| progress == Progress::Ended) {
            self.queue_for(peer).control.push_back(Frame::Copied { operation });
            self.operations.finish(id, Ok(status));
        }
    }

    pub(super) fn on_copied(&mut self, id: OperationId) {
        self.note_progress(id, Progress::Yielded);
        let share = self.operations.work(id).share().expect("the operation takes part in a copy");
        share.joint.word().free();
        let status = share.status;
        self.operations.finish(id, Ok(status));
    }

    /// Takes a receive's buffer back from its sender, if that has it.
    pub(super) fn forfeit_copy(&mut self, id: OperationId) {
        if let Some(share) = self.operations.work(id).share() {
            let progress = share.joint.word().forfeit();
            self.note_progress(id, progress);
        }
    }
}

impl Exchange {
    /// Fetches the oldest offer that has been paid for, if it is still waiting. Returns whether there was one to look at.
    #[cold]
    pub(super) fn fetch_offer(&mut self) -> bool {
        let Protocol { fetchable, early, slots, .. } = &mut self.protocol;
        let Some((message, age)) = fetchable.pop_front() else { return false };
        if let Some(early) = early.get_mut(message.0 as usize).filter(|it| it.age == age && !it.is_withdrawn)
            && let Announcement { peer, len, offer: Some(offer), .. } = early.announcement
            && let Lending::Shared(slot) = offer.lending
            && let Some(data) = slots.join(peer, slot, len).and_then(Joint::pull_all)
        {
            early.announcement = Announcement { offer: None, buffered: true, ..early.announcement };
            early.data = data.into();
            self.protocol.queue_for(peer).control.push_back(Frame::Copied { operation: offer.send });
            self.flush();
        }
        true
    }
}
