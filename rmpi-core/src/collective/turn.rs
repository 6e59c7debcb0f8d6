//! A place in a team's order of calls, and what happens when a call fails.
//!
//! Once a rank has left a call halfway it is out of step with the others for good. So it refuses all further
//! calls, and tells the other ranks, whose waits for it then fail too.

use std::borrow::Borrow;
use std::future::poll_fn;
use std::sync::atomic::Ordering;
use std::task::Poll;

use super::board;
use super::call::{Collective, Seat};
use super::carrier::Carrier;
use super::dispatch::Dispatcher;
use super::heading::{Heading, Kind};
use super::journal::Journal;
use super::link::Link;
use super::queue::Ticket;
use super::team::{Shared, Team};
use crate::datatype::Buffer;
use crate::error;
use crate::error::{Error, Result};
use crate::ids::Rank;

/// What only the call whose turn it is may touch.
#[derive(Default)]
pub(super) struct Baton {
    carrier: Carrier,
    others_told: bool,
}

/// The right to run collectives on a team once all earlier turns are over. It ends when it is dropped.
pub(crate) struct Turn<T: Borrow<Team> = Team> {
    team: T,
    baton: Option<Baton>,
    /// Present while the turn waits for the baton.
    ticket: Option<Ticket>,
    /// Whether a call has ended and no other has begun.
    in_step: bool,
}

impl<T: Borrow<Team>> Turn<T> {
    pub(super) fn new(team: T) -> Self {
        let place = team.borrow().shared().queue.lock().join();
        Self::at(team, place)
    }

    fn at(team: T, place: Result<Baton, Ticket>) -> Self {
        let (baton, ticket) = place.map_or_else(|ticket| (None, Some(ticket)), |baton| (Some(baton), None));
        Self { team, baton, ticket, in_step: false }
    }

    /// Carries out a call of the library's own, which matches no user's. Fails like [`Team::run`].
    #[inline]
    pub(crate) async fn perform(&mut self, call: Collective<'_>) -> Result<()> {
        self.perform_at(self.team.borrow().seat(), call).await
    }

    /// Like [`perform`](Self::perform), within this rank's own group even if the team has two.
    pub(crate) async fn perform_locally(&mut self, call: Collective<'_>) -> Result<()> {
        self.perform_at(Seat { remote: None, ..self.team.borrow().seat() }, call).await
    }

    #[inline]
    async fn perform_at(&mut self, seat: Seat, mut call: Collective<'_>) -> Result<()> {
        let heading = call.check(seat)?.private();
        if self.attempt(seat, heading, &mut call, false)? {
            return Ok(());
        }
        Box::pin(self.carry_out(seat, heading, &mut call)).await
    }

    /// Takes a call that has passed its checks as far as it goes on the board without waiting. Returns whether it
    /// has ended. Otherwise [`carry_out`](Self::carry_out) must follow. It gives way to ranks on this core only if it
    /// `may_yield`.
    pub(super) fn attempt(
        &mut self,
        seat: Seat,
        heading: Heading,
        call: &mut Collective<'_>,
        may_yield: bool,
    ) -> Result<bool> {
        let team = self.team.borrow().shared();
        self.in_step = false;
        team.check_usable()?;
        let Some(baton) = self.baton.as_mut().filter(|_| seat.remote.is_none()) else { return Ok(false) };
        let (link, medium) = (Link::new(&team.local, heading), &mut baton.carrier.medium);
        let outcome = board::attempt(link, medium, call, may_yield);
        match outcome.and_then(|has_ended| Ok(has_ended || medium.broadcast_in_pair(link, call)?)) {
            Ok(false) => Ok(false),
            outcome => self.end(outcome),
        }
    }

    /// Carries out a call that has passed its checks.
    pub(super) async fn carry_out(
        &mut self,
        seat: Seat,
        heading: Heading,
        call: &mut Collective<'_>,
    ) -> Result<()> {
        self.begin().await?;
        let team = self.team.borrow().shared();
        let carrier = &mut self.baton.as_mut().expect("the turn has begun").carrier;
        let remote = team.remote.as_ref().filter(|_| seat.remote.is_some());
        let mut dispatcher = Dispatcher { seat, local: &team.local, remote, carrier };
        let outcome = match call {
            Collective::Counted(counted) => Box::pin(counted.perform(dispatcher, heading)).await,
            call => dispatcher.perform(heading, call).await,
        };
        self.end(outcome)
    }

    /// Asks that collectives go through shared memory, or over messages, or with `None` leaves that to the team.
    /// Returns whether they now go through shared memory. It is collective, and a no from any rank prevails.
    ///
    /// A yes is not honoured if some rank cannot get the memory, or if a node has more than 64 of the group's
    /// ranks. Each node, and each group of an intercommunicator, decides for itself.
    pub(crate) async fn set_shared_memory(&mut self, wish: Option<bool>) -> Result<bool> {
        self.begin().await?;
        let link = Link::new(&self.team.borrow().shared().local, Heading::new(Kind::SetUp));
        let carrier = &mut self.baton.as_mut().expect("the turn has begun").carrier;
        let outcome = Box::pin(carrier.choose(link, wish)).await.map(|()| carrier.is_shared());
        self.end(outcome)
    }

    /// The baton of a new team that keeps to messages if this one must. The turn must have begun.
    pub(super) fn fresh_baton(&self) -> Baton {
        Baton {
            carrier: self.baton.as_ref().expect("the turn has begun").carrier.fresh(),
            others_told: false,
        }
    }

    #[inline]
    async fn begin(&mut self) -> Result<()> {
        let team = self.team.borrow().shared();
        self.in_step = false;
        if let Some(ticket) = self.ticket {
            let claim = |context: &mut std::task::Context<'_>| {
                team.queue.lock().claim(ticket, Some(context.waker())).map_or(Poll::Pending, Poll::Ready)
            };
            self.baton = Some(poll_fn(claim).await);
            self.ticket = None;
        }
        self.team.borrow().enrol();
        team.check_usable()
    }

    #[inline]
    fn end<U>(&mut self, outcome: Result<U>) -> Result<U> {
        self.in_step = outcome.is_ok();
        outcome.inspect_err(|error| self.fail(error.clone()))
    }

    #[cold]
    fn fail(&self, error: Error) {
        self.team.borrow().shared().failure.get_or_init(|| error);
    }
}

impl<'a> Turn<&'a Team> {
    /// The turn for a call that has passed its checks, unless the board's direct path carries it out. That path
    /// runs under the queue's lock, and gives way to ranks on this core only if it `may_yield`.
    #[inline(always)]
    pub(super) fn unless_direct(
        team: &'a Team,
        heading: Heading,
        call: &mut Collective<'_>,
        may_yield: bool,
    ) -> Option<Self> {
        let Shared { local: context, remote, queue, .. } = team.shared();
        let mut queue = queue.lock();
        // A team that has failed has no board.
        if let Some(baton) = queue.idle()
            && remote.is_none()
            && context.engine().check_open().is_ok()
            && board::directly(Link::new(context, heading), &mut baton.carrier.medium, call, may_yield)
        {
            return None;
        }
        Some(Self::at(team, queue.join()))
    }

    /// The same turn, with a handle of its own on the team.
    pub(super) fn into_owned(mut self) -> Turn {
        let in_step = std::mem::replace(&mut self.in_step, true);
        Turn { team: self.team.clone(), baton: self.baton.take(), ticket: self.ticket.take(), in_step }
    }
}

impl<T: Borrow<Team>> Drop for Turn<T> {
    #[inline]
    fn drop(&mut self) {
        if !self.in_step {
            self.fail(error!(Request, "it was abandoned before it was complete"));
        }
        let team = self.team.borrow();
        let baton = self.baton.take().or_else(|| team.shared().queue.lock().claim(self.ticket?, None));
        let Some(mut baton) = baton else { return };
        // A turn that fails while it is queued takes this lock afterwards, so either we see its failure or it gets
        // the baton.
        let mut queue = team.shared().queue.lock();
        if team.shared().failure.get().is_some() {
            drop(queue);
            baton.give_up(team);
            queue = team.shared().queue.lock();
        }
        team.shared().has_board.store(baton.carrier.is_shared(), Ordering::Relaxed);
        let next = queue.give_back(baton);
        drop(queue);
        if let Some(next) = next {
            next.wake();
            team.shared().local.engine().stir();
        }
    }
}

impl Baton {
    pub(super) fn audit(&mut self, context: &Journal) -> Result<()> {
        self.carrier.audit(Link::new(context, Heading::FAILED))
    }

    #[cold]
    fn give_up(&mut self, team: &Team) {
        if std::mem::replace(&mut self.others_told, true) {
            return;
        }
        self.carrier.abandon();
        for context in team.shared().remote.iter().chain([&team.shared().local]) {
            let send = |rank| context.outgoing(Rank::at(rank), Heading::FAILED.tag(), Buffer::empty());
            // An abandoned send still goes, and nobody is left to hear if it cannot.
            (0..context.targets().size()).for_each(|rank| drop(send(rank)));
        }
    }
}
