//! The operators of reductions. [`collective`](crate::collective) has the same items under rsmpi's paths.
//!
//! Invariant *handle*: an `MPI_Op` that `AsRaw` returns is predefined, or points to an operator that lives
//! while the value that returned it is borrowed.
#![expect(unsafe_code)]

mod element;
mod system;
mod user;

pub use element::ElementOperation;
pub use rmpi_core::op::Op;
use rmpi_core::op::Operator;
pub use system::SystemOperation;
pub use user::{UnsafeUserFunction, UnsafeUserOperation, UserOperation};

use crate::datatype::{self, Buffer, BufferMut};
use crate::error::{OrPanic, Result};
use crate::ffi::{MPI_Op, RawOperator};
use crate::raw::AsRaw;

/// An associative operator for reductions.
pub trait Operation: AsRaw<Raw = MPI_Op> {
    /// Whether operands may be combined in any order, and not only in that of their ranks.
    #[doc(alias = "MPI_Op_commutative")]
    fn is_commutative(&self) -> bool {
        lower(self).is_commutative()
    }
}

impl<T: Operation> Operation for &T {}

/// The core's form of an operator. The result of a [`UserOperation`] calls a closure that borrows, so it may
/// reduce only while a value of `O` could be kept: in a blocking call, or in a scope that `O` outlives.
#[inline]
pub(crate) fn lower<O: Operation + ?Sized>(operation: &O) -> Operator {
    // SAFETY: *handle*.
    unsafe { operator_of(operation.as_raw()) }
}

/// # Safety
/// The handle is valid.
#[inline]
unsafe fn operator_of(handle: MPI_Op) -> Operator {
    match handle.0 {
        RawOperator::Predefined(op) => op.into(),
        // SAFETY: the caller's promise.
        RawOperator::User(operator) => unsafe { &*operator }.clone(),
    }
}

/// The core's form of an operator that borrows nothing, for a request that may outlive any scope.
#[doc(hidden)]
#[inline]
pub fn lower_static<O: Operation + 'static>(operation: &O) -> Operator {
    lower(operation)
}

/// Sets each element of `right` to `left op right`. It is local.
///
/// # Errors
/// `Type` or `Count` if the buffers differ in their types or lengths, and `Op` if the operator does not fit.
#[doc(alias = "MPI_Reduce_local")]
#[track_caller]
pub fn reduce_local<S, R, O>(left: &S, right: &mut R, op: O) -> Result<()>
where
    S: Buffer + ?Sized,
    R: BufferMut + ?Sized,
    O: Operation,
{
    lower(&op).reduce_local(datatype::lower(left), datatype::lower_mut(right))
}

/// Sets each element of `inoutbuf` to `inbuf op inoutbuf`, and leaves alone those beyond `inbuf`'s length.
///
/// # Panics
/// If `inoutbuf` is shorter, the types differ, or the operator does not fit them.
#[doc(alias = "MPI_Reduce_local")]
#[track_caller]
pub fn reduce_local_into<S, R, O>(inbuf: &S, inoutbuf: &mut R, op: O)
where
    S: Buffer + ?Sized,
    R: BufferMut + ?Sized,
    O: Operation,
{
    let (left, right) = (datatype::lower(inbuf), datatype::lower_mut(inoutbuf));
    let count = right.layout().count_in(left.len()).map_or(right.count(), |count| count.min(right.count()));
    lower(&op).reduce_local(left, right.into_slice(0, count)).or_panic();
}
