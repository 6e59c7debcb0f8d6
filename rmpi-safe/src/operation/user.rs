//! rsmpi's user-defined operators, which take whole buffers.
//!
//! Invariant *lent*: the core calls a `UserOperation`'s closure only while the operation is borrowed (see
//! `lower`), though it may hold the pointer to it for longer.

use std::ffi::{c_int, c_void};
use std::fmt;
use std::ptr::NonNull;

use rmpi_core::op::Operator;

use super::Operation;
use crate::datatype::{AsDatatype, Collection, DynBuffer, DynBufferMut, OwnedDatatype};
use crate::ffi::{MPI_Datatype, MPI_Op, RawOperator};
use crate::raw::AsRaw;

/// An operator of the core whose function takes rsmpi's buffers.
pub(super) fn dynamic(
    commutative: bool,
    only: Option<OwnedDatatype>,
    function: impl Fn(DynBuffer<'_>, DynBufferMut<'_>) + Send + Sync + 'static,
) -> Operator {
    Operator::user(commutative, only, move |left, right| {
        // SAFETY: the core shows whole elements with their padding, and has made every `bool` valid. By the
        // contract of `Equivalence`, those are values of the type whose datatype this is.
        unsafe { function(DynBuffer::from_elements(left), DynBufferMut::from_elements(right)) }
    })
}

trait Anchor {}

impl<T> Anchor for T {}

/// An operator made from a closure that may borrow. Reductions take a reference to it.
///
/// The closure gets two buffers of the reduction's datatype, and sets each element of the second to
/// `first op second`. It may be called many times, on parts of the data. If it panics, the process aborts.
#[doc(alias = "MPI_Op_create")]
pub struct UserOperation<'a> {
    operator: Operator,
    /// An owned allocation. It is no `Box`, because moving one would invalidate the operator's pointer to it.
    anchor: NonNull<dyn Anchor + 'a>,
}

/// A pointer to a closure that is `Sync`, with the function that calls it.
struct Lent(NonNull<()>, unsafe fn(NonNull<()>, DynBuffer<'_>, DynBufferMut<'_>));

// SAFETY: it is used as a shared reference to a `Sync` closure.
unsafe impl Send for Lent {}
// SAFETY: as for `Send`.
unsafe impl Sync for Lent {}

impl Lent {
    fn new<F: Fn(DynBuffer<'_>, DynBufferMut<'_>) + Sync>(function: NonNull<F>) -> Self {
        // SAFETY: `call` passes the pointer that came with this function, while it is valid (*lent*).
        Self(function.cast(), |function, left, right| unsafe { function.cast::<F>().as_ref()(left, right) })
    }

    fn call(&self, left: DynBuffer<'_>, right: DynBufferMut<'_>) {
        // SAFETY: *lent*.
        unsafe { self.1(self.0, left, right) }
    }
}

impl<'a> UserOperation<'a> {
    /// An operator whose first operand always comes from lower ranks than its second.
    pub fn associative<F: Fn(DynBuffer<'_>, DynBufferMut<'_>) + Sync + 'a>(function: F) -> Self {
        Self::new(false, function)
    }

    /// An operator whose operands may come in any order.
    pub fn commutative<F: Fn(DynBuffer<'_>, DynBufferMut<'_>) + Sync + 'a>(function: F) -> Self {
        Self::new(true, function)
    }

    /// An associative operator, which is also commutative if `commute` says so.
    pub fn new<F: Fn(DynBuffer<'_>, DynBufferMut<'_>) + Sync + 'a>(commute: bool, function: F) -> Self {
        let anchor = NonNull::from(Box::leak(Box::new(function)));
        let lent = Lent::new(anchor);
        Self { operator: dynamic(commute, None, move |left, right| lent.call(left, right)), anchor }
    }

    /// The operator with the handle `op`. `anchor` is dropped with it.
    ///
    /// # Safety
    /// The handle is valid now, and whatever its function uses lives as long as the result.
    pub unsafe fn from_raw<T: 'a>(op: MPI_Op, anchor: Box<T>) -> Self {
        // SAFETY: the caller vouches for the handle.
        Self { operator: unsafe { super::operator_of(op) }, anchor: NonNull::<T>::from(Box::leak(anchor)) }
    }
}

impl Drop for UserOperation<'_> {
    fn drop(&mut self) {
        // SAFETY: the anchor came from a box, and nothing calls it any more (*lent*).
        drop(unsafe { Box::from_raw(self.anchor.as_ptr()) });
    }
}

impl fmt::Debug for UserOperation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("UserOperation").field(&self.operator).finish()
    }
}

// SAFETY: the handle points into `self`.
unsafe impl AsRaw for UserOperation<'_> {
    type Raw = MPI_Op;

    fn as_raw(&self) -> MPI_Op {
        MPI_Op(RawOperator::User(&self.operator))
    }
}

impl Operation for &UserOperation<'_> {}

/// A function with the signature of C's `MPI_User_function`: the first operands, the second operands that
/// take the results, their number, and their datatype.
pub type UnsafeUserFunction = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_int, *mut MPI_Datatype);

/// An operator made from a C function. Reductions take a reference to it.
#[derive(Debug)]
pub struct UnsafeUserOperation(Operator);

impl UnsafeUserOperation {
    /// An operator whose first operand always comes from lower ranks than its second.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    pub unsafe fn associative(function: UnsafeUserFunction) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(false, function) }
    }

    /// An operator whose operands may come in any order.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    pub unsafe fn commutative(function: UnsafeUserFunction) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(true, function) }
    }

    /// An associative operator, which is also commutative if `commute` says so.
    ///
    /// # Safety
    /// `function` may be called, from any thread, on elements of every datatype that the operator is used
    /// with. It does not write its first operands.
    pub unsafe fn new(commute: bool, function: UnsafeUserFunction) -> Self {
        Self(dynamic(commute, None, move |left, mut right| {
            let (mut count, mut datatype) = (left.count(), left.as_datatype().as_raw());
            // SAFETY: the caller's promise.
            unsafe { function(left.as_ptr().cast_mut(), right.as_mut_ptr(), &mut count, &mut datatype) }
        }))
    }
}

// SAFETY: the handle points into `self`.
unsafe impl AsRaw for UnsafeUserOperation {
    type Raw = MPI_Op;

    fn as_raw(&self) -> MPI_Op {
        MPI_Op(RawOperator::User(&self.0))
    }
}

impl Operation for &UnsafeUserOperation {}
