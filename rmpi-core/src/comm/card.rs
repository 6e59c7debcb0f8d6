//! A group in a form that any process can read, of whichever job.

use std::collections::BTreeMap;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::error::{Error, Result};
use crate::group::Group;
use crate::ids::Peer;
use crate::job::Address;
use crate::message::Engine;
use crate::os::machine;
use crate::{ensure, error};

/// It is followed by the jobs' addresses, and then by each member as the index of its job and its rank there.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Head {
    fresh_id: u64,
    random: u64,
    jobs: u64,
}

/// What a group's leader tells the other's.
pub(super) struct Card {
    /// A context id that is new to the leader's job.
    pub(super) fresh_id: u64,
    pub(super) random: u64,
    pub(super) jobs: Vec<Address>,
    members: Vec<[u32; 2]>,
}

fn garbled() -> Error {
    error!(Other, "the other side sent something other than a group")
}

impl Card {
    pub(super) fn of(engine: &Engine, group: &Group) -> Result<Self> {
        let (mut jobs, mut indices, mut members) = (Vec::new(), BTreeMap::new(), Vec::new());
        for peer in group.peers() {
            let (address, rank) = engine.member().name_of(peer)?;
            let index = indices.entry(address.id()).or_insert_with(|| {
                jobs.push(address);
                jobs.len() as u32 - 1
            });
            members.push([*index, rank]);
        }
        Ok(Self { fresh_id: engine.new_context_id().0, random: machine::random()?, jobs, members })
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let head = Head { fresh_id: self.fresh_id, random: self.random, jobs: self.jobs.len() as u64 };
        [head.as_bytes(), self.jobs.as_bytes(), self.members.as_bytes()].concat()
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        fn list<T: FromBytes>(bytes: &[u8]) -> Result<Vec<T>> {
            bytes.chunks(size_of::<T>()).map(|item| T::read_from_bytes(item).map_err(|_| garbled())).collect()
        }
        let (Head { fresh_id, random, jobs }, rest) = Head::read_from_prefix(bytes).map_err(|_| garbled())?;
        let (jobs, members) = rest
            .split_at_checked((jobs as usize).saturating_mul(size_of::<Address>()))
            .ok_or_else(garbled)?;
        Ok(Self { fresh_id, random, jobs: list(jobs)?, members: list(members)? })
    }

    /// The group, whose members this makes peers if they are not yet.
    pub(super) fn admit(&self, engine: &'static Engine) -> Result<Group> {
        let firsts = self.jobs.iter().map(|&address| engine.admit(address)).collect::<Result<Vec<_>>>()?;
        let peer = |&[job, rank]: &[u32; 2]| {
            let (first, address) = firsts.get(job as usize).zip(self.jobs.get(job as usize))?;
            let member = engine.member();
            let size = member.name_of(*first).ok()?.0.size().min(address.size());
            ((rank as usize) < size).then(|| Peer(first.0 + rank))
        };
        let peers = self.members.iter().map(peer).collect::<Option<Vec<_>>>().ok_or_else(garbled)?;
        let mut sorted = peers.clone();
        sorted.sort_unstable();
        ensure!(!peers.is_empty() && sorted.is_sorted_by(|a, b| a < b), Other, "{}", garbled());
        Ok(Group::from_peers(peers))
    }
}
