//! A send and a receive as one operation, which cannot deadlock however the ranks are arranged.
//!
//! Invariant **Lent**: as in `context`.
#![expect(unsafe_code)]

use std::panic::Location;

use super::context::Context;
use super::describe::on_behalf_of;
use super::outbound::SendMode;
use super::request::{Request, Transfer};
use super::status::Status;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::{Rank, Tag};

/// Where a send-receive's two messages go and come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// Who gets the outgoing message.
    pub destination: Rank,
    /// Its tag.
    pub send_tag: Tag,
    /// Who sends the incoming message.
    pub source: Rank,
    /// Its tag.
    pub receive_tag: Tag,
}

impl Context {
    /// Starts the outgoing half, unless the arguments of the incoming one are wrong.
    ///
    /// # Safety
    /// As for [`start_send`](Self::start_send).
    #[inline]
    unsafe fn start_outgoing(&self, route: Route, data: Buffer<'_>) -> Result<Request> {
        self.check_receive(route.source, route.receive_tag)?;
        // SAFETY: the caller's promise.
        unsafe { self.start_send(route.destination, route.send_tag, SendMode::Standard, data) }
    }

    /// Starts the outgoing half from a copy, if it cannot go at once.
    fn start_outgoing_copy(&self, route: Route, data: Buffer<'_>) -> Result<Request> {
        self.check_receive(route.source, route.receive_tag)?;
        self.start_send_of_copy(route.destination, route.send_tag, data)
    }

    /// Sends `data` while `receive` runs, which gets the route's source and tag, and waits for both.
    ///
    /// # Errors
    /// Those of `receive`, or else of [`send`](Self::send). Nothing is sent if an argument is out of range.
    #[inline]
    #[track_caller]
    pub fn send_during<T>(
        &self,
        route: Route,
        data: Buffer<'_>,
        receive: impl FnOnce(Rank, Tag) -> Result<T>,
    ) -> Result<T> {
        // SAFETY: the request is completed or dropped here (Lent).
        let mut send = unsafe { self.start_outgoing(route, data) }?;
        let received = on_behalf_of(Location::caller(), || receive(route.source, route.receive_tag))?;
        send.wait().map(|_| received)
    }

    /// Sends `data` and receives into `buffer`. Fails like [`send_during`](Self::send_during).
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Sendrecv")]
    pub fn send_receive(&self, route: Route, data: Buffer<'_>, buffer: BufferMut<'_>) -> Result<Status> {
        self.send_during(route, data, |source, tag| self.receive(source, tag, buffer))
    }

    /// Sends what is in `buffer` and receives into it. A long message is copied first.
    #[track_caller]
    #[doc(alias = "MPI_Sendrecv_replace")]
    pub fn send_receive_replace(&self, route: Route, buffer: BufferMut<'_>) -> Result<Status> {
        let mut send = self.start_outgoing_copy(route, buffer.as_buffer())?;
        let status = self.receive(route.source, route.receive_tag, buffer)?;
        send.wait().map(|_| status)
    }

    /// Starts a [`send_receive`](Self::send_receive).
    ///
    /// # Safety
    /// As for [`start_send`](Self::start_send) and [`start_receive`](Self::start_receive).
    #[doc(alias = "MPI_Isendrecv")]
    pub unsafe fn start_send_receive(
        &self,
        route: Route,
        data: Buffer<'_>,
        buffer: BufferMut<'_>,
    ) -> Result<Request> {
        // SAFETY: the caller's promise, as dropping the joined request drops both.
        unsafe { self.join_incoming(self.start_outgoing(route, data)?, route, buffer) }
    }

    /// Starts a [`send_receive_replace`](Self::send_receive_replace).
    ///
    /// # Safety
    /// As for [`start_receive`](Self::start_receive).
    #[doc(alias = "MPI_Isendrecv_replace")]
    pub unsafe fn start_send_receive_replace(&self, route: Route, buffer: BufferMut<'_>) -> Result<Request> {
        let send = self.start_outgoing_copy(route, buffer.as_buffer())?;
        // SAFETY: the caller's promise.
        unsafe { self.join_incoming(send, route, buffer) }
    }

    /// # Safety
    /// As for [`start_receive`](Self::start_receive).
    unsafe fn join_incoming(
        &self,
        mut send: Request,
        route: Route,
        buffer: BufferMut<'_>,
    ) -> Result<Request> {
        // SAFETY: the caller's promise.
        let receive = unsafe { self.start_receive(route.source, route.receive_tag, buffer) }?;
        if let Some(sent) = send.try_take() {
            return sent.map(|_| receive);
        }
        let (send, receive) = (Transfer::new(send), Transfer::new(receive));
        Ok(self.engine().spawn(async move {
            let status = receive.await?;
            send.await.map(|_| status)
        }))
    }
}
