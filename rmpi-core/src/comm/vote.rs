//! The one exchange with which ranks agree on a new communicator, or learn together that they cannot.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use smallvec::{SmallVec, smallvec};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::Comm;
use super::hints::Agreed;
use crate::collective::{Collective, PartsMut, Turn};
use crate::datatype::{Buffer, BufferMut};
use crate::error::{Error, Result};
use crate::group::Group;
use crate::message::ContextId;
use crate::{ensure, error};

/// The calls that vote.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(super) enum Call {
    Duplicate,
    SetInfo,
    Split,
    SplitByType,
    Create,
    CreateInter,
    Merge,
    Cartesian,
    SliceCartesian,
    Graph,
    AdjacentGraph,
    DistributedGraph,
    Spawn,
    Accept,
    Connect,
    Disconnect,
}

/// What one rank asks for.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Ballot {
    /// Condenses arguments that have to fit the other ranks'.
    pub(super) digest: u64,
    /// The part that the rank joins, or [`NO_COLOR`].
    pub(super) color: u32,
    /// Its place in that part.
    pub(super) key: i32,
}

pub(super) const NO_COLOR: u32 = u32::MAX;

/// A number that differs, all but certainly, for different values, and is the same in every process.
pub(crate) fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Vote {
    pub(super) ballot: Ballot,
    /// A fresh id, which the communicator that this rank leads may take.
    id: u64,
    hints: Agreed,
    call: u8,
    invalid: u8,
    unused: [u8; 4],
}

/// The votes of one group, by rank.
pub(super) type Votes = SmallVec<[Vote; 4]>;

/// All votes of a communicator.
pub(super) struct Tally {
    pub(super) local: Votes,
    /// Empty unless it is an intercommunicator.
    pub(super) remote: Votes,
}

impl Comm {
    /// Shows every rank every rank's ballot. If that is an error on some, the call fails on all.
    pub(super) async fn vote(
        &self,
        turn: &mut Turn,
        call: Call,
        ballot: Result<(Ballot, Agreed), &Error>,
    ) -> Result<Tally> {
        let (cast, hints) = ballot.unwrap_or_default();
        let (id, invalid) = (self.engine().new_context_id().0, ballot.is_err().into());
        let vote = Vote { ballot: cast, id, hints, call: call as u8, invalid, unused: [0; 4] };
        let mut tally = Tally { local: smallvec![Vote::new_zeroed(); self.size()], remote: Votes::new() };
        turn.perform_locally(gather(&vote, &mut tally.local)).await?;
        if self.is_inter() {
            tally.remote.resize(self.targets().size(), Vote::new_zeroed());
            turn.perform(gather(&vote, &mut tally.remote)).await?;
        }
        ballot.map_err(Error::clone)?;
        let mut first = None;
        for (side, votes) in [("rank", &tally.local), ("remote rank", &tally.remote)] {
            for (rank, other) in votes.iter().enumerate() {
                ensure!(
                    other.call == vote.call,
                    Other,
                    "{side} {rank} made another call than this one ({call:?})"
                );
                ensure!(
                    other.invalid == 0,
                    Arg,
                    "{side} {rank} gave invalid arguments to this call ({call:?})"
                );
                if other.ballot.color != NO_COLOR
                    && let Some(key) = first.get_or_insert(other.hints).difference(other.hints)
                {
                    return Err(error!(
                        InfoValue,
                        "all ranks must give the hint {key} alike, but {side} {rank} differs"
                    ));
                }
            }
        }
        Ok(tally)
    }
}

fn gather<'a>(vote: &'a Vote, votes: &'a mut [Vote]) -> Collective<'a> {
    let receive = PartsMut::Even(BufferMut::bytes(votes.as_mut_bytes()));
    Collective::AllGather { send: Some(Buffer::bytes(vote.as_bytes())), receive }
}

impl Tally {
    /// An id for a communicator of all who voted, or of some that include rank 0.
    pub(super) fn id(&self) -> ContextId {
        ContextId(self.local[0].id.min(self.remote.first().map_or(u64::MAX, |vote| vote.id)))
    }

    /// Whether this group comes first in an order that both groups see alike.
    pub(super) fn comes_first(&self) -> bool {
        self.id().0 == self.local[0].id
    }

    /// Fails unless all ranks of this group have the same digest of `what`.
    pub(super) fn check_alike(&self, what: &'static str) -> Result<()> {
        match self.local.iter().position(|vote| vote.ballot.digest != self.local[0].ballot.digest) {
            Some(rank) => {
                Err(error!(Arg, "all ranks must give the same {what}, but ranks 0 and {rank} differ"))
            }
            None => Ok(()),
        }
    }
}

/// The members of `group` who chose `color`, by key and then by rank, and the id of the first.
pub(super) fn part(group: &Group, votes: &[Vote], color: u32) -> Option<(Group, ContextId)> {
    let chose = |&rank: &usize| color != NO_COLOR && votes[rank].ballot.color == color;
    let mut ranks: SmallVec<[usize; 8]> = (0..votes.len()).filter(chose).collect();
    ranks.sort_by_key(|&rank| votes[rank].ballot.key);
    let id = ContextId(votes[*ranks.first()?].id);
    Some((Group::from_peers(ranks.iter().map(|&rank| group.peer(rank))), id))
}
