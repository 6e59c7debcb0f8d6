//! What a completed operation reports.

use std::fmt;

use rmpi_core::message;

use crate::datatype::{Datatype, Equivalence, layout_of};
use crate::ffi::MPI_Status;
use crate::topology::Rank;
use crate::{Count, Tag};

/// `MPI_UNDEFINED`, as both MPICH and Open MPI define it.
const UNDEFINED: Count = -32766;

/// The source, tag and length of a message that has been received or probed.
///
/// Any other operation reports [`ANY_SOURCE`](super::ANY_SOURCE), [`ANY_TAG`](super::ANY_TAG) and no bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[doc(alias = "MPI_Status")]
pub struct Status(pub(crate) message::Status);

impl Status {
    /// The status with these contents.
    #[inline]
    pub fn from_raw(status: MPI_Status) -> Self {
        Self(status)
    }

    /// The sender's rank.
    #[inline]
    #[doc(alias = "MPI_Status_get_source")]
    pub fn source_rank(&self) -> Rank {
        self.0.source.0
    }

    /// The message's tag.
    #[inline]
    #[doc(alias = "MPI_Status_get_tag")]
    pub fn tag(&self) -> Tag {
        self.0.tag.0
    }

    /// How many elements of the type `d` the message has.
    ///
    /// It is negative if the message ends inside an element, or has more than `Count::MAX`.
    #[doc(alias = "MPI_Get_count")]
    pub fn count<D: Datatype>(&self, d: D) -> Count {
        layout_of(&d).count_in(self.0.len).and_then(|count| count.try_into().ok()).unwrap_or(UNDEFINED)
    }

    /// How many values of `T` the message has, or `None` if it ends inside one.
    #[inline]
    pub fn count_of<T: Equivalence>(&self) -> Option<usize> {
        T::equivalent_layout().count_in(self.0.len)
    }

    /// How many primitives the message has when read as elements of `d`, or `None` if it ends inside one.
    #[doc(alias = "MPI_Get_elements")]
    pub fn primitive_count<D: Datatype>(&self, d: D) -> Option<usize> {
        layout_of(&d).primitives_in(self.0.len)
    }

    /// The message's length in bytes, without padding.
    #[inline]
    pub fn byte_count(&self) -> usize {
        self.0.len
    }

    /// Whether the operation was cancelled, and so moved nothing.
    #[inline]
    #[doc(alias = "MPI_Test_cancelled")]
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Status {{ source_rank: {}, tag: {} }}", self.0.source, self.0.tag)
    }
}
