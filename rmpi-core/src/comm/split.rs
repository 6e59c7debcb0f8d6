//! Communicators of some of another's ranks.

use super::hints::Agreed;
use super::vote::{Ballot, Call, NO_COLOR, Tally, digest, part};
use super::{Comm, ProcessSet};
use crate::datatype::{Buffer, BufferMut};
use crate::ensure;
use crate::error::Result;
use crate::group::Group;
use crate::ids::{Rank, Tag};
use crate::info::Info;
use crate::message::{Context, ContextId, Procedure};

/// What the ranks of one part of a split have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SplitType {
    /// They can share memory.
    #[doc(alias = "MPI_COMM_TYPE_SHARED")]
    Shared,
    /// They have the resource that a hint names. For any other name, or none, there is no part.
    ///
    /// `mpi_hw_resource_type` may be `mpi_shared_memory` or `rmpi://machine`, which both mean [`Shared`](Self::Shared).
    /// `mpi_pset_name` may be a process set, if the communicator descends from a session. To give both is an error.
    #[doc(alias("MPI_COMM_TYPE_RESOURCE_GUIDED", "MPI_COMM_TYPE_HW_GUIDED"))]
    Guided,
}

/// By ranks in `whole`, since peers of other jobs have different numbers in each process.
fn group_digest(group: &Group, whole: &Group) -> u64 {
    digest(group.peers().map(|peer| whole.rank_of(peer)).collect::<Vec<_>>())
}

impl Comm {
    /// A communicator of the ranks that pass the same color, ordered by key and then by rank. Collective.
    ///
    /// Gives `None` without a color and, on an intercommunicator, for a color that the other group lacks.
    ///
    /// # Errors
    /// On all ranks, if a color is above `i32::MAX`.
    #[inline]
    #[doc(alias = "MPI_Comm_split")]
    pub fn split(
        &self,
        color: Option<u32>,
        key: i32,
    ) -> Procedure<impl Future<Output = Result<Option<Self>>> + Send + use<>> {
        let ballot = (|| {
            ensure!(color <= Some(i32::MAX as u32), Arg, "the color {} is too large", color.unwrap_or(0));
            Ok((Ballot { color: color.unwrap_or(NO_COLOR), key, digest: 0 }, Agreed::default()))
        })();
        self.procedure(|this, mut turn| async move {
            Ok(this.own_part(&this.vote(&mut turn, Call::Split, ballot.as_ref().copied()).await?))
        })
    }

    /// A communicator of the ranks that share a resource, ordered by key and with the hints in `info`. Collective.
    ///
    /// # Errors
    /// Those of [`set_info`](Self::set_info).
    #[doc(alias = "MPI_Comm_split_type")]
    pub fn split_by_type(
        &self,
        kind: Option<SplitType>,
        key: i32,
        info: &Info,
    ) -> Procedure<impl Future<Output = Result<Option<Self>>> + Send + use<>> {
        let (set, ballot) = match self.set_meant_by(kind, info) {
            Ok(set) => (set, Ok(Ballot { color: set.map_or(NO_COLOR, |set| set as u32), key, digest: 0 })),
            Err(error) => (None, Err(error)),
        };
        let ballot = ballot.and_then(|ballot| Ok((ballot, Agreed::of(info)?)));
        let info = info.clone();
        self.procedure(move |this, mut turn| async move {
            let mut tally = this.vote(&mut turn, Call::SplitByType, ballot.as_ref().copied()).await?;
            let (local, remote) = (this.group().peers(), this.targets().peers());
            for (vote, peer) in tally.local.iter_mut().zip(local).chain(tally.remote.iter_mut().zip(remote)) {
                if !set.is_some_and(|set| set.contains(this.engine().member(), peer)) {
                    vote.ballot.color = NO_COLOR;
                }
            }
            let part = this.own_part(&tally);
            if let Some(part) = &part {
                part.take_hints(info).await?;
            }
            Ok(part)
        })
    }

    fn set_meant_by(&self, kind: Option<SplitType>, info: &Info) -> Result<Option<ProcessSet>> {
        if kind != Some(SplitType::Guided) {
            return Ok(kind.map(|_| ProcessSet::Node));
        }
        let (hardware, set) = (info.get("mpi_hw_resource_type"), info.get("mpi_pset_name"));
        ensure!(
            hardware.and(set).is_none(),
            InfoValue,
            "a split takes mpi_hw_resource_type or mpi_pset_name, not both"
        );
        Ok(match hardware {
            Some("mpi_shared_memory" | "rmpi://machine") => Some(ProcessSet::Node),
            _ => set.filter(|_| self.send_buffer().session().is_some()).and_then(ProcessSet::named),
        })
    }

    /// A communicator of the members of `group`, or `None` for other ranks. Collective over all ranks.
    ///
    /// Ranks may pass different groups, as long as all members of a group pass that group. On an
    /// intercommunicator each side passes one part of its own group.
    ///
    /// # Errors
    /// On all ranks, if a group is not part of the communicator's, or its members pass different groups.
    #[doc(alias = "MPI_Comm_create")]
    pub fn create(
        &self,
        group: &Group,
    ) -> Procedure<impl Future<Output = Result<Option<Self>>> + Send + use<>> {
        let ballot = self.place_in(group).map(|place| {
            let Some((key, leader)) = place else { return Ballot { color: NO_COLOR, ..Ballot::default() } };
            Ballot {
                color: if self.is_inter() { 0 } else { leader.0 as u32 },
                key: key.0,
                digest: group_digest(group, self.group()),
            }
        });
        self.procedure(|this, mut turn| async move {
            let ballot = ballot.as_ref().map(|&ballot| (ballot, Agreed::default()));
            let tally = this.vote(&mut turn, Call::Create, ballot).await?;
            check_groups("rank", this.group(), &tally.local)?;
            check_groups("remote rank", this.targets(), &tally.remote)?;
            Ok(this.own_part(&tally))
        })
    }

    /// A communicator of the members of `group`, or `None` for other ranks. Collective over `group` only.
    ///
    /// `tag` tells apart calls that threads make at the same time. It does not meet the tags of messages.
    ///
    /// # Errors
    /// On an intercommunicator, for a negative tag, or if the group is not part of the communicator's or differs
    /// from the one that its first member passed.
    #[doc(alias = "MPI_Comm_create_group")]
    pub fn create_group(
        &self,
        group: &Group,
        tag: Tag,
    ) -> Procedure<impl Future<Output = Result<Option<Self>>> + Send + use<>> {
        let (this, group) = (self.clone(), group.clone());
        Procedure::new(async move {
            this.check_intra("a communicator of a group")?;
            ensure!(tag.0 >= 0, Tag, "a constructor's tag must not be negative, but is {tag}");
            let Some((_, leader)) = this.place_in(&group)? else { return Ok(None) };
            let (backstage, digest) = (this.backstage(), group_digest(&group, this.group()));
            let mut invitation = [digest, this.engine().new_context_id().0];
            if this.rank() == leader {
                for member in group.peers().skip(1).filter_map(|peer| this.group().rank_of(peer)) {
                    backstage.outgoing(member, tag, Buffer::of(&invitation))?.await?;
                }
            } else {
                backstage.incoming(leader, tag, BufferMut::of(&mut invitation))?.await?;
                ensure!(
                    invitation[0] == digest,
                    Group,
                    "rank {leader} gave another group with the tag {tag}"
                );
            }
            Ok(Some(this.child_of(ContextId(invitation[1]), group)))
        })
    }

    /// This process's rank in `group` and the rank here of that group's first member, if it is a member.
    fn place_in(&self, group: &Group) -> Result<Option<(Rank, Rank)>> {
        if let Some(stranger) = group.peers().find(|&peer| self.group().rank_of(peer).is_none()) {
            return Err(crate::error!(
                Group,
                "the group holds world rank {stranger}, which the communicator's lacks"
            ));
        }
        let own = group.rank_of(self.engine().member().peer());
        Ok(own.and_then(|own| Some((own, self.group().rank_of(group.peer(0))?))))
    }

    /// The communicator of those who chose this rank's color.
    fn own_part(&self, tally: &Tally) -> Option<Self> {
        let color = tally.local[self.rank().index()].ballot.color;
        let (group, id) = part(self.group(), &tally.local, color)?;
        if !self.is_inter() {
            return Some(self.child_of(id, group));
        }
        let (targets, remote_id) = part(self.targets(), &tally.remote, color)?;
        Some(self.child(Context::new(ContextId(id.0.min(remote_id.0)), group, targets), None))
    }
}

/// Fails unless the ranks that chose each color are the group that each of them passed.
fn check_groups(side: &'static str, whole: &Group, votes: &[super::vote::Vote]) -> Result<()> {
    let place = |&rank: &usize| (votes[rank].ballot.color, votes[rank].ballot.key);
    let mut ranks: Vec<usize> = (0..votes.len()).filter(|rank| place(rank).0 != NO_COLOR).collect();
    ranks.sort_by_key(place);
    for members in ranks.chunk_by(|a, b| place(a).0 == place(b).0) {
        let digest = group_digest(&Group::from_peers(members.iter().map(|&rank| whole.peer(rank))), whole);
        for &rank in members {
            let agrees = votes[rank].ballot.digest == digest;
            ensure!(agrees, Group, "{side} {rank} gave a group that not all of its members gave");
        }
    }
    Ok(())
}
