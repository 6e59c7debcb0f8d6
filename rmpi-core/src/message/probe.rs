//! Learning of a message before receiving it.
//!
//! Invariant **Lent**: as in `context`.
#![expect(unsafe_code)]

use std::ops::Deref;

use super::answer::with_tag;
use super::context::Context;
use super::describe::during;
use super::direct::Glimpse;
use super::engine::Engine;
use super::envelope::Pattern;
use super::procedure::Procedure;
use super::request::Request;
use super::status::Status;
use super::unexpected::EarlyId;
use crate::datatype::BufferMut;
use crate::error::Result;
use crate::ids::{Rank, Tag};

impl Context {
    /// Receives a message into a buffer of just its length, which `place` makes from its status.
    ///
    /// If another thread takes that message first, `place` is called again, and its first buffer is left unused.
    ///
    /// # Errors
    /// As for [`receive`](Self::receive), and those of `place`, which consume the message too.
    #[inline]
    #[track_caller]
    pub fn receive_placed<'a>(
        &self,
        source: Rank,
        tag: Tag,
        mut place: impl FnMut(Status) -> Result<BufferMut<'a>>,
    ) -> Result<Status> {
        if let Ok(Some(pattern)) = self.pattern(source, tag)
            && let Some(glimpse) = Glimpse::of(pattern, None, self.direct_looks())
            && let Ok(mut buffer) = place(glimpse.status)
            && let Some(status) = glimpse.receive(&mut buffer)
        {
            return Ok(status);
        }
        let message = self.claim(source, tag)?;
        let buffer = place(message.status)?;
        message.receive(buffer)
    }

    /// Waits for a message that matches, and leaves it to be received.
    #[track_caller]
    #[doc(alias = "MPI_Probe")]
    pub fn probe(&self, source: Rank, tag: Tag) -> Result<Status> {
        // A message that stays in its ring is then received by the direct path. A wildcard could find another ring's first.
        let named = self.pattern(source, tag)?.filter(|pattern| pattern.from.is_some());
        match named.and_then(|pattern| Glimpse::of(pattern, None, self.direct_looks())) {
            Some(glimpse) => Ok(glimpse.status),
            None => Ok(self.await_message(source, tag, false)?.status),
        }
    }

    /// [`probe`](Self::probe) as a procedure, which keeps the context alive through `this`.
    pub fn probing(
        this: impl Deref<Target = Self> + Send + 'static,
        source: Rank,
        tag: Tag,
    ) -> Procedure<impl Future<Output = Result<Status>> + Send> {
        Procedure::new(async move { Ok(this.message(source, tag, false).await?.status) })
    }

    /// Like [`probe`](Self::probe), without waiting.
    #[doc(alias = "MPI_Iprobe")]
    pub fn try_probe(&self, source: Rank, tag: Tag) -> Result<Option<Status>> {
        Ok(self.poll_message(source, tag, false)?.map(|message| message.status))
    }

    /// Waits for a message that matches, and sets it aside so that only the result can receive it.
    #[track_caller]
    #[doc(alias = "MPI_Mprobe")]
    pub fn claim(&self, source: Rank, tag: Tag) -> Result<Message> {
        self.await_message(source, tag, true)
    }

    /// Like [`claim`](Self::claim), without waiting.
    #[doc(alias = "MPI_Improbe")]
    pub fn try_claim(&self, source: Rank, tag: Tag) -> Result<Option<Message>> {
        self.poll_message(source, tag, true)
    }

    fn find_message(&self, source: Rank, tag: Tag, claim: bool) -> Result<Option<Message>> {
        let Some(Pattern { wanted, exact, .. }) = self.pattern(source, tag)? else {
            return Ok(Some(Message { id: None, status: Status::NULL, exact: false }));
        };
        self.engine().inspect(|exchange| {
            let protocol = &mut exchange.protocol;
            protocol.check_open()?;
            let found = if claim { protocol.claim(wanted) } else { protocol.probe(wanted) };
            Ok(found.map(|(id, status)| Message { id: claim.then_some(id), status, exact }))
        })
    }

    fn poll_message(&self, source: Rank, tag: Tag, claim: bool) -> Result<Option<Message>> {
        if let Some(message) = self.find_message(source, tag, claim)? {
            return Ok(Some(message));
        }
        self.engine().progress_politely();
        self.find_message(source, tag, claim)
    }

    #[track_caller]
    fn await_message(&self, source: Rank, tag: Tag, claim: bool) -> Result<Message> {
        self.engine().block_on(self.message(source, tag, claim))
    }

    async fn message(&self, source: Rank, tag: Tag, claim: bool) -> Result<Message> {
        let found = self.until(source, || self.find_message(source, tag, claim).transpose());
        let call = move || format!("a {} {}", if claim { "receive" } else { "probe" }, with_tag(tag));
        during(self.id(), call, found).await?
    }

    /// Whether a message that matches is waiting to be received. It drives no progress.
    pub(crate) fn has_message(&self, source: Rank, tag: Tag) -> bool {
        matches!(self.find_message(source, tag, false), Ok(Some(_)))
    }
}

/// A message that has been set aside for its holder. If that drops it, nobody receives it.
#[derive(Debug)]
#[must_use = "only this handle can receive the message"]
#[doc(alias = "MPI_Message")]
pub struct Message {
    /// None stands for the empty message from [`Rank::NULL`].
    pub(super) id: Option<EarlyId>,
    pub(super) status: Status,
    pub(super) exact: bool,
}

impl Message {
    /// Its source, tag and length.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Receives it. Fails like [`Context::receive`].
    #[track_caller]
    #[doc(alias = "MPI_Mrecv")]
    pub fn receive(self, buffer: BufferMut<'_>) -> Result<Status> {
        // SAFETY: the request is completed or dropped here (Lent).
        unsafe { self.start_receive(buffer) }?.wait()
    }

    /// Starts to receive it.
    ///
    /// # Safety
    /// As for [`Context::start_receive`].
    #[doc(alias = "MPI_Imrecv")]
    pub unsafe fn start_receive(mut self, buffer: BufferMut<'_>) -> Result<Request> {
        let Some(message) = self.id.take() else { return Ok(Request::finished(Ok(self.status))) };
        // SAFETY: the caller's promise (Lent).
        let buffer = unsafe { buffer.detach() };
        Engine::running().change(|exchange| {
            let id = exchange.protocol.receive_claimed(message, self.exact, buffer)?;
            exchange.flush();
            Ok(Request::of(id))
        })
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        if self.id.is_some() {
            let discarded = Self { id: self.id.take(), ..*self };
            // SAFETY: the buffer has no bytes. Receiving into it frees the message and its sender.
            drop(unsafe { discarded.start_receive(BufferMut::empty()) });
        }
    }
}
