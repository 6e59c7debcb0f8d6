//! Other jobs of this user on this machine, whose processes have become peers of this one.
//!
//! A job's [`Address`] lets any process of the user open its file and its lifeline, so knowing of a job takes nothing
//! from that job. Its ranks get the next free numbers here, which mean nothing in another process.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

use super::roster::Roster;
use super::{Failure, Member};
use crate::error;
use crate::error::{Error, Result};
use crate::ids::{Peer, Seat};
use crate::mutex::lock;
use crate::os::inherit::Heirloom;
use crate::os::lifeline::Lookout;

/// Tells a job from all others on the machine. It is zero for one that spans nodes, and so has no guests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct JobId(pub(crate) u64);

/// Where a job is found.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Address {
    file: Heirloom,
    /// Its reading end closes when the job is over.
    lifeline: Heirloom,
    size: usize,
}

impl Address {
    pub(crate) fn id(&self) -> JobId {
        JobId(self.file.inode())
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }
}

/// Another job.
#[derive(Debug)]
pub(crate) struct Guest {
    pub(crate) address: Address,
    /// The peer of its rank 0. The others follow.
    first: Peer,
    pub(crate) roster: Roster,
    lifeline: Lookout,
    /// One for each communicator or window of this process that holds a rank of the job.
    ties: Mutex<BTreeMap<u64, Tie>>,
}

#[derive(Debug, Default)]
struct Tie {
    contexts: usize,
    /// Whether the object has been freed, and its contexts only wind it up.
    is_loose: bool,
}

impl Guest {
    /// Opens the job at `address`, whose rank 0 is to be `first`.
    fn open(address: Address, first: Peer) -> Result<Self> {
        let open = || {
            let file = address.file.reopen_own(File::options().read(true).write(true), "/memfd:rmpi ")?;
            Some((OwnedFd::from(file).into(), Lookout::on(&address.lifeline)?))
        };
        let (file, lifeline) = open().ok_or_else(|| {
            error!(
                Other,
                "cannot open the other job: it has ended, is another user's or on another node, or this process has \
                 too many open files"
            )
        })?;
        Ok(Self {
            address,
            first,
            roster: Roster::open(file, address.size)?,
            lifeline,
            ties: Mutex::default(),
        })
    }

    pub(crate) fn peer(&self, seat: Seat) -> Peer {
        Peer(self.first.0 + seat.0)
    }

    pub(crate) fn seat(&self, peer: Peer) -> Seat {
        Seat(peer.0 - self.first.0)
    }

    pub(crate) fn seats(&self) -> impl Iterator<Item = Seat> + use<> {
        (0..self.address.size as u32).map(Seat)
    }

    /// Whether the job's failure must end this one.
    pub(crate) fn is_connected(&self) -> bool {
        lock(&self.ties).values().any(|tie| !tie.is_loose)
    }

    /// Whether the job may still need this process to answer.
    pub(crate) fn is_tied(&self) -> bool {
        !lock(&self.ties).is_empty()
    }

    /// Whether all its ranks have finalized, and none goes on with a session.
    pub(crate) fn has_finalized(&self) -> bool {
        self.seats().all(|seat| self.roster.has_finalized(seat))
    }

    /// Sleeps until the job is over, and gives the failure that it means for a connected one.
    pub(crate) fn await_end(&self) -> Option<Failure> {
        self.lifeline.await_end();
        (!self.has_finalized()).then(|| match self.roster.last_words() {
            Some(failure) => failure.passed_on(),
            None => {
                // Its launcher may have been a rank of this job, whose death ours is about to report as the cause.
                thread::sleep(Duration::from_millis(50));
                Failure::Connected(1, "it ended without finalizing".into())
            }
        })
    }
}

/// The jobs that this process knows and that are not over.
#[derive(Debug, Default)]
pub(crate) struct Guests {
    own: OnceLock<(Address, Option<(PipeReader, PipeWriter)>)>,
    /// Spares a process that has never had a guest the lock.
    any: AtomicBool,
    /// Whether guests have been told that this process has left. They never take that back.
    dismissed: AtomicBool,
    table: Mutex<Table>,
}

#[derive(Debug, Default)]
struct Table {
    by_first: BTreeMap<Peer, Arc<Guest>>,
    by_id: BTreeMap<JobId, Arc<Guest>>,
}

impl Table {
    fn of(&self, peer: Peer) -> Option<&Arc<Guest>> {
        let (_, guest) = self.by_first.range(..=peer).next_back()?;
        (guest.seat(peer).index() < guest.address.size).then_some(guest)
    }
}

impl Guests {
    #[inline]
    fn table(&self) -> Option<MutexGuard<'_, Table>> {
        // Whoever has a guest's peer in hand got it after the store.
        self.any.load(Ordering::Relaxed).then(|| lock(&self.table))
    }

    pub(crate) fn all(&self) -> Vec<Arc<Guest>> {
        self.table().iter().flat_map(|table| table.by_id.values().cloned()).collect()
    }

    /// The job of `peer`, unless that is this process's own or is over.
    pub(crate) fn of(&self, peer: Peer) -> Option<Arc<Guest>> {
        self.table()?.of(peer).cloned()
    }

    pub(crate) fn with_id(&self, id: JobId) -> Option<Arc<Guest>> {
        self.table()?.by_id.get(&id).cloned()
    }

    /// Has every rank of theirs look at this job's roster.
    pub(super) fn wake(&self) {
        self.all().iter().for_each(|job| job.seats().for_each(|seat| job.roster.doorbell(seat).ring()));
    }

    /// Forgets a job that is over. Nothing can be tied to it afterwards.
    pub(crate) fn remove(&self, guest: &Guest) {
        let mut table = lock(&self.table);
        table.by_first.remove(&guest.first);
        table.by_id.remove(&guest.address.id());
    }
}

impl Member {
    /// This job's own address.
    pub(crate) fn address(&self) -> Result<Address> {
        if let Some((address, _)) = self.guests.own.get() {
            return Ok(*address);
        }
        let size = self.size();
        let own = match self.ticket {
            _ if self.spans_nodes() => (Address { size, ..Address::new_zeroed() }, None),
            Some(ticket) => (Address { file: ticket.file, lifeline: ticket.lifeline, size }, None),
            // Without a launcher, the end of any rank is that of the job.
            None => {
                let (file, pipe) = (Heirloom::of(self.file())?, io::pipe()?);
                (Address { file, lifeline: Heirloom::of(&pipe.1)?, size }, Some(pipe))
            }
        };
        Ok(self.guests.own.get_or_init(|| own).0)
    }

    /// Whether some rank of the job runs on another node than this one.
    pub(crate) fn spans_nodes(&self) -> bool {
        (0..self.size() as u32).any(|rank| !self.is_near(Peer(rank)))
    }

    /// Tells other jobs that this rank has finalized and answers no more frames.
    pub(crate) fn leave_guests(&self) {
        self.guests.dismissed.fetch_or(!self.guests.all().is_empty(), Ordering::Relaxed);
        self.roster.leave(self.seat());
        self.guests.wake();
    }

    /// Why this process cannot meet other jobs, if so.
    pub(crate) fn seclusion(&self) -> Option<&'static str> {
        if self.guests.dismissed.load(Ordering::Relaxed) {
            return Some("a process that has finalized while it knew other jobs cannot connect again");
        }
        self.spans_nodes().then_some("a job that spans nodes can neither spawn nor connect to other jobs")
    }

    pub(crate) fn has_left(&self) -> bool {
        self.roster.has_left(self.seat())
    }

    /// The job of `peer` and its rank there, which are the same in every process.
    pub(crate) fn name_of(&self, peer: Peer) -> Result<(Address, u32)> {
        if peer.index() < self.size() {
            return Ok((self.address()?, peer.0));
        }
        let guest = self.guests.of(peer).ok_or_else(ended)?;
        Ok((guest.address, guest.seat(peer).0))
    }

    /// Makes peers of the ranks of a job that is not known yet. One thread calls it at a time.
    pub(crate) fn admit(&self, address: Address) -> Result<Arc<Guest>> {
        let guest = Arc::new(Guest::open(address, Peer(self.nodes.count() as u32))?);
        self.nodes.add_node(address.size);
        let mut table = lock(&self.guests.table);
        table.by_first.insert(guest.first, Arc::clone(&guest));
        table.by_id.insert(address.id(), Arc::clone(&guest));
        self.guests.any.store(true, Ordering::Relaxed);
        Ok(guest)
    }

    /// Connects this process to the jobs of `peers`, on behalf of the communicator or window `key`.
    #[inline]
    pub(crate) fn tie(&'static self, key: u64, peers: impl Iterator<Item = Peer>) -> Option<Box<Ties>> {
        self.guests.table().and_then(|table| self.tie_to(&table, key, peers))
    }

    #[cold]
    fn tie_to(
        &'static self,
        table: &Table,
        key: u64,
        peers: impl Iterator<Item = Peer>,
    ) -> Option<Box<Ties>> {
        let jobs: BTreeMap<_, _> =
            peers.filter_map(|peer| table.of(peer)).map(|job| (job.first, job)).collect();
        jobs.values().for_each(|job| lock(&job.ties).entry(key).or_default().contexts += 1);
        let jobs: Vec<_> = jobs.into_values().map(Arc::downgrade).collect();
        (!jobs.is_empty()).then(|| Box::new(Ties { member: self, key, jobs }))
    }
}

/// The error of a call that names a process of a job that is over.
pub(crate) fn ended() -> Error {
    error!(ProcAborted, "the process at the other end has finalized, or its job has ended")
}

/// What one context adds to this process's connection with other jobs.
pub(crate) struct Ties {
    member: &'static Member,
    key: u64,
    jobs: Vec<Weak<Guest>>,
}

impl Ties {
    /// Undoes these and those of every other context with the same key.
    pub(crate) fn cut(&self) {
        self.change(|tie| tie.contexts = 0);
    }

    /// Lets the jobs fail without this one. Finalizing still waits until the key's contexts have gone.
    pub(crate) fn loosen(&self) {
        self.change(|tie| tie.is_loose = true);
    }

    fn change(&self, change: fn(&mut Tie)) {
        for job in self.jobs.iter().filter_map(Weak::upgrade) {
            if let Entry::Occupied(mut tie) = lock(&job.ties).entry(self.key) {
                change(tie.get_mut());
                if tie.get().contexts == 0 {
                    tie.remove();
                }
            }
        }
        // Finalizing waits for this.
        self.member.doorbell(self.member.peer()).ring();
    }
}

impl Drop for Ties {
    fn drop(&mut self) {
        self.change(|tie| tie.contexts -= 1);
    }
}
