//! A message between an origin and a target, with the bytes that it is sent from or received into.
//!
//! Invariant **Kept**: a parcel's own bytes go to the engine if it is dropped early. One that has been lent bytes
//! stays in this crate, where it is never leaked, and its drop takes them back.
#![expect(unsafe_code)]

use std::borrow::Cow;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::{mem, task};

use crate::datatype::{Buffer, BufferMut};
use crate::error::{Error, ErrorClass, Result};
use crate::ids::{Rank, Tag};
use crate::message::{Context, Engine, Request, SendMode, Status};

/// A send or a receive that has started. One that owns its bytes goes on if it is dropped, which keeps a target's
/// answers and an origin's receives in step.
pub(super) struct Parcel<'a> {
    request: Request,
    own: Option<Vec<u8>>,
    lent: PhantomData<&'a mut [u8]>,
}

/// Where an answer goes.
pub(super) enum Room<'a> {
    Own(usize),
    Lent(&'a mut [u8]),
}

impl<'a> Parcel<'a> {
    fn new(started: Result<Request>, own: Option<Vec<u8>>) -> Self {
        let request = started.unwrap_or_else(|error| Request::finished(Err(unless_finalized(error))));
        Self { request, own, lent: PhantomData }
    }

    pub(super) fn send(context: &Context, to: Rank, tag: Tag, bytes: Cow<'a, [u8]>) -> Self {
        // SAFETY: Kept. Moving a vector leaves its bytes where they are.
        let started = unsafe { context.start_send(to, tag, SendMode::Standard, Buffer::bytes(&bytes)) };
        Self::new(started, if let Cow::Owned(bytes) = bytes { Some(bytes) } else { None })
    }

    pub(super) fn receive(context: &Context, from: Rank, room: Room<'a>) -> Self {
        // SAFETY: as in `send`.
        let start =
            |bytes: &mut [u8]| unsafe { context.start_receive(from, Tag::ANY, BufferMut::bytes(bytes)) };
        match room {
            Room::Own(len) => {
                let mut bytes = vec![0; len];
                Self::new(start(&mut bytes), Some(bytes))
            }
            Room::Lent(bytes) => Self::new(start(bytes), None),
        }
    }

    /// Its own bytes, if it was over at once.
    pub(super) fn try_reclaim(mut self) -> Result<Vec<u8>, Self> {
        if !self.request.is_complete() {
            return Err(self);
        }
        // It can have failed only because of finalization, which the epoch reports.
        drop(self.request.wait());
        Ok(self.own.take().unwrap_or_default())
    }

    /// Whether it is over. If not, the task is woken when it is.
    pub(super) fn poll_over(&mut self, context: &mut task::Context<'_>) -> bool {
        self.request.poll_in_task(context).is_ready()
    }

    /// Waits for it, and gives its own bytes.
    pub(super) async fn finish(mut self) -> Result<(Status, Vec<u8>)> {
        let status = poll_fn(|context| self.request.poll_in_task(context)).await?;
        Ok((status, self.own.take().unwrap_or_default()))
    }
}

impl Drop for Parcel<'_> {
    fn drop(&mut self) {
        if let Some(bytes) = self.own.take() {
            mem::take(&mut self.request).detach(Box::new(bytes));
        }
    }
}

/// Gives back an error that the end of this rank or of the other explains. After any other they would wait for each
/// other for ever, so it ends the job.
#[cold]
pub(super) fn unless_finalized(error: Error) -> Error {
    let engine = Engine::running();
    if engine.check_open().is_ok() && error.class() != ErrorClass::ProcAborted {
        eprintln!("rmpi: a window has lost touch with another node: {error}");
        engine.member().abort(1);
    }
    error
}
