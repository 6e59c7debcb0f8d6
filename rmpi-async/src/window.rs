//! Windows whose calls are awaited.

use std::borrow::Cow;
use std::fmt;
use std::future::pending;
use std::ops::{Deref, Range};
use std::panic::resume_unwind;
use std::sync::Arc;

use rmpi_core::error::{Origin, Site, Source};
use rmpi_core::ids;
use rmpi_core::message::{Pending, Procedure};
use rmpi_core::rma::{self, Asserts, Backing, CallOrder, Ending, Epoch, PIECE_BYTES};
use rmpi_safe::attribute::Carrier;
use rmpi_safe::prelude::*;
use rmpi_safe::window::internal::{moved, plan, vector_from};
use rmpi_safe::window::{AnyWindow, Dynamic, ExposedBuffer, Fixed, Frozen, Local, Ranks, Region, Returned};
use tokio::task::{JoinError, coop, spawn_blocking};

use crate::completion::Outstanding;
use crate::lock::acquire;
use crate::{AsyncComm, AsyncEpoch, Completion, Fence, Started};

/// A [`Window`] for tasks. Clones are the same window, and dropping the last is like dropping that.
///
/// Each call does what the blocking one of its name does, and fails in the same ways. What that prevents by
/// borrowing the window mutably is an `RmaSync` error here. A window that is made with a blocking constructor
/// converts with `From`.
///
/// # Cancel safety
/// A collective takes its place in order at the call, and the engine finishes it if its future is dropped. A fence
/// epoch or a freeze that nobody receives is then ended again, and the window's next call waits for that.
///
/// The future of a lock or of the local slice asks at its first poll. One that is dropped holds nothing, and one that
/// is no longer polled gives the lock back after some milliseconds, and asks again at its next poll.
///
/// Dropping the future of a start gives up the wait. The posts that it has seen are left for the next start.
pub struct AsyncWindow<T, K = Fixed>(Arc<Window<T, K>>, CallOrder);

/// A [`DynamicWindow`] for tasks.
pub type AsyncDynamicWindow<T> = AsyncWindow<T, Dynamic>;

impl<T: Plain, K: 'static> AsyncWindow<T, K> {
    /// The caller's call on this window.
    #[track_caller]
    fn site(&self) -> Site {
        Site::of(self.as_core())
    }

    #[track_caller]
    fn create(comm: &AsyncComm, backing: Backing, info: &Info) -> Completion<Self> {
        Completion::finishing(comm.site(), Self::creation(comm, backing, info))
    }

    fn creation(
        comm: &AsyncComm,
        backing: Backing,
        info: &Info,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<T, K>> {
        rma::Window::create(comm.blocking().as_core(), plan::<T>(backing, info))
            .map(|core| Window::from_core(core).into())
    }

    /// The same window with the calls that block, for other threads.
    #[inline]
    pub fn blocking(&self) -> &Window<T, K> {
        &self.0
    }

    /// Opens an epoch in which every rank may access every part. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Win_fence")]
    pub fn fence(&self) -> Completion<AsyncEpoch<T, K, Fence>> {
        let fence =
            self.1.then_when_idle(|window| Epoch::fence_with(window, Asserts::NONE, rma::Window::ending));
        opening(self.site(), fence.start(), AsyncEpoch::new)
    }

    /// Lets each of `origins` open one [`start`](Self::start) epoch on this rank.
    #[track_caller]
    #[doc(alias = "MPI_Win_post")]
    pub fn post(&self, origins: &(impl Ranks + ?Sized)) -> Completion<AsyncExposure> {
        let origin = self.as_core().origin();
        let post = |origins| {
            self.1.then(|window| rma::Exposure::post(window, origins, Asserts::NONE)).start().stop_on_drop()
        };
        Completion::of(
            self.site(),
            || origins.within(self.as_core()).map(|ranks| post(ranks.into_vec())),
            move |posted| Ok(AsyncExposure(posted?, origin)),
        )
    }

    /// Opens an epoch on `targets`, once each has posted to this rank.
    #[track_caller]
    #[doc(alias = "MPI_Win_start")]
    pub fn start(&self, targets: &(impl Ranks + ?Sized)) -> Completion<AsyncEpoch<T, K, Started>> {
        let started = targets.within(self.as_core()).map(|targets| {
            let targets = targets.into_vec();
            let start = self.1.then(|window| Epoch::start(window, targets, Asserts::NONE));
            start.map(|epoch| Unclaimed(Some(epoch))).start().stop_on_drop()
        });
        Completion::of(
            self.site(),
            || started,
            |unclaimed| Ok(AsyncEpoch::new(unclaimed?.0.take().expect("it is taken once"))),
        )
    }

    /// Opens an epoch under the lock on one rank's part. The lock belongs to the process: tasks share it by cloning
    /// the epoch.
    #[track_caller]
    #[doc(alias = "MPI_Win_lock")]
    pub fn lock(
        &self,
        rank: Rank,
        kind: LockKind,
    ) -> impl Future<Output = Result<AsyncEpoch<T, K>>> + Send + use<T, K> {
        acquire(self.site(), self.1.clone(), move |window| {
            Epoch::lock(window, ids::Rank(rank), kind, Asserts::NONE).map(AsyncEpoch::new)
        })
    }

    /// Opens an epoch with a shared lock on every rank. Each other rank's is taken by the first operation on it.
    #[track_caller]
    #[doc(alias = "MPI_Win_lock_all")]
    pub fn lock_all(&self) -> impl Future<Output = Result<AsyncEpoch<T, K>>> + Send + use<T, K> {
        acquire(self.site(), self.1.clone(), move |window| {
            Epoch::lock_all(window, Asserts::NONE).map(AsyncEpoch::new)
        })
    }

    /// Adds hints, or replaces their values. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Win_set_info")]
    pub fn set_info(&self, info: &Info) -> Completion<()> {
        let info = info.clone();
        Completion::finishing(self.site(), self.1.then(move |window| window.set_info(&info)))
    }

    /// Frees the window for all its clones. Collective. This rank's epochs must have been closed.
    #[track_caller]
    #[doc(alias = "MPI_Win_free")]
    pub fn free(self) -> Completion<()> {
        Completion::finishing(self.site(), self.1.then_when_idle(|window| window.free()))
    }
}

impl<T: Plain> AsyncWindow<T> {
    /// A window to which this rank contributes `len` zeroed elements. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Win_allocate")]
    pub fn allocate(comm: &AsyncComm, len: usize) -> Completion<Self> {
        Self::allocate_with(comm, len, &Info::new())
    }

    /// [`allocate`](Self::allocate) with hints.
    #[track_caller]
    pub fn allocate_with(comm: &AsyncComm, len: usize, info: &Info) -> Completion<Self> {
        Self::create(comm, Backing::Allocate(len.saturating_mul(size_of::<T>())), info)
    }

    /// Like [`allocate`](Self::allocate), with each part right after the one before.
    #[track_caller]
    #[doc(alias = "MPI_Win_allocate_shared")]
    pub fn allocate_shared(comm: &AsyncComm, len: usize) -> Completion<Self> {
        Self::allocate_shared_with(comm, len, &Info::new())
    }

    /// [`allocate_shared`](Self::allocate_shared) with hints.
    #[track_caller]
    pub fn allocate_shared_with(comm: &AsyncComm, len: usize, info: &Info) -> Completion<Self> {
        Self::create(comm, Backing::Shared(len.saturating_mul(size_of::<T>())), info)
    }

    /// A window whose part here is `data`, which moves to shared memory. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Win_create")]
    pub fn from_vec(comm: &AsyncComm, data: Vec<T>) -> Completion<Self, Returned<Vec<T>>> {
        Self::from_vec_with(comm, data, &Info::new())
    }

    /// [`from_vec`](Self::from_vec) with hints.
    #[track_caller]
    pub fn from_vec_with(comm: &AsyncComm, data: Vec<T>, info: &Info) -> Completion<Self, Returned<Vec<T>>> {
        let data = moved(data);
        let made = Self::creation(comm, Backing::Moved(data.clone()), info).start();
        Outstanding::new(comm.site(), made, |made| {
            made.map_err(|error| Returned { error, buffer: vector_from(&data.into()) })
        })
        .completion()
    }

    /// A window whose part here is a range of `buffer`. Collective.
    #[track_caller]
    pub fn over(comm: &AsyncComm, buffer: &ExposedBuffer<T>, range: Range<usize>) -> Completion<Self> {
        Self::over_with(comm, buffer, range, &Info::new())
    }

    /// [`over`](Self::over) with hints.
    #[track_caller]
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
    #[track_caller]
    pub fn local(&self) -> impl Future<Output = Result<Local<'static, T>>> + Send + use<T> {
        acquire(self.site(), self.1.clone(), move |window| rma::Loan::take(window).map(Local::from_core))
    }

    /// Makes the window read-only on all ranks, so that each can borrow every part. Collective.
    #[track_caller]
    pub fn freeze(&self) -> Completion<AsyncFrozen<T>> {
        let freeze = self.1.then_when_idle(|window| rma::Frozen::freeze_with(window, rma::Window::ending));
        opening(self.site(), freeze.start(), |frozen| AsyncFrozen(Frozen::from_core(frozen)))
    }

    /// Frees the window like [`free`](Self::free), and gives this rank's part.
    #[track_caller]
    pub fn into_vec(self) -> impl Future<Output = Result<Vec<T>>> + Send {
        let remains = Completion::finishing(self.site(), self.1.then_when_idle(|window| window.dissolve()));
        async {
            let remains = remains.await?;
            let bytes = remains.with_view(|view| view.len());
            Ok(copy_aside(bytes, move || vector_from(&remains)).await)
        }
    }
}

impl<T: Plain> AsyncDynamicWindow<T> {
    /// A window with no memory, to which each rank can attach some. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Win_create_dynamic")]
    pub fn new(comm: &AsyncComm) -> Completion<Self> {
        Self::new_with(comm, &Info::new())
    }

    /// [`new`](Self::new) with hints.
    #[track_caller]
    pub fn new_with(comm: &AsyncComm, info: &Info) -> Completion<Self> {
        Self::create(comm, Backing::Dynamic, info)
    }

    /// Moves `data` to shared memory, with one copy, and opens it to all ranks. It is local, and starts at the first
    /// poll. If the future is dropped, so is the region.
    #[doc(alias = "MPI_Win_attach")]
    pub fn attach(
        &self,
        data: Vec<T>,
    ) -> impl Future<Output = Result<Region<T>, Returned<Vec<T>>>> + Send + use<T> {
        let window = self.clone();
        copy_aside(size_of_val(&*data), move || window.0.attach(data))
    }

    /// Ends all access to a region, and gives its elements. It is local. If the future is dropped, so are they.
    #[doc(alias = "MPI_Win_detach")]
    pub async fn detach(region: Region<T>) -> Vec<T> {
        copy_aside(region.len() * size_of::<T>(), || region.detach()).await
    }
}

/// Gives the guard of a collective. Until then, or until a dropped one has begun to end, other calls wait.
fn opening<G: Send + 'static, U: 'static>(
    site: Site,
    pending: Pending<(G, Ending)>,
    wrap: fn(G) -> U,
) -> Completion<U> {
    Outstanding::new(site, pending, move |opened| opened.map(|(guard, _)| wrap(guard))).completion()
}

/// A start epoch that has yet to reach the program. Dropping it tells the targets nothing.
struct Unclaimed(Option<Epoch<Arc<rma::Window>>>);

impl Drop for Unclaimed {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Epoch::withdraw);
    }
}

/// Runs a copy that cannot go in pieces, on one of tokio's threads for blocking work unless it is short.
async fn copy_aside<T: Send + 'static>(bytes: usize, copy: impl FnOnce() -> T + Send + 'static) -> T {
    if bytes <= PIECE_BYTES {
        coop::consume_budget().await;
        return copy();
    }
    match spawn_blocking(copy).await.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future.
        Err(Err(_)) => pending().await,
    }
}

impl<T, K> From<Window<T, K>> for AsyncWindow<T, K> {
    fn from(window: Window<T, K>) -> Self {
        let order = CallOrder::new(Arc::clone(window.as_core()));
        Self(Arc::new(window), order)
    }
}

impl<T, K> Clone for AsyncWindow<T, K> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0), self.1.clone())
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
pub struct AsyncExposure(rma::Exposure<Arc<rma::Window>>, Origin);

impl AsyncExposure {
    /// Completes when every origin has closed its epoch. If this or the exposure is dropped, the window's next call
    /// other than a start waits for them.
    #[track_caller]
    #[doc(alias = "MPI_Win_wait")]
    pub fn wait(self) -> Completion<()> {
        Completion::stopping(Site::of(&self.1), self.0.wait())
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
    #[track_caller]
    pub fn thaw(self) -> Completion<()> {
        let frozen = self.0.into_core();
        Completion::finishing(Site::of(frozen.window()), frozen.thaw())
    }
}
