//! A receive that has started, and the stages that it goes through.

use super::envelope::Pattern;
use super::far;
use super::operation::OperationId;
use super::single_copy::Share;
use super::status::Status;
use crate::datatype::{Buffer, BufferMut, RetainedBufferMut, Signature};
use crate::error::Result;
use crate::ids::Peer;
use crate::transport::Cluster;

pub(super) enum Stage {
    Posted(Pattern),
    Filling {
        from: Peer,
        filled: usize,
        len: usize,
        outcome: Result<Status>,
    },
    /// The system MPI is filling the buffer.
    OnTheWire(Status),
    /// It takes part in a copy from buffer to buffer.
    Sharing(Box<Share>),
}

/// A receive that is not complete.
pub(super) struct Receiving {
    /// Without one, a posted receive is a claim, and any other throws its data away.
    pub(super) buffer: Option<RetainedBufferMut>,
    pub(super) stage: Stage,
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
