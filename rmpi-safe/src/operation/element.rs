//! A user's operator on one Rust type.

use rmpi_core::op::Operator;

use super::Operation;
use super::user::dynamic;
use crate::datatype::Equivalence;
use crate::ffi::{MPI_Op, RawOperator};
use crate::raw::AsRaw;

/// An operator made from a function of two values. It owns the function, so any request may keep it.
///
/// Reducing another type than the function's is an error. A panic in the function aborts the process.
///
/// ```
/// use rmpi_safe::operation::{ElementOperation, reduce_local};
///
/// let hull = ElementOperation::commutative(|a: &(f64, f64), b| (a.0.min(b.0), a.1.max(b.1)));
/// let mut range = (2.0, 5.0);
/// reduce_local(&(1.0, 3.0), &mut range, &hull)?;
/// assert_eq!(range, (1.0, 5.0));
/// # rmpi_safe::error::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "MPI_Op_create")]
pub struct ElementOperation(Operator);

impl ElementOperation {
    /// An operator whose left operand always comes from lower ranks than its right one.
    pub fn associative<T: Equivalence>(function: impl Fn(&T, &T) -> T + Send + Sync + 'static) -> Self {
        Self::new(false, function)
    }

    /// An operator whose operands may come in any order.
    pub fn commutative<T: Equivalence>(function: impl Fn(&T, &T) -> T + Send + Sync + 'static) -> Self {
        Self::new(true, function)
    }

    fn new<T: Equivalence>(
        commutative: bool,
        function: impl Fn(&T, &T) -> T + Send + Sync + 'static,
    ) -> Self {
        Self(dynamic(commutative, Some(T::equivalent_layout().retain()), move |left, right| {
            let operands = left.downcast::<T>().zip(right.downcast::<T>());
            let (left, right) = operands.expect("the operator is bound only to its own type");
            for (left, right) in left.iter().zip(right) {
                // The old value is a copy of some rank's bytes, which owns nothing.
                let result = function(left, right);
                std::mem::forget(std::mem::replace(right, result));
            }
        }))
    }
}

// SAFETY: the handle points into `self`.
unsafe impl AsRaw for ElementOperation {
    type Raw = MPI_Op;

    fn as_raw(&self) -> MPI_Op {
        MPI_Op(RawOperator::User(&self.0))
    }
}

impl Operation for ElementOperation {}
