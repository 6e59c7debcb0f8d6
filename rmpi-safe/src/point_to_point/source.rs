//! rsmpi's receives and probes.
#![expect(unsafe_code, reason = "requests borrow, and rsmpi declares the trait unsafe")]

use rmpi_core::ids;

use super::arrival::ReceiveFuture;
use super::matched::Message;
use super::messages::Messages;
use super::status::Status;
use super::{ANY_SOURCE, ANY_TAG};
use crate::Tag;
use crate::datatype::{BufferMut, Equivalence, lower_mut};
use crate::error::{OrPanic, Source as _};
use crate::request::{Request, Scope};
use crate::topology::{AnyProcess, AsCommunicator, Communicator, Process, Rank};

/// A process, or any process, that messages can be received from.
///
/// A call without a tag takes a message with any tag. Of the messages that match, it takes the oldest from each
/// sender first.
///
/// # Panics
/// Every call panics if the rank or tag is out of range, the message does not fit the receive, the one possible
/// sender has finalized, or MPI has been finalized.
///
/// # Safety
/// Nothing rests on an implementation: the rank is checked.
pub unsafe trait Source: AsCommunicator {
    /// Its rank, or [`ANY_SOURCE`].
    fn source_rank(&self) -> Rank;

    /// Waits for a message with this tag, and leaves it to be received.
    #[track_caller]
    #[doc(alias = "MPI_Probe")]
    fn probe_with_tag(&self, tag: Tag) -> Status {
        self.as_communicator().probe_from(self.source_rank(), tag).or_panic()
    }

    /// [`probe_with_tag`](Self::probe_with_tag) for any tag.
    #[track_caller]
    fn probe(&self) -> Status {
        self.probe_with_tag(ANY_TAG)
    }

    /// Waits for a message with this tag, and sets it aside so that no other thread can receive it.
    #[track_caller]
    #[doc(alias = "MPI_Mprobe")]
    fn matched_probe_with_tag(&self, tag: Tag) -> (Message, Status) {
        self.as_communicator().matched_probe_from(self.source_rank(), tag).or_panic().with_status()
    }

    /// [`matched_probe_with_tag`](Self::matched_probe_with_tag) for any tag.
    #[track_caller]
    fn matched_probe(&self) -> (Message, Status) {
        self.matched_probe_with_tag(ANY_TAG)
    }

    /// Receives a message with this tag that is exactly one value.
    #[inline]
    #[track_caller]
    fn receive_with_tag<Msg: Equivalence>(&self, tag: Tag) -> (Msg, Status) {
        self.as_communicator().receive_from(self.source_rank(), tag).or_panic()
    }

    /// [`receive_with_tag`](Self::receive_with_tag) for any tag.
    #[inline]
    #[track_caller]
    fn receive<Msg: Equivalence>(&self) -> (Msg, Status) {
        self.receive_with_tag(ANY_TAG)
    }

    /// Receives a message with this tag into `buf`, which may be longer.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Recv")]
    fn receive_into_with_tag<Buf: BufferMut + ?Sized>(&self, buf: &mut Buf, tag: Tag) -> Status {
        self.as_communicator().receive_from_into(self.source_rank(), tag, buf).or_panic()
    }

    /// [`receive_into_with_tag`](Self::receive_into_with_tag) for any tag.
    #[inline]
    #[track_caller]
    fn receive_into<Buf: BufferMut + ?Sized>(&self, buf: &mut Buf) -> Status {
        self.receive_into_with_tag(buf, ANY_TAG)
    }

    /// Receives a message with this tag as however many values it has.
    #[track_caller]
    fn receive_vec_with_tag<Msg: Equivalence>(&self, tag: Tag) -> (Vec<Msg>, Status) {
        self.as_communicator().receive_vec_from(self.source_rank(), tag).or_panic()
    }

    /// [`receive_vec_with_tag`](Self::receive_vec_with_tag) for any tag.
    #[track_caller]
    fn receive_vec<Msg: Equivalence>(&self) -> (Vec<Msg>, Status) {
        self.receive_vec_with_tag(ANY_TAG)
    }

    /// Starts a [`receive_into_with_tag`](Self::receive_into_with_tag).
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    #[doc(alias = "MPI_Irecv")]
    fn immediate_receive_into_with_tag<'a, Sc, Buf>(
        &self,
        scope: Sc,
        buf: &'a mut Buf,
        tag: Tag,
    ) -> Request<'a, Buf, Sc>
    where
        Buf: 'a + BufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        let (context, rank) = (self.as_communicator().as_core(), ids::Rank(self.source_rank()));
        // SAFETY: the buffer is borrowed for the request's `'a`.
        Request::writing(
            scope,
            buf,
            #[cfg_attr(not(debug_assertions), inline(always))]
            |buf| (context.origin(), unsafe { context.start_receive(rank, ids::Tag(tag), lower_mut(buf)) }),
        )
    }

    /// Starts a [`receive_into`](Self::receive_into).
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn immediate_receive_into<'a, Sc, Buf>(&self, scope: Sc, buf: &'a mut Buf) -> Request<'a, Buf, Sc>
    where
        Buf: 'a + BufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        self.immediate_receive_into_with_tag(scope, buf, ANY_TAG)
    }

    /// Starts a [`receive_with_tag`](Self::receive_with_tag).
    #[track_caller]
    fn immediate_receive_with_tag<Msg: Equivalence>(&self, tag: Tag) -> ReceiveFuture<Msg> {
        ReceiveFuture::start(self.as_communicator().as_core(), ids::Rank(self.source_rank()), ids::Tag(tag))
            .or_panic()
    }

    /// Starts a [`receive`](Self::receive).
    #[track_caller]
    fn immediate_receive<Msg: Equivalence>(&self) -> ReceiveFuture<Msg> {
        self.immediate_receive_with_tag(ANY_TAG)
    }

    /// [`probe_with_tag`](Self::probe_with_tag), if that needs no waiting.
    #[track_caller]
    #[doc(alias = "MPI_Iprobe")]
    fn immediate_probe_with_tag(&self, tag: Tag) -> Option<Status> {
        self.as_communicator().try_probe_from(self.source_rank(), tag).or_panic()
    }

    /// [`probe`](Self::probe), if that needs no waiting.
    #[track_caller]
    fn immediate_probe(&self) -> Option<Status> {
        self.immediate_probe_with_tag(ANY_TAG)
    }

    /// [`matched_probe_with_tag`](Self::matched_probe_with_tag), if that needs no waiting.
    #[track_caller]
    #[doc(alias = "MPI_Improbe")]
    fn immediate_matched_probe_with_tag(&self, tag: Tag) -> Option<(Message, Status)> {
        self.as_communicator()
            .try_matched_probe_from(self.source_rank(), tag)
            .or_panic()
            .map(Message::with_status)
    }

    /// [`matched_probe`](Self::matched_probe), if that needs no waiting.
    #[track_caller]
    fn immediate_matched_probe(&self) -> Option<(Message, Status)> {
        self.immediate_matched_probe_with_tag(ANY_TAG)
    }
}

// SAFETY: there is nothing to uphold.
unsafe impl Source for AnyProcess<'_> {
    #[inline]
    fn source_rank(&self) -> Rank {
        ANY_SOURCE
    }
}

// SAFETY: there is nothing to uphold.
unsafe impl Source for Process<'_> {
    #[inline]
    fn source_rank(&self) -> Rank {
        self.rank()
    }
}
