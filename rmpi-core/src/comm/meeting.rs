//! How two groups that have no communicator in common come to an intercommunicator, and how they part.
//!
//! Their leaders swap [`Card`]s, by whatever way they have to each other, and each shows both to its group. If several
//! jobs take part, every rank must first open the others, so the leaders then also swap whether that has worked.

use super::Comm;
use super::card::Card;
use super::hints::Agreed;
use super::vote::{Ballot, Call};
use crate::attribute::Host;
use crate::collective::{Collective, Reduction, Turn};
use crate::datatype::BufferMut;
use crate::error::{Error, ErrorClass, Result};
use crate::ids::Rank;
use crate::message::{Context, ContextId, Procedure};
use crate::op::Op;
use crate::{ensure, error};

/// A leader's way to the other.
pub(crate) trait Rendezvous: Send {
    /// Gives the other leader `ours`, and waits for what it gives.
    fn swap(&mut self, ours: Vec<u8>) -> impl Future<Output = Result<Vec<u8>>> + Send;
}

/// The calls in which groups meet.
#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    CreateInter,
    Spawn,
    Accept,
    Connect,
}

impl Occasion {
    fn call(self) -> Call {
        match self {
            Self::CreateInter => Call::CreateInter,
            Self::Spawn => Call::Spawn,
            Self::Accept => Call::Accept,
            Self::Connect => Call::Connect,
        }
    }

    /// That of the error which all ranks get if the groups cannot meet.
    fn class(self) -> ErrorClass {
        match self {
            Self::CreateInter => ErrorClass::Comm,
            Self::Spawn => ErrorClass::Spawn,
            Self::Accept | Self::Connect => ErrorClass::Port,
        }
    }
}

/// One rank's part in a meeting.
struct Meeting<R> {
    turn: Turn,
    leader: Rank,
    class: ErrorClass,
    /// Only the leader has one.
    rendezvous: Option<R>,
}

impl<R: Rendezvous> Meeting<R> {
    /// Shows the group what the leader has, be it bytes or an error.
    async fn announce(&mut self, news: Option<Result<Vec<u8>>>) -> Result<Vec<u8>> {
        let (root, failed) = (self.leader, news.as_ref().is_some_and(Result::is_err));
        let mut bytes = news.unwrap_or(Ok(Vec::new())).unwrap_or_else(|error| error.to_string().into_bytes());
        let mut head = [bytes.len(), failed.into()];
        self.turn.perform(Collective::Broadcast { root, buffer: BufferMut::of(&mut head) }).await?;
        bytes.resize(head[0], 0);
        self.turn.perform(Collective::Broadcast { root, buffer: BufferMut::bytes(&mut bytes) }).await?;
        if head[1] == 0 { Ok(bytes) } else { Err(Error::new(self.class, String::from_utf8_lossy(&bytes))) }
    }

    /// Gives every rank what its leader makes with `ours`, and what the other leader has made.
    async fn swap(&mut self, ours: impl FnOnce() -> Result<Vec<u8>>) -> Result<[Vec<u8>; 2]> {
        let (mut sent, mut received) = (None, None);
        if let Some(rendezvous) = &mut self.rendezvous {
            let ours = ours();
            // The other leader is told even of a failure, as an empty message.
            received = Some(rendezvous.swap(ours.clone().unwrap_or_default()).await);
            sent = Some(ours);
        }
        let sent = self.announce(sent).await?;
        let received = self.announce(received).await?;
        if received.is_empty() {
            return Err(Error::new(self.class, "the other group could not reach this one"));
        }
        Ok([sent, received])
    }

    /// Fails on all ranks of both groups if `outcome` is an error on any.
    async fn confirm<T>(&mut self, outcome: Result<T>) -> Result<T> {
        let (mut failed, class) = ([u8::from(outcome.is_err())], self.class);
        let max = Op::Max.into();
        self.turn
            .perform(Collective::AllReduce(Reduction::new(None, BufferMut::of(&mut failed), &max)?))
            .await?;
        let verdict = || match failed {
            [0] => Ok(vec![1]),
            _ => Err(Error::new(class, "some rank of this group could not reach the other")),
        };
        let confirmed = self.swap(verdict).await;
        outcome.and_then(|value| confirmed.map(|_| value))
    }
}

impl Comm {
    /// Joins this group and the one whose leader is at the other end of the rendezvous. Collective.
    ///
    /// Only `leader`'s rendezvous is looked at, so that of other ranks may be an error.
    pub(crate) fn meet<R: Rendezvous>(
        &self,
        occasion: Occasion,
        leader: Rank,
        rendezvous: Result<R>,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<R>> {
        let size = self.size();
        let rendezvous = self.check_intra("an intercommunicator").and_then(|()| match occasion {
            _ if leader.index() < size => (self.rank() == leader).then_some(rendezvous).transpose(),
            Occasion::CreateInter => {
                Err(error!(Rank, "leader {leader} is outside the communicator's {size} ranks"))
            }
            _ => Err(error!(Root, "root {leader} is outside the communicator's {size} ranks")),
        });
        self.procedure(move |this, mut turn| async move {
            let ballot = (Ballot { digest: leader.index() as u64, ..Ballot::default() }, Agreed::default());
            let ballot = rendezvous.as_ref().map(|_| ballot).map_err(Error::clone);
            let tally = this.vote(&mut turn, occasion.call(), ballot.as_ref().copied()).await?;
            tally.check_alike(if matches!(occasion, Occasion::CreateInter) { "leader" } else { "root" })?;

            let mut meeting = Meeting { turn, leader, class: occasion.class(), rendezvous: rendezvous? };
            let cards = meeting.swap(|| Ok(Card::of(this.engine(), this.group())?.to_bytes())).await?;
            let [ours, theirs] = cards.map(|card| Card::from_bytes(&card));
            let as_failure = |error| Error::new(occasion.class(), error);
            let (ours, theirs) = (ours?, theirs.map_err(as_failure)?);
            let is_one_job = ours.jobs.iter().chain(&theirs.jobs).all(|job| job.id() == ours.jobs[0].id());
            let id = match is_one_job {
                true => ContextId(ours.fresh_id.min(theirs.fresh_id)),
                false => ContextId::from_random(ours.random ^ theirs.random),
            };
            let seclusion = if is_one_job { None } else { this.engine().member().seclusion() };
            let admitted = seclusion
                .map_or_else(|| theirs.admit(this.engine()), |reason| Err(error!(Other, "{reason}")));
            let joined = admitted.map_err(as_failure).and_then(|targets| {
                if let Some(peer) = targets.intersection(this.group()).peers().next() {
                    return Err(error!(Group, "world rank {peer} is in both groups of an intercommunicator"));
                }
                let joined = this.child(Context::new(id, this.group().clone(), targets), None);
                // From here on the end of a job is noticed.
                joined
                    .targets()
                    .peers()
                    .try_for_each(|peer| this.engine().member().name_of(peer).map(drop))?;
                Ok(joined)
            });
            if is_one_job { joined } else { meeting.confirm(joined).await }
        })
    }

    /// See [`disconnect`](crate::dynamic::disconnect).
    pub(crate) fn part(&self) -> Procedure<impl Future<Output = Result<()>> + Send + use<>> {
        let is_predefined = [ContextId::WORLD, ContextId::SELF].contains(&self.id());
        // Before the turn is taken, so that a callback can run collectives on this communicator.
        let deleted = if is_predefined { Ok(()) } else { self.delete_attributes() };
        self.procedure(move |this, mut turn| async move {
            ensure!(!is_predefined, Comm, "a predefined communicator cannot be disconnected");
            let ballot = Ok((Ballot::default(), Agreed::default()));
            this.until(Rank::ANY, || (!this.engine().has_sends(this.id())).then_some(())).await?;
            let agreed = this.vote(&mut turn, Call::Disconnect, ballot).await;
            this.ties().inspect(|ties| ties.cut());
            agreed?;
            // A rank that has come this far may end, which must find all others cut loose. It fails if one has.
            let _ = this.vote(&mut turn, Call::Disconnect, ballot).await;
            deleted
        })
    }
}
