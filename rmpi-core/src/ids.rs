//! The small numbers that name processes and messages, each a type of its own.

use std::fmt;

/// A process's place in a group, or one of two special values. Calls check it against their group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank(pub i32);

impl Rank {
    // Far from zero, so that a rank that has been computed wrongly is an error and not one of these.

    /// Receives from whoever sends.
    #[doc(alias = "MPI_ANY_SOURCE")]
    pub const ANY: Self = Self(i32::MIN + 1);
    /// A partner with whom every operation succeeds at once and moves nothing.
    #[doc(alias = "MPI_PROC_NULL")]
    pub const NULL: Self = Self(i32::MIN + 2);

    /// The rank at an index into a group.
    #[inline]
    pub fn at(index: usize) -> Self {
        debug_assert!(index <= i32::MAX as usize);
        Self(index as i32)
    }

    /// A partner that the program has given, for whom `None` is [`NULL`](Self::NULL).
    #[inline(always)]
    pub fn or_null(rank: impl Into<Option<i32>>) -> Self {
        rank.into().map_or(Self::NULL, Self)
    }

    /// This rank as an index. Negative ranks give indices that no group has.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ANY => f.write_str("ANY_SOURCE"),
            Self::NULL => f.write_str("PROC_NULL"),
            Self(rank) => rank.fmt(f),
        }
    }
}

/// A message's tag: any number that is not negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub i32);

impl Tag {
    /// Receives a message whatever its tag.
    #[doc(alias = "MPI_ANY_TAG")]
    pub const ANY: Self = Self(i32::MIN + 1);
    /// The largest tag.
    #[doc(alias = "MPI_TAG_UB")]
    pub const MAX: Self = Self(i32::MAX);
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ANY => f.write_str("ANY_TAG"),
            Self(tag) => tag.fmt(f),
        }
    }
}

/// A process of the job, numbered as in the world communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Peer(pub(crate) u32);

impl Peer {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A machine of the job. The number only tells nodes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Node(pub(crate) u32);

/// A rank's place in the roster of its node. Under rmpi's own launcher that is its rank in the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seat(pub(crate) u32);

impl Seat {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}
