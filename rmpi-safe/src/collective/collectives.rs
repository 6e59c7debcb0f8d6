//! The collectives that return a `Result`.
#![expect(unsafe_code)]

use std::panic::Location;

use rmpi_core::collective::{Neighborhood, Pattern};
use rmpi_core::comm::Comm;
use rmpi_core::message::on_behalf_of;
use rmpi_core::{ensure, ids};

use super::calls::{
    AllGather, AllReduce, AllToAll, Barrier, Broadcast, Call, ExclusiveScan, Gather, NeighborAllGather,
    NeighborAllToAll, Reduce, ReduceScatter, Scan, Scatter,
};
use super::holders::{InPlace, Owned};
use super::results::{Lent, Outgoing, Room, Slices, apart, at_root, blank, blanks, joined, spread, then};
use crate::datatype::{BufferMut, Equivalence};
use crate::error::{AtCaller, On, Result};
use crate::operation::Operation;
use crate::request::{OnDrop, OwnedRequest, PersistentRequest};
use crate::topology::{Communicator, Rank};

/// Makes the blocking and the nonblocking method of each value form, from the [`Call`] that its body gives.
macro_rules! value_forms {
    ($(
        $(#[$meta:meta])*
        fn $name:ident / $(#[$start_meta:meta])* $start:ident<$($parameter:ident: [$($bound:tt)+]),*>
            (&$this:ident $(, $argument:ident: $type:ty)*) -> $output:ty $call:block
    )*) => {$(
        $(#[$meta])*
        #[inline]
        #[track_caller]
        fn $name<$($parameter: $($bound)+),*>(&$this $(, $argument: $type)*) -> Result<$output> {
            located($this.as_core(), || perform($this.as_core(), $call))
        }

        #[doc = concat!("Starts [`", stringify!($name), "`](Self::", stringify!($name), ").")]
        $(#[$start_meta])*
        #[inline]
        #[track_caller]
        fn $start<$($parameter),*>(&$this $(, $argument: $type)*) -> Result<OwnedRequest<$output>>
        where
            $($parameter: $($bound)+,)*
            $($parameter: Send + 'static,)*
        {
            located($this.as_core(), || launch($this.as_core(), $call))
        }
    )*};
}
#[cfg(feature = "serde")]
pub(super) use value_forms;

/// The outcome of `body`, with an error or a wait located at the line of the user's call.
#[inline(always)]
#[track_caller]
pub(super) fn located<T>(comm: &Comm, body: impl FnOnce() -> Result<T>) -> Result<T> {
    on_behalf_of(Location::caller(), body).on(comm).at_caller()
}

#[inline]
#[track_caller]
pub(super) fn perform<C: Call>(comm: &Comm, mut call: C) -> Result<C::Output> {
    comm.team().run(call.describe(comm)?)?;
    call.conclude()
}

#[inline]
pub(super) fn launch<C: Call + Send + 'static>(comm: &Comm, call: C) -> Result<OwnedRequest<C::Output>> {
    // SAFETY: *enclosed*.
    let start = |call: &mut C| unsafe { comm.team().start(call.describe(comm)?) };
    let conclude = |call: C, outcome: Result<_>| outcome.and_then(|_| call.conclude());
    OwnedRequest::start(comm, call, OnDrop::Finish, start, conclude)
}

#[inline]
pub(super) fn is_root(comm: &Comm, root: Rank) -> bool {
    comm.team().is_root(ids::Rank(root))
}

/// One value from each of this rank's sources, with `None` for those that do not exist.
fn from_sources<T>(neighbors: &Neighborhood, values: Vec<T>) -> Result<Vec<Option<T>>> {
    let exists = neighbors.sources.iter().map(|&source| source != ids::Rank::NULL);
    Ok(exists.zip(values).map(|(exists, value)| exists.then_some(value)).collect())
}

/// Collectives on any communicator. All its ranks must make the same calls in the same order.
///
/// Most methods take values and return the result, and work out the counts. Each has a `start_` form, which takes
/// its place in that order at once and gives an [`OwnedRequest`]; if that is dropped, the engine finishes the
/// call. To receive into memory that you have, describe a [`Call`] and pass it to [`collective`](Self::collective).
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(3, |world| -> Result<()> {
/// let rank = world.rank();
/// let largest = world.start_all_reduce(rank, Op::Max)?;
/// assert_eq!(world.all_gather_vec(vec![rank; rank as usize])?, [1, 2, 2]);
/// assert_eq!(largest.wait()?, 2);
/// # Ok(()) }).unwrap();
/// ```
///
/// On an intercommunicator each group gets the other's data. The root gives [`ROOT`](super::ROOT) as the root,
/// the rest of its group [`PROC_NULL`](crate::point_to_point::PROC_NULL), and the other group the root's rank.
///
/// # Errors
/// | Class | Cause |
/// |---|---|
/// | `Root` | the root is out of range, or another rank names another |
/// | `Count`, `Type` | lengths or types differ, between two buffers or between ranks |
/// | `Buffer` | a part is outside its buffer, parts to be received overlap, or a buffer cannot be in place |
/// | `Op` | the operator does not fit the type, or another rank has another |
/// | `Comm`, `Topology` | the call is not defined on this communicator |
/// | `Other` | another rank is in another collective, or MPI has been finalized |
/// | `ProcAborted` | another rank has finalized, or has failed in a collective |
///
/// If this rank can tell by itself that an argument is wrong, the call has not taken place. After any other error the
/// communicator refuses all collectives.
pub trait Collectives: Communicator {
    /// Carries out a call.
    ///
    /// ```
    /// use rmpi_safe::collective::{AllReduce, InPlace};
    /// use rmpi_safe::prelude::*;
    ///
    /// # rmpi_safe::launch(2, |world| -> Result<()> {
    /// let mut sums = [1.0, 2.0, 3.0];
    /// world.collective(AllReduce { send: InPlace, receive: &mut sums[1..], op: Op::Sum })?;
    /// assert_eq!(sums, [1.0, 4.0, 6.0]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[inline]
    #[track_caller]
    fn collective<C: Call>(&self, call: C) -> Result<C::Output> {
        perform(self.as_core(), call).on(self.as_core()).at_caller()
    }

    /// Starts a call that owns its buffers.
    #[inline]
    #[track_caller]
    fn start_collective<C: Call + Send + 'static>(&self, call: C) -> Result<OwnedRequest<C::Output>> {
        launch(self.as_core(), call).on(self.as_core()).at_caller()
    }

    /// Sets up a call that can be started many times, and whose fields can be changed in between. Setting it up is
    /// collective. Ranks may start different persistent calls, and other collectives, in different orders.
    ///
    /// ```
    /// use rmpi_safe::collective::AllReduce;
    /// use rmpi_safe::prelude::*;
    ///
    /// # rmpi_safe::launch(2, |world| -> Result<()> {
    /// let mut sum = world.persistent_collective(AllReduce { send: [0], receive: [0], op: Op::Sum })?;
    /// for step in 0..3 {
    ///     sum.buffer_mut()?.send = [step];
    ///     sum.start()?;
    ///     sum.wait()?;
    ///     assert_eq!(sum.buffer()?.receive, [2 * step]);
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    fn persistent_collective<C>(&self, mut call: C) -> Result<PersistentRequest<C>>
    where
        C: Call<Output = C> + Send + 'static,
    {
        let comm = self.as_core().clone();
        let team =
            located(&comm, || comm.team().check(&call.describe(&comm)?).and_then(|()| comm.team().fork()))?;
        // SAFETY: *enclosed*.
        let start = move |call: &mut C| unsafe { team.start(call.describe(&comm)?) };
        Ok(PersistentRequest::new(self.as_core(), call, OnDrop::Finish, start))
    }

    value_forms! {
        /// Returns once every rank has called it.
        #[doc(alias = "MPI_Barrier")]
        fn try_barrier /
        #[doc(alias = "MPI_Ibarrier")]
        start_barrier<>(&self) -> () {
            then(Barrier, |_| Ok(()))
        }

        /// The root's `value`. The others give one of the same length, such as zeros.
        #[doc(alias = "MPI_Bcast")]
        fn broadcast /
        #[doc(alias = "MPI_Ibcast")]
        start_broadcast<V: [BufferMut]>(&self, root: Rank, value: V) -> V {
            then(Broadcast { root, buffer: Owned(value) }, |call| Ok(call.buffer.0))
        }

        /// The root's `values`, however many. The others give any vector, such as an empty one.
        #[doc(alias = "MPI_Bcast")]
        fn broadcast_vec /
        #[doc(alias = "MPI_Ibcast")]
        start_broadcast_vec<T: [Equivalence + Send + 'static]>
            (&self, root: Rank, values: Vec<T>) -> Vec<T>
        {
            spread(Pattern::Broadcast(ids::Rank(root)), values)
        }

        /// At the root, every rank's `value`.
        #[doc(alias = "MPI_Gather")]
        fn gather /
        #[doc(alias = "MPI_Igather")]
        start_gather<T: [Equivalence]>(&self, root: Rank, value: T) -> Option<Vec<T>> {
            let is_root = is_root(self.as_core(), root);
            let receive = blanks(if is_root { self.as_core().targets().size() } else { 0 })?;
            at_root(is_root, then(Gather { root, send: [value], receive }, |call| Ok(call.receive)))
        }

        /// At the root, every rank's `values`, however many, one after the other.
        #[doc(alias = "MPI_Gatherv")]
        fn gather_vec /
        #[doc(alias = "MPI_Igatherv")]
        start_gather_vec<T: [Equivalence + Send + 'static], A: [AsRef<[T]>]>
            (&self, root: Rank, values: A) -> Option<Vec<T>>
        {
            at_root(is_root(self.as_core(), root), joined(Pattern::Gather(ids::Rank(root)), Outgoing::one(values)))
        }

        /// At the root, a vector of each rank's `values`, however many.
        #[doc(alias = "MPI_Gatherv")]
        fn gather_parts /
        #[doc(alias = "MPI_Igatherv")]
        start_gather_parts<T: [Equivalence + Send + 'static], A: [AsRef<[T]>]>
            (&self, root: Rank, values: A) -> Option<Vec<Vec<T>>>
        {
            at_root(is_root(self.as_core(), root), apart(Pattern::Gather(ids::Rank(root)), Outgoing::one(values)))
        }

        /// This rank's value, of the root's one for each rank. The others' `values` are not looked at.
        ///
        /// An intercommunicator refuses it, since the root's group would get no value.
        #[doc(alias = "MPI_Scatter")]
        fn scatter /
        #[doc(alias = "MPI_Iscatter")]
        start_scatter<T: [Equivalence], A: [AsRef<[T]>]>(&self, root: Rank, values: A) -> T {
            let is_inter = self.as_core().is_inter();
            ensure!(!is_inter, Comm, "`scatter` needs a communicator of one group: use `scatter_parts`");
            let (given, ranks) = (values.as_ref().len(), self.as_core().size());
            ensure!(
                given == ranks || !is_root(self.as_core(), root),
                Count,
                "`scatter` takes one value for each of {ranks} ranks, not {given}: `scatter_parts` takes several"
            );
            then(Scatter { root, send: Lent::new(values), receive: Owned(blank::<T>()) }, |call| Ok(call.receive.0))
        }

        /// This rank's part, of any length, of the root's one for each rank. The others' `parts` are not looked at.
        #[doc(alias = "MPI_Scatterv")]
        fn scatter_parts /
        #[doc(alias = "MPI_Iscatterv")]
        start_scatter_parts<T: [Equivalence + Send + 'static], S: [Slices<T>]>
            (&self, root: Rank, parts: S) -> Vec<T>
        {
            joined(Pattern::Scatter(ids::Rank(root)), Outgoing::each(parts))
        }

        /// Every rank's `value`.
        #[doc(alias = "MPI_Allgather")]
        fn all_gather /
        #[doc(alias = "MPI_Iallgather")]
        start_all_gather<T: [Equivalence]>(&self, value: T) -> Vec<T> {
            let receive = blanks(self.as_core().targets().size())?;
            then(AllGather { send: [value], receive }, |call| Ok(call.receive))
        }

        /// Every rank's `values`, however many, one after the other.
        #[doc(alias = "MPI_Allgatherv")]
        fn all_gather_vec /
        #[doc(alias = "MPI_Iallgatherv")]
        start_all_gather_vec<T: [Equivalence + Send + 'static], A: [AsRef<[T]>]>
            (&self, values: A) -> Vec<T>
        {
            joined(Pattern::AllGather, Outgoing::one(values))
        }

        /// A vector of each rank's `values`, however many.
        #[doc(alias = "MPI_Allgatherv")]
        fn all_gather_parts /
        #[doc(alias = "MPI_Iallgatherv")]
        start_all_gather_parts<T: [Equivalence + Send + 'static], A: [AsRef<[T]>]>
            (&self, values: A) -> Vec<Vec<T>>
        {
            apart(Pattern::AllGather, Outgoing::one(values))
        }

        /// Divides `values` equally among the ranks, and gives the share that came from each, one after the other.
        #[doc(alias = "MPI_Alltoall")]
        fn all_to_all /
        #[doc(alias = "MPI_Ialltoall")]
        start_all_to_all<T: [Equivalence], A: [AsRef<[T]>]>(&self, values: A) -> Vec<T> {
            let receive = Room::new(values.as_ref().len())?;
            // SAFETY: every rank has sent its share.
            then(AllToAll { send: Lent::new(values), receive }, |call| Ok(unsafe { call.receive.filled() }))
        }

        /// Sends each rank its part, of any length, and gives the part that came from each.
        #[doc(alias = "MPI_Alltoallv")]
        fn all_to_all_parts /
        #[doc(alias = "MPI_Ialltoallv")]
        start_all_to_all_parts<T: [Equivalence + Send + 'static], S: [Slices<T>]>
            (&self, parts: S) -> Vec<Vec<T>>
        {
            apart(Pattern::AllToAll, Outgoing::each(parts))
        }

        /// At the root, what [`all_reduce`](Self::all_reduce) gives.
        #[doc(alias = "MPI_Reduce")]
        fn reduce /
        #[doc(alias = "MPI_Ireduce")]
        start_reduce<V: [BufferMut], O: [Operation]>(&self, root: Rank, value: V, op: O) -> Option<V> {
            let call = Reduce { root, send: InPlace, receive: Owned(value), op };
            at_root(is_root(self.as_core(), root), then(call, |call| Ok(call.receive.0)))
        }

        /// All ranks' `value` combined: a number or struct, or an array or vector element by element.
        ///
        /// Operands are combined in the order of the ranks, and bracketed in a way that depends only on how many
        /// there are on each node. So a floating-point result has the same bits on every rank and in every run.
        #[doc(alias = "MPI_Allreduce")]
        fn all_reduce /
        #[doc(alias = "MPI_Iallreduce")]
        start_all_reduce<V: [BufferMut], O: [Operation]>(&self, value: V, op: O) -> V {
            then(AllReduce { send: InPlace, receive: Owned(value), op }, |call| Ok(call.receive.0))
        }

        /// This rank's equal share of all ranks' `values` combined.
        #[doc(alias = "MPI_Reduce_scatter_block")]
        fn reduce_scatter /
        #[doc(alias = "MPI_Ireduce_scatter_block")]
        start_reduce_scatter<T: [Equivalence], A: [AsRef<[T]>], O: [Operation]>
            (&self, values: A, op: O) -> Vec<T>
        {
            let receive = blanks(values.as_ref().len() / self.as_core().size())?;
            then(ReduceScatter { send: Lent::new(values), receive, counts: None, op }, |call| Ok(call.receive))
        }

        /// The `value` of this rank and of all lower ones, combined.
        #[doc(alias = "MPI_Scan")]
        fn scan /
        #[doc(alias = "MPI_Iscan")]
        start_scan<V: [BufferMut], O: [Operation]>(&self, value: V, op: O) -> V {
            then(Scan { send: InPlace, receive: Owned(value), op }, |call| Ok(call.receive.0))
        }

        /// The `value` of all lower ranks, combined. Rank 0 has none below it.
        #[doc(alias = "MPI_Exscan")]
        fn exclusive_scan /
        #[doc(alias = "MPI_Iexscan")]
        start_exclusive_scan<V: [BufferMut], O: [Operation]>
            (&self, value: V, op: O) -> Option<V>
        {
            let (call, has_lower) = (ExclusiveScan { send: InPlace, receive: Owned(value), op }, self.rank() > 0);
            then(call, move |call| Ok(has_lower.then_some(call.receive.0)))
        }

        /// The `value` of each source in the communicator's topology, or `None` beyond the edge of a grid.
        ///
        /// A grid's neighbours are the lower and then the upper one in each dimension.
        #[doc(alias = "MPI_Neighbor_allgather")]
        fn neighbor_all_gather /
        #[doc(alias = "MPI_Ineighbor_allgather")]
        start_neighbor_all_gather<T: [Equivalence]>(&self, value: T) -> Vec<Option<T>> {
            let neighbors = self.as_core().neighborhood()?.clone();
            let receive = blanks(neighbors.sources.len())?;
            then(NeighborAllGather { send: [value], receive }, move |call| from_sources(&neighbors, call.receive))
        }

        /// A vector of each source's `values`, however many. It is empty beyond the edge of a grid.
        #[doc(alias = "MPI_Neighbor_allgatherv")]
        fn neighbor_all_gather_parts /
        #[doc(alias = "MPI_Ineighbor_allgatherv")]
        start_neighbor_all_gather_parts
            <T: [Equivalence + Send + 'static], A: [AsRef<[T]>]>(&self, values: A) -> Vec<Vec<T>>
        {
            apart(Pattern::NeighborAllGather(self.as_core().neighborhood()?.clone()), Outgoing::one(values))
        }

        /// Sends each destination one of `values`, and gives the value from each source, or `None` beyond the edge
        /// of a grid.
        #[doc(alias = "MPI_Neighbor_alltoall")]
        fn neighbor_all_to_all /
        #[doc(alias = "MPI_Ineighbor_alltoall")]
        start_neighbor_all_to_all<T: [Equivalence], A: [AsRef<[T]>]>
            (&self, values: A) -> Vec<Option<T>>
        {
            let neighbors = self.as_core().neighborhood()?.clone();
            let (given, needed) = (values.as_ref().len(), neighbors.destinations.len());
            ensure!(given == needed, Count, "there are {given} values for {needed} neighbours");
            let receive = blanks(neighbors.sources.len())?;
            let call = NeighborAllToAll { send: Lent::new(values), receive };
            then(call, move |call| from_sources(&neighbors, call.receive))
        }

        /// Sends each destination its part, of any length, and gives the part from each source. It is empty beyond
        /// the edge of a grid.
        #[doc(alias = "MPI_Neighbor_alltoallv")]
        fn neighbor_all_to_all_parts /
        #[doc(alias = "MPI_Ineighbor_alltoallv")]
        start_neighbor_all_to_all_parts
            <T: [Equivalence + Send + 'static], S: [Slices<T>]>(&self, parts: S) -> Vec<Vec<T>>
        {
            apart(Pattern::NeighborAllToAll(self.as_core().neighborhood()?.clone()), Outgoing::each(parts))
        }
    }
}

impl<C: Communicator + ?Sized> Collectives for C {}
