//! Groups: ordered sets of processes, and MPI's algebra on them.

use std::sync::{Arc, OnceLock};

use crate::ensure;
use crate::error::Result;
use crate::ids::{Peer, Rank};

/// An ordered set of processes. Cloning is cheap, and every call is local.
///
/// Groups are equal when they have the same members in the same order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(alias = "MPI_Group")]
pub struct Group {
    size: u32,
    members: Members,
}

/// Evenly spaced members are never listed, so that equal groups have equal representations.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Members {
    Spaced { first: u32, step: i32 },
    Listed(Arc<List>),
}

#[derive(Debug)]
struct List {
    peers: Box<[Peer]>,
    /// Indices into `peers` in the order of their values, made by the first search.
    sorted: OnceLock<Box<[u32]>>,
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.peers == other.peers
    }
}

impl Eq for List {}

impl List {
    fn position(&self, peer: Peer) -> Option<usize> {
        let sorted = self.sorted.get_or_init(|| {
            let mut indices: Box<[u32]> = (0..self.peers.len() as u32).collect();
            indices.sort_unstable_by_key(|&index| self.peers[index as usize]);
            indices
        });
        let found = sorted.binary_search_by_key(&peer, |&index| self.peers[index as usize]).ok()?;
        Some(sorted[found] as usize)
    }
}

/// How two groups compare, from most alike to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupRelation {
    /// The same members in the same order.
    Identical,
    /// The same members in another order.
    Similar,
    /// Different members.
    Unequal,
}

/// From `MPI_IDENT`, `MPI_SIMILAR` and `MPI_UNEQUAL`, which MPICH and Open MPI number 0, 2 and 3. It panics for
/// another value.
impl From<i32> for GroupRelation {
    #[track_caller]
    fn from(value: i32) -> Self {
        match value {
            0 => Self::Identical,
            2 => Self::Similar,
            3 => Self::Unequal,
            _ => panic!("{value} stands for no relation between groups"),
        }
    }
}

/// The ranks `first`, `first + stride` and so on, as far as `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankRange {
    /// The first rank.
    pub first: Rank,
    /// The bound, which is included if the stride meets it.
    pub last: Rank,
    /// The distance between ranks: negative to count down, and never zero.
    pub stride: i32,
}

impl Group {
    /// The group without members.
    #[doc(alias = "MPI_GROUP_EMPTY")]
    pub const fn empty() -> Self {
        Self::world(0)
    }

    /// All processes of a job of `size` ranks.
    pub(crate) const fn world(size: usize) -> Self {
        Self { size: size as u32, members: Members::Spaced { first: 0, step: 1 } }
    }

    /// The group of `peers`, which are distinct, in their order.
    pub(crate) fn from_peers(peers: impl IntoIterator<Item = Peer>) -> Self {
        let mut peers = peers.into_iter().fuse();
        let Some(Peer(first)) = peers.next() else { return Self::empty() };
        let mut next = peers.next();
        let step = next.map_or(1, |second| second.0.wrapping_sub(first) as i32);
        let mut spaced = Self { size: 1, members: Members::Spaced { first, step } };
        while let Some(peer) = next {
            if peer != nth_spaced(first, step, spaced.size()) {
                let peers: Box<[Peer]> = spaced.peers().chain([peer]).chain(peers).collect();
                let size = peers.len() as u32;
                return Self {
                    size,
                    members: Members::Listed(Arc::new(List { peers, sorted: OnceLock::new() })),
                };
            }
            spaced.size += 1;
            next = peers.next();
        }
        spaced
    }

    /// The number of members.
    #[inline]
    #[doc(alias = "MPI_Group_size")]
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The member at `index`, which is less than the size.
    #[inline]
    pub(crate) fn peer(&self, index: usize) -> Peer {
        debug_assert!(index < self.size());
        match &self.members {
            Members::Spaced { first, step } => nth_spaced(*first, *step, index),
            Members::Listed(list) => list.peers[index],
        }
    }

    /// The members in the order of their ranks.
    pub(crate) fn peers(&self) -> impl ExactSizeIterator<Item = Peer> + Clone {
        (0..self.size()).map(|index| self.peer(index))
    }

    /// The rank of `peer`, if it is a member.
    #[inline]
    pub(crate) fn rank_of(&self, peer: Peer) -> Option<Rank> {
        match &self.members {
            Members::Spaced { first, step } => {
                let distance = peer.0.wrapping_sub(*first) as i32;
                let index = if *step == 1 { distance } else { distance / step };
                (index * step == distance && (index as u32) < self.size).then_some(Rank(index))
            }
            Members::Listed(list) => list.position(peer).map(Rank::at),
        }
    }

    fn contains(&self, peer: Peer) -> bool {
        self.rank_of(peer).is_some()
    }

    /// Whether every member is also in `other`.
    fn is_subset_of(&self, other: &Self) -> bool {
        self.peers().all(|peer| other.contains(peer))
    }

    /// Compares members and their order.
    #[doc(alias = "MPI_Group_compare")]
    pub fn compare(&self, other: &Self) -> GroupRelation {
        if self == other {
            GroupRelation::Identical
        } else if self.size == other.size && self.is_subset_of(other) {
            GroupRelation::Similar
        } else {
            GroupRelation::Unequal
        }
    }

    /// The rank in `other` of the process that has `rank` here. [`Rank::NULL`] translates to itself.
    ///
    /// # Errors
    /// If this group has no such rank.
    #[doc(alias = "MPI_Group_translate_ranks")]
    pub fn translate(&self, rank: Rank, other: &Self) -> Result<Option<Rank>> {
        if rank == Rank::NULL {
            return Ok(Some(rank));
        }
        Ok(other.rank_of(self.peer(self.index_of(rank)?)))
    }

    /// This group's members, then those of `other` that it lacks.
    #[doc(alias = "MPI_Group_union")]
    pub fn union(&self, other: &Self) -> Self {
        Self::from_peers(self.peers().chain(other.peers().filter(|&peer| !self.contains(peer))))
    }

    /// The members that are also in `other`, in this group's order.
    #[doc(alias = "MPI_Group_intersection")]
    pub fn intersection(&self, other: &Self) -> Self {
        Self::from_peers(self.peers().filter(|&peer| other.contains(peer)))
    }

    /// The members that are not in `other`, in this group's order.
    #[doc(alias = "MPI_Group_difference")]
    pub fn difference(&self, other: &Self) -> Self {
        Self::from_peers(self.peers().filter(|&peer| !other.contains(peer)))
    }

    /// The members with the given ranks, in the order given.
    ///
    /// # Errors
    /// If a rank is out of range or repeated.
    #[doc(alias = "MPI_Group_incl")]
    pub fn include(&self, ranks: impl IntoIterator<Item = Rank>) -> Result<Self> {
        let mut seen = vec![false; self.size()];
        let mut peers = Vec::new();
        for rank in ranks {
            let index = self.index_of(rank)?;
            ensure!(!std::mem::replace(&mut seen[index], true), Rank, "rank {rank} is listed twice");
            peers.push(self.peer(index));
        }
        Ok(Self::from_peers(peers))
    }

    /// The members without the given ranks, in this group's order.
    ///
    /// # Errors
    /// If a rank is out of range or repeated.
    #[doc(alias = "MPI_Group_excl")]
    pub fn exclude(&self, ranks: impl IntoIterator<Item = Rank>) -> Result<Self> {
        Ok(self.difference(&self.include(ranks)?))
    }

    /// [`include`](Self::include) with the ranks of each range in turn.
    ///
    /// # Errors
    /// Also if a stride is zero or leads away from its range's last rank.
    #[doc(alias = "MPI_Group_range_incl")]
    pub fn include_ranges(&self, ranges: &[RankRange]) -> Result<Self> {
        for &RankRange { first, last, stride } in ranges {
            let leads_there = stride != 0 && (first == last || (first < last) == (stride > 0));
            ensure!(leads_there, Arg, "a stride of {stride} does not lead from rank {first} to rank {last}");
        }
        self.include(ranges.iter().flat_map(|range| {
            let (first, stride) = (i64::from(range.first.0), i64::from(range.stride));
            let steps = (i64::from(range.last.0) - first) / stride;
            (0..=steps).map(move |step| Rank((first + step * stride) as i32))
        }))
    }

    /// [`exclude`](Self::exclude) with the ranks of all ranges.
    ///
    /// # Errors
    /// As for [`include_ranges`](Self::include_ranges).
    #[doc(alias = "MPI_Group_range_excl")]
    pub fn exclude_ranges(&self, ranges: &[RankRange]) -> Result<Self> {
        Ok(self.difference(&self.include_ranges(ranges)?))
    }

    fn index_of(&self, rank: Rank) -> Result<usize> {
        let size = self.size();
        ensure!(rank.index() < size, Rank, "rank {rank} is outside a group of {size}");
        Ok(rank.index())
    }
}

#[inline]
fn nth_spaced(first: u32, step: i32, index: usize) -> Peer {
    Peer(first.wrapping_add((step as u32).wrapping_mul(index as u32)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::subsequence;

    use super::*;
    use crate::error::ErrorClass;

    /// Few enough peers that evenly spaced and equal groups are common.
    fn peers() -> impl Strategy<Value = Vec<Peer>> {
        subsequence((0..7).map(Peer).collect::<Vec<_>>(), 0..=7).prop_shuffle()
    }

    fn ranges(size: usize, ranges: &[(i32, i32, i32)]) -> Result<Vec<u32>> {
        let range = |&(first, last, stride)| RankRange { first: Rank(first), last: Rank(last), stride };
        let group = Group::world(size).include_ranges(&ranges.iter().map(range).collect::<Vec<_>>())?;
        Ok(group.peers().map(|peer| peer.0).collect())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn behaves_like_a_list(a in peers(), b in peers()) {
            let (x, y) = (Group::from_peers(a.clone()), Group::from_peers(b.clone()));
            prop_assert!(x.peers().eq(a.iter().copied()));
            for peer in (0..9).map(Peer) {
                prop_assert_eq!(x.rank_of(peer), a.iter().position(|&p| p == peer).map(Rank::at));
            }
            let (common, only_a): (Vec<Peer>, Vec<Peer>) = a.iter().partition(|p| b.contains(p));
            let only_b = b.iter().filter(|p| !a.contains(p));
            prop_assert!(x.union(&y).peers().eq(a.iter().chain(only_b).copied()));
            prop_assert!(x.intersection(&y).peers().eq(common.iter().copied()));
            prop_assert!(x.difference(&y).peers().eq(only_a));
            let relation = match (a == b, a.len() == b.len() && common.len() == a.len()) {
                (true, _) => GroupRelation::Identical,
                (false, true) => GroupRelation::Similar,
                (false, false) => GroupRelation::Unequal,
            };
            prop_assert_eq!(x.compare(&y), relation);
            prop_assert_eq!(Group::world(7).include(a.iter().map(|p| Rank::at(p.index()))), Ok(x));
        }
    }

    #[test]
    fn ranges_run_either_way_and_may_stop_short() {
        assert_eq!(ranges(10, &[(0, 5, 2), (9, 6, -2), (3, 3, -7)]), Ok(vec![0, 2, 4, 9, 7, 3]));
        assert_eq!(ranges(10, &[(1, i32::MAX - 1, i32::MAX)]), Ok(vec![1]));
    }

    #[test]
    fn bad_ranks_are_refused() {
        let class = |list| ranges(4, list).unwrap_err().class();
        assert_eq!(class(&[(0, 3, 0)]), ErrorClass::Arg);
        assert_eq!(class(&[(3, 0, 1)]), ErrorClass::Arg);
        assert_eq!(class(&[(0, i32::MAX, 1)]), ErrorClass::Rank);
        assert_eq!(class(&[(-1, 1, 1)]), ErrorClass::Rank);
        assert_eq!(ranges(4, &[(0, 2, 1), (2, 3, 1)]).unwrap_err().to_string(), "rank 2 is listed twice");
    }
}
