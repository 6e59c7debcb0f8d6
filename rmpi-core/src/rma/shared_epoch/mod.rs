//! An epoch that many tasks hold, whose operations never block.

mod lane;

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;

use hashbrown::HashMap;

use self::lane::{Lane, LaneKey, Member, Stage};
use super::asserts::Asserts;
use super::epoch::{Epoch, Place};
use super::far::{Cursor, Step};
use super::listen::Listener;
use super::ordering;
use super::passive::now_and_then_progress;
use super::scope::{Kind, Scope};
use super::state::Ending;
use super::transfer::Transfer;
use super::window::Window;
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::message::{Pending, Procedure};
use crate::sync::biased::BiasedLock;
use crate::{ensure, error};

/// A handle on an epoch that any holder can close. The last to be dropped ends it, once its operations are over.
/// From a close or that drop on, the window's next call waits for the end.
///
/// The closure of [`try_now`](Self::try_now) runs under a lock. It makes transfers of at most about
/// [`PIECE_BYTES`](super::PIECE_BYTES) to the rank that is named, and calls nothing else.
pub struct SharedEpoch(Arc<Shared>);

/// Which of an operation's transfers is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The main one.
    Data,
    /// The one that follows it, if neither is invalid.
    Signal,
}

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

    #[inline(always)]
    fn is_busy(&self, epoch: &Epoch<Arc<Window>>, rank: Rank) -> bool {
        epoch.must_lock(rank) || !self.lanes.is_empty() && self.lanes.contains_key(&LaneKey::Target(rank))
    }

    /// The lanes of transfers, to one rank or to any.
    #[cold]
    fn targets(&self, rank: Option<Rank>) -> Vec<LaneKey> {
        let is_wanted =
            |key: &LaneKey| matches!(key, LaneKey::Target(to) if rank.is_none_or(|rank| rank == *to));
        self.lanes.keys().copied().filter(is_wanted).collect()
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

    /// Runs `act` now, unless `rank` has operations pending, has yet to be locked, or is on another node.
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
            Ok(epoch) if inner.is_busy(epoch, rank) || epoch.scope.is_far() && epoch.window.is_far(rank) => {
                None
            }
            open => Some(open.and_then(act)),
        }
    }

    /// What waits until the operations that are pending on `rank` are over and it is locked, unless that is so.
    pub fn await_turn(&self, rank: Rank) -> Option<Pending<()>> {
        let inner = self.0.inner.lock();
        inner.open().is_ok_and(|epoch| inner.is_busy(epoch, rank)).then_some(())?;
        drop(inner);
        let member = Member::join(&self.0, LaneKey::Target(rank));
        Some(Procedure::new(async move { member?.take_turn(rank).await }).start())
    }

    /// Does what [`Epoch::step`] does, ahead of pending operations. The target's [turn](Self::await_turn) must have
    /// come before. Fails like [`try_now`](Self::try_now).
    pub fn step(&self, transfer: Transfer<'_>, cursor: &mut Cursor) -> Result<Step> {
        let (inner, rank) = (self.0.inner.lock(), transfer.place.rank);
        ensure!(!inner.open()?.must_lock(rank), RmaSync, "rank {rank} has not been locked yet");
        inner.open()?.step(transfer, cursor)
    }

    /// Has the engine carry out the transfers that `lower` makes of `state`, after the pending operations on `rank`,
    /// which is their target. The state comes back with the outcome. If the result is dropped, they still happen.
    pub fn enqueue<S: Send + 'static>(
        &self,
        (rank, signals): (Rank, bool),
        mut state: S,
        mut lower: impl FnMut(&mut S, Role) -> Result<Transfer<'_>> + Send + 'static,
    ) -> Pending<(S, Result<()>)> {
        let (member, window) = (Member::join(&self.0, LaneKey::Target(rank)), Arc::clone(&self.0.window));
        let procedure = Procedure::new(async move {
            let run = async {
                let mut member = member?;
                member.take_turn(rank).await?;
                let mut member = Some(member);
                let all = [Stage::Rehearsal, Stage::Inner(Role::Data), Stage::Last(Role::Signal)];
                for &stage in if signals { &all[..] } else { &[Stage::Last(Role::Data)] } {
                    let mut cursor = Cursor::default();
                    loop {
                        let mut transfer = lower(&mut state, stage.role())?;
                        transfer.place.rank = rank;
                        if window.is_far(rank) {
                            break stage.convey(&window, &mut member, transfer).await?;
                        }
                        let member = member.as_ref().expect("a near transfer stays in its lane");
                        if let Step::Over = member.with(|epoch| stage.step(epoch, transfer, &mut cursor))? {
                            break;
                        }
                        window.context.engine().pause().await;
                    }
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
        let (scope, is_idle) = (epoch.scope, inner.lanes.is_empty() || inner.targets(rank).is_empty());
        drop(inner);
        now_and_then_progress();
        let is_far = scope.is_far() && rank.is_none_or(|rank| self.0.window.is_far(rank));
        if is_idle && !is_far { Ok(None) } else { self.flush_later(scope, rank).map(Some) }
    }

    #[cold]
    fn flush_later(&self, scope: Scope, rank: Option<Rank>) -> Result<Pending<()>> {
        let keys = self.0.inner.lock().targets(rank);
        let mut members =
            keys.into_iter().map(|key| Member::join(&self.0, key)).collect::<Result<Vec<_>>>()?;
        let all_first = poll_fn(move |context| {
            members.retain_mut(|member| member.poll_first(context).is_pending());
            // The operations may have run on any thread, and the epoch's lock orders them before this.
            ordering::full_fence();
            if members.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        });
        let window = Arc::clone(&self.0.window);
        let flush = async move {
            all_first.await;
            window.confirm(scope, rank).await
        };
        Ok(Procedure::new(flush).start())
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

    /// Closes the epoch for all holders, like [`Epoch::close`], after its pending operations. It gives nothing if that
    /// has happened at once.
    pub fn close(self) -> Option<Pending<()>> {
        let mut inner = self.0.inner.lock();
        let is_idle = inner.lanes.is_empty() && self.0.window.context.engine().check_open().is_ok();
        if is_idle
            && inner.open().is_ok_and(|epoch| !epoch.scope.is_far() && epoch.scope.kind() != Kind::Fence)
        {
            inner.closing = true;
            // Such an epoch ends when it is dropped.
            let _epoch = inner.epoch.take();
            drop(inner);
            return None;
        }
        drop(inner);
        let (shared, ending) = (Arc::clone(&self.0), self.0.window.ending());
        let close = async move {
            let _ending = ending;
            shared.drain().await?.close().body().await
        };
        Some(Procedure::new(close).start())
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
