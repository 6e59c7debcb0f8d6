//! Epochs in which the target takes part: fences, and post, start, complete and wait.
//!
//! For each pair of ranks the target counts its posts and the origin its completes. The origin may access the
//! target while the two counts differ, which they do by at most one.

use std::fmt;
use std::sync::atomic::Ordering;

use super::asserts::Asserts;
use super::epoch::Epoch;
use super::far::{Assurance, Far};
use super::part::Reach;
use super::scope::{Kind, Scope};
use super::state::{Meeting, Mode, Posted, State};
use super::window::{Handle, Window};
use crate::error;
use crate::error::Result;
use crate::group::Group;
use crate::ids::Rank;
use crate::message::Procedure;

impl<W: Handle> Epoch<W> {
    /// Opens an epoch in which every rank may access every part. Collective.
    ///
    /// # Errors
    /// `RmaSync` if an epoch is open here, or another rank makes another call, which poisons the window.
    #[doc(alias = "MPI_Win_fence")]
    pub fn fence(window: W, asserts: Asserts) -> Procedure<impl Future<Output = Result<Self>> + Send> {
        Self::fence_with(window, asserts, |_| ()).map(|(epoch, ())| epoch)
    }

    /// Like [`fence`](Self::fence), and gives what `begun` makes before the wait for the other ranks.
    pub fn fence_with<T: Send>(
        window: W,
        asserts: Asserts,
        begun: fn(&Window) -> T,
    ) -> Procedure<impl Future<Output = Result<(Self, T)>> + Send> {
        Procedure::new(async move {
            asserts.check("a fence", Asserts::OF_FENCE)?;
            window.enter(|state| state.begin("a fence", Mode::Fenced)).await?;
            let made = begun(&window);
            window.meet(Meeting::OpenFence, asserts).body().await?;
            window.parts.iter().for_each(|part| part.set_reach(Reach::Active));
            Ok((Self { scope: window.fenced(asserts, window.far.is_some()), window }, made))
        })
    }

    /// Ends this fence epoch and opens the next, with one synchronisation. Collective.
    ///
    /// # Errors
    /// `RmaSync` if this is no fence epoch, and as for [`fence`](Self::fence).
    #[inline(always)]
    pub fn next(&mut self, asserts: Asserts) -> Procedure<impl Future<Output = Result<()>> + Send> {
        let (window, scope) = (&*self.window, &mut self.scope);
        if let Err(error) = asserts.check("a fence", Asserts::OF_FENCE) {
            return Procedure::over(Err(error));
        }
        if scope.kind() != Kind::Fence {
            return Procedure::over(Err(error!(RmaSync, "only an open fence epoch has a next one")));
        }
        // The epoch includes no rank unless the meeting succeeds.
        let is_far = std::mem::replace(scope, Scope::OVER).is_far();
        let rest = if is_far {
            None
        } else {
            match window.meet(Meeting::NextFence, asserts).try_outcome() {
                Ok(outcome) => {
                    return Procedure::over(outcome.map(|()| *scope = window.fenced(asserts, false)));
                }
                Err(rest) => Some(rest),
            }
        };
        Procedure::boxed(async move {
            let confirmed = match &window.far {
                Some(far) => far.confirm(None, Assurance::Complete).await,
                None => Ok(()),
            };
            rest.unwrap_or_else(|| window.meet(Meeting::NextFence, asserts)).body().await?;
            *scope = window.fenced(asserts, is_far);
            confirmed
        })
    }

    /// Waits until each of `targets` has posted to this rank, and opens an epoch on them.
    ///
    /// If it is stopped before then, it holds nothing and leaves the posts for the next start.
    ///
    /// # Errors
    /// `Rank` if one is outside the window or listed twice, and `RmaSync` if an access epoch is open.
    #[inline(always)]
    #[doc(alias = "MPI_Win_start")]
    pub fn start(
        window: W,
        targets: impl AsRef<[Rank]> + Send,
        asserts: Asserts,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send> {
        let begin = move |window: &W, targets: &[Rank]| {
            let begun = window.try_begin_start(targets, asserts)?;
            Some(begun.map(|()| Self {
                window: window.clone(),
                scope: Scope::new(Kind::Start, 0..window.parts.len(), window.far.is_some()),
            }))
        };
        if let Some(Ok(epoch)) = begin(&window, targets.as_ref())
            && window.look_for(|| window.late_target().is_none())
        {
            return Procedure::over(Ok(epoch));
        }
        Procedure::boxed(async move {
            let epoch = loop {
                match begin(&window, targets.as_ref()) {
                    Some(epoch) => break epoch?,
                    // A dropped post is not waited for: its origins may be waiting for this very epoch.
                    None => window.await_endings().await?,
                }
            };
            while let Some(target) = window.late_target() {
                let posted = window.await_signal(target, || window.has_posted(target));
                window.during("a start", posted).await?;
            }
            Ok(epoch)
        })
    }

    /// Ends an epoch in which nothing has been transferred. If it is a start epoch its targets are not told, and
    /// their posts are left for the next start.
    pub fn withdraw(self) {
        if self.scope.kind() == Kind::Start {
            self.window.close_parts();
        }
    }
}

/// The time in which chosen ranks may access this rank's part. If it is dropped, the window's next call other
/// than a start waits for them.
#[must_use = "the origins' data has arrived only after a wait"]
pub struct Exposure<W: Handle>(Option<W>);

impl<W: Handle> Exposure<W> {
    /// Lets each of `origins` open one start epoch on this rank. It waits for none of them.
    ///
    /// # Errors
    /// `Rank` if one is outside the window or listed twice. `RmaSync` if this rank has posted already, has locked
    /// itself, or is in a fence epoch.
    #[inline(always)]
    #[doc(alias = "MPI_Win_post")]
    pub fn post(
        window: W,
        origins: impl AsRef<[Rank]> + Send,
        asserts: Asserts,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send> {
        if let Some(outcome) = window.try_enter(|state| window.post(state, origins.as_ref(), asserts)) {
            return Procedure::over(outcome.map(|()| Self(Some(window))));
        }
        Procedure::boxed(async move {
            let origins = origins.as_ref();
            window.enter(|state| window.post(state, origins, asserts)).await?;
            Ok(Self(Some(window)))
        })
    }

    /// Waits until every origin has closed its epoch. Their data is then in place.
    ///
    /// # Errors
    /// `ProcAborted` if one has finalized instead.
    #[inline(always)]
    #[doc(alias = "MPI_Win_wait")]
    pub fn wait(mut self) -> Procedure<impl Future<Output = Result<()>> + Send> {
        let is_over = |window: &mut W| window.look_for(|| window.unfinished_origin(Posted::Yes).is_none());
        if self.0.take_if(is_over).is_some() {
            return Procedure::over(Ok(()));
        }
        Procedure::boxed(async move {
            if let Some(window) = &self.0 {
                window.await_origins(Posted::Yes).await?;
            }
            drop(self.0.take());
            Ok(())
        })
    }

    /// Whether every origin has closed its epoch, which ends the exposure as a [`wait`](Self::wait) does.
    #[doc(alias = "MPI_Win_test")]
    pub fn test(&mut self) -> bool {
        self.0 = self.0.take().filter(|window| {
            window.context.engine().progress_politely();
            window.unfinished_origin(Posted::Yes).is_some()
        });
        self.0.is_none()
    }
}

impl<W: Handle> Drop for Exposure<W> {
    #[inline]
    fn drop(&mut self) {
        if let Some(window) = &self.0 {
            window.state.lock().posted = Posted::Dropped;
        }
    }
}

impl<W: Handle> fmt::Debug for Exposure<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Exposure").field(&self.0.as_deref()).finish()
    }
}

const POSTS: usize = 0;
const COMPLETES: usize = 1;

impl Window {
    /// The scope of the epoch after a fence.
    #[inline(always)]
    fn fenced(&self, asserts: Asserts, is_far: bool) -> Scope {
        Scope::new(
            Kind::Fence,
            0..if asserts.contains(Asserts::NO_SUCCEED) { 0 } else { self.parts.len() },
            is_far,
        )
    }

    /// The ranks that the members of `group` have in this window.
    ///
    /// # Errors
    /// `Group` if one has none.
    pub fn ranks_of(&self, group: &Group) -> Result<Vec<Rank>> {
        let stranger = |index| error!(Group, "rank {index} of the group is not in the window's group");
        group
            .peers()
            .enumerate()
            .map(|(index, peer)| self.group().rank_of(peer).ok_or_else(|| stranger(index)))
            .collect()
    }

    #[inline(always)]
    fn signal(&self, to: Rank, signal: usize) {
        let part = &self.parts[to.index()];
        let count = part.signalled[signal].load(Ordering::Relaxed).wrapping_add(1);
        part.signalled[signal].store(count, Ordering::Relaxed);
        if part.is_far {
            std::hint::cold_path();
            return self.far.iter().for_each(|far| far.signal(to, signal, count));
        }
        // Release pairs with the acquire in `is_level`.
        part.told()[signal].store(count, Ordering::Release);
        self.context.wake(to);
    }

    /// Stores a signal unchanged, which takes its line back from `to` before the next one needs that.
    #[inline(always)]
    fn expect_to_signal(&self, to: Rank, signal: usize) {
        let part = &self.parts[to.index()];
        if !part.is_far {
            // Release hands on what the signal released, as this store hides that one.
            part.told()[signal].store(part.signalled[signal].load(Ordering::Relaxed), Ordering::Release);
        }
    }

    /// Looks for signals for a moment. One from another node would come only with a pass.
    #[inline(always)]
    fn look_for(&self, have_come: impl FnMut() -> bool) -> bool {
        self.far.is_none() && self.context.engine().look_for(have_come)
    }

    /// Waits until a signal of `rank`'s makes `has_come` true.
    async fn await_signal(&self, rank: Rank, has_come: impl Fn() -> bool) -> Result<()> {
        self.far.as_deref().map_or(Ok(()), Far::check_served)?;
        match (self.context.until(rank, || has_come().then_some(())).await, &self.far) {
            // The rank has finalized, but its last signal may not have passed the porter yet.
            (Err(error), Some(far)) => {
                far.catch_up().await.and_then(|()| has_come().then_some(()).ok_or(error))
            }
            (outcome, _) => outcome,
        }
    }

    /// Whether a rank has given this one as many of `theirs` as it has been given of the other signal.
    #[inline(always)]
    fn is_level(&self, rank: Rank, theirs: usize) -> bool {
        let part = &self.parts[rank.index()];
        part.heard()[theirs].load(Ordering::Acquire) == part.signalled[1 - theirs].load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn has_posted(&self, target: Rank) -> bool {
        !self.is_level(target, POSTS)
    }

    /// Replaces `list` with `ranks`, checked.
    #[inline(always)]
    fn enlist(&self, call: &'static str, ranks: &[Rank], list: &mut Vec<Rank>) -> Result<()> {
        list.clear();
        for &rank in ranks {
            self.part(call, rank)?;
            list.push(rank);
        }
        list.sort_unstable();
        match list.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(&[rank, _]) => Err(error!(Rank, "{call} names rank {rank} twice")),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn post(&self, state: &mut State, origins: &[Rank], asserts: Asserts) -> Result<()> {
        asserts.check("post", Asserts::OF_POST)?;
        let is_free = |mode| matches!(mode, Mode::Locked(_)) && self.own_part().is(Reach::Closed);
        if !(matches!(state.mode, Mode::Idle | Mode::Started) || is_free(state.mode)) {
            return Err(state.refusal("post"));
        }
        state.check_not_posted("post")?;
        self.enlist("post", origins, &mut state.origins)?;
        state.posted = Posted::Yes;
        state.origins.iter().for_each(|&origin| self.signal(origin, POSTS));
        Ok(())
    }

    /// Nothing while an epoch is ending.
    #[inline(always)]
    fn try_begin_start(&self, targets: &[Rank], asserts: Asserts) -> Option<Result<()>> {
        let mut state = self.state.lock();
        (state.endings == 0).then(|| {
            self.context.engine().check_open().and_then(|()| asserts.check("start", Asserts::NO_CHECK))?;
            if state.mode != Mode::Idle {
                return Err(state.refusal("start"));
            }
            self.enlist("start", targets, &mut state.targets)?;
            (state.mode, state.ready) = (Mode::Started, 0);
            Ok(())
        })
    }

    /// A target of the start epoch that has not posted. Without one, they are all opened.
    #[inline(always)]
    fn late_target(&self) -> Option<Rank> {
        let mut state = self.state.lock();
        while let Some(&target) = state.targets.get(state.ready) {
            if !self.has_posted(target) {
                return Some(target);
            }
            state.ready += 1;
        }
        for &target in &state.targets {
            self.expect_to_signal(target, COMPLETES);
            self.parts[target.index()].set_reach(Reach::Active);
        }
        None
    }

    /// Ends the start epoch.
    #[inline(always)]
    pub(super) fn complete(&self) {
        let mut state = self.state.lock();
        for &target in &state.targets {
            let part = &self.parts[target.index()];
            if part.is_open() {
                part.set_reach(Reach::Closed);
                self.signal(target, COMPLETES);
            }
        }
        state.shift(Mode::Idle);
    }

    /// An origin that has not completed, if the post is in the stage `posted`. Without one, that post is over.
    #[inline(always)]
    fn unfinished_origin(&self, posted: Posted) -> Option<Rank> {
        let mut state = self.state.lock();
        if state.posted == posted {
            while let Some(&origin) = state.origins.last() {
                if !self.is_level(origin, COMPLETES) {
                    return Some(origin);
                }
                state.origins.pop();
                if state.origins.is_empty() {
                    self.expect_to_signal(origin, POSTS);
                }
            }
            state.posted = Posted::No;
        }
        None
    }

    #[inline]
    pub(super) async fn await_origins(&self, posted: Posted) -> Result<()> {
        while let Some(origin) = self.unfinished_origin(posted) {
            let completed = self.await_signal(origin, || self.unfinished_origin(posted) != Some(origin));
            self.during("the end of a post epoch", completed).await?;
        }
        Ok(())
    }
}
