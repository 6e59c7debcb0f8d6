//! What only an epoch under locks has: the request forms, signals and flushes.

use std::slice;

use rmpi_core::ids;
use rmpi_core::rma::{PIECE_BYTES, Role};
use rmpi_safe::datatype::bytes_of;
use rmpi_safe::prelude::{Op, Plain, Rank, Result};
use rmpi_safe::window::internal::{Operation, Side};
use rmpi_safe::window::{Location, Returned, Sink, Source};

use super::{AsyncEpoch, Core};
use crate::completion::Completion;

/// The request forms take their buffers, and give them back with the outcome or in the error.
impl<T: Plain, K> AsyncEpoch<T, K> {
    /// Puts `source`. Its completion frees the buffer; only a flush tells that the data has arrived.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Rput")]
    pub fn rput<B: Source<T> + Send + 'static>(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K> + Send + 'static,
        source: B,
    ) -> Completion<B, Returned<B>> {
        self.start((rank.into(), at), source, |source| Operation::Put(B::side(source)), Returned::unless)
    }

    /// Fills `sink` from a target.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Rget")]
    pub fn rget<B: Sink<T> + Send + 'static>(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K> + Send + 'static,
        sink: B,
    ) -> Completion<B, Returned<B>> {
        self.start((rank.into(), at), sink, |sink| Operation::Get(B::side_mut(sink)), Returned::unless)
    }

    /// Combines `source` into a target's elements.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Raccumulate")]
    pub fn raccumulate<B: Source<T> + Send + 'static>(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K> + Send + 'static,
        source: B,
        op: Op,
    ) -> Completion<B, Returned<B>> {
        self.start(
            (rank.into(), at),
            source,
            move |source| Operation::Accumulate(op, B::side(source), None),
            Returned::unless,
        )
    }

    /// Like [`raccumulate`](Self::raccumulate), and fills `old` with the previous values.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Rget_accumulate")]
    pub fn rget_accumulate<B: Source<T> + Send + 'static, O: Sink<T> + Send + 'static>(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K> + Send + 'static,
        source: B,
        old: O,
        op: Op,
    ) -> Completion<(B, O), Returned<(B, O)>> {
        self.start(
            (rank.into(), at),
            (source, old),
            move |(source, old)| Operation::Accumulate(op, B::side(source), Some(O::side_mut(old))),
            Returned::unless,
        )
    }

    /// Puts `source`, and then combines `value` into the target's element at `signal`. A task there that
    /// [waits](Self::wait_until) for the signal finds the data in place. If either is invalid, neither happens.
    #[track_caller]
    pub fn rput_signal<B: Source<T> + Send + 'static>(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K> + Send + 'static,
        source: B,
        (signal, value, op): (impl Location<T, K> + Send + 'static, T, Op),
    ) -> Completion<B, Returned<B>> {
        let (rank, value) = (rank.into(), [value]);
        let (spot, signal_spot) = (at.spot(rank), signal.spot(rank));
        let is_small = Operation::Put(source.side()).plain_len(spot).is_some_and(|len| len <= PIECE_BYTES);
        let both = |epoch: &Core| {
            let give = || Operation::Accumulate(op, Side::of(&value[..]), None);
            epoch.rehearse(give().lower(signal_spot)?)?;
            Operation::Put(source.side()).perform(epoch, spot)?;
            give().perform(epoch, signal_spot)
        };
        if is_small && let Some(outcome) = self.0.try_now(spot.rank(), both) {
            return Completion::ready(Returned::unless(self.site().raise(outcome), source));
        }
        self.enqueue(
            self.site(),
            (spot.rank(), true),
            (at, signal, value, source),
            move |(at, signal, value, source), role| match role {
                Role::Data => Operation::Put(B::side(source)).lower(at.spot(rank)),
                Role::Signal => {
                    Operation::Accumulate(op, Side::of(&value[..]), None).lower(signal.spot(rank))
                }
            },
            |outcome, (.., source)| Returned::unless(outcome, source),
        )
        .completion()
    }

    /// Sleeps until `is_ready` holds for an element of this rank's own part, and gives its value. Only an accumulate,
    /// a compare-and-swap or a [signal](Self::rput_signal) is sure to wake it. Dropping it changes nothing.
    ///
    /// # Errors
    /// Those of a [`fetch`](Self::fetch) from this rank. Closing the epoch ends the wait with `RmaSync`.
    #[track_caller]
    pub fn wait_until(
        &self,
        at: impl Location<T, K> + Copy + Send + 'static,
        mut is_ready: impl FnMut(T) -> bool,
    ) -> impl Future<Output = Result<T>> {
        let own = Some(self.0.window().rank().0);
        let site = self.site();
        async move {
            loop {
                let value = site.raise(self.fetch(own, at).await)?;
                if is_ready(value) {
                    return Ok(value);
                }
                let seen = bytes_of(slice::from_ref(&value)).to_vec();
                Completion::running(site, self.0.await_change(at.spot(own).displacement(), seen)).await?;
            }
        }
    }

    /// Completes when the transfers that have started on `rank` have arrived there.
    #[inline(always)]
    #[track_caller]
    #[doc(alias("MPI_Win_flush", "MPI_Win_flush_local"))]
    pub fn flush(&self, rank: Rank) -> Completion<()> {
        self.flush_ranks(Some(ids::Rank(rank)))
    }

    /// [`flush`](Self::flush) for all ranks.
    #[inline(always)]
    #[track_caller]
    #[doc(alias("MPI_Win_flush_all", "MPI_Win_flush_local_all"))]
    pub fn flush_all(&self) -> Completion<()> {
        self.flush_ranks(None)
    }

    #[inline(always)]
    #[track_caller]
    fn flush_ranks(&self, rank: Option<ids::Rank>) -> Completion<()> {
        match self.0.flush(rank) {
            Ok(Some(pending)) => Completion::running(self.site(), pending),
            outcome => Completion::ready(self.site().raise(outcome.map(drop))),
        }
    }
}
