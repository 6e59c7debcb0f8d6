//! The collective side of a communicator or window.
#![expect(unsafe_code)]

use std::sync::{Arc, OnceLock};

use super::call::{Collective, Seat};
use super::heading::Heading;
use super::queue::Queue;
use super::turn::{Baton, Turn};
use crate::error::{Error, Result};
use crate::message::{Context, Request, Status};
use crate::sync::biased::BiasedLock;

/// The ranks that run collectives together. Clones are the same team.
///
/// All ranks make the same calls in the same order. A call takes its place in that order when it is made, whether
/// it blocks or not.
#[derive(Clone)]
pub struct Team(Arc<Shared>);

pub(super) struct Shared {
    /// For messages within this rank's group.
    pub(super) local: Context,
    /// For messages to the other group of an intercommunicator.
    pub(super) remote: Option<Context>,
    pub(super) queue: BiasedLock<Queue<Box<Baton>>>,
    /// Why this rank is out of step with the others.
    pub(super) failure: OnceLock<Error>,
}

impl Shared {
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

impl Team {
    /// The team of a context's ranks, which uses lanes 1 and 2 of its id. It involves no other rank.
    pub(crate) fn new(context: &Context) -> Self {
        let (id, group) = (context.id(), context.group());
        let is_inter = context.targets().rank_of(context.engine().member().peer()).is_none();
        Self(Arc::new(Shared {
            local: Context::new(id.lane(1), group.clone(), group.clone()),
            remote: is_inter.then(|| context.with_id(id.lane(2))),
            queue: BiasedLock::new(Queue::new(Box::default())),
            failure: OnceLock::new(),
        }))
    }

    #[inline]
    pub(super) fn shared(&self) -> &Shared {
        &self.0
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
    /// `Root`, `Count`, `Truncate`, `Type`, `Op` or `Other` if it finds that another rank has made a different call,
    /// and `ProcAborted` if one has failed or finalized. All later calls then fail too.
    pub fn run(&self, mut call: Collective<'_>) -> Result<()> {
        let seat = self.seat();
        let heading = call.check(seat)?;
        self.0.local.engine().block_on(Turn::new(self).carry_out(seat, heading, &mut call))
    }

    /// Starts a call. It fails like [`run`](Self::run), here or when the request is completed. To drop the request
    /// before then makes all later calls fail.
    ///
    /// # Safety
    /// The call's buffers, and whatever its operator uses, stay valid and otherwise untouched for as long as
    /// [`Request`] says that the operation may use them.
    pub unsafe fn start(&self, call: Collective<'_>) -> Result<Request> {
        self.0.check_usable()?;
        let operation = self.enqueue(call.check(self.seat())?, call);
        // SAFETY: the operation borrows only what the call does, for which the caller answers.
        Ok(unsafe { self.0.local.engine().spawn_scoped(operation) })
    }

    /// A call within an `async` operation. It takes its place in the order now.
    pub(crate) fn perform<'a>(
        &self,
        call: Collective<'a>,
    ) -> impl Future<Output = Result<()>> + Send + use<'a> {
        let operation = call.check(self.seat()).map(|heading| self.enqueue(heading, call));
        async move { operation?.await.map(drop) }
    }

    #[inline]
    fn enqueue<'a>(
        &self,
        heading: Heading,
        mut call: Collective<'a>,
    ) -> impl Future<Output = Result<Status>> + Send + use<'a> {
        let (mut turn, seat) = (self.turn(), self.seat());
        async move {
            let outcome = turn.carry_out(seat, heading, &mut call).await;
            drop(turn);
            outcome.map(|()| Status::EMPTY)
        }
    }
}
