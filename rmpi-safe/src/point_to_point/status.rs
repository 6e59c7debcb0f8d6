//! What a completed operation reports.

use std::fmt;

use rmpi_core::{error, message};

use crate::datatype::{Datatype, Equivalence, layout_of};
use crate::error::{AtCaller, Result};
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

/// The setters are for [generalized requests](crate::request::OwnedRequest::generalized), and start from the default.
impl Status {
    /// Changes what [`source_rank`](Self::source_rank) says.
    #[doc(alias = "MPI_Status_set_source")]
    pub fn set_source_rank(&mut self, source: Rank) {
        self.0.source.0 = source;
    }

    /// Changes what [`tag`](Self::tag) says.
    #[doc(alias = "MPI_Status_set_tag")]
    pub fn set_tag(&mut self, tag: Tag) {
        self.0.tag.0 = tag;
    }

    /// Changes what [`is_cancelled`](Self::is_cancelled) says.
    #[doc(alias = "MPI_Status_set_cancelled")]
    pub fn set_cancelled(&mut self, cancelled: bool) {
        self.0.cancelled = cancelled;
    }

    /// Changes the length so that [`primitive_count`](Self::primitive_count) says `count` for `d`.
    ///
    /// # Errors
    /// `Count` if no message has that many: the type is empty, or they would take more than `usize::MAX` bytes.
    #[track_caller]
    #[doc(alias = "MPI_Status_set_elements")]
    pub fn set_primitive_count<D: Datatype>(&mut self, d: D, count: usize) -> Result<()> {
        let layout = layout_of(&d);
        let impossible = || error!(Count, "no message of {layout} has {count} primitives");
        self.0.len = layout.len_of_primitives(count).ok_or_else(impossible).at_caller()?;
        Ok(())
    }
}

/// The status of an operation that receives no message.
impl Default for Status {
    fn default() -> Self {
        Self(message::Status::EMPTY)
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Status {{ source_rank: {}, tag: {} }}", self.0.source, self.0.tag)
    }
}
