//! Ordered sets of processes.

use std::sync::Arc;

use rmpi_core::group::{self, RankRange};
use rmpi_core::{ids, runtime};

use super::handle::AsGroup;
use super::{GroupRelation, Rank};
use crate::error::{AtCaller, OrPanic, Result};

/// A predefined group.
#[derive(Clone, Copy, Debug)]
pub struct SystemGroup(&'static group::Group);

impl SystemGroup {
    /// The group without members.
    #[doc(alias = "MPI_GROUP_EMPTY")]
    pub fn empty() -> Self {
        static EMPTY: group::Group = group::Group::empty();
        Self(&EMPTY)
    }
}

/// A group that came from a communicator, a window or other groups.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(alias = "MPI_Group_free")]
pub struct UserGroup(Arc<group::Group>);

impl From<group::Group> for UserGroup {
    fn from(group: group::Group) -> Self {
        Self(Arc::new(group))
    }
}

impl AsGroup for SystemGroup {
    fn as_group(&self) -> &group::Group {
        self.0
    }
}

impl AsGroup for UserGroup {
    fn as_group(&self) -> &group::Group {
        &self.0
    }
}

impl Group for SystemGroup {}
impl Group for UserGroup {}

/// An ordered set of processes. Every call is local, and those without a `Result` panic on a rank that is out
/// of range or listed twice.
pub trait Group: AsGroup {
    /// The same group in `rmpi-core`'s terms.
    fn as_core(&self) -> &group::Group {
        self.as_group()
    }

    /// The number of members.
    #[doc(alias = "MPI_Group_size")]
    fn size(&self) -> Rank {
        self.as_core().size() as Rank
    }

    /// This process's rank, if it is a member.
    #[doc(alias = "MPI_Group_rank")]
    fn rank(&self) -> Option<Rank> {
        runtime::own_rank_in(self.as_core()).map(|rank| rank.0)
    }

    /// This group's members, then those of `other` that it lacks.
    #[doc(alias = "MPI_Group_union")]
    fn union<G: Group>(&self, other: &G) -> UserGroup
    where
        Self: Sized,
    {
        self.as_core().union(other.as_core()).into()
    }

    /// The members that are also in `other`, in this group's order.
    #[doc(alias = "MPI_Group_intersection")]
    fn intersection<G: Group>(&self, other: &G) -> UserGroup
    where
        Self: Sized,
    {
        self.as_core().intersection(other.as_core()).into()
    }

    /// The members that are not in `other`, in this group's order.
    #[doc(alias = "MPI_Group_difference")]
    fn difference<G: Group>(&self, other: &G) -> UserGroup
    where
        Self: Sized,
    {
        self.as_core().difference(other.as_core()).into()
    }

    /// The members with the given ranks, in the order given.
    #[track_caller]
    #[doc(alias = "MPI_Group_incl")]
    fn include(&self, ranks: &[Rank]) -> UserGroup {
        self.as_core().include(ranks.iter().copied().map(ids::Rank)).or_panic().into()
    }

    /// The members without the given ranks, in this group's order.
    #[track_caller]
    #[doc(alias = "MPI_Group_excl")]
    fn exclude(&self, ranks: &[Rank]) -> UserGroup {
        self.as_core().exclude(ranks.iter().copied().map(ids::Rank)).or_panic().into()
    }

    /// The members whose ranks the ranges list. Each is a first and a last rank and a stride, which is negative
    /// to count down.
    ///
    /// # Errors
    /// If a rank is out of range or listed twice, or a stride does not lead towards the last rank.
    #[track_caller]
    #[doc(alias = "MPI_Group_range_incl")]
    fn include_ranges(&self, ranges: &[(Rank, Rank, i32)]) -> Result<UserGroup> {
        self.as_core().include_ranges(&lower(ranges)).map(UserGroup::from).at_caller()
    }

    /// The members that [`include_ranges`](Self::include_ranges) would leave out. It has the same errors.
    #[track_caller]
    #[doc(alias = "MPI_Group_range_excl")]
    fn exclude_ranges(&self, ranges: &[(Rank, Rank, i32)]) -> Result<UserGroup> {
        self.as_core().exclude_ranges(&lower(ranges)).map(UserGroup::from).at_caller()
    }

    /// The rank in `other` of the process that has `rank` here, if it is a member there.
    #[track_caller]
    fn translate_rank<G: Group>(&self, rank: Rank, other: &G) -> Option<Rank>
    where
        Self: Sized,
    {
        self.as_core().translate(ids::Rank(rank), other.as_core()).or_panic().map(|rank| rank.0)
    }

    /// [`translate_rank`](Self::translate_rank) for each of `ranks`.
    #[track_caller]
    #[doc(alias = "MPI_Group_translate_ranks")]
    fn translate_ranks<G: Group>(&self, ranks: &[Rank], other: &G) -> Vec<Option<Rank>>
    where
        Self: Sized,
    {
        let translate =
            |&rank| Ok(self.as_core().translate(ids::Rank(rank), other.as_core())?.map(|rank| rank.0));
        ranks.iter().map(translate).collect::<Result<_>>().or_panic()
    }

    /// Compares members and their order.
    #[doc(alias = "MPI_Group_compare")]
    fn compare<G: Group>(&self, other: &G) -> GroupRelation
    where
        Self: Sized,
    {
        self.as_core().compare(other.as_core())
    }
}

fn lower(ranges: &[(Rank, Rank, i32)]) -> Vec<RankRange> {
    let range = |&(first, last, stride)| RankRange { first: ids::Rank(first), last: ids::Rank(last), stride };
    ranges.iter().map(range).collect()
}
