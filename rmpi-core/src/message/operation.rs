//! The table of operations that have started and whose outcome nobody has taken yet.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicIsize, Ordering};
use std::task::Waker;

use super::leftovers::Unheard;
use super::outbound::Sending;
use super::receiving::Receiving;
use super::status::Status;
use super::task::Task;
use crate::datatype::Signature;
use crate::error::Result;

/// Whatever must live until a detached operation is over: usually its buffer.
pub type Keepalive = Box<dyn Send>;

/// Names an operation within its rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct OperationId(pub(super) u32);

impl OperationId {
    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

pub(super) enum Work {
    Send(Sending),
    Receive(Receiving),
    Task(Task),
    Done(Result<Status>),
    /// No operation has this id. `next` is the index of another such, or the table's length.
    Vacant {
        next: usize,
    },
}

/// Who learns that an operation is over.
pub(super) enum Owner {
    /// A request, which will look.
    Polling,
    /// A request whose holder may not look for a long time, so that the watcher must drive progress.
    Absent,
    /// One of the engine's tasks.
    Task(Waker),
    /// A future of somebody else's executor, for which the watcher must drive progress.
    Parked(Waker),
    /// Nobody: the operation leaves the table by itself. Without a keepalive it has been abandoned, and so has its error.
    Detached(Option<Keepalive>),
}

/// How many operations have an owner that drives no progress. It changes under the engine's lock, and is outside that
/// so that the watcher can look without taking the lock from a busy thread.
pub(super) static UNATTENDED: AtomicIsize = AtomicIsize::new(0);

impl Owner {
    #[inline]
    fn count(&self, change: isize) {
        if matches!(self, Self::Absent | Self::Parked(_) | Self::Detached(_)) {
            UNATTENDED.store(UNATTENDED.load(Ordering::Relaxed) + change, Ordering::Relaxed);
        }
    }
}

struct Operation {
    work: Work,
    owner: Owner,
}

/// What may run a user's code, and so must wait until the engine's lock is released.
pub(super) enum Deferred {
    Wake(Waker),
    Drop(Keepalive),
}

impl Deferred {
    /// A panic ends here, once the hook has printed it. The call that happens to run this may have started an
    /// operation that no request holds yet, and unwinding would free that one's buffer.
    pub(super) fn run(self) {
        let outcome = catch_unwind(AssertUnwindSafe(|| match self {
            Self::Wake(waker) => waker.wake(),
            Self::Drop(value) => drop(value),
        }));
        // The payload's destructor could panic too.
        mem::forget(outcome);
    }
}

#[derive(Default)]
pub(super) struct Operations {
    /// Operations are written and read in place, which a general slab's moves would make several times slower.
    table: Vec<Operation>,
    /// The index of a vacant entry, or the table's length.
    vacant: usize,
    pub(super) deferred: Vec<Deferred>,
    pub(super) unheard: Unheard,
}

impl Operations {
    /// `work` runs when its place is known, so that its value is built there.
    #[inline(always)]
    pub(super) fn insert(&mut self, work: impl FnOnce() -> Work) -> OperationId {
        if self.vacancy().is_none() {
            self.grow();
        }
        let id = OperationId(self.vacant as u32);
        let entry = &mut self.table[self.vacant].work;
        let Work::Vacant { next } = *entry else { unreachable!("the list holds only vacant entries") };
        // A vacant entry owns nothing.
        mem::forget(mem::replace(entry, work()));
        self.vacant = next;
        id
    }

    /// The id of the next operation, unless the table must grow for it.
    #[inline(always)]
    pub(super) fn vacancy(&self) -> Option<OperationId> {
        (self.vacant < self.table.len()).then_some(OperationId(self.vacant as u32))
    }

    #[cold]
    fn grow(&mut self) {
        assert!(self.table.len() < u32::MAX as usize, "memory runs out before operation ids do");
        self.table.push(Operation { work: Work::Vacant { next: self.vacant + 1 }, owner: Owner::Polling });
    }

    #[inline]
    pub(super) fn work(&mut self, id: OperationId) -> &mut Work {
        &mut self.table[id.index()].work
    }

    /// Ends the work, and with it every use of its buffer.
    #[inline(always)]
    pub(super) fn finish(&mut self, id: OperationId, outcome: Result<Status>) {
        let operation = &mut self.table[id.index()];
        operation.work = Work::Done(outcome);
        if !matches!(operation.owner, Owner::Polling) {
            self.notify(id);
        }
    }

    /// Finishes a receive by storing a short message, if that takes no call and wakes nobody.
    #[inline(always)]
    pub(super) fn try_finish(
        &mut self,
        id: OperationId,
        status: Status,
        signature: Signature,
        data: &[u8],
    ) -> bool {
        let Operation { work, owner: Owner::Polling } = &mut self.table[id.index()] else { return false };
        let Work::Receive(receiving) = work else { return false };
        let stored = receiving.try_store(signature, data);
        if stored {
            // A posted receive of a predefined type owns nothing.
            mem::forget(mem::replace(work, Work::Done(Ok(status))));
        }
        stored
    }

    /// Has the owner look at the operation again.
    pub(super) fn notify(&mut self, id: OperationId) {
        let operation = &mut self.table[id.index()];
        if matches!(operation.owner, Owner::Detached(_)) && !matches!(operation.work, Work::Done(_)) {
            return;
        }
        operation.owner.count(-1);
        match mem::replace(&mut operation.owner, Owner::Polling) {
            Owner::Polling | Owner::Absent => {}
            Owner::Task(waker) | Owner::Parked(waker) => self.deferred.push(Deferred::Wake(waker)),
            Owner::Detached(keepalive) => {
                if let (Work::Done(Err(error)), Some(_)) = (&operation.work, &keepalive) {
                    self.unheard.keep(error);
                }
                operation.work = Work::Vacant { next: mem::replace(&mut self.vacant, id.index()) };
                self.deferred.extend(keepalive.map(Deferred::Drop));
            }
        }
    }

    pub(super) fn set_owner(&mut self, id: OperationId, owner: Owner) {
        let operation = &mut self.table[id.index()];
        owner.count(1);
        operation.owner.count(-1);
        if let Owner::Parked(waker) = mem::replace(&mut operation.owner, owner) {
            self.deferred.push(Deferred::Drop(Box::new(waker)));
        }
        if matches!(operation.work, Work::Done(_)) {
            self.notify(id);
        }
    }

    /// Makes the owner `Polling`, and gives the one before, for dropping outside the lock.
    #[inline]
    pub(super) fn disown(&mut self, id: OperationId) -> Owner {
        let owner = mem::replace(&mut self.table[id.index()].owner, Owner::Polling);
        owner.count(-1);
        owner
    }

    /// Takes a claim that has been [disowned](Self::disown) out of the table.
    #[inline(always)]
    pub(super) fn discard(&mut self, claim: OperationId) {
        self.vacate(claim);
    }

    /// Takes a finished operation out of the table.
    #[inline]
    pub(super) fn take(&mut self, id: OperationId) -> Option<Result<Status>> {
        let Work::Done(outcome) = self.work(id) else { return None };
        let outcome = mem::replace(outcome, Ok(Status::EMPTY));
        self.vacate(id);
        Some(outcome)
    }

    /// Like [`take`](Self::take), for an operation that has neither failed nor been cancelled.
    #[inline(always)]
    pub(super) fn take_success(&mut self, id: OperationId) -> Option<Status> {
        // Field by field: copying the padding too stalls the processor for as long as all the rest takes.
        let Work::Done(Ok(Status { source, tag, len, cancelled: false })) = *self.work(id) else {
            return None;
        };
        self.vacate(id);
        Some(Status { source, tag, len, cancelled: false })
    }

    /// The entry must own nothing: its outcome is a status, and its owner `Polling`, as finishing leaves it.
    #[inline(always)]
    fn vacate(&mut self, id: OperationId) {
        let entry = &mut self.table[id.index()].work;
        mem::forget(mem::replace(entry, Work::Vacant { next: mem::replace(&mut self.vacant, id.index()) }));
    }

    /// Whether the operation that has this id now passes the test.
    pub(super) fn satisfies(&self, id: OperationId, test: impl Fn(&Work, &Owner) -> bool) -> bool {
        let Operation { work, owner } = &self.table[id.index()];
        test(work, owner)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (OperationId, &Work, &Owner)> {
        let table = self.table.iter().enumerate();
        table.map(|(index, Operation { work, owner })| (OperationId(index as u32), work, owner))
    }
}
