//! The guards of epochs. Each ends its epoch when it is closed or dropped, and a drop waits for no other rank's call.

use std::marker::PhantomData;
use std::slice;

use rmpi_core::ids;
use rmpi_core::rma::{self, Asserts, Begun, Epoch};
use smallvec::SmallVec;

use super::operand::Spot;
use super::operation::Operation;
use super::{Access, Fixed, Location, LockKind, Returned, Sink, Source, Window};
use crate::datatype::{Plain, bytes_of};
use crate::error::{AtCaller, On, Origin, Result, Source as _};
use crate::operation::Op;
use crate::request::OwnedRequest;
use crate::topology::{Group, Rank, SystemGroup, UserGroup};

/// The partners of a post or a start: a list of the window's ranks, or a group of its processes.
pub trait Ranks {
    #[doc(hidden)]
    fn within(&self, window: &rma::Window) -> Result<SmallVec<[ids::Rank; 8]>>;
}

macro_rules! ranks {
    (|$this:ident, $window:pat_param| $ranks:expr, $([$($generics:tt)*] $type:ty),+) => {$(
        impl<$($generics)*> Ranks for $type {
            #[inline(always)]
            fn within(&self, $window: &rma::Window) -> Result<SmallVec<[ids::Rank; 8]>> {
                let $this = self;
                $ranks
            }
        }
    )+};
}

ranks!(|list, _| Ok(list.iter().copied().map(ids::Rank).collect()), [] [Rank], [] Vec<Rank>, [const N: usize] [Rank; N]);
ranks!(|group, window| window.ranks_of(group.as_core()).map(SmallVec::from), [] UserGroup, [] SystemGroup);

/// A process has one kind of access epoch on a window at a time: a fence, a start, a lock_all, or locks on different
/// ranks. Opening another fails with `RmaSync`.
impl<T: Plain, K> Window<T, K> {
    /// Opens an epoch in which every rank may access every part. Collective.
    ///
    /// # Errors
    /// `RmaSync` if another rank makes another of the window's collective calls. All later calls then fail too.
    #[track_caller]
    #[doc(alias = "MPI_Win_fence")]
    pub fn fence(&mut self) -> Result<Fence<'_, T, K>> {
        Ok(Fence(
            Epoch::fence(&**self.as_core(), Asserts::NONE).wait().on(self.as_core()).at_caller()?,
            PhantomData,
        ))
    }

    /// Lets each of `origins` open one [`start`](Self::start) epoch on this rank. It waits for none of them.
    ///
    /// # Errors
    /// `Rank` or `Group` if one is outside the window or listed twice. `RmaSync` if this rank has posted already, or
    /// has locked itself.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Win_post")]
    pub fn post(&self, origins: &(impl Ranks + ?Sized)) -> Result<Exposure<'_>> {
        let (window, origins) =
            (&**self.as_core(), origins.within(self.as_core()).on(self.as_core()).at_caller()?);
        let posted =
            rma::Exposure::post(window, &origins[..], Asserts::NONE).wait().on(window).at_caller()?;
        Ok(Exposure(posted, window.origin()))
    }

    /// Waits until each of `targets` has [posted](Self::post) to this rank, and opens an epoch on them. So a rank
    /// that does both posts first.
    ///
    /// # Errors
    /// `Rank` or `Group` if one is outside the window or listed twice, and `ProcAborted` if one has finalized.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Win_start")]
    pub fn start(&self, targets: &(impl Ranks + ?Sized)) -> Result<Started<'_, T, K>> {
        let (window, targets) =
            (&**self.as_core(), targets.within(self.as_core()).on(self.as_core()).at_caller()?);
        Ok(Started(
            Epoch::start(window, &targets[..], Asserts::NONE).wait().on(self.as_core()).at_caller()?,
            PhantomData,
        ))
    }

    /// Waits for the lock on one rank's part, in which that rank takes no part. Neither kind of lock starves.
    ///
    /// Locks belong to processes: threads share one by sharing the guard.
    ///
    /// # Errors
    /// `Rank` if there is no such rank. `RmaSync` if this process has locked it already, or under its hint `no_locks`.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Win_lock")]
    pub fn lock(&self, rank: impl Into<Option<Rank>>, kind: LockKind) -> Result<Locked<'_, T, K>> {
        let rank = ids::Rank::or_null(rank);
        Ok(Locked(
            Epoch::lock(&**self.as_core(), rank, kind, Asserts::NONE)
                .wait()
                .on(self.as_core())
                .at_caller()?,
            PhantomData,
        ))
    }

    /// Opens an epoch with a shared lock on every rank. It is not collective: it waits for this rank's own lock now,
    /// and for each other at the first access.
    ///
    /// # Errors
    /// `RmaSync` under the hint `no_locks`.
    #[track_caller]
    #[doc(alias = "MPI_Win_lock_all")]
    pub fn lock_all(&self) -> Result<Locked<'_, T, K>> {
        Ok(Locked(
            Epoch::lock_all(&**self.as_core(), Asserts::NONE).wait().on(self.as_core()).at_caller()?,
            PhantomData,
        ))
    }
}

macro_rules! epochs {
    ($($(#[$doc:meta])* $name:ident, $(#[$close:meta])* close;)+) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        #[must_use = "dropping an epoch ends it"]
        pub struct $name<'w, T, K = Fixed>(Epoch<&'w rma::Window>, PhantomData<fn(T, K) -> T>);

        impl<T: Plain, K> Access<T, K> for $name<'_, T, K> {
            #[inline(always)]
            fn as_core(&self) -> &Epoch<&rma::Window> {
                &self.0
            }
        }

        impl<T, K> $name<'_, T, K> {
            $(#[$close])*
            #[inline(always)]
            #[track_caller]
            pub fn close(self) -> Result<()> {
                let origin = self.0.window().origin();
                self.0.close().wait().on(&origin).at_caller()
            }
        }
    )+};
}

epochs! {
    /// An epoch between two fences. If it is dropped, the window's next call waits for the other ranks to end theirs.
    Fence,
    /// Ends the epoch on all ranks. Collective. Their transfers are then complete. It fails like [`Window::fence`].
    close;

    /// An epoch on ranks that have posted to this one.
    Started,
    /// Ends the epoch. It does not wait for the targets.
    #[doc(alias = "MPI_Win_complete")]
    close;

    /// An epoch under the lock of one rank, or the shared locks of all. Dropping it does what closing does, and so waits
    /// until other nodes have taken its transfers.
    Locked,
    /// Completes the transfers at their targets, and gives up the locks.
    #[doc(alias("MPI_Win_unlock", "MPI_Win_unlock_all"))]
    close;
}

impl<T, K> Fence<'_, T, K> {
    /// Ends this epoch and opens the next, with one synchronisation. Collective. It fails like [`Window::fence`].
    #[inline(always)]
    #[track_caller]
    #[expect(clippy::should_implement_trait, reason = "an epoch is no iterator")]
    pub fn next(&mut self) -> Result<()> {
        self.0.next(Asserts::NONE).wait().on(self.0.window()).at_caller()
    }
}

/// What a request form gives: the buffers come back either way.
pub type Requested<B> = Result<OwnedRequest<B>, Returned<B>>;

/// The flushes fail with `Rank` or `RmaSync` for a rank that the epoch does not include.
///
/// The request forms take their buffers and give them back, through the request or in the error. Between ranks of one
/// node a request is complete from the start. To another node it lets the waits for answers overlap.
impl<T: Plain, K> Locked<'_, T, K> {
    /// Completes this thread's transfers to `rank` there, before its later transfers and messages.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Win_flush")]
    pub fn flush(&self, rank: Rank) -> Result<()> {
        self.0.flush(ids::Rank(rank)).on(self.0.window()).at_caller()
    }

    /// [`flush`](Self::flush) for all ranks.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Win_flush_all")]
    pub fn flush_all(&self) -> Result<()> {
        self.0.flush_all().on(self.0.window()).at_caller()
    }

    /// Completes the transfers to `rank` at this end.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Win_flush_local")]
    pub fn flush_local(&self, rank: Rank) -> Result<()> {
        self.0.flush_local(ids::Rank(rank)).on(self.0.window()).at_caller()
    }

    /// [`flush_local`](Self::flush_local) for all ranks.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Win_flush_local_all")]
    pub fn flush_local_all(&self) -> Result<()> {
        self.0.flush_local_all().on(self.0.window()).at_caller()
    }

    /// Orders this thread's loads and stores through a [`view`](Access::view) before its later ones.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Win_sync")]
    pub fn sync(&self) -> Result<()> {
        self.0.sync().on(self.0.window()).at_caller()
    }

    /// Sleeps until `is_ready` holds for an element of this rank's own part, and gives its value. Only an accumulate
    /// or a compare-and-swap is sure to wake it. What their thread put before them has arrived too.
    ///
    /// # Errors
    /// Those of a [`fetch`](Access::fetch) from this rank.
    #[track_caller]
    pub fn wait_until(
        &self,
        at: impl Location<T, K> + Copy,
        mut is_ready: impl FnMut(T) -> bool,
    ) -> Result<T> {
        let own = self.0.window().rank().0;
        loop {
            let value = self.fetch(own, at)?;
            if is_ready(value) {
                return Ok(value);
            }
            self.0
                .await_change(at.spot(Some(own)).displacement(), bytes_of(slice::from_ref(&value)))
                .on(self.0.window())
                .at_caller()?;
        }
    }

    /// Starts a [`put`](Access::put). Its completion frees the buffer; only a flush tells that the data has arrived.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Rput")]
    pub fn rput<B: Source<T> + Send>(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        source: B,
    ) -> Requested<B> {
        self.request(at.spot(rank.into()), source, |source| Operation::Put(B::side(source)))
    }

    /// Starts a [`get`](Access::get).
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Rget")]
    pub fn rget<B: Sink<T> + Send>(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        sink: B,
    ) -> Requested<B> {
        self.request(at.spot(rank.into()), sink, |sink| Operation::Get(B::side_mut(sink)))
    }

    /// Starts an [`accumulate`](Access::accumulate).
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Raccumulate")]
    pub fn raccumulate<B: Source<T> + Send>(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        source: B,
        op: Op,
    ) -> Requested<B> {
        self.request(at.spot(rank.into()), source, move |source| {
            Operation::Accumulate(op, B::side(source), None)
        })
    }

    /// Starts a [`get_accumulate`](Access::get_accumulate). The request gives the source and the old values.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Rget_accumulate")]
    pub fn rget_accumulate<B: Source<T> + Send, O: Sink<T> + Send>(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        source: B,
        old: O,
        op: Op,
    ) -> Requested<(B, O)> {
        self.request(at.spot(rank.into()), (source, old), move |(source, old)| {
            Operation::Accumulate(op, B::side(source), Some(O::side_mut(old)))
        })
    }

    #[inline(always)]
    #[track_caller]
    fn request<B: Send>(
        &self,
        spot: Spot<'_>,
        mut buffers: B,
        operation: impl Fn(&mut B) -> Operation<'_, T> + Send + 'static,
    ) -> Requested<B> {
        let window = self.0.window();
        let (outcome, buffers) = if window.is_far(spot.rank()) {
            std::hint::cold_path();
            match self
                .0
                .start_transfer((spot.place, spot.shape), buffers, move |buffers| operation(buffers).action())
            {
                Begun::Over(outcome, buffers) => (outcome, buffers),
                Begun::Underway(rest) => return Ok(OwnedRequest::of(window, rest).expect("it has started")),
            }
        } else {
            (operation(&mut buffers).perform(&self.0, spot), buffers)
        };
        Returned::unless(outcome.on(window).at_caller(), buffers)
            .map(|buffers| OwnedRequest::ready(Ok(buffers)))
    }
}

/// The time in which chosen ranks may access this rank's part. If it is dropped, the window's next call other than a
/// start waits for them.
#[derive(Debug)]
#[must_use = "the origins' data has arrived only after a wait"]
pub struct Exposure<'w>(rma::Exposure<&'w rma::Window>, Origin);

impl Exposure<'_> {
    /// Waits until every origin has closed its epoch. Their data is then in place.
    ///
    /// # Errors
    /// `ProcAborted` if one has finalized instead.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Win_wait")]
    pub fn wait(self) -> Result<()> {
        self.0.wait().wait().on(&self.1).at_caller()
    }

    /// Whether every origin has closed its epoch. If so the exposure is over, as after a [`wait`](Self::wait).
    #[doc(alias = "MPI_Win_test")]
    pub fn test(&mut self) -> bool {
        self.0.test()
    }
}
