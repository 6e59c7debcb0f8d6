//! Windows whose calls are awaited.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use rmpi_core::ids;
use rmpi_core::message::Procedure;
use rmpi_core::rma::{self, Asserts, Backing, Epoch};
use rmpi_safe::attribute::Carrier;
use rmpi_safe::prelude::*;
use rmpi_safe::window::internal::{Copied, plan, vector_of};
use rmpi_safe::window::{AnyWindow, Dynamic, ExposedBuffer, Fixed, Frozen, Local, Ranks, Region, Returned};

use crate::{AsyncComm, AsyncEpoch, Completion, Fenced, Started};

/// A [`Window`] for tasks. Clones are the same window, and dropping the last is like dropping that.
///
/// Each call does what the blocking one of its name does, and fails in the same ways. What that prevents by
/// borrowing the window mutably is an `RmaSync` error here. A window that is made with a blocking constructor
/// converts with `From`.
///
/// # Cancel safety
/// A collective takes its place in order at the call, and the engine finishes it if its future is dropped. Dropping
/// the future of a lock, a start or the local slice gives up the wait, and holds nothing.
pub struct AsyncWindow<T, K = Fixed>(Arc<Window<T, K>>);

/// A [`DynamicWindow`] for tasks.
pub type AsyncDynamicWindow<T> = AsyncWindow<T, Dynamic>;

impl<T: Plain, K: 'static> AsyncWindow<T, K> {
    fn create(comm: &AsyncComm, backing: Backing<'static>, info: &Info) -> Completion<Self> {
        let procedure = rma::Window::create(comm.blocking().as_core(), plan::<T>(backing, info));
        Completion::finishing(procedure.map(|core| Window::from_core(core).into()))
    }

    fn core(&self) -> Arc<rma::Window> {
        Arc::clone(self.as_core())
    }

    /// The same window with the calls that block, for other threads.
    #[inline]
    pub fn blocking(&self) -> &Window<T, K> {
        &self.0
    }

    /// Opens an epoch in which every rank may access every part. Collective.
    #[doc(alias = "MPI_Win_fence")]
    pub fn fence(&self) -> Completion<AsyncEpoch<T, K, Fenced>> {
        Completion::finishing(Epoch::fence(self.core(), Asserts::NONE).map(AsyncEpoch::new))
    }

    /// Lets each of `origins` open one [`start`](Self::start) epoch on this rank.
    #[doc(alias = "MPI_Win_post")]
    pub fn post(&self, origins: &(impl Ranks + ?Sized)) -> Completion<AsyncExposure> {
        self.with_ranks(origins, |origins| {
            rma::Exposure::post(self.core(), origins, Asserts::NONE).map(AsyncExposure)
        })
    }

    /// Opens an epoch on `targets`, once each has posted to this rank.
    #[doc(alias = "MPI_Win_start")]
    pub fn start(&self, targets: &(impl Ranks + ?Sized)) -> Completion<AsyncEpoch<T, K, Started>> {
        self.with_ranks(targets, |targets| {
            Epoch::start(self.core(), targets, Asserts::NONE).map(AsyncEpoch::new)
        })
    }

    fn with_ranks<U: Send + 'static, F: Future<Output = Result<U>> + Send + 'static>(
        &self,
        ranks: &(impl Ranks + ?Sized),
        open: impl FnOnce(Vec<ids::Rank>) -> Procedure<F>,
    ) -> Completion<U> {
        match ranks.within(self.as_core()) {
            Ok(ranks) => Completion::stopping(open(ranks.into_vec())),
            Err(error) => Completion::ready(Err(error)),
        }
    }

    /// Opens an epoch under the lock on one rank's part. The lock belongs to the process: tasks share it by cloning
    /// the epoch.
    #[doc(alias = "MPI_Win_lock")]
    pub fn lock(&self, rank: Rank, kind: LockKind) -> Completion<AsyncEpoch<T, K>> {
        Completion::stopping(
            Epoch::lock(self.core(), ids::Rank(rank), kind, Asserts::NONE).map(AsyncEpoch::new),
        )
    }

    /// Opens an epoch with a shared lock on every rank. Each other rank's is taken by the first operation on it.
    #[doc(alias = "MPI_Win_lock_all")]
    pub fn lock_all(&self) -> Completion<AsyncEpoch<T, K>> {
        Completion::stopping(Epoch::lock_all(self.core(), Asserts::NONE).map(AsyncEpoch::new))
    }

    /// Adds hints, or replaces their values. Collective.
    #[doc(alias = "MPI_Win_set_info")]
    pub fn set_info(&self, info: &Info) -> Completion<()> {
        Completion::finishing(self.as_core().set_info(info))
    }

    /// Frees the window for all its clones. Collective. This rank's epochs must have been closed.
    #[doc(alias = "MPI_Win_free")]
    pub fn free(self) -> Completion<()> {
        Completion::finishing(self.as_core().free())
    }
}

impl<T: Plain> AsyncWindow<T> {
    /// A window to which this rank contributes `len` zeroed elements. Collective.
    #[doc(alias = "MPI_Win_allocate")]
    pub fn allocate(comm: &AsyncComm, len: usize) -> Completion<Self> {
        Self::allocate_with(comm, len, &Info::new())
    }

    /// [`allocate`](Self::allocate) with hints.
    pub fn allocate_with(comm: &AsyncComm, len: usize, info: &Info) -> Completion<Self> {
        Self::create(comm, Backing::Allocate(len.saturating_mul(size_of::<T>())), info)
    }

    /// Like [`allocate`](Self::allocate), with each part right after the one before.
    #[doc(alias = "MPI_Win_allocate_shared")]
    pub fn allocate_shared(comm: &AsyncComm, len: usize) -> Completion<Self> {
        Self::allocate_shared_with(comm, len, &Info::new())
    }

    /// [`allocate_shared`](Self::allocate_shared) with hints.
    pub fn allocate_shared_with(comm: &AsyncComm, len: usize, info: &Info) -> Completion<Self> {
        Self::create(comm, Backing::Shared(len.saturating_mul(size_of::<T>())), info)
    }

    /// A window whose part here is `data`, which moves to shared memory. Collective.
    #[doc(alias = "MPI_Win_create")]
    pub fn from_vec(comm: &AsyncComm, data: Vec<T>) -> Completion<Self, Returned<Vec<T>>> {
        Self::from_vec_with(comm, data, &Info::new())
    }

    /// [`from_vec`](Self::from_vec) with hints.
    pub fn from_vec_with(comm: &AsyncComm, data: Vec<T>, info: &Info) -> Completion<Self, Returned<Vec<T>>> {
        struct Lent<T>(Arc<Vec<T>>);
        impl<T> AsRef<[T]> for Lent<T> {
            fn as_ref(&self) -> &[T] {
                &self.0
            }
        }
        let data = Arc::new(data);
        let made = Self::create(comm, Copied::backing(Lent(Arc::clone(&data))), info);
        Completion::running(async {
            made.await.map_err(|error| Returned { error, buffer: Arc::unwrap_or_clone(data) })
        })
    }

    /// A window whose part here is a range of `buffer`. Collective.
    pub fn over(comm: &AsyncComm, buffer: &ExposedBuffer<T>, range: Range<usize>) -> Completion<Self> {
        Self::over_with(comm, buffer, range, &Info::new())
    }

    /// [`over`](Self::over) with hints.
    pub fn over_with(
        comm: &AsyncComm,
        buffer: &ExposedBuffer<T>,
        range: Range<usize>,
        info: &Info,
    ) -> Completion<Self> {
        Self::create(comm, buffer.backing(range), info)
    }

    /// The number of elements in this rank's part.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether this rank's part has none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of elements in a rank's part.
    #[track_caller]
    pub fn len_at(&self, rank: Rank) -> Result<usize> {
        self.0.len_at(rank)
    }

    /// This rank's part as a slice, under its exclusive lock.
    pub fn local(&self) -> Completion<Local<'static, T>> {
        Completion::stopping(rma::Loan::take(self.core()).map(Local::from_core))
    }

    /// Makes the window read-only on all ranks, so that each can borrow every part. Collective.
    pub fn freeze(&self) -> Completion<AsyncFrozen<T>> {
        Completion::finishing(
            rma::Frozen::freeze(self.core()).map(|frozen| AsyncFrozen(Frozen::from_core(frozen))),
        )
    }

    /// Frees the window like [`free`](Self::free), and gives a copy of this rank's part.
    pub fn into_vec(self) -> Completion<Vec<T>> {
        self.as_core()
            .dissolve(vector_of)
            .map_or_else(|error| Completion::ready(Err(error)), Completion::finishing)
    }
}

impl<T: Plain> AsyncDynamicWindow<T> {
    /// A window with no memory, to which each rank can attach some. Collective.
    #[doc(alias = "MPI_Win_create_dynamic")]
    pub fn new(comm: &AsyncComm) -> Completion<Self> {
        Self::new_with(comm, &Info::new())
    }

    /// [`new`](Self::new) with hints.
    pub fn new_with(comm: &AsyncComm, info: &Info) -> Completion<Self> {
        Self::create(comm, Backing::Dynamic, info)
    }

    /// Moves `data` to shared memory, with one copy, and opens it to all ranks. It is local.
    #[track_caller]
    #[doc(alias = "MPI_Win_attach")]
    pub fn attach(&self, data: Vec<T>) -> Result<Region<T>, Returned<Vec<T>>> {
        self.0.attach(data)
    }
}

impl<T, K> From<Window<T, K>> for AsyncWindow<T, K> {
    fn from(window: Window<T, K>) -> Self {
        Self(Arc::new(window))
    }
}

impl<T, K> Clone for AsyncWindow<T, K> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T, K> Deref for AsyncWindow<T, K> {
    type Target = AnyWindow;

    #[inline]
    fn deref(&self) -> &AnyWindow {
        &self.0
    }
}

impl<T, K> Carrier<Arc<rma::Window>> for AsyncWindow<T, K> {
    #[inline]
    fn host(&self) -> Cow<'_, Arc<rma::Window>> {
        self.0.host()
    }
}

impl<T, K> fmt::Debug for AsyncWindow<T, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The time in which chosen ranks may access this rank's part.
#[derive(Debug)]
#[must_use = "the origins' data has arrived only after a wait"]
pub struct AsyncExposure(rma::Exposure<Arc<rma::Window>>);

impl AsyncExposure {
    /// Completes when every origin has closed its epoch. If this or the exposure is dropped, the window's next call
    /// other than a start waits for them.
    #[doc(alias = "MPI_Win_wait")]
    pub fn wait(self) -> Completion<()> {
        Completion::stopping(self.0.wait())
    }
}

/// A window that no rank can write. Dropping this thaws it, and the window's next call waits for the other ranks.
#[derive(Debug)]
#[must_use = "dropping it thaws the window"]
pub struct AsyncFrozen<T>(Frozen<'static, T>);

impl<T: Plain> AsyncFrozen<T> {
    /// A rank's part.
    #[inline]
    #[track_caller]
    pub fn part(&self, rank: Rank) -> Result<&[T]> {
        self.0.part(rank)
    }

    /// Makes the window writable again. Collective.
    pub fn thaw(self) -> Completion<()> {
        Completion::finishing(self.0.into_core().thaw())
    }
}
