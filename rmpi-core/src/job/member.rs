//! A rank's side of the job.

use super::guests::Guests;
use super::nodes::Nodes;
use super::roster::Roster;
use super::ticket::{self, Ticket};
use super::{Failure, System, placement, waits};
use crate::error::Result;
use crate::ids::{Node, Peer, Rank, Seat};
use crate::os::lifeline::Lifeline;
use crate::os::memory::SharedFile;
use crate::sync::doorbell::Doorbell;
use crate::{ensure, error};

/// This process's membership of its job.
#[derive(Debug)]
pub(crate) struct Member {
    pub(super) roster: Roster,
    peer: Peer,
    seat: Seat,
    /// The number of ranks in the world.
    size: usize,
    pub(super) nodes: Nodes,
    pub(crate) guests: Guests,
    ranks_per_core: u32,
    /// Absent in a job without rmpi's launcher.
    pub(super) ticket: Option<Ticket>,
    /// Present if a wrapper stands between this process and the launcher.
    lifeline: Option<Lifeline>,
    /// Present in a job that the system MPI runs.
    system: Option<System>,
}

impl Member {
    /// Joins the job that started this process, or makes a job of one rank.
    pub(crate) fn join() -> Result<Self> {
        if ticket::is_foreign_rank()? {
            return Self::on(System::start()?);
        }
        let Some((ticket, roster)) = Ticket::find()? else {
            return Self::seated(Roster::create(1, 1)?, Seat(0), Nodes::of_machine(1)?);
        };
        ticket.lifeline.claim()?;
        let nodes = Nodes::of_machine(roster.size())?;
        let member = Self::seated(roster, ticket.seat, nodes)?;
        let lifeline =
            if ticket.lifeline.is_from_parent() { Ok(None) } else { Lifeline::tie(&ticket.lifeline) };
        let lifeline = lifeline.map_err(|cause| error!(Spawn, "cannot reach the job's launcher: {cause}"))?;
        let member = Self { ticket: Some(ticket), lifeline, ..member };
        if member.roster.absentee().is_some() {
            member.leave(1);
        }
        placement::settle(&member.roster)?;
        Ok(member)
    }

    /// Joins the job of the system MPI. Collective, so a rank that cannot do its part ends the job.
    pub(crate) fn on(system: System) -> Result<Self> {
        let join = || {
            let (roster, seat, nodes) = system.find_seat()?;
            placement::settle(&roster)?;
            Self::seated(roster, seat, nodes)
        };
        let member = join().unwrap_or_else(|error| system.fail(&error.into()));
        Ok(Self { system: Some(system), ..member })
    }

    /// Takes a seat, as a member that knows of no launcher.
    fn seated(roster: Roster, seat: Seat, nodes: Nodes) -> Result<Self> {
        let peer = nodes.seated()[seat.index()];
        ensure!(roster.join(seat), Spawn, "another process has already joined the job as rank {peer}");
        let (size, ranks_per_core) = (nodes.count(), roster.size().div_ceil(roster.cores().max(1)) as u32);
        Ok(Self {
            roster,
            peer,
            seat,
            size,
            nodes,
            guests: Guests::default(),
            ranks_per_core,
            ticket: None,
            lifeline: None,
            system: None,
        })
    }

    #[inline]
    pub(crate) fn peer(&self) -> Peer {
        self.peer
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// This rank's place in the roster.
    #[inline]
    pub(crate) fn seat(&self) -> Seat {
        self.seat
    }

    /// The peer in each seat of the roster. They are all of the world, unless that spans machines.
    #[inline]
    pub(crate) fn seats(&self) -> &[Peer] {
        self.nodes.seated()
    }

    /// The seat of `peer`, unless only the system MPI reaches it. Every near peer has one.
    #[inline]
    pub(crate) fn seat_of(&self, peer: Peer) -> Option<Seat> {
        self.nodes.seat_of(peer)
    }

    #[inline]
    pub(crate) fn node_of(&self, peer: Peer) -> Node {
        self.nodes.of(peer)
    }

    /// Whether `peer` shares this rank's node. Only then may the two share the heap, or ring each other's doorbells.
    #[inline]
    pub(crate) fn is_near(&self, peer: Peer) -> bool {
        self.node_of(peer) == self.node_of(self.peer)
    }

    /// The system MPI, if that runs the job.
    pub(crate) fn system(&self) -> Option<&System> {
        self.system.as_ref()
    }

    pub(crate) fn file(&self) -> &SharedFile {
        self.roster.file()
    }

    /// The page-aligned offset of `len` bytes of the file that nobody else has been or will be given.
    pub(crate) fn reserve(&self, len: u64) -> Result<u64> {
        self.roster.reserve(len)
    }

    /// The doorbell of a peer that has a seat.
    #[inline]
    pub(crate) fn doorbell(&self, peer: Peer) -> Doorbell<'_> {
        self.roster.doorbell(self.seat_of(peer).expect("only a frame wakes a peer on another machine"))
    }

    /// Whether the ranks outnumber the cores that the job may use.
    #[inline]
    pub(crate) fn is_crowded(&self) -> bool {
        self.ranks_per_core > 1
    }

    /// The most of this node's ranks that must share a core.
    pub(crate) fn ranks_per_core(&self) -> u32 {
        self.ranks_per_core
    }

    /// Moves a waiting thread off a sibling's core, if `is_calm` at this time.
    #[inline]
    pub(crate) fn return_home(&self, is_calm: impl FnOnce(std::time::Instant) -> bool) {
        placement::return_home(&self.roster, is_calm);
    }

    /// The number of cores that the job may use.
    pub(crate) fn cores(&self) -> usize {
        if self.ticket.is_none() && self.system.is_none() {
            placement::available_cores()
        } else {
            self.roster.cores()
        }
    }

    /// The place of this rank's program among those that the launcher was given.
    pub(crate) fn program(&self) -> usize {
        self.ticket
            .map_or_else(|| self.system().map_or(0, |system| system.program().0), |ticket| ticket.program)
    }

    /// The number of ranks that run this rank's program.
    pub(crate) fn program_size(&self) -> usize {
        self.ticket.map_or_else(
            || self.system().map_or(1, |system| system.program().1),
            |ticket| ticket.program_size,
        )
    }

    /// Sees to it that somebody looks for deadlocks. That is our launcher, or else the first rank of each node.
    pub(super) fn ensure_watched(&'static self) -> Result<()> {
        let is_first = self.ticket.is_none() && self.seat == Seat(0);
        if is_first { waits::watch_from_within(self, &self.roster) } else { Ok(()) }
    }

    /// Tells the ranks in the roster that this rank will communicate no more.
    pub(crate) fn finalize(&self) {
        self.roster.finalize(self.seat);
        self.seats().iter().for_each(|&peer| self.doorbell(peer).ring());
        self.guests.wake();
    }

    /// Tells them that this rank is done with the world, but goes on with sessions.
    pub(crate) fn resume(&self) {
        self.roster.resume(self.seat);
        self.seats().iter().for_each(|&peer| self.doorbell(peer).ring());
    }

    /// If so, all that `peer` wrote before it finalized is visible.
    #[inline]
    pub(crate) fn has_finalized(&self, peer: Peer) -> bool {
        self.seat_of(peer).is_some_and(|seat| self.roster.is_gone_for(seat, self.seat))
    }

    pub(crate) fn all_finalized(&self) -> bool {
        self.roster.all_finalized() && !self.roster.is_needed(self.seat)
    }

    /// Whether rmpi's launcher has started this process.
    pub(crate) fn has_launcher(&self) -> bool {
        self.ticket.is_some()
    }

    /// Whether some rank has set out to end the job.
    pub(crate) fn is_failing(&self) -> bool {
        self.roster.last_words().is_some()
    }

    /// Ends the whole job with the status `code`, or as a panic if the thread is unwinding.
    pub(crate) fn abort(&self, code: i32) -> ! {
        let rank = Rank::at(self.peer.index());
        let unwinding = std::thread::panicking() && code == 101;
        self.fail(&if unwinding {
            Failure::Panicked(rank, String::new())
        } else {
            Failure::Aborted(rank, code)
        })
    }

    /// Ends the whole job. Of all ranks' failures the first is printed, and sets the status.
    pub(crate) fn fail(&self, failure: &Failure) -> ! {
        self.roster.leave_last_words(self.seat, failure);
        if let Some(system) = &self.system {
            system.fail(failure);
        }
        if self.ticket.is_none() {
            failure.exit();
        }
        self.leave(failure.status())
    }

    /// Has the launcher look at the roster.
    fn leave(&self, status: u8) -> ! {
        // A wrapper may outlive us or hide our status.
        if let Some(lifeline) = &self.lifeline {
            lifeline.tug();
        }
        std::process::exit(status.into())
    }
}
