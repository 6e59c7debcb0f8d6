//! Joining two groups in an intercommunicator, and merging them.

use super::hints::Agreed;
use super::vote::{Ballot, Call};
use super::{Comm, Occasion, Rendezvous};
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::{Rank, Tag};
use crate::message::{Context, Procedure};
use crate::{ensure, error};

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
        self.meet(Occasion::CreateInter, leader, self.counterpart(remote_leader, tag))
    }

    /// Checks the leader's arguments of [`create_inter`](Self::create_inter).
    fn counterpart(&self, remote: Option<(&Self, Rank)>, tag: Tag) -> Result<Counterpart> {
        let (common, rank) =
            remote.ok_or_else(|| error!(Arg, "the leader must name the other group's leader"))?;
        ensure!(rank != Rank::NULL, Rank, "the other group's leader cannot be {rank}");
        common.check_send(rank, tag)?;
        let is_ours = self.group().rank_of(common.targets().peer(rank.index())).is_some();
        ensure!(!is_ours, Group, "the other group's leader, rank {rank}, is in this group");
        Ok(Counterpart { backstage: common.backstage(), rank, tag })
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

impl Rendezvous for Counterpart {
    async fn swap(&mut self, ours: Vec<u8>) -> Result<Vec<u8>> {
        let (Self { backstage, rank, tag }, our_len, mut len) = (&*self, [ours.len()], [0usize]);
        let sent =
            [Buffer::of(&our_len), Buffer::bytes(&ours)].map(|data| backstage.outgoing(*rank, *tag, data));
        backstage.incoming(*rank, *tag, BufferMut::of(&mut len))?.await?;
        let mut theirs = vec![0; len[0]];
        backstage.incoming(*rank, *tag, BufferMut::bytes(&mut theirs))?.await?;
        for send in sent {
            send?.await?;
        }
        Ok(theirs)
    }
}
