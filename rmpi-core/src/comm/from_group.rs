//! Communicators that have no parent, made of a session's groups.
//!
//! Their members meet in a predefined context of the whole job. Each reports to the first, which answers when it has
//! heard from all. So only short messages reach a rank that has not made the call, and whose engine may be closed.

use std::sync::Arc;

use super::Comm;
use super::vote::digest;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::group::Group;
use crate::ids::{Rank, Tag};
use crate::info::Info;
use crate::message::{ContextId, Engine, Procedure, SendBuffer, during};
use crate::{ensure, error};

/// The arguments that the constructors from groups have in common.
#[derive(Debug)]
pub struct Founder {
    /// Has all ranks of the job.
    lobby: Comm,
    tag: String,
    info: Info,
    session_buffer: Arc<SendBuffer>,
}

impl Comm {
    pub(crate) fn founder(tag: &str, info: &Info, session_buffer: Arc<SendBuffer>) -> Founder {
        let lobby = Self::new(ContextId::LOBBY, Group::world(Engine::running().member().size()));
        Founder { lobby, tag: tag.to_owned(), info: info.clone(), session_buffer }
    }
}

impl Founder {
    /// A communicator of the members of `group`, or `None` for another process. Collective over `group`.
    ///
    /// # Errors
    /// `Group` if members with the same first one pass different groups, or one is of another job. Those of
    /// [`Comm::set_info`].
    #[doc(alias = "MPI_Comm_create_from_group")]
    pub fn create(
        self,
        group: &Group,
    ) -> Procedure<impl Future<Output = Result<Option<Comm>>> + Send + use<>> {
        let group = group.clone();
        Procedure::new(async move {
            let Some(comm) = self.gather(group).await? else { return Ok(None) };
            comm.set_info(&self.info).body().await.map(|()| Some(comm))
        })
    }

    /// Joins two disjoint groups, each given with the rank of its leader. Collective over both.
    ///
    /// Gives `None` at once if a group is empty, or this process is not in the local one.
    ///
    /// # Errors
    /// Those of [`create`](Self::create) and [`Comm::create_inter`], and `Group` if the other side is not `remote`.
    #[doc(alias = "MPI_Intercomm_create_from_groups")]
    pub fn create_inter(
        self,
        (local, leader): (&Group, Rank),
        (remote, remote_leader): (&Group, Rank),
    ) -> Procedure<impl Future<Output = Result<Option<Comm>>> + Send + use<>> {
        let (local, remote) = (local.clone(), remote.clone());
        Procedure::new(async move {
            let size = remote.size();
            let Some(ours) = self.gather(if size == 0 { Group::empty() } else { local }).await? else {
                return Ok(None);
            };
            let counterpart = self.ranks_of(&remote).and_then(|ranks| {
                let outside =
                    || error!(Rank, "leader {remote_leader} is outside the remote group's {size} ranks");
                ranks.get(remote_leader.index()).copied().ok_or_else(outside)
            });
            // Without a counterpart the leader makes the call fail on all of this group.
            let named = counterpart.as_ref().ok().map(|&rank| (&self.lobby, rank));
            let joined = ours.create_inter(leader, named, self.message_tag()).body().await;
            let comm = joined.map_err(|error| counterpart.err().unwrap_or(error))?;
            comm.set_info(&self.info).body().await?;
            ensure!(*comm.targets() == remote, Group, "the other side's group is not the one given for it");
            Ok(Some(comm))
        })
    }

    fn message_tag(&self) -> Tag {
        Tag(digest(&self.tag) as i32 & Tag::MAX.0)
    }

    /// Where the members are in the lobby.
    fn ranks_of(&self, group: &Group) -> Result<Vec<Rank>> {
        let ranks = group.peers().map(|peer| self.lobby.group().rank_of(peer)).collect::<Option<_>>();
        ranks.ok_or_else(|| error!(Group, "a session's group cannot hold a process of another job"))
    }

    async fn gather(&self, group: Group) -> Result<Option<Comm>> {
        let ranks = self.ranks_of(&group)?;
        if !ranks.contains(&self.lobby.rank()) {
            return Ok(None);
        }
        let (tag, meeting) = (&self.tag, self.meet(&ranks, digest((&self.tag, &ranks))));
        let id = during(ContextId::LOBBY, || format!("making the communicator {tag:?}"), meeting).await?;
        ensure!(id != 0, Group, "the ranks that gave the tag {tag:?} did not all give the same group");
        let comm = Comm::new(ContextId(id), group);
        comm.send_buffer().fall_back_on(Some(&self.session_buffer));
        Ok(Some(comm))
    }

    /// A new id if all have the same `arguments`, or else zero.
    async fn meet(&self, ranks: &[Rank], arguments: u64) -> Result<u64> {
        let (lobby, tag, mut word) = (&self.lobby, self.message_tag(), [0]);
        if lobby.rank() != ranks[0] {
            lobby.outgoing(ranks[0], tag, Buffer::of(&[arguments]))?.await?;
            lobby.incoming(ranks[0], tag, BufferMut::of(&mut word))?.await?;
            return Ok(word[0]);
        }
        let mut id = lobby.engine().new_context_id().0;
        for &member in &ranks[1..] {
            lobby.incoming(member, tag, BufferMut::of(&mut word))?.await?;
            id = if word == [arguments] { id } else { 0 };
        }
        for &member in &ranks[1..] {
            lobby.outgoing(member, tag, Buffer::of(&[id]))?.await?;
        }
        Ok(id)
    }
}
