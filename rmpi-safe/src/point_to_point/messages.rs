//! The point-to-point calls that return a `Result`.
//!
//! Invariant **Owned**: an operation that outlasts its call uses only what its request owns.
#![expect(unsafe_code)]

use rmpi_core::message::{self, SendBuffer, SendMode};
use rmpi_core::{ensure, ids};

use super::arrival::{self, Slot};
use super::matched::Message;
use super::partitioned::{PartitionedReceive, PartitionedSend};
use super::status::Status;
use crate::Tag;
use crate::datatype::{Buffer, BufferMut, Equivalence, lower, lower_mut};
use crate::error::{AtCaller, On, Result};
use crate::request::{OnDrop, OwnedRequest, PersistentRequest};
use crate::topology::{Communicator, Rank};

/// Concludes an owned receive.
pub(super) fn with_buffer<B>(buffer: B, outcome: Result<message::Status>) -> Result<(B, Status)> {
    Ok((buffer, Status(outcome?)))
}

/// Where the two messages of an exchange go and come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route(message::Route);

impl Route {
    /// To `destination` and from `source`, both with tag 0. `None` leaves that message out.
    #[inline]
    pub fn new(destination: impl Into<Option<Rank>>, source: impl Into<Option<Rank>>) -> Self {
        let tag = ids::Tag(0);
        Self(message::Route {
            destination: ids::Rank::or_null(destination),
            send_tag: tag,
            source: ids::Rank::or_null(source),
            receive_tag: tag,
        })
    }

    /// The same with these tags.
    #[inline]
    pub fn with_tags(self, send: Tag, receive: Tag) -> Self {
        Self(message::Route { send_tag: ids::Tag(send), receive_tag: ids::Tag(receive), ..self.0 })
    }
}

/// Sends and receives on any communicator.
///
/// A partner is a rank, or an `Option` of one in which `None` is [`PROC_NULL`](super::PROC_NULL). A receive may
/// ask for [`ANY_SOURCE`](super::ANY_SOURCE) and [`ANY_TAG`](super::ANY_TAG).
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(2, |world| -> Result<()> {
/// if world.rank() == 0 {
///     world.send_to(1, 7, &[1.0, 2.0, 3.0])?;
/// } else {
///     let (values, status) = world.receive_vec_from::<f64>(ANY_SOURCE, 7)?;
///     assert_eq!((values.len(), status.source_rank()), (3, 0));
/// }
/// # Ok(()) }).unwrap();
/// ```
///
/// # Errors
/// | Class | Cause |
/// |---|---|
/// | `Rank`, `Tag` | that argument is out of range |
/// | `Truncate`, `Type` | the message is too long, or of another type. It is consumed, and the buffer unchanged |
/// | `Count` | the message ends inside a value that is to be returned. It is consumed |
/// | `Buffer` | a buffered send has no room |
/// | `ProcAborted` | the call would wait for a rank that has finalized |
/// | `Other` | MPI has been finalized |
pub trait Messages: Communicator {
    /// Sends `data`. It returns when the buffer is free again, which for a long message is after its receive has
    /// started.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Send")]
    fn send_to<B: Buffer + ?Sized>(
        &self,
        destination: impl Into<Option<Rank>>,
        tag: Tag,
        data: &B,
    ) -> Result<()> {
        self.send_in_mode(SendMode::Standard, destination, tag, data)
    }

    /// Sends `data`, and returns when `mode` counts the send as complete.
    #[inline]
    #[track_caller]
    #[doc(alias("MPI_Bsend", "MPI_Ssend", "MPI_Rsend"))]
    fn send_in_mode<B: Buffer + ?Sized>(
        &self,
        mode: SendMode,
        destination: impl Into<Option<Rank>>,
        tag: Tag,
        data: &B,
    ) -> Result<()> {
        self.as_core()
            .send(ids::Rank::or_null(destination), ids::Tag(tag), mode, lower(data))
            .on(self.as_core())
            .at_caller()
    }

    /// Receives a message that is exactly one value.
    #[inline]
    #[track_caller]
    fn receive_from<T: Equivalence>(&self, source: Rank, tag: Tag) -> Result<(T, Status)> {
        arrival::value(self.as_core(), ids::Rank(source), ids::Tag(tag)).on(self.as_core()).at_caller()
    }

    /// Receives a message as however many values it has.
    #[track_caller]
    fn receive_vec_from<T: Equivalence>(
        &self,
        source: impl Into<Option<Rank>>,
        tag: Tag,
    ) -> Result<(Vec<T>, Status)> {
        arrival::vector(self.as_core(), ids::Rank::or_null(source), ids::Tag(tag))
            .on(self.as_core())
            .at_caller()
    }

    /// Receives a message into `buffer`, which may be longer.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Recv")]
    fn receive_from_into<B: BufferMut + ?Sized>(
        &self,
        source: impl Into<Option<Rank>>,
        tag: Tag,
        buffer: &mut B,
    ) -> Result<Status> {
        self.as_core()
            .receive(ids::Rank::or_null(source), ids::Tag(tag), lower_mut(buffer))
            .map(Status)
            .on(self.as_core())
            .at_caller()
    }

    /// Waits for a message, and leaves it to be received.
    #[track_caller]
    #[doc(alias = "MPI_Probe")]
    fn probe_from(&self, source: impl Into<Option<Rank>>, tag: Tag) -> Result<Status> {
        self.as_core()
            .probe(ids::Rank::or_null(source), ids::Tag(tag))
            .map(Status)
            .on(self.as_core())
            .at_caller()
    }

    /// [`probe_from`](Self::probe_from), if that needs no waiting.
    #[track_caller]
    #[doc(alias = "MPI_Iprobe")]
    fn try_probe_from(&self, source: impl Into<Option<Rank>>, tag: Tag) -> Result<Option<Status>> {
        Ok(self
            .as_core()
            .try_probe(ids::Rank::or_null(source), ids::Tag(tag))
            .on(self.as_core())
            .at_caller()?
            .map(Status))
    }

    /// Waits for a message, and sets it aside so that no other thread can receive it.
    #[track_caller]
    #[doc(alias = "MPI_Mprobe")]
    fn matched_probe_from(&self, source: impl Into<Option<Rank>>, tag: Tag) -> Result<Message> {
        let comm = self.as_core();
        Ok(Message::new(comm, comm.claim(ids::Rank::or_null(source), ids::Tag(tag)).on(comm).at_caller()?))
    }

    /// [`matched_probe_from`](Self::matched_probe_from), if that needs no waiting.
    #[track_caller]
    #[doc(alias = "MPI_Improbe")]
    fn try_matched_probe_from(&self, source: impl Into<Option<Rank>>, tag: Tag) -> Result<Option<Message>> {
        let comm = self.as_core();
        let claimed = comm.try_claim(ids::Rank::or_null(source), ids::Tag(tag)).on(comm).at_caller()?;
        Ok(claimed.map(|claimed| Message::new(comm, claimed)))
    }

    /// Sends one value and receives one. No arrangement of exchanges can deadlock.
    #[inline]
    #[track_caller]
    fn exchange<T: Equivalence>(&self, route: Route, value: &impl Equivalence) -> Result<(T, Status)> {
        let context = self.as_core();
        context
            .send_during(route.0, lower(value), |source, tag| arrival::value(context, source, tag))
            .on(self.as_core())
            .at_caller()
    }

    /// Sends some values and receives however many come.
    #[track_caller]
    fn exchange_vec<T: Equivalence>(&self, route: Route, values: &[T]) -> Result<(Vec<T>, Status)> {
        let context = self.as_core();
        context
            .send_during(route.0, lower(values), |source, tag| arrival::vector(context, source, tag))
            .on(self.as_core())
            .at_caller()
    }

    /// Sends `data` and receives into `buffer`.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Sendrecv")]
    fn exchange_into<D, B>(&self, route: Route, data: &D, buffer: &mut B) -> Result<Status>
    where
        D: Buffer + ?Sized,
        B: BufferMut + ?Sized,
    {
        self.as_core()
            .send_receive(route.0, lower(data), lower_mut(buffer))
            .map(Status)
            .on(self.as_core())
            .at_caller()
    }

    /// Sends what is in `buffer` and receives into it. A long message is copied first.
    #[track_caller]
    #[doc(alias = "MPI_Sendrecv_replace")]
    fn exchange_in_place<B: BufferMut + ?Sized>(&self, route: Route, buffer: &mut B) -> Result<Status> {
        self.as_core()
            .send_receive_replace(route.0, lower_mut(buffer))
            .map(Status)
            .on(self.as_core())
            .at_caller()
    }

    /// Starts to send `data`, which the request gives back. If it is cancelled in time, that fails with `Request`.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Isend")]
    fn start_send<B>(
        &self,
        destination: impl Into<Option<Rank>>,
        tag: Tag,
        data: B,
    ) -> Result<OwnedRequest<B>>
    where
        B: Buffer + Send + 'static,
    {
        self.start_send_in_mode(SendMode::Standard, destination, tag, data)
    }

    /// [`start_send`](Self::start_send) in any mode.
    #[inline]
    #[track_caller]
    #[doc(alias("MPI_Ibsend", "MPI_Issend", "MPI_Irsend"))]
    fn start_send_in_mode<B: Buffer + Send + 'static>(
        &self,
        mode: SendMode,
        destination: impl Into<Option<Rank>>,
        tag: Tag,
        data: B,
    ) -> Result<OwnedRequest<B>> {
        let (context, destination) = (self.as_core(), ids::Rank::or_null(destination));
        // SAFETY: Owned.
        let start =
            |data: &mut B| unsafe { context.start_send(destination, ids::Tag(tag), mode, lower(data)) };
        OwnedRequest::start(self.as_core(), data, OnDrop::Finish, start, |data, outcome| {
            ensure!(!outcome?.cancelled, Request, "the send was cancelled");
            Ok(data)
        })
        .at_caller()
    }

    /// Starts to receive exactly one value. If it is cancelled in time, the request fails with `Request`.
    #[inline]
    #[track_caller]
    fn start_receive<T>(&self, source: Rank, tag: Tag) -> Result<OwnedRequest<(T, Status)>>
    where
        T: Equivalence + Send + 'static,
    {
        let (context, source) = (self.as_core(), ids::Rank(source));
        // SAFETY: Owned.
        let start =
            |slot: &mut Slot<T>| unsafe { context.start_receive(source, ids::Tag(tag), slot.buffer()) };
        // SAFETY: it is that receive's status.
        OwnedRequest::start(self.as_core(), Slot::new(), OnDrop::Stop, start, |slot, outcome| unsafe {
            slot.filled(outcome?)
        })
        .at_caller()
    }

    /// Starts to receive into `buffer`, which the request gives back, also when it has been cancelled.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Irecv")]
    fn start_receive_into<B: BufferMut + Send + 'static>(
        &self,
        source: impl Into<Option<Rank>>,
        tag: Tag,
        buffer: B,
    ) -> Result<OwnedRequest<(B, Status)>> {
        let (context, source) = (self.as_core(), ids::Rank::or_null(source));
        // SAFETY: Owned.
        let start =
            |buffer: &mut B| unsafe { context.start_receive(source, ids::Tag(tag), lower_mut(buffer)) };
        OwnedRequest::start(self.as_core(), buffer, OnDrop::Stop, start, with_buffer).at_caller()
    }

    /// Starts an [`exchange_into`](Self::exchange_into), whose request gives both buffers back.
    #[track_caller]
    #[doc(alias = "MPI_Isendrecv")]
    fn start_exchange_into<D, B>(
        &self,
        route: Route,
        data: D,
        buffer: B,
    ) -> Result<OwnedRequest<((D, B), Status)>>
    where
        D: Buffer + Send + 'static,
        B: BufferMut + Send + 'static,
    {
        let start = |(data, buffer): &mut (D, B)| {
            // SAFETY: Owned.
            unsafe { self.as_core().start_send_receive(route.0, lower(data), lower_mut(buffer)) }
        };
        OwnedRequest::start(self.as_core(), (data, buffer), OnDrop::Stop, start, with_buffer).at_caller()
    }

    /// Starts an [`exchange_in_place`](Self::exchange_in_place), whose request gives the buffer back.
    #[track_caller]
    #[doc(alias = "MPI_Isendrecv_replace")]
    fn start_exchange_in_place<B>(&self, route: Route, buffer: B) -> Result<OwnedRequest<(B, Status)>>
    where
        B: BufferMut + Send + 'static,
    {
        // SAFETY: Owned.
        let start =
            |buffer: &mut B| unsafe { self.as_core().start_send_receive_replace(route.0, lower_mut(buffer)) };
        OwnedRequest::start(self.as_core(), buffer, OnDrop::Stop, start, with_buffer).at_caller()
    }

    /// Sets up a send of whatever `data` holds at each start.
    #[track_caller]
    #[doc(alias("MPI_Send_init", "MPI_Bsend_init", "MPI_Ssend_init", "MPI_Rsend_init"))]
    fn persistent_send<B: Buffer + Send + 'static>(
        &self,
        mode: SendMode,
        destination: impl Into<Option<Rank>>,
        tag: Tag,
        data: B,
    ) -> Result<PersistentRequest<B>> {
        let (comm, destination, tag) =
            (self.as_core().clone(), ids::Rank::or_null(destination), ids::Tag(tag));
        comm.check_send(destination, tag).on(self.as_core()).at_caller()?;
        // SAFETY: Owned.
        let start = move |data: &mut B| unsafe { comm.start_send(destination, tag, mode, lower(data)) };
        Ok(PersistentRequest::new(self.as_core(), data, OnDrop::Finish, start))
    }

    /// Sets up a receive into `buffer`.
    #[track_caller]
    #[doc(alias = "MPI_Recv_init")]
    fn persistent_receive<B: BufferMut + Send + 'static>(
        &self,
        source: impl Into<Option<Rank>>,
        tag: Tag,
        buffer: B,
    ) -> Result<PersistentRequest<B>> {
        let (comm, source, tag) = (self.as_core().clone(), ids::Rank::or_null(source), ids::Tag(tag));
        comm.check_receive(source, tag).on(self.as_core()).at_caller()?;
        // SAFETY: Owned.
        let start = move |buffer: &mut B| unsafe { comm.start_receive(source, tag, lower_mut(buffer)) };
        Ok(PersistentRequest::new(self.as_core(), buffer, OnDrop::Stop, start))
    }

    /// Sets up a send of `data` in equal partitions. It matches only a partitioned receive, and of those with this
    /// tag the one that is set up in the same place in the order.
    ///
    /// # Errors
    /// Also `Arg` for no partitions, and `Count` if they cannot be equal.
    #[track_caller]
    #[doc(alias = "MPI_Psend_init")]
    fn partitioned_send<T: Equivalence>(
        &self,
        destination: impl Into<Option<Rank>>,
        tag: Tag,
        data: Vec<T>,
        partitions: usize,
    ) -> Result<PartitionedSend<T>> {
        let comm = self.as_core();
        PartitionedSend::new(comm, (ids::Rank::or_null(destination), ids::Tag(tag)), data, partitions)
            .on(comm)
            .at_caller()
    }

    /// Sets up the receive of a [`partitioned_send`](Self::partitioned_send) of the same length, and fails like that.
    /// The numbers of partitions may differ. Wildcards are errors.
    #[track_caller]
    #[doc(alias = "MPI_Precv_init")]
    fn partitioned_receive<T: Equivalence>(
        &self,
        source: impl Into<Option<Rank>>,
        tag: Tag,
        buffer: Vec<T>,
        partitions: usize,
    ) -> Result<PartitionedReceive<T>> {
        let comm = self.as_core();
        PartitionedReceive::new(comm, (ids::Rank::or_null(source), ids::Tag(tag)), buffer, partitions)
            .on(comm)
            .at_caller()
    }

    /// Where this communicator's own buffer for buffered sends is attached. Without one they use
    /// [the process's](SendBuffer::of_process).
    fn send_buffer(&self) -> &SendBuffer {
        self.as_core().send_buffer()
    }
}

impl<C: Communicator + ?Sized> Messages for C {}
