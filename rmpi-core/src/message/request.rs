//! The handle on an operation that has started.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{self, Poll};

use super::describe::note_operation;
use super::engine::Engine;
use super::exchange::{Exchange, Protocol, departed};
use super::operation::{Keepalive, OperationId, Owner, Work};
use super::status::Status;
use super::task::owner_for;
use crate::error::Result;

/// An operation that has started. Wait for it, test it, or await it on any executor.
///
/// The operation may use its buffers until one of those reports completion, or the request is dropped.
/// Dropping never waits for a peer: a send goes on from a copy of its data, a receive is cancelled or loses
/// its message, and anything else stops where it is. [`detach`](Self::detach) lets it finish instead. Only
/// a long message that is crossing the network is waited for, which takes nothing of the peer's program.
///
/// Once it has reported its outcome a request is *inactive*, and reports [`Status::EMPTY`] at once.
#[derive(Debug, Default)]
#[must_use = "dropping a request abandons its operation"]
#[doc(alias = "MPI_Request")]
pub struct Request {
    /// One more than the operation's id, or zero. A `Result` of one whole word is returned in registers.
    pub(super) raw: usize,
}

impl Request {
    /// The request of an operation that is complete and has nothing to report.
    #[doc(alias = "MPI_REQUEST_NULL")]
    pub const COMPLETE: Self = Self { raw: 0 };

    #[inline]
    pub(super) fn of(id: OperationId) -> Self {
        Self { raw: id.index() + 1 }
    }

    #[inline]
    pub(super) fn id(&self) -> Option<OperationId> {
        self.raw.checked_sub(1).map(|index| OperationId(index as u32))
    }

    /// Makes the request inactive, and leaves its operation to the caller.
    #[inline]
    fn take_id(&mut self) -> Option<OperationId> {
        self.id().inspect(|_| self.raw = 0)
    }

    /// The request of an operation that is complete and has this to report.
    pub(crate) fn finished(outcome: Result<Status>) -> Self {
        Self::of(
            Engine::running().inspect(|exchange| exchange.protocol.operations.insert(|| Work::Done(outcome))),
        )
    }

    /// The outcome, if there is one now. It drives no progress.
    #[inline]
    pub(super) fn try_take(&mut self) -> Option<Result<Status>> {
        self.take_by(|exchange, id| exchange.protocol.operations.take(id))
    }

    #[inline]
    fn take_by(
        &mut self,
        take: impl FnOnce(&mut Exchange, OperationId) -> Option<Result<Status>>,
    ) -> Option<Result<Status>> {
        let Some(id) = self.id() else { return Some(Ok(Status::EMPTY)) };
        let outcome = Engine::running().change_quietly(|exchange| take(exchange, id))?;
        self.raw = 0;
        Some(outcome)
    }

    /// Like [`try_take`](Self::try_take), for a caller that can do nothing but wait: if that would be in
    /// vain it gets an error. Otherwise the operation gets the owner that `owner` may give.
    #[inline]
    fn demand(&mut self, owner: impl FnOnce() -> Option<Owner>) -> Option<Result<Status>> {
        self.take_by(|exchange, id| {
            let protocol = &mut exchange.protocol;
            if !Engine::running().is_complete_or_own(protocol, id, owner) {
                note_operation(id);
            }
            protocol.operations.take(id)
        })
    }

    /// Polls it from within one of this crate's `async` operations.
    #[inline]
    pub(crate) fn poll_in_task(&mut self, context: &mut task::Context<'_>) -> Poll<Result<Status>> {
        self.demand(|| owner_for(context.waker())).map_or(Poll::Pending, Poll::Ready)
    }

    /// Waits for the operation.
    ///
    /// # Errors
    /// The operation's own, or that it waits for a rank that has finalized.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Wait")]
    pub fn wait(&mut self) -> Result<Status> {
        if self.raw == 0 {
            return Ok(Status::EMPTY);
        }
        Self::wait_for(OperationId((std::mem::take(&mut self.raw) - 1) as u32))
    }

    #[track_caller]
    fn wait_for(id: OperationId) -> Result<Status> {
        if let Some(mut exchange) = Engine::running().lock_if_owner()
            && let Some(status) = exchange.protocol.operations.take_success(id)
        {
            return Ok(status);
        }
        Self::of(id).wait_long()
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn wait_long(mut self) -> Result<Status> {
        Engine::running().wait_until(|| self.demand(|| None))
    }

    /// The outcome, if the operation is complete after one pass of progress.
    #[inline]
    #[doc(alias = "MPI_Test")]
    pub fn test(&mut self) -> Option<Result<Status>> {
        self.try_take().or_else(|| {
            Self::progress();
            self.try_take()
        })
    }

    /// Makes one pass of progress over all operations of this rank.
    pub fn progress() {
        if let Some(engine) = Engine::get() {
            engine.progress_politely();
        }
    }

    /// Waits until [`wait`](Self::wait) would return at once for one of some requests, and gives its key.
    ///
    /// `requests` lists them, and is called once for each look. If it lists none the answer is `None`. One
    /// that waits for a finalized rank is chosen only when all do.
    #[track_caller]
    #[doc(alias = "MPI_Waitany")]
    pub fn wait_any<'a, K, I>(requests: impl Fn() -> I) -> Option<K>
    where
        I: IntoIterator<Item = (K, &'a Self)>,
    {
        let engine = Engine::get()?;
        engine.wait_until(|| {
            let (mut hopeless, mut hope) = (None, false);
            for (key, request) in requests() {
                let Some(id) = request.id() else { return Some(Some(key)) };
                let (done, in_vain) = engine.inspect(|exchange| {
                    let work = exchange.protocol.operations.work(id);
                    (matches!(work, Work::Done(_)), engine.is_hopeless(work).is_some())
                });
                match (done, in_vain) {
                    (true, _) => return Some(Some(key)),
                    (_, true) => hopeless = Some(key),
                    _ => hope = true,
                }
                note_operation(id);
            }
            (!hope).then_some(hopeless)
        })
    }

    /// Asks that a send or receive not take place. It must still be completed, and its status then tells
    /// whether it was cancelled. Other operations go on regardless.
    #[doc(alias = "MPI_Cancel")]
    pub fn cancel(&self) {
        let Some(id) = self.id() else { return };
        Engine::running().change(|exchange| {
            match exchange.protocol.operations.work(id) {
                Work::Send(_) => exchange.protocol.cancel_send(id),
                Work::Receive(_) => drop(exchange.protocol.unpost(id, Ok(Status::CANCELLED))),
                Work::Task(_) | Work::Done(_) | Work::Vacant { .. } => {}
            }
            exchange.flush();
        });
    }

    /// Leaves the operation to the engine, which drops `keepalive` when it no longer needs the buffers. If it
    /// fails, finalizing tells.
    #[doc(alias = "MPI_Request_free")]
    pub fn detach(mut self, keepalive: Keepalive) {
        if let Some(id) = self.take_id() {
            let owner = Owner::Detached(Some(keepalive));
            Engine::running().change_quietly(|exchange| exchange.protocol.operations.set_owner(id, owner));
            Engine::running().watcher.summon();
        }
    }
}

impl Engine {
    /// Whether an operation is complete, which one that waits in vain then is. If not, it gets the owner that `owner`
    /// may give.
    #[inline]
    pub(super) fn is_complete_or_own(
        &self,
        protocol: &mut Protocol,
        id: OperationId,
        owner: impl FnOnce() -> Option<Owner>,
    ) -> bool {
        if let Some(peer) = self.is_hopeless(protocol.operations.work(id)) {
            protocol.unpost(id, Err(departed(peer)));
        }
        let is_complete = matches!(protocol.operations.work(id), Work::Done(_));
        if !is_complete && let Some(owner) = owner() {
            protocol.operations.set_owner(id, owner);
        }
        is_complete
    }
}

impl Drop for Request {
    #[inline]
    fn drop(&mut self) {
        if let Some(id) = self.id() {
            abandon(id);
        }
    }
}

#[cold]
fn abandon(id: OperationId) {
    // The body of a task is handed out, as dropping it takes the lock.
    let attempt = |exchange: &mut Exchange| {
        if exchange.awaits_wire(id) {
            return None;
        }
        exchange.protocol.forfeit_copy(id);
        let (protocol, mut body) = (&mut exchange.protocol, None);
        match protocol.operations.work(id) {
            Work::Send(sending) => sending.let_go(),
            Work::Receive(receiving) => {
                receiving.let_go();
                protocol.unpost(id, Ok(Status::CANCELLED));
            }
            Work::Task(task) => {
                body = Some(task.body.take()?);
                protocol.operations.finish(id, Ok(Status::CANCELLED));
            }
            Work::Done(_) | Work::Vacant { .. } => {}
        }
        protocol.operations.set_owner(id, Owner::Detached(None));
        exchange.flush();
        Some(body)
    };
    // Another thread may be polling the task, or the system MPI be using the buffer, but not for long.
    while Engine::running().change_quietly(attempt).is_none() {
        std::thread::yield_now();
    }
    Engine::running().watcher.summon();
}

/// A send or receive within one of this crate's `async` operations. It starts when it is made.
///
/// It relies on its destructor to end the borrow, so it must not be leaked, nor reach a user who could.
#[must_use = "dropping a transfer abandons it"]
pub(crate) struct Transfer<'a>(Request, PhantomData<&'a mut [u8]>);

impl Transfer<'_> {
    #[inline]
    pub(crate) fn new(request: Request) -> Self {
        Self(request, PhantomData)
    }
}

impl Future for Transfer<'_> {
    type Output = Result<Status>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        self.0.poll_in_task(context)
    }
}
