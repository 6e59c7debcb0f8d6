//! Joining two groups in an intercommunicator, and merging them.

use super::Comm;
use super::hints::Agreed;
use super::vote::{Ballot, Call};
use crate::collective::Collective;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::group::Group;
use crate::ids::{Peer, Rank, Tag};
use crate::message::{Context, ContextId, Procedure};
use crate::{ensure, error};

/// The words ahead of a group's members in what leaders tell each other: an id and the group's size.
const HEAD: usize = 2;

/// Where a leader finds the other.
struct Counterpart {
    backstage: Context,
    rank: Rank,
    tag: Tag,
}

impl Comm {
    /// Joins this group and a disjoint one, whose ranks make the same call. Collective over both.
    ///
    /// The rank `leader` alone reads `remote_leader` and `tag`: the other group's leader in a communicator that
    /// holds them both, and a number that tells apart calls between the same leaders.
    ///
    /// # Errors
    /// On all ranks of this group, if they name different leaders, an argument is out of range, or the groups
    /// overlap.
    #[doc(alias = "MPI_Intercomm_create")]
    pub fn create_inter(
        &self,
        leader: Rank,
        remote_leader: Option<(&Self, Rank)>,
        tag: Tag,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        let counterpart = self.counterpart(leader, remote_leader, tag);
        self.procedure(move |this, mut turn| async move {
            let ballot = (Ballot { digest: leader.index() as u64, ..Ballot::default() }, Agreed::default());
            let tally = this.vote(&mut turn, Call::CreateInter, counterpart.as_ref().map(|_| ballot)).await?;
            tally.check_alike("leader")?;

            let job_size = this.engine().member().size();
            let mut theirs = vec![0; HEAD + job_size];
            let met = match counterpart? {
                Some(counterpart) => counterpart.meet(tally.id(), this.group(), &mut theirs).await,
                None => Ok(()),
            };
            turn.perform(Collective::Broadcast { root: leader, buffer: BufferMut::of(&mut theirs) }).await?;
            met?;
            let members = theirs[HEAD..].get(..theirs[1] as usize).filter(|members| !members.is_empty());
            let members =
                members.ok_or_else(|| error!(Comm, "rank {leader} did not meet the other group's leader"))?;
            let targets = Group::from_peers(members.iter().map(|&peer| Peer(peer as u32)));
            if let Some(peer) = targets.intersection(this.group()).peers().next() {
                return Err(error!(Group, "world rank {peer} is in both groups of an intercommunicator"));
            }
            let id = ContextId(tally.id().0.min(theirs[0]));
            Ok(this.child(Context::new(id, this.group().clone(), targets), None))
        })
    }

    /// Checks the arguments of [`create_inter`](Self::create_inter). Only the leader has a counterpart.
    fn counterpart(
        &self,
        leader: Rank,
        remote: Option<(&Self, Rank)>,
        tag: Tag,
    ) -> Result<Option<Counterpart>> {
        let size = self.size();
        self.check_intra("an intercommunicator")?;
        ensure!(leader.index() < size, Rank, "leader {leader} is outside the communicator's {size} ranks");
        if self.rank() != leader {
            return Ok(None);
        }
        let (common, rank) =
            remote.ok_or_else(|| error!(Arg, "the leader must name the other group's leader"))?;
        ensure!(rank != Rank::NULL, Rank, "the other group's leader cannot be {rank}");
        common.check_send(rank, tag)?;
        let is_ours = self.group().rank_of(common.targets().peer(rank.index())).is_some();
        ensure!(!is_ours, Group, "the other group's leader, rank {rank}, is in this group");
        Ok(Some(Counterpart { backstage: common.backstage(), rank, tag }))
    }

    /// A communicator of both groups, with the one that passes `high` last. Collective over both.
    ///
    /// If both pass the same, all ranks still agree on an order.
    ///
    /// # Errors
    /// On all ranks, if this is not an intercommunicator or the ranks of one group pass different values.
    #[doc(alias = "MPI_Intercomm_merge")]
    pub fn merge(&self, high: bool) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        self.procedure(move |this, mut turn| async move {
            let ballot = Ballot { digest: high.into(), ..Ballot::default() };
            let tally = this.vote(&mut turn, Call::Merge, Ok((ballot, Agreed::default()))).await?;
            ensure!(this.is_inter(), Comm, "only an intercommunicator can be merged");
            tally.check_alike("order for their group")?;
            let theirs = tally.remote[0].ballot.digest;
            let alike = tally.remote.iter().all(|vote| vote.ballot.digest == theirs);
            ensure!(alike, Arg, "the ranks of the other group gave different orders for it");
            let comes_first = if ballot.digest == theirs { tally.comes_first() } else { !high };
            let (ours, theirs) = (this.group(), this.targets());
            Ok(this.child_of(tally.id(), if comes_first { ours.union(theirs) } else { theirs.union(ours) }))
        })
    }
}

impl Counterpart {
    /// Swaps ids and groups.
    async fn meet(&self, id: ContextId, group: &Group, theirs: &mut [u64]) -> Result<()> {
        let ours: Vec<u64> =
            [id.0, group.size() as u64].into_iter().chain(group.peers().map(|peer| peer.0.into())).collect();
        let sent = self.backstage.outgoing(self.rank, self.tag, Buffer::of(&ours))?;
        self.backstage.incoming(self.rank, self.tag, BufferMut::of(theirs))?.await?;
        sent.await.map(drop)
    }
}
