//! The pointer that all ranks of a file share: one number in a window, on rank 0.

use std::sync::{Arc, Mutex};

use zerocopy::IntoBytes;

use super::file::lock;
use crate::comm::Comm;
use crate::datatype::Primitive;
use crate::error::Result;
use crate::ids::Rank;
use crate::info::Info;
use crate::op::Op;
use crate::rma::{Asserts, Backing, Epoch, LockKind, Place, Plan, Window};

const HOME: Rank = Rank(0);

/// It counts elements. The mutex is there because a process can lock a part only once at a time.
#[derive(Debug)]
pub(super) struct SharedPointer(Mutex<Arc<Window>>);

impl SharedPointer {
    /// A pointer at 0. Collective.
    pub(super) fn new(comm: &Comm) -> Result<Self> {
        let size = size_of::<u64>();
        let backing = Backing::Allocate(if comm.rank() == HOME { size } else { 0 });
        let plan =
            Plan { backing, unit: size, element: Primitive::U64.into(), align: size, info: Info::new() };
        Window::create(comm, plan).wait().map(|window| Self(Mutex::new(window)))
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

    pub(super) fn set(&self, position: u64) -> Result<u64> {
        self.update(LockKind::Shared, Op::Replace, position, |_| Ok(position))
    }

    fn update<T>(
        &self,
        kind: LockKind,
        op: Op,
        operand: u64,
        then: impl FnOnce(u64) -> Result<T>,
    ) -> Result<T> {
        let (window, place, mut old) = (lock(&self.0), Place { rank: HOME, displacement: 0 }, 0u64);
        let epoch = Epoch::lock(&**window, HOME, kind, Asserts::NONE).wait()?;
        epoch.update(place, op, Primitive::U64, operand.as_bytes(), Some(old.as_mut_bytes()))?;
        let outcome = then(old);
        epoch.close().wait().and(outcome)
    }
}
