//! The queues in which a shared epoch's operations wait.
//!
//! An operation that needs no waiting happens at its call. Any other joins its target's *lane* and becomes a task
//! of the engine. Only the first in a lane runs, so a target's operations keep their order, a flush is an operation
//! that does nothing, and any number can be pending at a constant cost each. Tasks that wait for an accumulate
//! have a lane too, so that only one of them looks in each pass.
//!
//! A transfer to another node leaves its lane when it has given its orders, so that the waits for answers overlap.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::{Role, Shared};
use crate::collective::{Queue, Ticket};
use crate::error::Result;
use crate::ids::Rank;
use crate::rma::far::Pace;
use crate::rma::{Cursor, Epoch, Step, Transfer, Window};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LaneKey {
    Target(Rank),
    Listeners,
}

pub(super) struct Lane {
    queue: Queue<()>,
    members: usize,
}

/// An operation's place in a lane.
pub(super) struct Member {
    shared: Arc<Shared>,
    key: LaneKey,
    /// Absent once it is the first.
    ticket: Option<Ticket>,
}

impl Member {
    pub(super) fn join(shared: &Arc<Shared>, key: LaneKey) -> Result<Self> {
        let mut inner = shared.inner.lock();
        inner.open()?;
        let lane = inner.lanes.entry(key).or_insert_with(|| Lane { queue: Queue::new(()), members: 0 });
        lane.members += 1;
        Ok(Self { shared: Arc::clone(shared), key, ticket: lane.queue.join().err() })
    }

    pub(super) fn poll_first(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let mut inner = self.shared.inner.lock();
        let lane = inner.lanes.get_mut(&self.key).expect("a member has a lane");
        self.ticket = self.ticket.filter(|&ticket| lane.queue.claim(ticket, Some(context.waker())).is_none());
        if self.ticket.is_none() { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Waits until it is the first in the lane of `rank`, and that has been locked.
    pub(super) async fn take_turn(&mut self, rank: Rank) -> Result<()> {
        poll_fn(|context| self.poll_first(context)).await;
        if self.with(|epoch| epoch.must_lock(rank)) {
            self.shared.window.lock_late(rank).await
        } else {
            Ok(())
        }
    }

    /// A lane's members keep the epoch from being taken.
    pub(super) fn with<T>(&self, act: impl FnOnce(&Epoch<Arc<Window>>) -> T) -> T {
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

/// One transfer of an operation that waits in a lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// Of the signal.
    Rehearsal,
    Inner(Role),
    Last(Role),
}

impl Stage {
    pub(super) fn role(self) -> Role {
        match self {
            Self::Rehearsal => Role::Signal,
            Self::Inner(role) | Self::Last(role) => role,
        }
    }

    /// Takes a transfer to this node one piece further.
    pub(super) fn step(
        self,
        epoch: &Epoch<Arc<Window>>,
        transfer: Transfer<'_>,
        cursor: &mut Cursor,
    ) -> Result<Step> {
        if self == Self::Rehearsal {
            epoch.rehearse(transfer).map(|()| Step::Over)
        } else {
            epoch.step(transfer, cursor)
        }
    }

    /// Carries out a transfer to another node. One that writes this rank's part needs the epoch to its end.
    pub(super) async fn convey(
        self,
        window: &Window,
        member: &mut Option<Member>,
        transfer: Transfer<'_>,
    ) -> Result<()> {
        let checked = window.check(transfer, 0)?;
        let (plot, held) = (checked.plot, member.as_ref().expect("only the last transfer leaves the lane"));
        held.with(|epoch| epoch.admit(plot.call, plot.place.rank).map(drop))?;
        let Some(route) = window.route(plot)? else { return Ok(()) };
        route.vet(self == Self::Rehearsal).await?;
        if self == Self::Rehearsal {
            return Ok(());
        }
        let leaving = member.take_if(|_| matches!(self, Self::Last(_)) && !checked.fills_own_part());
        route.convey(checked, Pace::Bounded, || drop(leaving)).await
    }
}
