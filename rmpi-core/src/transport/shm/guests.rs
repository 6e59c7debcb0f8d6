//! Channels between this rank and processes of other jobs.
//!
//! A channel lies in the heap of its receiver's job, after a page with a [`Knock`]. The sender makes it when it first
//! needs it, and pushes the knock on a stack in the receiver's inbox. The receiver frees it when the sender has gone.
//!
//! Invariant **Outlived**: the link to a guest is dropped before the [`Visit`] that owns what it points to.
#![expect(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::channel::{Channel, Duplex, Shape};
use super::{Inbox, Link, Rings, table_len};
use crate::error::Result;
use crate::ids::{Peer, Seat};
use crate::job::{Guest, JobId, TRANSPORT_OFFSET, ended};
use crate::os::memory::{Mapping, SharedFile, page_size, shared_struct};

shared_struct! {
    /// Says whose a channel is.
    struct Knock {
        /// The offset of the knock that came before, or zero.
        next: AtomicU64,
        job: AtomicU64,
        seat: AtomicU32,
    }
}

/// A channel, and the page of its knock.
struct Piece {
    offset: u64,
    mapping: Box<Mapping>,
}

impl Piece {
    fn len() -> usize {
        page_size() + Shape::for_guests().len()
    }

    fn map(file: &SharedFile, offset: u64) -> Result<Self> {
        Ok(Self { offset, mapping: Box::new(file.map(offset, Self::len())?) })
    }

    /// # Safety
    /// The result is not used after `self` has been dropped.
    unsafe fn channel(&self) -> Channel {
        // SAFETY: the box stays where it is, and the caller answers for how long.
        Channel::new(unsafe { &*std::ptr::from_ref(&*self.mapping) }, page_size(), Shape::for_guests())
    }
}

/// What the link to one guest consists of.
struct Visit {
    _job: Arc<Guest>,
    outward: Option<Piece>,
    inward: Option<Piece>,
}

/// This rank's account of its guests.
#[derive(Default)]
pub(super) struct Visits {
    /// By peer, from when either has made its channel until the guest has gone.
    current: BTreeMap<Peer, Visit>,
    /// The channels of senders whose job this process has yet to admit.
    waiting: Vec<(JobId, Seat, u64)>,
}

impl Rings {
    /// The link to a guest and what it consists of, which this makes if need be.
    fn visit(&mut self, job: &Arc<Guest>, peer: Peer) -> (&mut Link, &mut Visit) {
        let visit = || Visit { _job: Arc::clone(job), outward: None, inward: None };
        let visit = self.visits.current.entry(peer).or_insert_with(visit);
        // SAFETY: the visit holds the roster (Outlived).
        let bell = unsafe { &*Arc::as_ptr(job) }.roster.doorbell(job.seat(peer));
        // Neither end is used before it has been replaced.
        let (unused, shape) = (|| Channel::new(self.mapping, 0, Shape::for_guests()), Shape::for_guests());
        let duplex = Duplex::new(unused(), unused(), shape);
        let link = || Box::new(Link { duplex, ready_below: 0, readable: false, bell });
        self.links.resize_with(self.links.len().max(peer.index() + 1), || None);
        (self.links[peer.index()].get_or_insert_with(link), visit)
    }

    /// [`prepare`](Self::prepare) for a guest.
    pub(super) fn prepare_guest(&mut self, peer: Peer, len: usize) -> Result<()> {
        let member = self.member;
        let job =
            member.guests.of(peer).filter(|job| !job.roster.has_left(job.seat(peer))).ok_or_else(ended)?;
        let (file, (needed, ready_below)) = (job.roster.file(), Shape::for_guests().needs(len));
        let (link, visit) = self.visit(&job, peer);
        if let Some(piece) = &visit.outward {
            file.commit(piece.offset, page_size() + needed)?;
            link.ready_below = ready_below;
            return Ok(());
        }
        let offset = job.roster.reserve(Piece::len() as u64)?;
        let (own, table) =
            (member.address()?.id(), file.map(TRANSPORT_OFFSET, table_len(job.address.size()))?);
        let piece = Piece::map(file, offset)?;
        file.commit(offset, page_size() + needed)?;

        let knock: &Knock = piece.mapping.get(0);
        let inbox: &Inbox = table.get(job.seat(peer).index() * size_of::<Inbox>());
        knock.job.store(own.0, Ordering::Relaxed);
        knock.seat.store(member.seat().0, Ordering::Relaxed);
        // Both releases pair with the acquires of the receiver's `discover`.
        inbox.knocks.update(Ordering::Release, Ordering::Relaxed, |last| {
            knock.next.store(last, Ordering::Relaxed);
            offset
        });
        inbox.opened.fetch_add(1, Ordering::Release);
        // SAFETY: the piece goes to the visit (Outlived).
        link.duplex.set_outward(unsafe { piece.channel() });
        (link.ready_below, visit.outward) = (ready_below, Some(piece));
        Ok(())
    }

    /// Starts to read the channels that guests have made. Call it also when a job has been admitted.
    pub(crate) fn answer_knocks(&mut self) {
        // No call could report this, and the sender would wait for ever.
        if let Err(error) = self.try_answer_knocks() {
            eprintln!("rmpi: cannot receive from another job: {error}");
            std::process::abort();
        }
    }

    fn try_answer_knocks(&mut self) -> Result<()> {
        let member = self.member;
        let mut offset = self.inbox.knocks.swap(0, Ordering::Acquire);
        while offset != 0 {
            let page = member.file().map(offset, page_size())?;
            let Knock { next, job, seat } = page.get(0);
            let sender = (JobId(job.load(Ordering::Relaxed)), Seat(seat.load(Ordering::Relaxed)), offset);
            self.visits.waiting.push(sender);
            offset = next.load(Ordering::Relaxed);
        }
        for sender @ (id, seat, offset) in std::mem::take(&mut self.visits.waiting) {
            let Some(job) = member.guests.with_id(id) else {
                self.visits.waiting.push(sender);
                continue;
            };
            let (peer, piece) = (job.peer(seat), Piece::map(member.file(), offset)?);
            let (link, visit) = self.visit(&job, peer);
            // SAFETY: the piece goes to the visit (Outlived).
            link.duplex.set_inward(unsafe { piece.channel() });
            (link.readable, visit.inward) = (true, Some(piece));
            self.sources.push(peer);
        }
        Ok(())
    }

    /// Frees the link to a guest that has gone, whose frames have all been read.
    pub(crate) fn see_off(&mut self, peer: Peer) {
        let Some(Visit { inward, .. }) = &self.visits.current.remove(&peer) else { return };
        self.links[peer.index()] = None;
        self.sources.retain(|&source| source != peer);
        self.turn = 0;
        if let Some(piece) = inward {
            self.member.file().discard(piece.offset, Piece::len());
        }
    }
}
