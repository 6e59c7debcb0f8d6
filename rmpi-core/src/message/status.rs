//! What a completed operation reports.

use super::envelope::Envelope;
use crate::ids::{Rank, Tag};

/// The source, tag and length of a message. Other operations report [`Status::EMPTY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "MPI_Status")]
pub struct Status {
    /// The sender's rank.
    pub source: Rank,
    /// The message's tag.
    pub tag: Tag,
    /// The message's length in packed bytes.
    pub len: usize,
    /// Whether the operation was cancelled, and so moved nothing.
    #[doc(alias = "MPI_Test_cancelled")]
    pub cancelled: bool,
}

impl Status {
    /// The status of an operation that receives no message.
    pub const EMPTY: Self = Self { source: Rank::ANY, tag: Tag::ANY, len: 0, cancelled: false };
    /// The status of a receive from [`Rank::NULL`].
    pub const NULL: Self = Self { source: Rank::NULL, ..Self::EMPTY };
    pub(super) const CANCELLED: Self = Self { cancelled: true, ..Self::EMPTY };

    #[inline(always)]
    pub(super) fn of(Envelope { source, tag, .. }: Envelope, len: usize) -> Self {
        Self { source, tag, len, cancelled: false }
    }
}
