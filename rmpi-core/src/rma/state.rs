//! What a process is doing with a window, and the meetings at which all ranks change that together.

use std::fmt;
use std::sync::Arc;

use super::asserts::Asserts;
use super::window::Window;
use crate::error::{Error, ErrorClass, Result};
use crate::ids::Rank;
use crate::message::Procedure;
use crate::{ensure, error};

/// How this process uses the window's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Mode {
    #[default]
    Idle,
    /// It holds or awaits this many single locks.
    Locked(usize),
    LockedAll,
    Started,
    Fenced,
    Lent,
    Frozen,
    Freed,
    /// The ranks are out of step for good.
    Poisoned,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Idle => "the window is idle",
            Self::Locked(_) => "a lock epoch is open",
            Self::LockedAll => "a lock_all epoch is open",
            Self::Started => "a start epoch is open",
            Self::Fenced => "a fence epoch is open",
            Self::Lent => "the local part is lent",
            Self::Frozen => "the window is frozen",
            Self::Freed => "the window has been freed",
            Self::Poisoned => "the window is poisoned",
        })
    }
}

/// Whether this process has let chosen ranks access its part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Posted {
    #[default]
    No,
    Yes,
    /// The guard is gone, and the next call waits for the origins.
    Dropped,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) mode: Mode,
    pub(super) posted: Posted,
    /// How many [`Ending`]s there are.
    pub(super) endings: usize,
    /// The targets of the start epoch.
    pub(super) targets: Vec<Rank>,
    /// How many of them have been seen to post.
    pub(super) ready: usize,
    /// The origins of the post that have not been seen to complete.
    pub(super) origins: Vec<Rank>,
    poison: Option<Error>,
}

impl State {
    /// Why `call` does not fit the mode.
    #[cold]
    pub(super) fn refusal(&self, call: &'static str) -> Error {
        match (self.mode, &self.poison) {
            (_, Some(cause)) => Error::new(
                cause.class(),
                format_args!("{call} on a window that is poisoned, because {cause}"),
            ),
            (Mode::Freed, _) => error!(Win, "{call} on a window that has been freed"),
            (mode, _) => error!(RmaSync, "{call} is not allowed while {mode}"),
        }
    }

    #[inline]
    pub(super) fn check_not_posted(&self, call: &'static str) -> Result<()> {
        ensure!(self.posted == Posted::No, RmaSync, "{call} is not allowed while a post epoch is open");
        Ok(())
    }

    #[inline]
    pub(super) fn check_idle(&self, call: &'static str) -> Result<()> {
        if self.mode == Mode::Idle { self.check_not_posted(call) } else { Err(self.refusal(call)) }
    }

    /// Goes from doing nothing at all to `mode`.
    #[inline]
    pub(super) fn begin(&mut self, call: &'static str, mode: Mode) -> Result<()> {
        self.check_idle(call)?;
        self.mode = mode;
        Ok(())
    }

    /// Changes the mode of a window that is not poisoned.
    #[inline]
    pub(super) fn shift(&mut self, mode: Mode) {
        if self.mode != Mode::Poisoned {
            self.mode = mode;
        }
    }
}

/// The calls on a window at which its ranks wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meeting {
    OpenFence,
    NextFence,
    CloseFence,
    Freeze,
    Thaw,
    Free,
}

impl Meeting {
    /// What all ranks must have alike.
    #[inline(always)]
    fn label(self, asserts: Asserts) -> u16 {
        let has = |assert| u16::from(asserts.contains(assert));
        (self as u16) << 2 | has(Asserts::NO_PRECEDE) << 1 | has(Asserts::NO_SUCCEED)
    }

    fn call(self) -> &'static str {
        match self {
            Self::OpenFence => "an opening fence",
            Self::NextFence => "a fence",
            Self::CloseFence => "a closing fence",
            Self::Freeze => "a freeze",
            Self::Thaw => "a thaw",
            Self::Free => "a free",
        }
    }

    fn deed(self) -> &'static str {
        match self {
            Self::OpenFence => "opens a fence epoch",
            Self::NextFence => "goes on to the next fence epoch",
            Self::CloseFence => "closes its fence epoch",
            Self::Freeze => "freezes the window",
            Self::Thaw => "thaws the window",
            Self::Free => "frees the window",
        }
    }
}

/// Stands for an epoch that the engine is bringing to an end, and that its user has no way to wait for.
#[derive(Debug)]
pub struct Ending(Arc<Window>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.state.lock().endings -= 1;
        self.0.context.engine().stir();
    }
}

impl Window {
    /// Lets `change` alter the state, once the epochs whose guards were dropped are over.
    pub(super) async fn enter(&self, mut change: impl FnMut(&mut State) -> Result<()>) -> Result<()> {
        self.when_settled(|| self.try_enter(&mut change)).await
    }

    /// Repeats an attempt that gives nothing while such epochs are ending.
    pub(super) async fn when_settled<T>(&self, mut attempt: impl FnMut() -> Option<Result<T>>) -> Result<T> {
        loop {
            if let Some(outcome) = attempt() {
                return outcome;
            }
            Box::pin(self.settle()).await?;
        }
    }

    /// Like [`enter`](Self::enter), if that needs no waiting.
    #[inline(always)]
    pub(super) fn try_enter(&self, change: impl FnOnce(&mut State) -> Result<()>) -> Option<Result<()>> {
        let mut state = self.state.lock();
        if state.endings > 0 || state.posted == Posted::Dropped {
            return None;
        }
        Some(match self.context.engine().check_open() {
            Ok(()) => change(&mut state),
            closed => closed,
        })
    }

    async fn settle(&self) -> Result<()> {
        self.await_endings().await?;
        self.await_origins(Posted::Dropped).await
    }

    #[inline]
    pub(super) fn await_endings(&self) -> impl Future<Output = Result<()>> {
        self.context.until(Rank::ANY, || (self.state.lock().endings == 0).then_some(()))
    }

    /// Waits for all ranks to make the same call. Whatever they wrote before it is visible afterwards.
    #[inline(always)]
    pub(super) fn meet(
        &self,
        meeting: Meeting,
        asserts: Asserts,
    ) -> Procedure<impl Future<Output = Result<()>> + Send> {
        let checked = move |outcome: Result<()>| outcome.map_err(|cause| self.poison(meeting.deed(), &cause));
        match self.team.meet(meeting.label(asserts)).try_outcome() {
            Ok(outcome) => Procedure::over(checked(outcome)),
            Err(rest) => {
                Procedure::boxed(async move { checked(self.during(meeting.call(), rest.body()).await) })
            }
        }
    }

    /// Ends a fence epoch or a freeze. Calls that open another wait for that.
    pub(super) async fn part_ways(&self, meeting: Meeting) -> Result<()> {
        let _ending = self.ending();
        self.meet(meeting, Asserts::NONE).body().await?;
        self.state.lock().shift(Mode::Idle);
        Ok(())
    }

    /// Like [`part_ways`](Self::part_ways), but leaves the waiting to the engine.
    #[cold]
    pub(super) fn part_ways_later(&self, meeting: Meeting) {
        let window = self.retain();
        // A failure poisons the window, so the next call reports it.
        drop(Procedure::new(async move { Ok(window.part_ways(meeting).await.is_ok()) }).start());
    }

    /// Makes calls that open an epoch wait, where they would fail, until the result is dropped.
    pub fn ending(&self) -> Ending {
        self.state.lock().endings += 1;
        Ending(self.retain())
    }

    /// Records that a collective has failed while this rank did `deed`.
    #[cold]
    pub(super) fn poison(&self, deed: &str, cause: &Error) -> Error {
        let is_mismatch =
            cause.class() != ErrorClass::ProcAborted && self.context.engine().check_open().is_ok();
        let class = if is_mismatch { ErrorClass::RmaSync } else { cause.class() };
        let cause = Error::new(class, format_args!("this rank {deed}, but {cause}"));
        let mut state = self.state.lock();
        state.mode = Mode::Poisoned;
        state.poison.get_or_insert_with(|| cause.clone());
        cause
    }
}
