//! The description of one collective call, and the checks that need no other rank.

use std::sync::Arc;

use super::counted::Counted;
use super::heading::{Heading, Kind};
use super::parts::{Parts, PartsMut};
use super::reduction::Reduction;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::Rank;
use crate::{ensure, error};

/// On an intercommunicator, what the root gives as the root. The rest of its group gives [`Rank::NULL`].
#[doc(alias = "MPI_ROOT")]
pub const ROOT: Rank = Rank(i32::MIN + 3);

/// The ranks that a process receives from and sends to in a neighbourhood collective.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Neighborhood {
    /// Whom each part of the receive buffer comes from. The part of [`Rank::NULL`] is left alone.
    pub sources: Vec<Rank>,
    /// Whom each part of the send buffer goes to.
    pub destinations: Vec<Rank>,
    /// Whether both lists are pairs of a lower and an upper neighbour, so that what goes down comes from above.
    pub cartesian: bool,
}

/// One rank's side of a collective call.
///
/// A buffer that is `None` is MPI's `MPI_IN_PLACE`. Ranks other than the root leave empty what only the root
/// needs, but agree with it on whether parts are `Even` or `Each`. Lengths must match exactly.
#[derive(Debug)]
pub enum Collective<'a> {
    /// Ends on no rank before all have begun it.
    #[doc(alias = "MPI_Barrier")]
    Barrier,
    /// Copies the root's buffer into everybody's.
    #[doc(alias = "MPI_Bcast")]
    Broadcast {
        /// Who sends.
        root: Rank,
        /// The data at the root, and room for it elsewhere.
        buffer: BufferMut<'a>,
    },
    /// Collects every rank's data at the root.
    #[doc(alias("MPI_Gather", "MPI_Gatherv"))]
    Gather {
        /// Who receives.
        root: Rank,
        /// This rank's data. The root's may be in its part of `receive` already.
        send: Option<Buffer<'a>>,
        /// A part for each rank.
        receive: PartsMut<'a>,
    },
    /// Gives every rank its part of the root's data.
    #[doc(alias("MPI_Scatter", "MPI_Scatterv"))]
    Scatter {
        /// Who sends.
        root: Rank,
        /// A part for each rank.
        send: Parts<'a>,
        /// Room for this rank's part. The root may do without.
        receive: Option<BufferMut<'a>>,
    },
    /// Collects every rank's data at every rank.
    #[doc(alias("MPI_Allgather", "MPI_Allgatherv"))]
    AllGather {
        /// This rank's data, unless it is in its part of `receive` already.
        send: Option<Buffer<'a>>,
        /// A part for each rank.
        receive: PartsMut<'a>,
    },
    /// Sends each rank a part of its own, and receives one from each.
    #[doc(alias("MPI_Alltoall", "MPI_Alltoallv", "MPI_Alltoallw"))]
    AllToAll {
        /// A part for each rank, unless on all ranks they are in `receive`.
        send: Option<Parts<'a>>,
        /// A part from each rank.
        receive: PartsMut<'a>,
    },
    /// Combines all operands, element by element, at the root.
    #[doc(alias = "MPI_Reduce")]
    Reduce {
        /// Who gets the result.
        root: Rank,
        /// The operand and the operator.
        reduction: Reduction<'a>,
    },
    /// Combines all operands at every rank.
    #[doc(alias = "MPI_Allreduce")]
    AllReduce(Reduction<'a>),
    /// Combines all operands and gives every rank its part of the result, at the start of its buffer.
    #[doc(alias("MPI_Reduce_scatter", "MPI_Reduce_scatter_block"))]
    ReduceScatter {
        /// How many elements each rank of this group gets, unless all get equally many.
        counts: Option<Vec<usize>>,
        /// The operand and the operator.
        reduction: Reduction<'a>,
    },
    /// Gives every rank the combined operands of itself and all lower ranks.
    #[doc(alias = "MPI_Scan")]
    Scan(Reduction<'a>),
    /// Gives every rank the combined operands of all lower ranks. Rank 0's buffer is left alone.
    #[doc(alias = "MPI_Exscan")]
    ExclusiveScan(Reduction<'a>),
    /// Sends all neighbours the same data, and receives a part from each.
    #[doc(alias("MPI_Neighbor_allgather", "MPI_Neighbor_allgatherv"))]
    NeighborAllGather {
        /// This rank's neighbours.
        neighbors: Arc<Neighborhood>,
        /// This rank's data.
        send: Buffer<'a>,
        /// A part from each source.
        receive: PartsMut<'a>,
    },
    /// Sends each neighbour a part of its own, and receives one from each.
    #[doc(alias("MPI_Neighbor_alltoall", "MPI_Neighbor_alltoallv", "MPI_Neighbor_alltoallw"))]
    NeighborAllToAll {
        /// This rank's neighbours.
        neighbors: Arc<Neighborhood>,
        /// A part for each destination.
        send: Parts<'a>,
        /// A part from each source.
        receive: PartsMut<'a>,
    },
    /// One of those that only move data, where the receivers do not know how much comes.
    Counted(Counted<'a>),
}

/// Where this rank stands in a collective.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub(super) rank: usize,
    pub(super) size: usize,
    /// The size of the other group, in a collective between two.
    pub(super) remote: Option<usize>,
}

impl Seat {
    /// How many ranks data can come from and go to.
    #[inline]
    pub(super) fn targets(self) -> usize {
        self.remote.unwrap_or(self.size)
    }

    #[inline]
    pub(super) fn is_root(self, root: Rank) -> bool {
        if self.remote.is_some() { root == ROOT } else { root.index() == self.rank }
    }

    #[inline(always)]
    pub(super) fn rooted(self, heading: Heading, root: Rank) -> Result<Heading> {
        let (size, own) = (self.targets(), Rank::at(self.rank));
        if root.index() < size {
            return Ok(heading.rooted(root));
        }
        let special = self.remote.is_some() && (root == ROOT || root == Rank::NULL);
        ensure!(special, Root, "root {root} is outside the communicator's {size} ranks");
        Ok(heading.rooted(own))
    }

    /// Checks this rank's own part, which it sends itself unless that is in place or there are two groups.
    #[inline(always)]
    fn check_own<'a>(
        self,
        heading: Heading,
        own: impl FnOnce() -> Option<(Buffer<'a>, Buffer<'a>)>,
        in_place: bool,
    ) -> Result<()> {
        if self.remote.is_some() {
            ensure!(!in_place, Buffer, "{heading} on an intercommunicator cannot be in place");
        } else if let Some((send, receive)) = own() {
            check_fit(heading, send, receive)?;
        }
        Ok(())
    }

    fn check_counts(self, counts: Option<&[usize]>, total: usize) -> Result<usize> {
        let size = self.size;
        let Some(counts) = counts else {
            ensure!(total.is_multiple_of(size), Count, "{total} elements do not divide among {size} ranks");
            return Ok(total / size);
        };
        let (given, sum) = (counts.len(), counts.iter().map(|&count| count as u128).sum::<u128>());
        ensure!(given == size, Count, "a reduce-scatter among {size} ranks has {given} counts");
        ensure!(
            sum == total as u128,
            Count,
            "a reduce-scatter of {total} elements has counts that sum to {sum}"
        );
        Ok(counts[self.rank])
    }
}

/// Checks that the result has room, on a rank that gets `count` elements of it.
#[inline(always)]
fn check_result(heading: Heading, reduction: &Reduction<'_>, count: usize) -> Result<()> {
    let Some(send) = reduction.send else { return Ok(()) };
    check_fit(heading, send.slice(0, count), reduction.receive.as_buffer())
}

#[inline(always)]
fn check_fit(heading: Heading, send: Buffer<'_>, receive: Buffer<'_>) -> Result<()> {
    let (from, to, len, room) = (send.layout(), receive.layout(), send.len(), receive.len());
    ensure!(
        from.is(to) || to.accepts(send.signature(), len),
        Type,
        "{heading} of {from} cannot be received as {to}"
    );
    ensure!(
        len == room,
        Count,
        "{heading} has {len} bytes for a receive buffer, or its part, of {room} bytes"
    );
    Ok(())
}

impl Collective<'_> {
    /// Checks the arguments, and condenses those that the ranks must agree on.
    #[inline(always)]
    pub(super) fn check(&self, seat: Seat) -> Result<Heading> {
        let (rank, parts) = (seat.rank, seat.targets());
        match self {
            Self::Barrier => Ok(Heading::new(Kind::Barrier)),
            Self::Broadcast { root, buffer } => {
                seat.rooted(Heading::new(Kind::Broadcast).typed(buffer.as_buffer()), *root)
            }
            Self::Gather { root, send, receive } => {
                let heading = seat.rooted(Heading::new(Kind::Gather), *root)?;
                if seat.is_root(*root) {
                    receive.check(parts)?;
                    seat.check_own(heading, || Some(((*send)?, receive.get(rank, parts))), false)?;
                } else {
                    ensure!(
                        send.is_some() || *root == Rank::NULL,
                        Buffer,
                        "only the root can gather in place"
                    );
                }
                Ok(heading)
            }
            Self::Scatter { root, send, receive } => {
                let heading = seat.rooted(Heading::new(Kind::Scatter), *root)?;
                if seat.is_root(*root) {
                    send.check(parts)?;
                    let own = || Some((send.get(rank, parts), receive.as_ref()?.as_buffer()));
                    seat.check_own(heading, own, false)?;
                } else {
                    let receives = receive.is_some() || *root == Rank::NULL;
                    ensure!(receives, Buffer, "only the root can scatter in place");
                }
                Ok(heading)
            }
            Self::AllGather { send, receive } => {
                let heading = Heading::new(Kind::AllGather);
                receive.check(parts)?;
                seat.check_own(heading, || Some(((*send)?, receive.get(rank, parts))), send.is_none())?;
                Ok(heading)
            }
            Self::AllToAll { send, receive } => {
                let heading = Heading::new(Kind::AllToAll);
                receive.check(parts)?;
                send.as_ref().map_or(Ok(()), |send| send.check(parts))?;
                let own = || Some((send.as_ref()?.get(rank, parts), receive.get(rank, parts)));
                seat.check_own(heading, own, send.is_none())?;
                Ok(heading)
            }
            Self::Reduce { root, reduction } => {
                let heading = seat.rooted(reduction.heading(Kind::Reduce), *root)?;
                if root.index() == rank && seat.remote.is_none() {
                    check_result(heading, reduction, reduction.operand().count())?;
                }
                Ok(heading)
            }
            Self::AllReduce(reduction) => {
                let heading = reduction.heading(Kind::AllReduce);
                check_result(heading, reduction, reduction.operand().count()).map(|()| heading)
            }
            Self::ReduceScatter { counts, reduction } => {
                // Two groups have counts of their own, which the lengths of their parts check.
                let shared = counts.as_deref().filter(|_| seat.remote.is_none());
                let heading = reduction.heading(Kind::ReduceScatter).divided(shared.unwrap_or_default());
                let count = seat.check_counts(counts.as_deref(), reduction.operand().count())?;
                check_result(heading, reduction, count).map(|()| heading)
            }
            Self::Counted(counted) => counted.check(seat),
            Self::Scan(reduction) => check_scan(seat, Kind::Scan, reduction),
            Self::ExclusiveScan(reduction) => check_scan(seat, Kind::ExclusiveScan, reduction),
            Self::NeighborAllGather { neighbors, receive, .. } => {
                receive.check(neighbors.sources.len())?;
                neighbors.check(seat, Kind::NeighborAllGather)
            }
            Self::NeighborAllToAll { neighbors, send, receive } => {
                send.check(neighbors.destinations.len())?;
                receive.check(neighbors.sources.len())?;
                neighbors.check(seat, Kind::NeighborAllToAll)
            }
        }
    }
}

fn check_scan(seat: Seat, kind: Kind, reduction: &Reduction<'_>) -> Result<Heading> {
    let heading = reduction.heading(kind);
    ensure!(seat.remote.is_none(), Comm, "{heading} is not defined on an intercommunicator");
    let gets_nothing = kind == Kind::ExclusiveScan && seat.rank == 0;
    if !gets_nothing {
        check_result(heading, reduction, reduction.operand().count())?;
    }
    Ok(heading)
}

impl Neighborhood {
    /// The index of each part that is sent, and its target, in the order in which the targets receive them.
    pub(super) fn departures(&self) -> impl Iterator<Item = (usize, usize)> {
        // Both neighbours in a dimension may be one rank, whose first receive is for what we send upwards.
        let order = (0..self.destinations.len()).map(|index| index ^ usize::from(self.cartesian));
        order
            .filter(|&index| self.destinations[index] != Rank::NULL)
            .map(|index| (index, self.destinations[index].index()))
    }

    pub(super) fn check(&self, seat: Seat, kind: Kind) -> Result<Heading> {
        let (heading, size) = (Heading::new(kind), seat.size);
        ensure!(seat.remote.is_none(), Comm, "{heading} is not defined on an intercommunicator");
        let mut all = self.sources.iter().chain(&self.destinations);
        if let Some(rank) = all.find(|&&rank| rank.index() >= size && rank != Rank::NULL) {
            return Err(error!(Rank, "neighbour {rank} is outside the communicator's {size} ranks"));
        }
        let paired = !self.cartesian || self.destinations.len().is_multiple_of(2);
        ensure!(paired, Topology, "a Cartesian neighbourhood has two destinations in each dimension");
        Ok(heading)
    }
}
