//! The transfers that every access epoch has.

use std::slice;

use rmpi_core::ids;
use rmpi_core::rma::{self, Epoch};

use super::operand::Side;
use super::operation::{Operation, compare_and_swap};
use super::{Fixed, Location, RemoteAddress, Sink, Source, View};
use crate::datatype::Plain;
use crate::error::{AtCaller, On, Result};
use crate::operation::Op;
use crate::topology::Rank;

/// An element that [`Access::compare_and_swap`] can compare: an integer or a [`RemoteAddress`].
#[diagnostic::on_unimplemented(message = "compare-and-swap needs integers, and `{Self}` is none")]
pub trait Integer: Plain {}

macro_rules! integers {
    ($($integer:ty),+) => { $(impl Integer for $integer {})+ };
}

integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
impl<T: 'static> Integer for RemoteAddress<T> {}

/// Moves data to and from the parts of a window of `T`, during an epoch. Any number of threads may do so at once.
///
/// When a call returns its buffers are free again, or filled. The target is sure to have the data once the epoch
/// has been closed or flushed. A target is a rank, or an `Option` of one in which `None` is `PROC_NULL`: then
/// nothing moves.
///
/// Accumulates and compare-and-swap are atomic with each other, for each element, and one thread's take effect in
/// the order of its calls. Puts and gets are not atomic: if they race, some mixture of the values results.
///
/// # Errors
/// A call that fails has moved nothing. Only a detach that races with a transfer to another node makes an exception: a
/// short write may learn of it at the next flush or close, and a long one may have moved its first part.
///
/// | Class | Cause |
/// |---|---|
/// | `Rank` | the target is outside the window |
/// | `RmaSync` | the target is outside the epoch |
/// | `RmaRange`, `Disp` | a byte lies outside the target's part, or outside one attached region |
/// | `Op` | the operator is not defined on the element |
/// | `Count` | operand and result differ in length |
/// | `Buffer`, `Truncate`, `Type` | a datatype reaches outside its buffer, or the two sides do not match |
pub trait Access<T: Plain, K = Fixed> {
    /// The same epoch in `rmpi-core`'s terms.
    fn as_core(&self) -> &Epoch<&rma::Window>;

    /// Copies `source` to a target.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Put")]
    fn put(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        source: &(impl Source<T> + ?Sized),
    ) -> Result<()> {
        Operation::Put(source.side())
            .perform(self.as_core(), at.spot(rank.into()))
            .on(self.as_core().window())
            .at_caller()
    }

    /// Fills `sink` from a target.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Get")]
    fn get(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        sink: &mut (impl Sink<T> + ?Sized),
    ) -> Result<()> {
        Operation::Get(sink.side_mut())
            .perform(self.as_core(), at.spot(rank.into()))
            .on(self.as_core().window())
            .at_caller()
    }

    /// [Gets](Self::get) one element, which is not atomic.
    #[inline(always)]
    #[track_caller]
    fn load(&self, rank: impl Into<Option<Rank>>, at: impl Location<T, K>) -> Result<T> {
        let mut value = [super::cast::zeroed()];
        self.get(rank, at, &mut value).map(|()| value[0])
    }

    /// [Puts](Self::put) one element, which is not atomic.
    #[inline(always)]
    #[track_caller]
    fn store(&self, rank: impl Into<Option<Rank>>, at: impl Location<T, K>, value: T) -> Result<()> {
        self.put(rank, at, &[value])
    }

    /// Combines `source` into a target's elements. An element of several primitives must have only one kind, unless
    /// the operator is `Replace`, or `MinLoc` or `MaxLoc` on a pair.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Accumulate")]
    fn accumulate(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        source: &(impl Source<T> + ?Sized),
        op: Op,
    ) -> Result<()> {
        Operation::Accumulate(op, source.side(), None)
            .perform(self.as_core(), at.spot(rank.into()))
            .on(self.as_core().window())
            .at_caller()
    }

    /// Like [`accumulate`](Self::accumulate), and fills `old` with the previous values. With `Op::NoOp` that is an
    /// atomic get, which ignores `source`.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Get_accumulate")]
    fn get_accumulate(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        source: &(impl Source<T> + ?Sized),
        old: &mut (impl Sink<T> + ?Sized),
        op: Op,
    ) -> Result<()> {
        let operation = Operation::Accumulate(op, source.side(), Some(old.side_mut()));
        operation.perform(self.as_core(), at.spot(rank.into())).on(self.as_core().window()).at_caller()
    }

    /// Combines `value` into one element, and gives the previous one. `PROC_NULL` gives `value`.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Fetch_and_op")]
    fn fetch_and_op(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        value: T,
        op: Op,
    ) -> Result<T> {
        let mut old = value;
        let operation = Operation::Accumulate(
            op,
            Side::of(slice::from_ref(&value)),
            Some(Side::of(slice::from_mut(&mut old))),
        );
        operation
            .perform(self.as_core(), at.spot(rank.into()))
            .on(self.as_core().window())
            .at_caller()
            .map(|()| old)
    }

    /// Reads one element atomically: a [`fetch_and_op`](Self::fetch_and_op) with `Op::NoOp`.
    #[inline(always)]
    #[track_caller]
    fn fetch(&self, rank: impl Into<Option<Rank>>, at: impl Location<T, K>) -> Result<T> {
        self.fetch_and_op(rank, at, super::cast::zeroed(), Op::NoOp)
    }

    /// Replaces one element with `new` if it equals `expected`, and gives the previous one either way.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Compare_and_swap")]
    fn compare_and_swap(
        &self,
        rank: impl Into<Option<Rank>>,
        at: impl Location<T, K>,
        expected: T,
        new: T,
    ) -> Result<T>
    where
        T: Integer,
    {
        let mut old = expected;
        compare_and_swap(self.as_core(), at.spot(rank.into()), [expected, new], &mut old)
            .on(self.as_core().window())
            .at_caller()
            .map(|()| old)
    }

    /// Loads and stores on a rank's part, or for `PROC_NULL` on the first on this node that is not empty. A part that another
    /// process exposes in place looks empty.
    ///
    /// # Errors
    /// Also `RmaShared` for a rank on another node, and `RmaFlavor` on a dynamic window.
    #[inline]
    #[track_caller]
    #[doc(alias = "MPI_Win_shared_query")]
    fn view(&self, rank: Rank) -> Result<View<'_, T>> {
        self.as_core().view(ids::Rank(rank)).map(View::new).on(self.as_core().window()).at_caller()
    }
}
