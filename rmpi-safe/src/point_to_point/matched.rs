//! Messages that a probe has set aside.
#![expect(unsafe_code, reason = "requests borrow, and `AsRaw` is an unsafe trait")]

use std::sync::atomic::{AtomicUsize, Ordering};

use rmpi_core::{ids, message};

use super::arrival;
use super::messages::with_buffer;
use super::status::Status;
use crate::datatype::{BufferMut, Equivalence, lower_mut};
use crate::error::{AtCaller, On, OrPanic, Origin, Result, Source};
use crate::ffi::MPI_Message;
use crate::raw::{AsRaw, AsRawMut};
use crate::request::{OnDrop, OwnedRequest, Request, Scope};

/// A message that only this value can receive. Dropping it discards the message.
///
/// The calls named `matched_receive` are rsmpi's, and panic where the others return an error.
#[derive(Debug)]
#[must_use = "only this value can receive the message"]
#[doc(alias = "MPI_Message")]
pub struct Message {
    claimed: message::Message,
    handle: MPI_Message,
    pub(super) origin: Origin,
}

impl Message {
    pub(super) fn new(source: &impl Source, claimed: message::Message) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        Self { claimed, handle: MPI_Message(MADE.fetch_add(1, Ordering::Relaxed)), origin: source.origin() }
    }

    pub(super) fn with_status(self) -> (Self, Status) {
        let status = self.status();
        (self, status)
    }

    /// Its source, tag and length.
    pub fn status(&self) -> Status {
        Status(self.claimed.status())
    }

    /// Whether it is the empty message from [`PROC_NULL`](super::PROC_NULL).
    #[doc(alias = "MPI_MESSAGE_NO_PROC")]
    pub fn is_no_proc(&self) -> bool {
        self.claimed.status().source == ids::Rank::NULL
    }

    /// Receives it as exactly one value. Fails like [`Messages::receive_from`](super::Messages::receive_from).
    #[track_caller]
    pub fn receive<T: Equivalence>(self) -> Result<(T, Status)> {
        arrival::matched_value(self.claimed).on(&self.origin).at_caller()
    }

    /// Receives it as however many values it has.
    #[track_caller]
    pub fn receive_vec<T: Equivalence>(self) -> Result<(Vec<T>, Status)> {
        arrival::matched_vector(self.claimed).on(&self.origin).at_caller()
    }

    /// Receives it into `buffer`, which may be longer.
    #[track_caller]
    #[doc(alias = "MPI_Mrecv")]
    pub fn receive_into<B: BufferMut + ?Sized>(self, buffer: &mut B) -> Result<Status> {
        self.claimed.receive(lower_mut(buffer)).map(Status).on(&self.origin).at_caller()
    }

    /// Starts to receive it into `buffer`, which the request gives back.
    #[track_caller]
    #[doc(alias = "MPI_Imrecv")]
    pub fn start_receive_into<B>(self, buffer: B) -> Result<OwnedRequest<(B, Status)>>
    where
        B: BufferMut + Send + 'static,
    {
        // SAFETY: the request owns the buffer.
        let start = |buffer: &mut B| unsafe { self.claimed.start_receive(lower_mut(buffer)) };
        OwnedRequest::start(&self.origin, buffer, OnDrop::Stop, start, with_buffer).at_caller()
    }

    /// As [`receive`](Self::receive).
    #[track_caller]
    pub fn matched_receive<Msg: Equivalence>(self) -> (Msg, Status) {
        self.receive().or_panic()
    }

    /// As [`receive_into`](Self::receive_into).
    #[track_caller]
    pub fn matched_receive_into<Buf: BufferMut + ?Sized>(self, buf: &mut Buf) -> Status {
        self.receive_into(buf).or_panic()
    }

    /// Starts a [`matched_receive_into`](Self::matched_receive_into).
    #[track_caller]
    pub fn immediate_matched_receive_into<'a, Sc, Buf>(
        self,
        scope: Sc,
        buf: &'a mut Buf,
    ) -> Request<'a, Buf, Sc>
    where
        Buf: 'a + BufferMut + ?Sized,
        Sc: Scope<'a>,
    {
        Request::writing(scope, buf, |buf| {
            // SAFETY: the buffer is borrowed for the request's `'a`.
            (self.origin, unsafe { self.claimed.start_receive(lower_mut(buf)) })
        })
    }
}

// SAFETY: the handle is a number that no other message has.
unsafe impl AsRaw for Message {
    type Raw = MPI_Message;

    fn as_raw(&self) -> MPI_Message {
        self.handle
    }
}

// SAFETY: it points to a field, on whose value nothing depends.
unsafe impl AsRawMut for Message {
    fn as_raw_mut(&mut self) -> *mut MPI_Message {
        &raw mut self.handle
    }
}

/// Receiving what a matched probe returns as a vector.
pub trait MatchedReceiveVec {
    /// Receives the message as however many values it has.
    ///
    /// # Panics
    /// If it is of another type, or ends inside a value.
    #[track_caller]
    fn matched_receive_vec<Msg: Equivalence>(self) -> (Vec<Msg>, Status);
}

impl MatchedReceiveVec for (Message, Status) {
    fn matched_receive_vec<Msg: Equivalence>(self) -> (Vec<Msg>, Status) {
        // The status beside it could be another message's.
        self.0.receive_vec().or_panic()
    }
}
