//! Epochs in which the target takes no part: locks, and the flushes within them.

use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::asserts::Asserts;
use super::epoch::Epoch;
use super::far::Assurance;
use super::ordering;
use super::part::{Part, Parts, Reach};
use super::scope::{Kind, Scope};
use super::state::{Mode, State};
use super::window::{Handle, Window};
use crate::ensure;
use crate::error::Result;
use crate::ids::Rank;
use crate::message::{Engine, Procedure};
use crate::sync::lock_word::{Attempt, LockKind};

/// How long a waiter lets others overtake it before it claims the next turn.
const CLAIM_AFTER: Duration = Duration::from_micros(100);
/// How long a waiter defers to a claim. Without a limit, a reader that a holder is waiting for would deadlock
/// behind a writer's claim.
const DEFER_FOR: Duration = Duration::from_millis(50);
/// One flush or lock in this many drives progress, because programs wait for each other in loops of those.
const CALLS_PER_PASS: u32 = 4096;

impl<W: Handle> Epoch<W> {
    /// Waits for the lock on one rank's part. A process may hold locks on several ranks at a time.
    ///
    /// # Errors
    /// `Rank` if there is no such rank. `RmaSync` if this process has locked it already or has an epoch of another
    /// kind open, or if the rank has given the hint `no_locks`.
    #[inline(always)]
    #[doc(alias = "MPI_Win_lock")]
    pub fn lock(
        window: W,
        rank: Rank,
        kind: LockKind,
        asserts: Asserts,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send> {
        if !window.is_far(rank)
            && let Some(Ok(epoch)) = Self::begin_lock(&window, rank, asserts, false)
            && epoch.try_hold(rank, kind)
        {
            return Procedure::over(Ok(epoch));
        }
        Procedure::boxed(async move {
            let epoch =
                window.when_settled(|| Self::begin_lock(&window, rank, asserts, window.is_far(rank))).await?;
            if let Some(part) = window.parts.get(rank.index()) {
                part.set_reach(window.take_lock(rank, part, kind).await?);
            }
            Ok(epoch)
        })
    }

    /// An epoch that has yet to get its lock. Nothing while a dropped one is ending.
    #[inline(always)]
    fn begin_lock(window: &W, rank: Rank, asserts: Asserts, is_far: bool) -> Option<Result<Self>> {
        let ranks = if rank == Rank::NULL { 0..0 } else { rank.index()..rank.index() + 1 };
        let counted = window.try_enter(
            #[inline(always)]
            |state| asserts.check("lock", Asserts::NO_CHECK).and_then(|()| window.count_lock(state, rank)),
        );
        Some(counted?.map(|()| Self { window: window.clone(), scope: Scope::new(Kind::Lock, ranks, is_far) }))
    }

    #[inline(always)]
    fn try_hold(&self, rank: Rank, kind: LockKind) -> bool {
        now_and_then_progress();
        let free = self.window.parts.get(rank.index()).filter(|part| part.lock_word().try_lock(kind));
        free.map(|part| part.set_reach(Reach::of(kind))).is_some()
    }

    /// Opens an epoch with a shared lock on every rank. It is not collective: it waits for this rank's own lock
    /// now, and for each other at the first access.
    ///
    /// # Errors
    /// `RmaSync` if another epoch is open, or under the hint `no_locks`.
    #[inline]
    #[doc(alias = "MPI_Win_lock_all")]
    pub fn lock_all(window: W, asserts: Asserts) -> Procedure<impl Future<Output = Result<Self>> + Send> {
        if window.far.is_none()
            && let Some(Ok(epoch)) = Self::begin_lock_all(&window, asserts)
            && window.try_lock_late(window.rank())
        {
            return Procedure::over(Ok(epoch));
        }
        Procedure::boxed(async move {
            let epoch = window.when_settled(|| Self::begin_lock_all(&window, asserts)).await?;
            window.lock_late(window.rank()).await?;
            Ok(epoch)
        })
    }

    #[inline(always)]
    fn begin_lock_all(window: &W, asserts: Asserts) -> Option<Result<Self>> {
        let begun = window.try_enter(|state| {
            asserts
                .check("lock_all", Asserts::NO_CHECK)
                .and_then(|()| state.begin("lock_all", Mode::LockedAll))
        });
        let scope = Scope::new(Kind::LockAll, 0..window.parts.len(), window.far.is_some());
        Some(begun?.map(|()| Self { window: window.clone(), scope }))
    }

    /// Fails with `RmaSync` unless this is a lock or lock_all epoch, as MPI's flushes and request forms need.
    #[inline(always)]
    pub fn check_passive(&self, call: &'static str) -> Result<()> {
        check_passive(self.scope, call)
    }

    /// Makes this thread's transfers to `rank` visible there before its later transfers and messages. Loads
    /// through a [`View`](super::View) need a [`sync`](Self::sync).
    ///
    /// # Errors
    /// `RmaSync` unless the epoch is passive and includes the rank, and `Rank` if there is no such rank. `RmaRange`
    /// if a region on another node was detached before a write reached it.
    #[inline(always)]
    #[doc(alias = "MPI_Win_flush")]
    pub fn flush(&self, rank: Rank) -> Result<()> {
        self.check_flushed(rank)?;
        self.flush_ranks(Some(rank))
    }

    /// Like [`flush`](Self::flush), for all ranks.
    #[inline(always)]
    #[doc(alias = "MPI_Win_flush_all")]
    pub fn flush_all(&self) -> Result<()> {
        self.flush_ranks(None)
    }

    #[inline(always)]
    fn flush_ranks(&self, only: Option<Rank>) -> Result<()> {
        ordering::flush();
        if !self.scope.is_passive_and_near() {
            return self.window.flush_far(self.scope, only);
        }
        now_and_then_progress();
        Ok(())
    }

    /// Completes transfers to `rank` at the origin, which their calls have done. Fails like [`flush`](Self::flush).
    #[inline(always)]
    #[doc(alias = "MPI_Win_flush_local")]
    pub fn flush_local(&self, rank: Rank) -> Result<()> {
        self.check_flushed(rank)?;
        self.flush_local_all()
    }

    /// Like [`flush_local`](Self::flush_local), for all ranks.
    #[inline(always)]
    #[doc(alias = "MPI_Win_flush_local_all")]
    pub fn flush_local_all(&self) -> Result<()> {
        self.check_passive("a flush")?;
        now_and_then_progress();
        Ok(())
    }

    /// Orders this thread's loads and stores, through a [`View`](super::View) too, before its later ones.
    ///
    /// # Errors
    /// `RmaSync` unless the epoch is passive.
    #[inline(always)]
    #[doc(alias = "MPI_Win_sync")]
    pub fn sync(&self) -> Result<()> {
        self.check_passive("sync").map(|()| ordering::full_fence())
    }

    #[inline(always)]
    pub(super) fn check_flushed(&self, rank: Rank) -> Result<()> {
        if !self.scope.includes(rank) && rank != Rank::NULL {
            self.window.part("a flush", rank)?;
            ensure!(false, RmaSync, "a flush names rank {rank}, which this epoch does not include");
        }
        Ok(())
    }
}

#[inline(always)]
fn check_passive(scope: Scope, call: &'static str) -> Result<()> {
    ensure!(scope.is_passive(), RmaSync, "{call} needs a lock or lock_all epoch");
    Ok(())
}

impl Window {
    #[cold]
    #[inline(never)]
    fn flush_far(&self, scope: Scope, only: Option<Rank>) -> Result<()> {
        check_passive(scope, "a flush")?;
        now_and_then_progress();
        if only.is_some_and(|rank| !self.is_far(rank)) {
            return Ok(());
        }
        Procedure::new(self.confirm(scope, only)).wait()
    }

    /// Waits until a passive epoch's transfers to other nodes are over: those to one rank, or all.
    pub(super) async fn confirm(&self, scope: Scope, only: Option<Rank>) -> Result<()> {
        let Some(far) = self.far.as_ref().filter(|_| scope.is_far()) else { return Ok(()) };
        far.confirm(only.or(scope.first_rank().filter(|_| scope.kind() == Kind::Lock)), Assurance::Complete)
            .await
    }

    #[inline(always)]
    fn lockable(&self, rank: Rank) -> Result<&Part> {
        let part = self.part("lock", rank)?;
        let promised = part.no_locks.load(Ordering::Relaxed);
        ensure!(!promised, RmaSync, "a lock on rank {rank} breaks its hint no_locks");
        Ok(part)
    }

    #[inline(always)]
    fn count_lock(&self, state: &mut State, rank: Rank) -> Result<()> {
        let held = match state.mode {
            Mode::Idle => 0,
            Mode::Locked(held) => held,
            _ => return Err(state.refusal("lock")),
        };
        if rank == self.rank() {
            state.check_not_posted("a lock on this rank")?;
        }
        if rank != Rank::NULL {
            let part = self.lockable(rank)?;
            ensure!(part.is(Reach::Closed), RmaSync, "this process has locked rank {rank} already");
            part.set_reach(Reach::Wanted);
        }
        state.mode = Mode::Locked(held + 1);
        Ok(())
    }

    /// Ends the lock epoch on one rank, or on none.
    #[inline(always)]
    pub(super) fn unlock(&self, rank: Option<Rank>) {
        let mut state = self.state.lock();
        if let Some(part) = rank.and_then(|rank| self.parts.get(rank.index())) {
            self.close_part(part);
        }
        if let Mode::Locked(held) = state.mode {
            state.mode = if held > 1 { Mode::Locked(held - 1) } else { Mode::Idle };
        }
    }

    pub(super) fn unlock_all(&self) {
        self.close_parts();
        self.state.lock().shift(Mode::Idle);
    }

    pub(super) fn close_parts(&self) {
        self.parts.iter().for_each(|part| self.close_part(part));
    }

    /// Takes a part into the lock_all epoch, which the caller keeps open meanwhile.
    pub(super) async fn lock_late(&self, rank: Rank) -> Result<()> {
        let part = self.lockable(rank)?;
        self.take_lock(rank, part, LockKind::Shared).await.map(|reach| self.open_late(part, reach))
    }

    /// Does the same if that needs no waiting, and returns whether it has.
    #[inline]
    pub(super) fn try_lock_late(&self, rank: Rank) -> bool {
        now_and_then_progress();
        let free = self
            .lockable(rank)
            .ok()
            .filter(|part| !part.is_far && part.lock_word().try_lock(LockKind::Shared));
        free.map(|part| self.open_late(part, Reach::Shared)).is_some()
    }

    /// Another thread may have opened the part meanwhile.
    #[inline]
    fn open_late(&self, part: &Part, reach: Reach) {
        if !part.try_reach(reach) && reach == Reach::Shared {
            self.parts.release(part, LockKind::Shared);
        }
    }

    /// Waits for a rank's lock, wherever that is. Gives the reach that its part is to have.
    async fn take_lock(&self, rank: Rank, part: &Part, kind: LockKind) -> Result<Reach> {
        match self.far.as_ref().filter(|_| part.is_far) {
            Some(far) => {
                far.lock(rank, kind, || self.parts.note_lock(part, kind)).await.map(|()| Reach::Active)
            }
            None => self.parts.acquire(part, kind).await.map(|()| Reach::of(kind)),
        }
    }

    /// Ends this process's access to a part, and gives up the lock if it holds that on this node.
    #[inline(always)]
    pub(super) fn close_part(&self, part: &Part) {
        let (is_exclusive, is_shared) = (part.is(Reach::Exclusive), part.is(Reach::Shared));
        part.set_reach(Reach::Closed);
        if is_exclusive {
            self.parts.release(part, LockKind::Exclusive);
        } else if is_shared {
            self.parts.release(part, LockKind::Shared);
        }
    }
}

impl Parts {
    /// Waits for a part's lock word. It holds nothing if it is dropped before its end.
    #[inline]
    pub(super) async fn acquire(&self, part: &Part, kind: LockKind) -> Result<()> {
        now_and_then_progress();
        if part.lock_word().try_lock(kind) { Ok(()) } else { Box::pin(self.contend(part, kind)).await }
    }

    async fn contend(&self, part: &Part, kind: LockKind) -> Result<()> {
        let (mut waiter, since, mut deferring_since) = (part.lock_word().queue(kind), Instant::now(), None);
        let attempt = || {
            let pushy = deferring_since.take_if(|since: &mut Instant| since.elapsed() > DEFER_FOR).is_some();
            match waiter.attempt(pushy) {
                Attempt::Taken => return Some(()),
                Attempt::Held if since.elapsed() > CLAIM_AFTER => waiter.claim(),
                Attempt::Held => {}
                Attempt::Claimed => {
                    // The claimant needs a core, and this rank must stay awake to see the time pass.
                    deferring_since.get_or_insert_with(Instant::now);
                    self.context().engine().stir();
                    std::thread::yield_now();
                }
            }
            self.note_lock(part, kind);
            None
        };
        self.context().until(Rank::ANY, attempt).await
    }

    #[inline(always)]
    pub(super) fn release(&self, part: &Part, kind: LockKind) {
        if part.lock_word().unlock(kind) {
            self.wake_all();
        }
    }

    #[cold]
    fn wake_all(&self) {
        self.near().for_each(|(rank, _)| self.context().wake(rank));
    }
}

#[inline(always)]
pub(super) fn now_and_then_progress() {
    thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });
    CALLS.set(CALLS.get().wrapping_add(1));
    if CALLS.get().is_multiple_of(CALLS_PER_PASS) {
        std::hint::cold_path();
        Engine::running().progress_politely();
    }
}
