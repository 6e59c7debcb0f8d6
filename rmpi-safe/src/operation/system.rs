//! The predefined operators.

use super::{Op, Operation};
use crate::ffi::{MPI_Op, RawOperator};
use crate::raw::AsRaw;

/// A predefined operator, under rsmpi's names. [`Op`] says what each is defined on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SystemOperation(Op);

macro_rules! constructors {
    ($($name:ident => $op:ident),*) => {
        impl SystemOperation {$(
            #[doc = concat!("[`Op::", stringify!($op), "`].")]
            #[inline]
            pub const fn $name() -> Self {
                Self(Op::$op)
            }
        )*}
    };
}

constructors! {
    sum => Sum, product => Product, min => Min, max => Max, min_loc => MinLoc, max_loc => MaxLoc,
    logical_and => LogicalAnd, logical_or => LogicalOr, logical_xor => LogicalXor,
    bitwise_and => BitwiseAnd, bitwise_or => BitwiseOr, bitwise_xor => BitwiseXor
}

impl From<SystemOperation> for Op {
    #[inline]
    fn from(operation: SystemOperation) -> Self {
        operation.0
    }
}

// SAFETY: a predefined handle points to nothing.
unsafe impl AsRaw for Op {
    type Raw = MPI_Op;

    #[inline]
    fn as_raw(&self) -> MPI_Op {
        MPI_Op(RawOperator::Predefined(*self))
    }
}

// SAFETY: a predefined handle points to nothing.
unsafe impl AsRaw for SystemOperation {
    type Raw = MPI_Op;

    #[inline]
    fn as_raw(&self) -> MPI_Op {
        self.0.as_raw()
    }
}

impl Operation for Op {}
impl Operation for SystemOperation {}
