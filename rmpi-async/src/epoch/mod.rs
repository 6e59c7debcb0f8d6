//! Epochs that tasks share, and the transfers in them.

mod locked;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use rmpi_core::error::Site;
use rmpi_core::ids;
use rmpi_core::rma::{self, Asserts, Cursor, Epoch, PIECE_BYTES, Role, SharedEpoch, Step, Transfer};
use rmpi_safe::prelude::{Op, Plain, Rank, Result};
use rmpi_safe::window::internal::{Operation, Side, Spot, compare_and_swap, lower_swap, zeroed};
use rmpi_safe::window::{Fixed, Integer, Location, Sink, Source};
use tokio::task::{coop, yield_now};

use crate::completion::{Completion, Outstanding};

/// Marks an epoch under locks, which has flushes and the request forms.
#[derive(Clone, Copy, Debug)]
pub enum Locked {}

/// Marks an epoch between two fences.
#[derive(Clone, Copy, Debug)]
pub enum Fence {}

/// Marks an epoch on ranks that have posted.
#[derive(Clone, Copy, Debug)]
pub enum Started {}

/// An access epoch for tasks. Clones are the same epoch. Any of them may close it; otherwise it ends when the last
/// is dropped and its transfers are over.
///
/// The transfers are those of [`Access`](rmpi_safe::window::Access), and fail in the same ways, or with `RmaSync`
/// once the epoch is closed. Those that return a [`Completion`] start at the call, and take effect at one target in
/// the order of their calls. Large ones go in pieces, between which other tasks run.
///
/// # Cancel safety
/// The engine finishes a transfer whose `Completion` is dropped, and a flush or a close waits for it. The forms that
/// borrow their buffers move data only while they are polled: a large one that is dropped, or overtaken by a close,
/// has moved some first part of its data.
pub struct AsyncEpoch<T, K = Fixed, M = Locked>(SharedEpoch, PhantomData<fn(T, K, M) -> T>);

type Core = Epoch<Arc<rma::Window>>;

impl<T, K, M> AsyncEpoch<T, K, M> {
    pub(crate) fn new(epoch: Core) -> Self {
        Self(epoch.into(), PhantomData)
    }

    /// The caller's call in this epoch.
    #[inline(always)]
    #[track_caller]
    fn site(&self) -> Site {
        Site::of(self.0.window())
    }

    /// Ends the epoch for all its clones, after the transfers that have started. That is collective for a fence
    /// epoch. If the future is dropped, the engine finishes it, and the window's next call waits for that.
    #[track_caller]
    #[doc(alias("MPI_Win_unlock", "MPI_Win_unlock_all", "MPI_Win_complete"))]
    pub fn close(self) -> Completion<()> {
        let site = self.site();
        self.0.close().map_or_else(|| Completion::ready(Ok(())), |pending| Completion::running(site, pending))
    }
}

impl<T: Plain, K, M> AsyncEpoch<T, K, M> {
    /// Carries out a transfer now, if it is small and need not wait.
    #[inline(always)]
    fn try_now(&self, spot: Spot<'_>, operation: Operation<'_, T>) -> Option<Result<()>> {
        operation.plain_len(spot).filter(|&len| len <= PIECE_BYTES)?;
        self.0.try_now(
            spot.rank(),
            #[inline(always)]
            |epoch| operation.perform(epoch, spot),
        )
    }

    /// Starts a transfer of buffers that it owns, and gives what `conclude` makes of them and the outcome.
    #[inline(always)]
    #[track_caller]
    fn start<B: Send + 'static, U, E>(
        &self,
        (rank, at): (Option<Rank>, impl Location<T, K> + Send + 'static),
        mut buffers: B,
        operation: impl Fn(&mut B) -> Operation<'_, T> + Send + 'static,
        conclude: impl FnOnce(Result<()>, B) -> Result<U, E> + Send + 'static,
    ) -> Completion<U, E> {
        if let Some(outcome) = self.try_now(at.spot(rank), operation(&mut buffers)) {
            return Completion::ready(conclude(self.site().raise(outcome), buffers));
        }
        self.enqueue(
            self.site(),
            (at.spot(rank).rank(), false),
            (at, buffers),
            move |(at, buffers), _| operation(buffers).lower(at.spot(rank)),
            |outcome, (_, buffers)| conclude(outcome, buffers),
        )
        .completion()
    }

    #[inline(never)]
    fn enqueue<S: Send + 'static, U, E>(
        &self,
        site: Site,
        target: (ids::Rank, bool),
        state: S,
        lower: impl FnMut(&mut S, Role) -> Result<Transfer<'_>> + Send + 'static,
        conclude: impl FnOnce(Result<()>, S) -> Result<U, E> + Send + 'static,
    ) -> Outstanding<U, E> {
        Outstanding::new(site, self.0.enqueue(target, state, lower), move |ended| {
            let (state, outcome) = ended.expect("a buffer's `as_ref` or `as_mut` does not panic");
            conclude(site.raise(outcome), state)
        })
    }

    /// Carries out a transfer of buffers that it borrows.
    #[inline(always)]
    #[track_caller]
    fn borrow<B>(
        &self,
        (rank, at): (Option<Rank>, impl Location<T, K>),
        mut buffers: B,
        operation: impl Fn(&mut B) -> Operation<'_, T>,
    ) -> impl Future<Output = Result<()>> {
        let site = self.site();
        async move {
            coop::consume_budget().await;
            let spot = at.spot(rank);
            if let Some(outcome) = self.try_now(spot, operation(&mut buffers)) {
                return site.raise(outcome);
            }
            if let Some(turn) = self.0.await_turn(spot.rank()) {
                Completion::running(site, turn).await?;
            }
            let mut cursor = Cursor::default();
            loop {
                let step = operation(&mut buffers)
                    .lower(spot)
                    .and_then(|transfer| self.0.step(transfer, &mut cursor));
                match site.raise(step)? {
                    Step::Over => return Ok(()),
                    Step::Yield => yield_now().await,
                    Step::Await(piece) => cursor.fetched = Completion::running(site, piece).await?,
                }
            }
        }
    }

    /// Copies `source` to a target.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Put")]
    pub fn put(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        source: &(impl Source<T> + ?Sized),
    ) -> impl Future<Output = Result<()>> {
        self.borrow((rank.into(), at), source, |source| Operation::Put(Source::side(*source)))
    }

    /// Fills `sink` from a target.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Get")]
    pub fn get(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        sink: &mut (impl Sink<T> + ?Sized),
    ) -> impl Future<Output = Result<()>> {
        self.borrow((rank.into(), at), sink, |sink| Operation::Get(Sink::side_mut(*sink)))
    }

    /// Combines `source` into a target's elements.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Accumulate")]
    pub fn accumulate(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        source: &(impl Source<T> + ?Sized),
        op: Op,
    ) -> impl Future<Output = Result<()>> {
        self.borrow((rank.into(), at), source, move |source| {
            Operation::Accumulate(op, Source::side(*source), None)
        })
    }

    /// Like [`accumulate`](Self::accumulate), and fills `old` with the previous values.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Get_accumulate")]
    pub fn get_accumulate(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        source: &(impl Source<T> + ?Sized),
        old: &mut (impl Sink<T> + ?Sized),
        op: Op,
    ) -> impl Future<Output = Result<()>> {
        self.borrow((rank.into(), at), (source, old), move |(source, old)| {
            Operation::Accumulate(op, Source::side(*source), Some(Sink::side_mut(*old)))
        })
    }

    /// Gets one element, which is not atomic.
    #[inline(always)]
    #[track_caller]
    pub fn load(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K> + Send + 'static,
    ) -> Completion<T> {
        let conclude = |outcome: Result<()>, [value]: [T; 1]| outcome.map(|()| value);
        self.start((rank.into(), at), [zeroed()], |value| Operation::Get(value.side_mut()), conclude)
    }

    /// Puts one element, which is not atomic.
    #[inline(always)]
    #[track_caller]
    pub fn store(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K> + Send + 'static,
        value: T,
    ) -> Completion<()> {
        self.start(
            (rank.into(), at),
            [value],
            |value| Operation::Put(Side::of(&value[..])),
            |outcome, _| outcome,
        )
    }

    /// Combines `value` into one element, and gives the previous one.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Fetch_and_op")]
    pub fn fetch_and_op(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K> + Send + 'static,
        value: T,
        op: Op,
    ) -> Completion<T> {
        self.start(
            (rank.into(), at),
            ([value], [value]),
            move |(value, old)| Operation::Accumulate(op, Side::of(&value[..]), Some(old.side_mut())),
            |outcome, (_, [old])| outcome.map(|()| old),
        )
    }

    /// Reads one element atomically.
    #[inline(always)]
    #[track_caller]
    pub fn fetch(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K> + Send + 'static,
    ) -> Completion<T> {
        self.fetch_and_op(rank, at, zeroed(), Op::NoOp)
    }

    /// Replaces one element with `new` if it equals `expected`, and gives the previous one either way.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Compare_and_swap")]
    pub fn compare_and_swap(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K> + Send + 'static,
        expected: T,
        new: T,
    ) -> Completion<T>
    where
        T: Integer,
    {
        let (rank, mut old) = (rank.into(), expected);
        let target = at.spot(rank).rank();
        match self
            .0
            .try_now(target, |epoch| compare_and_swap(epoch, at.spot(rank), [expected, new], &mut old))
        {
            Some(outcome) => Completion::ready(self.site().raise(outcome).map(|()| old)),
            None => self
                .enqueue(
                    self.site(),
                    (target, false),
                    (at, [expected, new], old),
                    move |(at, operands, old), _| Ok(lower_swap(at.spot(rank), operands, old)),
                    |outcome, (.., old)| outcome.map(|()| old),
                )
                .completion(),
        }
    }
}

impl<T, K> AsyncEpoch<T, K, Fence> {
    /// Ends this epoch after its transfers, and opens the next with one synchronisation. Collective. Transfers are
    /// refused until it completes. The engine finishes it if the future is dropped.
    #[track_caller]
    #[doc(alias = "MPI_Win_fence")]
    pub fn next(&self) -> Completion<()> {
        Completion::running(self.site(), self.0.next(Asserts::NONE))
    }
}

impl<T, K, M> Clone for AsyncEpoch<T, K, M> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T, K, M> fmt::Debug for AsyncEpoch<T, K, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
