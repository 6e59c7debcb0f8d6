//! A request as a future for any executor.
//!
//! A pending future first drives progress itself and asks to be polled again, which is the spinning of the waiting
//! policy. When that has been fruitless for a while it parks, and the `watcher` sleeps on the doorbell for it.

use std::panic::Location;
use std::pin::Pin;
use std::task::{self, Poll, Waker};

use super::engine::Engine;
use super::operation::{OperationId, Owner};
use super::request::Request;
use super::status::Status;
use crate::error::Result;

/// Passes that one poll of a future makes before it lets other futures run.
const PASSES_PER_POLL: u32 = 64;

/// What a future must do after [`Request::advance`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// Take the outcome.
    Complete,
    /// Ask to be polled again, once others have run.
    Busy,
    /// Nothing: its waker will be woken.
    Parked,
}

impl Request {
    /// Has a background thread drive the operation whenever no other thread does.
    #[inline]
    pub fn drive_in_background(&self) {
        let Some(id) = self.id() else { return };
        let engine = Engine::running();
        engine.watcher.thread();
        if !engine.look_at(id, || Some(Owner::Absent)) {
            engine.watcher.summon();
        }
    }

    /// Does what one poll of the request does, but leaves the outcome in place and does not wake `waker` itself.
    #[inline]
    pub fn advance(&self, waker: &Waker) -> Readiness {
        let Some(id) = self.id() else { return Readiness::Complete };
        let engine = Engine::running();
        let readiness = if self.is_complete() { Readiness::Complete } else { engine.work_for(id, waker) };
        if readiness == Readiness::Complete {
            engine.watcher.note_progress();
        }
        readiness
    }

    /// Call it after [`Readiness::Parked`], to give the source line for a report of what the rank waits for.
    #[cold]
    pub fn note_origin(&self, place: &'static Location<'static>) {
        let Some(id) = self.id() else { return };
        Engine::running().inspect(|exchange| exchange.awaited_at.insert(id.0, place));
    }
}

impl Engine {
    fn work_for(&self, id: OperationId, waker: &Waker) -> Readiness {
        let spins = self.watcher.may_spin();
        self.watcher.note_activity();
        let passes = if spins && !self.is_crowded() { PASSES_PER_POLL } else { 1 };
        // One pass that moves something may have copied as much as a poll should.
        let moved = (0..passes).any(|_| {
            std::hint::spin_loop();
            self.progress()
        });
        // Cloning or dropping a waker may run a user's code, which the engine's lock forbids.
        let mut parked = (!spins && !moved).then(|| Owner::Parked(waker.clone()));
        if self.look_at(id, || parked.take()) {
            return Readiness::Complete;
        }
        if moved {
            self.watcher.note_progress();
        } else if !spins {
            // An earlier operation with this id may have left its line.
            self.inspect(|exchange| exchange.awaited_at.remove(&id.0));
            self.watcher.engage();
            return Readiness::Parked;
        } else if self.is_crowded() {
            std::thread::yield_now();
        }
        Readiness::Busy
    }

    fn look_at(&self, id: OperationId, owner: impl FnOnce() -> Option<Owner>) -> bool {
        self.change_quietly(|exchange| self.is_complete_or_own(&mut exchange.protocol, id, owner))
    }
}

impl Future for Request {
    type Output = Result<Status>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        match self.advance(context.waker()) {
            Readiness::Complete => return Poll::Ready(self.wait()),
            Readiness::Busy => context.waker().wake_by_ref(),
            Readiness::Parked => {}
        }
        Poll::Pending
    }
}
