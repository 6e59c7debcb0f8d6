//! The pointer that all ranks of a file share: one number in a window, on rank 0.

use std::sync::{Arc, Mutex};

use zerocopy::IntoBytes;

use super::meeting::Meeting;
use crate::comm::Comm;
use crate::datatype::Primitive;
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::info::Info;
use crate::mutex::lock;
use crate::op::Op;
use crate::rma::{Asserts, Backing, Epoch, LockKind, Place, Plan, Window};

const HOME: Rank = Rank(0);

/// It counts elements. The mutex is there because a process can lock a part only once at a time.
#[derive(Debug)]
pub(super) struct SharedPointer(Result<Mutex<Arc<Window>>>);

impl SharedPointer {
    /// A pointer at 0. Collective. If there is no shared memory for it, as under `ulimit -f`, only its uses fail.
    pub(super) fn new(comm: &Comm) -> Self {
        let size = size_of::<u64>();
        let backing = Backing::Allocate(if comm.rank() == HOME { size } else { 0 });
        let plan =
            Plan { backing, unit: size, element: Primitive::U64.into(), align: size, info: Info::new() };
        Self(Window::create(comm, plan).wait().map(Mutex::new))
    }

    pub(super) fn get(&self) -> Result<u64> {
        self.advance(0)
    }

    /// Returns where it was.
    pub(super) fn advance(&self, elements: u64) -> Result<u64> {
        self.update(LockKind::Shared, Op::Sum, elements, Ok)
    }

    /// Advances it, and keeps all other ranks from it until `access` has returned.
    pub(super) fn advance_for<T>(&self, elements: u64, access: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        self.update(LockKind::Exclusive, Op::Sum, elements, access)
    }

    /// Advances it by the elements of all ranks, in their order, and returns where this rank's start. Collective.
    pub(super) fn advance_in_order(&self, meeting: &mut Meeting, elements: Result<u64>) -> Result<u64> {
        let elements = meeting.agree(elements)?;
        let all = meeting.gather(elements)?;
        let sum = |ranks: &[u64]| ranks.iter().fold(0u64, |sum, &more| sum.saturating_add(more));
        let first = meeting.delegate(|| self.advance(sum(&all)))?;
        Ok(first.saturating_add(sum(&all[..meeting.comm.rank().index()])))
    }

    pub(super) fn set(&self, position: u64) -> Result<u64> {
        if self.0.is_err() {
            return Ok(position);
        }
        self.update(LockKind::Shared, Op::Replace, position, |_| Ok(position))
    }

    fn update<T>(
        &self,
        kind: LockKind,
        op: Op,
        operand: u64,
        then: impl FnOnce(u64) -> Result<T>,
    ) -> Result<T> {
        let lacking =
            |cause: &Error| Error::new(cause.class(), format_args!("there is no shared pointer: {cause}"));
        let (window, place, mut old) =
            (lock(self.0.as_ref().map_err(lacking)?), Place { rank: HOME, displacement: 0 }, 0u64);
        let epoch = Epoch::lock(&**window, HOME, kind, Asserts::NONE).wait()?;
        epoch.update(place, op, Primitive::U64, operand.as_bytes(), Some(old.as_mut_bytes()))?;
        let outcome = then(old);
        epoch.close().wait().and(outcome)
    }
}
