//! The table of operations that have started and whose outcome nobody has taken yet.

use std::mem;
use std::task::Waker;

use slab::Slab;

use super::inbound::Receiving;
use super::outbound::Sending;
use super::status::Status;
use super::task::Task;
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
}

/// Who learns that an operation is over.
pub(super) enum Owner {
    /// A request, which will look.
    Polling,
    /// One of the engine's tasks.
    Task(Waker),
    /// A future of somebody else's executor, for which the watcher must drive progress.
    Parked(Waker),
    /// Nobody: the operation leaves the table by itself.
    Detached(Keepalive),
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
    pub(super) fn run(self) {
        match self {
            Self::Wake(waker) => waker.wake(),
            Self::Drop(value) => drop(value),
        }
    }
}

#[derive(Default)]
pub(super) struct Operations {
    table: Slab<Operation>,
    pub(super) deferred: Vec<Deferred>,
    /// How many owners are [`Owner::Parked`].
    pub(super) parked: usize,
}

impl Operations {
    #[inline]
    pub(super) fn insert(&mut self, work: Work) -> OperationId {
        let index = self.table.insert(Operation { work, owner: Owner::Polling });
        OperationId(index.try_into().expect("memory runs out before operation ids do"))
    }

    #[inline]
    pub(super) fn work(&mut self, id: OperationId) -> &mut Work {
        &mut self.table[id.index()].work
    }

    /// For ids that may have outlived their operation.
    #[inline]
    pub(super) fn try_work(&mut self, id: OperationId) -> Option<&mut Work> {
        self.table.get_mut(id.index()).map(|operation| &mut operation.work)
    }

    /// Ends the work, and with it every use of its buffer.
    #[inline]
    pub(super) fn finish(&mut self, id: OperationId, outcome: Result<Status>) {
        let operation = &mut self.table[id.index()];
        operation.work = Work::Done(outcome);
        if !matches!(operation.owner, Owner::Polling) {
            self.notify(id);
        }
    }

    /// Has the owner look at the operation again.
    pub(super) fn notify(&mut self, id: OperationId) {
        let operation = &mut self.table[id.index()];
        match mem::replace(&mut operation.owner, Owner::Polling) {
            Owner::Polling => {}
            Owner::Task(waker) => self.deferred.push(Deferred::Wake(waker)),
            Owner::Parked(waker) => {
                self.parked -= 1;
                self.deferred.push(Deferred::Wake(waker));
            }
            Owner::Detached(keepalive) if matches!(operation.work, Work::Done(_)) => {
                self.table.remove(id.index());
                self.deferred.push(Deferred::Drop(keepalive));
            }
            detached @ Owner::Detached(_) => operation.owner = detached,
        }
    }

    pub(super) fn set_owner(&mut self, id: OperationId, owner: Owner) {
        self.parked += usize::from(matches!(owner, Owner::Parked(_)));
        let operation = &mut self.table[id.index()];
        if let Owner::Parked(waker) = mem::replace(&mut operation.owner, owner) {
            self.parked -= 1;
            self.deferred.push(Deferred::Drop(Box::new(waker)));
        }
        if matches!(operation.work, Work::Done(_)) {
            self.notify(id);
        }
    }

    /// Takes a finished operation out of the table.
    #[inline]
    pub(super) fn take(&mut self, id: OperationId) -> Option<Result<Status>> {
        let Work::Done(outcome) = self.work(id) else { return None };
        let outcome = mem::replace(outcome, Ok(Status::EMPTY));
        // What is left owns nothing: a finished operation's owner is `Polling`.
        mem::forget(self.table.remove(id.index()));
        Some(outcome)
    }

    /// Whether the operation is still in the table and passes the test.
    pub(super) fn satisfies(&self, id: OperationId, test: impl Fn(&Work, &Owner) -> bool) -> bool {
        self.table.get(id.index()).is_some_and(|Operation { work, owner }| test(work, owner))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (OperationId, &Work, &Owner)> {
        let table = self.table.iter();
        table.map(|(index, Operation { work, owner })| (OperationId(index as u32), work, owner))
    }
}
