//! One struct for each of MPI's collectives, whose fields are its arguments.

use rmpi_core::collective::{Collective, Divided, Reduction};
use rmpi_core::comm::Comm;
use rmpi_core::ids;

use super::holders::{Input, Output};
use super::parts::{InputParts, OutputParts, needed};
use crate::datatype::{Elements, ElementsMut};
use crate::error::Result;
use crate::operation::{self, Operation};
use crate::topology::Rank;

/// A collective and its arguments, for [`Collectives`](super::Collectives) to run, start or make persistent.
///
/// Lengths must match exactly, between a call's buffers and between ranks.
pub trait Call {
    /// What it gives when it is complete. Each struct of this module gives itself, and so its buffers, back.
    type Output;

    #[doc(hidden)]
    fn describe(&mut self, comm: &Comm) -> Result<Collective<'_>>;

    #[doc(hidden)]
    fn conclude(self) -> Result<Self::Output>;
}

macro_rules! calls {
    ($(
        $(#[$meta:meta])*
        struct $name:ident<$($parameter:ident: $bound:ident),*> { $($(#[$about:meta])* $field:ident: $type:ty,)* }
        |$comm:pat_param| $description:expr;
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug)]
        pub struct $name<$($parameter),*> { $($(#[$about])* pub $field: $type,)* }

        impl<$($parameter: $bound),*> Call for $name<$($parameter),*> {
            type Output = Self;

            #[inline(always)]
            fn describe(&mut self, $comm: &Comm) -> Result<Collective<'_>> {
                let Self { $($field),* } = self;
                Ok($description)
            }

            #[inline]
            fn conclude(self) -> Result<Self> {
                Ok(self)
            }
        }
    )*};
}

/// What ranks other than the root give for its parts.
fn no_parts<B>(even: bool, empty: B) -> Divided<B> {
    if even { Divided::Even(empty) } else { Divided::Each(Vec::new()) }
}

#[inline(always)]
fn reduction<'a>(
    send: &'a impl Input,
    receive: &'a mut impl Output,
    op: &impl Operation,
) -> Result<Reduction<'a>> {
    let (send, receive) = (send.input(), receive.output());
    let receive = needed(receive.or_else(|| send.map(|_| ElementsMut::empty())), "receive")?;
    Reduction::new(send, receive, &operation::lower(op))
}

/// Ends on no rank before all have begun it.
#[derive(Clone, Copy, Debug)]
#[doc(alias("MPI_Barrier", "MPI_Ibarrier", "MPI_Barrier_init"))]
pub struct Barrier;

impl Call for Barrier {
    type Output = Self;

    #[inline]
    fn describe(&mut self, _: &Comm) -> Result<Collective<'_>> {
        Ok(Collective::Barrier)
    }

    #[inline]
    fn conclude(self) -> Result<Self> {
        Ok(self)
    }
}

calls! {
    /// Copies the root's buffer into everybody's.
    #[doc(alias("MPI_Bcast", "MPI_Ibcast", "MPI_Bcast_init"))]
    struct Broadcast<B: Output> {
        /// Who sends.
        root: Rank,
        /// The data at the root, and room for it elsewhere.
        buffer: B,
    }
    |_| Collective::Broadcast { root: ids::Rank(*root), buffer: needed(buffer.output(), "receive")? };

    /// Collects every rank's data at the root.
    #[doc(alias("MPI_Gather", "MPI_Gatherv", "MPI_Igather", "MPI_Igatherv"))]
    #[doc(alias("MPI_Gather_init", "MPI_Gatherv_init"))]
    struct Gather<S: Input, R: OutputParts> {
        /// Who receives.
        root: Rank,
        /// This rank's data. The root's may be in place, in its part of `receive`.
        send: S,
        /// A part for each rank. Only the root's is looked at.
        receive: R,
    }
    |comm| {
        let root = ids::Rank(*root);
        let receive = match comm.team().is_root(root) {
            true => receive.output_parts()?,
            false => no_parts(R::EVEN, ElementsMut::empty()),
        };
        Collective::Gather { root, send: send.input(), receive }
    };

    /// Gives every rank its part of the root's data.
    #[doc(alias("MPI_Scatter", "MPI_Scatterv", "MPI_Iscatter", "MPI_Iscatterv"))]
    #[doc(alias("MPI_Scatter_init", "MPI_Scatterv_init"))]
    struct Scatter<S: InputParts, R: Output> {
        /// Who sends.
        root: Rank,
        /// A part for each rank. Only the root's is looked at.
        send: S,
        /// Room for this rank's part. The root may leave its own in place.
        receive: R,
    }
    |comm| {
        let root = ids::Rank(*root);
        let send = match comm.team().is_root(root) {
            true => needed(send.input_parts()?, "send")?,
            false => no_parts(S::EVEN, Elements::empty()),
        };
        Collective::Scatter { root, send, receive: receive.output() }
    };

    /// Collects every rank's data at every rank.
    #[doc(alias("MPI_Allgather", "MPI_Allgatherv", "MPI_Iallgather", "MPI_Iallgatherv"))]
    #[doc(alias("MPI_Allgather_init", "MPI_Allgatherv_init"))]
    struct AllGather<S: Input, R: OutputParts> {
        /// This rank's data. It may be in place, in its part of `receive`.
        send: S,
        /// A part for each rank.
        receive: R,
    }
    |_| Collective::AllGather { send: send.input(), receive: receive.output_parts()? };

    /// Sends each rank a part of its own, and receives one from each.
    #[doc(alias("MPI_Alltoall", "MPI_Alltoallv", "MPI_Alltoallw"))]
    #[doc(alias("MPI_Ialltoall", "MPI_Ialltoallv", "MPI_Ialltoallw"))]
    #[doc(alias("MPI_Alltoall_init", "MPI_Alltoallv_init", "MPI_Alltoallw_init"))]
    struct AllToAll<S: InputParts, R: OutputParts> {
        /// A part for each rank. They may be in place, in `receive`, if that is so on all ranks.
        send: S,
        /// A part from each rank.
        receive: R,
    }
    |_| Collective::AllToAll { send: send.input_parts()?, receive: receive.output_parts()? };

    /// Combines all ranks' operands, element by element, at the root.
    #[doc(alias("MPI_Reduce", "MPI_Ireduce", "MPI_Reduce_init"))]
    struct Reduce<S: Input, R: Output, O: Operation> {
        /// Who gets the result.
        root: Rank,
        /// This rank's operand. It may be in place, in `receive`.
        send: S,
        /// Room for the result. Only the root's is written, so the others' may be empty or `None`.
        receive: R,
        /// How two operands combine.
        op: O,
    }
    |_| Collective::Reduce { root: ids::Rank(*root), reduction: reduction(send, receive, op)? };

    /// Combines all ranks' operands, element by element, at every rank.
    #[doc(alias("MPI_Allreduce", "MPI_Iallreduce", "MPI_Allreduce_init"))]
    struct AllReduce<S: Input, R: Output, O: Operation> {
        /// This rank's operand. It may be in place, in `receive`.
        send: S,
        /// Room for the result.
        receive: R,
        /// How two operands combine.
        op: O,
    }
    |_| Collective::AllReduce(reduction(send, receive, op)?);

    /// Combines all ranks' operands, and gives every rank its part of the result.
    #[doc(alias("MPI_Reduce_scatter", "MPI_Ireduce_scatter", "MPI_Reduce_scatter_init"))]
    #[doc(alias("MPI_Reduce_scatter_block", "MPI_Ireduce_scatter_block", "MPI_Reduce_scatter_block_init"))]
    struct ReduceScatter<S: Input, R: Output, O: Operation> {
        /// This rank's operand. It may be in place, in `receive`, whose start then gets the part.
        send: S,
        /// Room for this rank's part.
        receive: R,
        /// How many elements each rank gets, unless all get equally many.
        counts: Option<Vec<usize>>,
        /// How two operands combine.
        op: O,
    }
    |_| Collective::ReduceScatter { counts: counts.clone(), reduction: reduction(send, receive, op)? };

    /// Gives every rank the combined operands of itself and all lower ranks.
    #[doc(alias("MPI_Scan", "MPI_Iscan", "MPI_Scan_init"))]
    struct Scan<S: Input, R: Output, O: Operation> {
        /// This rank's operand. It may be in place, in `receive`.
        send: S,
        /// Room for the result.
        receive: R,
        /// How two operands combine.
        op: O,
    }
    |_| Collective::Scan(reduction(send, receive, op)?);

    /// Gives every rank the combined operands of all lower ranks.
    #[doc(alias("MPI_Exscan", "MPI_Iexscan", "MPI_Exscan_init"))]
    struct ExclusiveScan<S: Input, R: Output, O: Operation> {
        /// This rank's operand. It may be in place, in `receive`.
        send: S,
        /// Room for the result. Rank 0's is left alone.
        receive: R,
        /// How two operands combine.
        op: O,
    }
    |_| Collective::ExclusiveScan(reduction(send, receive, op)?);

    /// Sends all neighbours in the communicator's topology the same data, and receives a part from each.
    #[doc(alias("MPI_Neighbor_allgather", "MPI_Ineighbor_allgather", "MPI_Neighbor_allgather_init"))]
    #[doc(alias("MPI_Neighbor_allgatherv", "MPI_Ineighbor_allgatherv", "MPI_Neighbor_allgatherv_init"))]
    struct NeighborAllGather<S: Input, R: OutputParts> {
        /// This rank's data.
        send: S,
        /// A part from each source. One from beyond the edge of a grid is left alone.
        receive: R,
    }
    |comm| Collective::NeighborAllGather {
        neighbors: comm.neighborhood()?.clone(),
        send: needed(send.input(), "send")?,
        receive: receive.output_parts()?,
    };

    /// Sends each neighbour in the communicator's topology a part of its own, and receives one from each.
    #[doc(alias("MPI_Neighbor_alltoall", "MPI_Ineighbor_alltoall", "MPI_Neighbor_alltoall_init"))]
    #[doc(alias("MPI_Neighbor_alltoallv", "MPI_Ineighbor_alltoallv", "MPI_Neighbor_alltoallv_init"))]
    #[doc(alias("MPI_Neighbor_alltoallw", "MPI_Ineighbor_alltoallw", "MPI_Neighbor_alltoallw_init"))]
    struct NeighborAllToAll<S: InputParts, R: OutputParts> {
        /// A part for each destination.
        send: S,
        /// A part from each source. One from beyond the edge of a grid is left alone.
        receive: R,
    }
    |comm| Collective::NeighborAllToAll {
        neighbors: comm.neighborhood()?.clone(),
        send: needed(send.input_parts()?, "send")?,
        receive: receive.output_parts()?,
    };
}
