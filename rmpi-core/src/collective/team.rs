//! The collective side of a communicator or window.
//!
//! An optimized caller gets its own copy of the entries, of which only the part for its kind of call remains.
#![expect(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::audit;
use super::call::{Collective, Seat};
use super::heading::Heading;
use super::journal::Journal;
use super::queue::Queue;
use super::reduction::Reduction;
use super::turn::{Baton, Turn};
use crate::datatype::{Buffer, BufferMut};
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::message::{Context, ContextId, Procedure, Request, Status, during};
use crate::op::Op;
use crate::sync::biased::BiasedLock;

/// The ranks that run collectives together. Clones are the same team.
///
/// All ranks make the same calls in the same order. A call takes its place in that order when it is made, whether
/// it blocks or not.
#[derive(Clone)]
pub struct Team(Arc<Shared>);

pub(super) struct Shared {
    /// For messages within this rank's group.
    pub(super) local: Journal,
    /// For messages to the other group of an intercommunicator.
    pub(super) remote: Option<Journal>,
    pub(super) queue: BiasedLock<Queue<Baton>>,
    pub(super) has_board: AtomicBool,
    /// Whether the [audit] knows of the team.
    is_enrolled: AtomicBool,
    /// Why this rank is out of step with the others.
    pub(super) failure: OnceLock<Error>,
}

impl Shared {
    /// Fails if the board shows that a rank has made other calls. This rank will make no more.
    pub(super) fn audit_board(&self) -> Result<()> {
        self.queue.lock().idle().map_or(Ok(()), |baton| baton.audit(&self.local))
    }

    #[inline]
    pub(super) fn check_usable(&self) -> Result<()> {
        #[cold]
        fn refusal(cause: &Error) -> Error {
            Error::new(
                cause.class(),
                format_args!("an earlier collective of this communicator failed: {cause}"),
            )
        }
        self.local.engine().check_open()?;
        self.failure.get().map_or(Ok(()), |cause| Err(refusal(cause)))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if *self.is_enrolled.get_mut() {
            audit::close(self);
        }
    }
}

impl Team {
    /// The team of a context's ranks, which uses lanes 1 and 2 of its id. It involves no other rank.
    pub(crate) fn new(context: &Context) -> Self {
        Self::with_baton(context, Baton::default())
    }

    fn with_baton(context: &Context, baton: Baton) -> Self {
        let (id, group) = (context.id(), context.group());
        let is_inter = context.targets().rank_of(context.engine().member().peer()).is_none();
        Self(Arc::new(Shared {
            local: Journal::new(Context::new(id.lane(1), group.clone(), group.clone())),
            remote: is_inter.then(|| Journal::new(context.with_id(id.lane(2)))),
            queue: BiasedLock::new(Queue::new(baton)),
            has_board: AtomicBool::new(false),
            is_enrolled: AtomicBool::new(false),
            failure: OnceLock::new(),
        }))
    }

    #[inline]
    pub(super) fn shared(&self) -> &Shared {
        &self.0
    }

    /// For the call whose turn it is, before it may send or post anything.
    #[inline]
    pub(super) fn enrol(&self) {
        if !self.0.is_enrolled.load(Ordering::Relaxed) {
            self.0.is_enrolled.store(true, Ordering::Relaxed);
            audit::enrol(&self.0);
        }
    }

    #[inline]
    pub(super) fn seat(&self) -> Seat {
        let Shared { local, remote, .. } = self.shared();
        let remote = remote.as_ref().map(|context| context.targets().size());
        Seat { rank: local.rank().index(), size: local.size(), remote }
    }

    /// Whether its collectives are those of an intercommunicator.
    #[inline]
    pub fn is_between_groups(&self) -> bool {
        self.0.remote.is_some()
    }

    /// Whether this rank is the root of a call to which it gives `root`.
    #[inline]
    pub fn is_root(&self, root: Rank) -> bool {
        self.seat().is_root(root)
    }

    /// Takes the next place in the order, for an operation of one or more collectives.
    pub(crate) fn turn(&self) -> Turn {
        Turn::new(self.clone())
    }

    /// Carries out a call, and returns when this rank's part in it is over.
    ///
    /// # Errors
    /// `Root`, `Count`, `Type`, `Buffer` or `Comm` for arguments that this rank can tell are wrong. The call then
    /// has not taken place.
    ///
    /// `Root`, `Count`, `Type`, `Op` or `Other` if it finds that another rank has made a different call,
    /// and `ProcAborted` if one has failed or finalized. All later calls then fail too. A rank that only sends
    /// in a call learns of a difference in a later one, or when it finalizes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn run(&self, mut call: Collective<'_>) -> Result<()> {
        let heading = call.check(self.seat())?;
        match Turn::unless_direct(self, heading, &mut call, true) {
            None => Ok(()),
            Some(turn) => self.block(turn, heading, call),
        }
    }

    #[inline(never)]
    #[track_caller]
    fn block(&self, mut turn: Turn<&Self>, heading: Heading, mut call: Collective<'_>) -> Result<()> {
        let seat = self.seat();
        if turn.attempt(seat, heading, &mut call, true)? {
            return Ok(());
        }
        let local = &self.0.local;
        local.engine().block_on(during(
            local.id(),
            move || heading.call(),
            turn.carry_out(seat, heading, &mut call),
        ))
    }

    /// Starts a call. It fails like [`run`](Self::run), here or when the request is completed. To drop the request
    /// before then makes all later calls fail.
    ///
    /// # Safety
    /// The call's buffers, and whatever its operator uses, stay valid and otherwise untouched for as long as
    /// [`Request`] says that the operation may use them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn start(&self, mut call: Collective<'_>) -> Result<Request> {
        let heading = call.check(self.seat())?;
        match Turn::unless_direct(self, heading, &mut call, false) {
            None => Ok(Request::COMPLETE),
            // SAFETY: the caller's promise.
            Some(turn) => unsafe { self.spawn(turn, heading, call) },
        }
    }

    /// # Safety
    /// As for [`start`](Self::start).
    #[inline(never)]
    unsafe fn spawn(
        &self,
        mut turn: Turn<&Self>,
        heading: Heading,
        mut call: Collective<'_>,
    ) -> Result<Request> {
        let seat = self.seat();
        if turn.attempt(seat, heading, &mut call, false)? {
            return Ok(Request::COMPLETE);
        }
        let (mut turn, id) = (turn.into_owned(), self.0.local.id());
        let operation = async move {
            let outcome = during(id, move || heading.call(), turn.carry_out(seat, heading, &mut call)).await;
            drop(turn);
            outcome.map(|()| Status::EMPTY)
        };
        // SAFETY: the operation borrows only what the call does, for which the caller answers.
        Ok(unsafe { self.0.local.engine().spawn_scoped(operation) })
    }

    /// Whether the last collective that has ended left the team with shared memory.
    pub fn uses_shared_memory(&self) -> bool {
        self.0.has_board.load(Ordering::Relaxed)
    }

    /// A team of the same ranks with an order of its own, as a persistent collective needs. It is collective.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    #[track_caller]
    pub fn fork(&self) -> Result<Self> {
        let (context, mut turn) = (self.0.remote.as_ref().unwrap_or(&self.0.local), self.turn());
        let mut ours = [context.engine().new_context_id().0];
        let mut theirs = ours;
        let max = Op::Max.into();
        context.engine().block_on(async {
            // Between two groups each learns the other's maximum, and then its own in a second call.
            for _ in 0..1 + usize::from(self.is_between_groups()) {
                let reduction = Reduction::new(Some(Buffer::of(&ours)), BufferMut::of(&mut theirs), &max)?;
                turn.perform(Collective::AllReduce(reduction)).await?;
                ours = ours.max(theirs);
            }
            Ok::<_, Error>(())
        })?;
        Ok(Self::with_baton(&context.with_id(ContextId(ours[0])), turn.fresh_baton()))
    }

    /// Checks a call's arguments as [`run`](Self::run) does, without carrying it out.
    pub fn check(&self, call: &Collective<'_>) -> Result<()> {
        call.check(self.seat()).map(drop)
    }

    /// A barrier of a window's, which succeeds only if all ranks give the same `label` of at most 15 bits.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn meet(&self, label: u16) -> Procedure<impl Future<Output = Result<()>> + Send> {
        let heading = Heading::meeting(label);
        match Turn::unless_direct(self, heading, &mut Collective::Barrier, true) {
            None => Procedure::over(Ok(())),
            Some(mut turn) => Procedure::boxed(async move {
                turn.carry_out(self.seat(), heading, &mut Collective::Barrier).await
            }),
        }
    }
}
