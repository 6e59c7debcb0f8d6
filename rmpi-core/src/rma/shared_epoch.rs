//! An epoch that many tasks hold, whose operations never block.
//!
//! An operation that needs no waiting happens at its call. Any other joins its target's *lane* and becomes a task
//! of the engine. Only the first in a lane runs, so a target's operations keep their order, a flush is an operation
//! that does nothing, and any number can be pending at a constant cost each. Tasks that wait for an accumulate
//! have a lane too, so that only one of them looks in each pass.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};

use hashbrown::HashMap;

use super::asserts::Asserts;
use super::epoch::{Epoch, Place};
use super::listen::Listener;
use super::ordering;
use super::scope::Kind;
use super::state::Ending;
use super::window::Window;
use crate::collective::{Queue, Ticket};
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::message::{Pending, Procedure};
use crate::sync::biased::BiasedLock;
use crate::{ensure, error};

/// A handle on an epoch that any holder can close. The last to be dropped ends it, once its operations are over.
/// From a close or that drop on, the window's next call waits for the end.
///
/// The closures that its methods take run under a lock. They make one transfer of at most about
/// [`PIECE_BYTES`](super::PIECE_BYTES) to the rank that the method names, and call nothing else.
pub struct SharedEpoch(Arc<Shared>);

struct Shared {
    inner: BiasedLock<Inner>,
    window: Arc<Window>,
    /// How many [`SharedEpoch`]s there are. Operations are not counted.
    handles: AtomicUsize,
}

struct Inner {
    /// Absent once it is closed, and during a fence.
    epoch: Option<Epoch<Arc<Window>>>,
    /// Whether new operations are refused.
    closing: bool,
    /// Those that have members.
    lanes: HashMap<LaneKey, Lane>,
    /// Present once the last handle is gone. It is declared after the epoch, so that it outlasts that.
    ending: Option<Ending>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LaneKey {
    Target(Rank),
    Listeners,
}

struct Lane {
    queue: Queue<()>,
    members: usize,
}

#[cold]
fn closed() -> Error {
    error!(RmaSync, "the epoch has been closed, or is at a fence")
}

impl Inner {
    /// The epoch, for a new operation.
    #[inline(always)]
    fn open(&self) -> Result<&Epoch<Arc<Window>>> {
        self.epoch.as_ref().filter(|_| !self.closing).ok_or_else(closed)
    }

    /// The lanes of transfers, to one rank or to any.
    #[cold]
    fn targets(&self, rank: Option<Rank>) -> Vec<LaneKey> {
        let is_wanted =
            |key: &LaneKey| matches!(key, LaneKey::Target(to) if rank.is_none_or(|rank| rank == *to));
        self.lanes.keys().copied().filter(is_wanted).collect()
    }
}

/// An operation's place in a lane.
struct Member {
    shared: Arc<Shared>,
    key: LaneKey,
    /// Absent once it is the first.
    ticket: Option<Ticket>,
}

impl Member {
    fn join(shared: &Arc<Shared>, key: LaneKey) -> Result<Self> {
        let mut inner = shared.inner.lock();
        inner.open()?;
        let lane = inner.lanes.entry(key).or_insert_with(|| Lane { queue: Queue::new(()), members: 0 });
        lane.members += 1;
        Ok(Self { shared: Arc::clone(shared), key, ticket: lane.queue.join().err() })
    }

    fn poll_first(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let mut inner = self.shared.inner.lock();
        let lane = inner.lanes.get_mut(&self.key).expect("a member has a lane");
        self.ticket = self.ticket.filter(|&ticket| lane.queue.claim(ticket, Some(context.waker())).is_none());
        if self.ticket.is_none() { Poll::Ready(()) } else { Poll::Pending }
    }

    /// A lane's members keep the epoch from being taken.
    fn with<T>(&self, act: impl FnOnce(&Epoch<Arc<Window>>) -> T) -> T {
        act(self.shared.inner.lock().epoch.as_ref().expect("the epoch outlasts its lanes"))
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let mut inner = self.shared.inner.lock();
        let lane = inner.lanes.get_mut(&self.key).expect("a member has a lane");
        let next = lane.queue.leave(self.ticket);
        lane.members -= 1;
        if lane.members == 0 {
            inner.lanes.remove(&self.key);
        }
        drop(inner);
        next.into_iter().for_each(Waker::wake);
        self.shared.window.context.engine().stir();
    }
}

impl Epoch<Arc<Window>> {
    /// Whether an access to `rank` would have to take its lock first.
    #[inline(always)]
    fn must_lock(&self, rank: Rank) -> bool {
        self.window.parts.get(rank.index()).is_some_and(|part| !part.is_open())
            && self.scope.kind() == Kind::LockAll
    }
}

impl From<Epoch<Arc<Window>>> for SharedEpoch {
    fn from(epoch: Epoch<Arc<Window>>) -> Self {
        let window = Arc::clone(&epoch.window);
        let inner = Inner { epoch: Some(epoch), closing: false, lanes: HashMap::new(), ending: None };
        Self(Arc::new(Shared { inner: BiasedLock::new(inner), window, handles: AtomicUsize::new(1) }))
    }
}

impl SharedEpoch {
    /// The window.
    #[inline]
    pub fn window(&self) -> &Window {
        &self.0.window
    }

    /// Runs `act` now, unless `rank` has operations pending or has yet to be locked.
    ///
    /// # Errors
    /// `RmaSync` if the epoch has been closed, and `act`'s.
    #[inline(always)]
    pub fn try_now(
        &self,
        rank: Rank,
        act: impl FnOnce(&Epoch<Arc<Window>>) -> Result<()>,
    ) -> Option<Result<()>> {
        let inner = self.0.inner.lock();
        match inner.open() {
            Ok(epoch)
                if epoch.must_lock(rank)
                    || !inner.lanes.is_empty() && inner.lanes.contains_key(&LaneKey::Target(rank)) =>
            {
                None
            }
            open => Some(open.and_then(act)),
        }
    }

    /// Runs `act` now, ahead of pending operations. An operation on its rank must have succeeded before.
    /// Fails like [`try_now`](Self::try_now).
    pub fn now<T>(&self, rank: Rank, act: impl FnOnce(&Epoch<Arc<Window>>) -> Result<T>) -> Result<T> {
        let inner = self.0.inner.lock();
        ensure!(!inner.open()?.must_lock(rank), RmaSync, "rank {rank} has not been locked yet");
        act(inner.open()?)
    }

    /// Has the engine run `step` until it returns true, after the pending operations on `rank`. The state comes
    /// back with the outcome. If the result is dropped, the operation still happens.
    pub fn enqueue<S: Send + 'static>(
        &self,
        rank: Rank,
        mut state: S,
        mut step: impl FnMut(&mut S, &Epoch<Arc<Window>>) -> Result<bool> + Send + 'static,
    ) -> Pending<(S, Result<()>)> {
        let member = Member::join(&self.0, LaneKey::Target(rank));
        let procedure = Procedure::new(async move {
            let run = async {
                let mut member = member?;
                poll_fn(|context| member.poll_first(context)).await;
                let window = &member.shared.window;
                if member.with(|epoch| epoch.must_lock(rank)) {
                    window.lock_late(rank).await?;
                }
                while !member.with(|epoch| step(&mut state, epoch))? {
                    window.context.engine().pause().await;
                }
                Ok(())
            };
            let outcome = run.await;
            Ok((state, outcome))
        });
        procedure.start()
    }

    /// Does what [`Epoch::flush`] does, or with no rank [`Epoch::flush_all`]. If operations are pending there, it
    /// returns what waits for them.
    #[inline(always)]
    pub fn flush(&self, rank: Option<Rank>) -> Result<Option<Pending<()>>> {
        let inner = self.0.inner.lock();
        let epoch = inner.open()?;
        rank.map_or(Ok(()), |rank| epoch.check_flushed(rank))?;
        epoch.check_passive("a flush")?;
        ordering::flush();
        let is_idle = inner.lanes.is_empty() || inner.targets(rank).is_empty();
        drop(inner);
        self.0.window.now_and_then_progress();
        if is_idle { Ok(None) } else { self.flush_later(rank).map(Some) }
    }

    #[cold]
    fn flush_later(&self, rank: Option<Rank>) -> Result<Pending<()>> {
        let keys = self.0.inner.lock().targets(rank);
        let mut members =
            keys.into_iter().map(|key| Member::join(&self.0, key)).collect::<Result<Vec<_>>>()?;
        let all_first = poll_fn(move |context| {
            members.retain_mut(|member| member.poll_first(context).is_pending());
            // The operations may have run on any thread, and the epoch's lock orders them before this.
            ordering::full_fence();
            if members.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
        });
        Ok(Procedure::new(all_first).start())
    }

    /// Waits like [`Epoch::await_change`], or until the epoch is closed, which is an error.
    pub fn await_change(&self, displacement: isize, seen: Vec<u8>) -> Pending<()> {
        let (shared, place) = (Arc::clone(&self.0), Place { rank: self.window().rank(), displacement });
        let wait = async move {
            let (listener, mut now) = (Listener::new(shared.window.own_part()), seen.clone());
            loop {
                let changes = listener.changes();
                shared.inner.lock().open()?.read(place, &mut now)?;
                if now != seen {
                    return Ok(());
                }
                let mut member = Member::join(&shared, LaneKey::Listeners)?;
                poll_fn(|context| member.poll_first(context)).await;
                let has_news =
                    || (listener.changes() != changes || shared.inner.lock().closing).then_some(());
                shared
                    .window
                    .during("a wait for a change", shared.window.context.until(Rank::ANY, has_news))
                    .await?;
            }
        };
        Procedure::new(wait).start().stop_on_drop()
    }

    /// Closes the epoch for all holders, like [`Epoch::close`], after its pending operations.
    pub fn close(self) -> Pending<()> {
        let (shared, ending) = (Arc::clone(&self.0), self.0.window.ending());
        let close = async move {
            let _ending = ending;
            shared.drain().await?.close().body().await
        };
        Procedure::new(close).start()
    }

    /// Like [`Epoch::next`], after the pending operations. New ones are refused until it is over.
    pub fn next(&self, asserts: Asserts) -> Pending<()> {
        let shared = Arc::clone(&self.0);
        let next = async move {
            let mut epoch = shared.drain().await?;
            let outcome = epoch.next(asserts).body().await;
            let mut inner = shared.inner.lock();
            (inner.epoch, inner.closing) = (Some(epoch), false);
            outcome
        };
        Procedure::new(next).start()
    }
}

impl Shared {
    /// Refuses new operations, and gives the epoch when the pending ones are over.
    async fn drain(&self) -> Result<Epoch<Arc<Window>>> {
        ensure!(!std::mem::replace(&mut self.inner.lock().closing, true), RmaSync, "{}", closed());
        let take = || {
            let mut inner = self.inner.lock();
            if inner.lanes.is_empty() { inner.epoch.take() } else { None }
        };
        self.window.context.until(Rank::ANY, take).await
    }
}

impl Clone for SharedEpoch {
    fn clone(&self) -> Self {
        self.0.handles.fetch_add(1, Ordering::Relaxed);
        Self(Arc::clone(&self.0))
    }
}

impl Drop for SharedEpoch {
    fn drop(&mut self) {
        // The count guards no data: all that it decides on is behind the lock.
        if self.0.handles.fetch_sub(1, Ordering::Relaxed) == 1 {
            let ending = self.0.window.ending();
            let mut inner = self.0.inner.lock();
            (inner.ending, inner.closing) = (Some(ending), true);
            drop(inner);
            // A listener whose future has been forgotten must look again.
            self.0.window.context.engine().stir();
        }
    }
}

impl std::fmt::Debug for SharedEpoch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("SharedEpoch").field(self.window()).finish()
    }
}
