//! What a receiver knows of a message before its data, and whether that fits a buffer.

use super::engine::Engine;
use super::envelope::{ContextId, Envelope};
use super::exchange::cost;
use super::frame::Lending;
use super::joint::SlotId;
use super::operation::OperationId;
use super::status::Status;
use crate::datatype::{BufferMut, Layout, Signature};
use crate::error::{Error, Result};
use crate::ids::Peer;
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
