//! An operator that is not yet tied to a datatype.

use std::fmt;
use std::sync::Arc;

use super::kernel::Kernel;
use super::user::{UserFunction, UserReducer};
use super::{Op, Reducer};
use crate::datatype::{Buffer, BufferMut, Datatype, Layout};
use crate::error::Result;
use crate::{ensure, error};

/// An associative operator, predefined or a user's.
#[derive(Clone)]
#[doc(alias("MPI_Op", "MPI_Op_free"))]
pub struct Operator(Kind);

#[derive(Clone)]
enum Kind {
    Predefined(Op),
    User(Arc<UserFunction>),
}

// A panic in a user's function aborts, so nobody sees what it leaves behind.
impl std::panic::UnwindSafe for Operator {}
impl std::panic::RefUnwindSafe for Operator {}

impl Operator {
    /// An operator that calls `function(left, right)` to set each element of `right` to `left op right`.
    ///
    /// Both buffers have the reduction's own datatype and are aligned for it. With `only`, that datatype must
    /// be this very one. A panic in `function` aborts the process, since peers are in the middle of the
    /// reduction.
    #[doc(alias = "MPI_Op_create")]
    pub fn user(
        commutative: bool,
        only: Option<Datatype>,
        function: impl Fn(Buffer<'_>, BufferMut<'_>) + Send + Sync + 'static,
    ) -> Self {
        Self(Kind::User(Arc::new(UserFunction { commutative, only, function: Box::new(function) })))
    }

    /// Whether operands may be combined in any order, and not only in that of their ranks.
    #[doc(alias = "MPI_Op_commutative")]
    #[inline]
    pub fn is_commutative(&self) -> bool {
        match &self.0 {
            Kind::Predefined(op) => op.is_commutative(),
            Kind::User(user) => user.commutative,
        }
    }

    /// Which predefined operator this is, if any.
    #[inline]
    pub fn predefined(&self) -> Option<Op> {
        match self.0 {
            Kind::Predefined(op) => Some(op),
            Kind::User(_) => None,
        }
    }

    /// Prepares to reduce elements of `layout`. A predefined operator takes any type that consists of one
    /// primitive, or one kind of pair, that it is defined on.
    ///
    /// # Errors
    /// `Op` if the operator does not fit the type, or is `Replace` or `NoOp`.
    #[inline]
    pub(crate) fn bind(&self, layout: &Layout) -> Result<Reducer> {
        match &self.0 {
            &Kind::Predefined(op) => {
                ensure!(op.is_commutative(), Op, "the operator {op} is for one-sided accumulates only");
                let kernel = Kernel::find(op, layout);
                Ok(kernel.ok_or_else(|| error!(Op, "the operator {op} is not defined on {layout}"))?.into())
            }
            Kind::User(user) => Ok(UserReducer::new(user, layout)?.into()),
        }
    }

    /// Sets `right = left op right`, element by element.
    ///
    /// # Errors
    /// `Type` or `Count` if the buffers differ in their types or lengths, and `Op` if the operator does not fit
    /// the type, or is `Replace` or `NoOp`.
    #[doc(alias = "MPI_Reduce_local")]
    pub fn reduce_local(&self, left: Buffer<'_>, mut right: BufferMut<'_>) -> Result<()> {
        /// About how many bytes of a scattered buffer are packed at a time.
        const STAGE_BYTES: usize = 1 << 14;

        let reducer = self.bind(left.layout())?;
        let (from, to, len, room) = (left.layout(), right.layout(), left.len(), right.len());
        ensure!(right.accepts(left.signature(), len), Type, "cannot reduce elements of {from} into {to}");
        ensure!(len == room, Count, "cannot reduce {len} bytes of {from} into {room} bytes of {to}");
        if let (Some(left), Some(right)) = (left.as_bytes(), right.as_bytes_mut()) {
            reducer.fold(left, right);
            return Ok(());
        }
        let step = STAGE_BYTES.next_multiple_of(reducer.granule());
        let mut stage = vec![0; 2 * step.min(len)];
        for offset in (0..len).step_by(step) {
            let len = step.min(len - offset);
            let (operand, result) = stage[..2 * len].split_at_mut(len);
            left.pack(offset, operand);
            right.as_buffer().pack(offset, result);
            reducer.fold(operand, result);
            right.unpack(offset, result);
        }
        Ok(())
    }
}

impl From<Op> for Operator {
    #[inline]
    fn from(op: Op) -> Self {
        Self(Kind::Predefined(op))
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Predefined(op) => op.fmt(f),
            Kind::User(_) => f.write_str("a user-defined operator"),
        }
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
