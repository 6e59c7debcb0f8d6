//! The transport between the ranks of one node: a ring in shared memory for each ordered pair.
//!
//! The region holds a table of inboxes and then all channels. It is sparse: a sender gives a channel
//! memory when it first needs it and then marks it in the receiver's inbox, so a rank polls only the rings
//! that have been used.

mod channel;
mod guests;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

pub(crate) use channel::INLINE;
use channel::{Channel, Duplex, Shape, Unread};
use guests::Visits;

use super::Header;
use crate::error::Result;
use crate::ids::{Peer, Seat};
use crate::job::{MAX_RANKS, Member, TRANSPORT_OFFSET};
use crate::os::memory::{Mapping, page_size, shared_struct};
use crate::stores::Stores;
use crate::sync::doorbell::Doorbell;

shared_struct! {
    /// Who has opened a channel to a rank.
    struct Inbox {
        /// Counts the marks and the knocks, after each is made.
        opened: AtomicU32,
        /// The offset of the latest knock of a process of another job, or zero.
        knocks: AtomicU64,
        marks: [AtomicU64; MAX_RANKS / 64],
    }
}

/// Both channels between this rank and one peer.
struct Link {
    duplex: Duplex,
    /// Payloads shorter than this have memory to travel in.
    ready_below: usize,
    /// Whether the peer has opened its channel to us.
    readable: bool,
    bell: Doorbell<'static>,
}

/// This rank's ends of all channels.
pub(crate) struct Rings {
    member: &'static Member,
    shape: Shape,
    mapping: &'static Mapping,
    inboxes: &'static [Inbox],
    inbox: &'static Inbox,
    /// By peer, from when either has opened its channel to the other.
    links: Vec<Option<Box<Link>>>,
    visits: Visits,
    sources: Vec<Peer>,
    /// What `opened` was when `sources` was last brought up to date.
    discovered: u32,
    /// The index in `sources` of the last answer of [`next_source`](Self::next_source).
    turn: usize,
}

fn table_len(seats: usize) -> usize {
    (seats * size_of::<Inbox>()).next_multiple_of(page_size())
}

impl Rings {
    /// Maps the region for the rest of the process's life. Call it once.
    pub(crate) fn open(member: &'static Member) -> Result<Self> {
        let seats = member.seats().len();
        let shape = Shape::for_node(seats);
        member.file().commit(TRANSPORT_OFFSET, table_len(seats))?;
        let mapping = member.file().map(TRANSPORT_OFFSET, table_len(seats) + seats * seats * shape.len())?;
        let mapping: &'static Mapping = Box::leak(Box::new(mapping));
        let inboxes = mapping.slice(0, seats);
        let inbox = &inboxes[member.seat().index()];
        Ok(Self {
            member,
            shape,
            mapping,
            inboxes,
            inbox,
            links: Vec::new(),
            visits: Visits::default(),
            discovered: 0,
            sources: Vec::new(),
            turn: 0,
        })
    }

    fn channel_offset(&self, from: Seat, to: Seat) -> usize {
        let seats = self.inboxes.len();
        table_len(seats) + (to.index() * seats + from.index()) * self.shape.len()
    }

    #[inline(always)]
    fn link(&mut self, peer: Peer) -> Option<&mut Link> {
        self.links.get_mut(peer.index())?.as_deref_mut()
    }

    /// The link to the rank in `seat`, which this makes if need be.
    fn link_to(&mut self, seat: Seat) -> &mut Link {
        let Self { member, shape, mapping, .. } = *self;
        let (me, peer) = (member.seat(), member.seats()[seat.index()]);
        let (outward, inward) = (self.channel_offset(me, seat), self.channel_offset(seat, me));
        self.links.resize_with(self.links.len().max(peer.index() + 1), || None);
        self.links[peer.index()].get_or_insert_with(|| {
            Box::new(Link {
                duplex: Duplex::new(
                    Channel::new(mapping, outward, shape),
                    Channel::new(mapping, inward, shape),
                    shape,
                ),
                ready_below: 0,
                readable: false,
                bell: member.doorbell(peer),
            })
        })
    }

    /// The longest payload of one frame.
    pub(crate) fn max_payload(&self) -> usize {
        self.shape.geometry().max_len()
    }

    /// Whether the node has so many ranks that all rings are slow.
    pub(crate) fn are_small(&self) -> bool {
        self.shape.is_small()
    }

    /// Whether long payloads would now take much longer to reach `peer` than two copies.
    pub(crate) fn is_slow(&mut self, peer: Peer) -> bool {
        self.are_small() || self.link(peer).is_some_and(|link| link.duplex.is_far())
    }

    /// Gets the memory that frames of up to `len` bytes to `peer` need.
    pub(crate) fn prepare(&mut self, peer: Peer, len: usize) -> Result<()> {
        let len = len.min(self.max_payload());
        if self.link(peer).is_some_and(|link| len < link.ready_below) {
            return Ok(());
        }
        let Some(seat) = self.member.seat_of(peer) else { return self.prepare_guest(peer, len) };
        let me = self.member.seat();
        let offset = TRANSPORT_OFFSET + self.channel_offset(me, seat) as u64;
        let (needed, ready_below) = self.shape.needs(len);
        self.member.file().commit(offset, needed)?;
        self.mapping.populate(self.channel_offset(me, seat), needed);
        if std::mem::replace(&mut self.link_to(seat).ready_below, ready_below) == 0 {
            let inbox = &self.inboxes[seat.index()];
            // Both releases pair with the acquires in `discover`.
            inbox.marks[me.index() / 64].fetch_or(1 << (me.index() % 64), Ordering::Release);
            inbox.opened.fetch_add(1, Ordering::Release);
        }
        Ok(())
    }

    /// Sends a frame whose `len` bytes of payload `fill` writes. Returns false, and does nothing, if there
    /// is no room now or the peer has not been prepared for that length, or no frame is that long.
    #[inline(always)]
    pub(crate) fn send(
        &mut self,
        peer: Peer,
        header: Header,
        len: usize,
        fill: impl FnOnce(&mut [u8], Stores),
    ) -> bool {
        let Some(link) = self.link(peer) else { return false };
        let sent = len < link.ready_below && link.duplex.write(header, len, fill);
        if sent {
            link.bell.ring();
        }
        sent
    }

    /// Gets ready for a frame to `peer` that may follow within a moment.
    #[inline(always)]
    pub(crate) fn expect_to_send(&mut self, peer: Peer) {
        if let Some(link) = self.link(peer) {
            link.duplex.expect_to_send();
        }
    }

    /// How many peers may have frames for us. [`next_source`](Self::next_source) names them.
    #[inline(always)]
    pub(crate) fn count_sources(&mut self) -> usize {
        if self.inbox.opened.load(Ordering::Relaxed) != self.discovered {
            self.discover();
        }
        self.sources.len()
    }

    /// Names the peers that have been counted, in turn and round and round.
    #[inline(always)]
    pub(crate) fn next_source(&mut self) -> Peer {
        self.turn = if self.turn + 1 == self.sources.len() { 0 } else { self.turn + 1 };
        self.sources[self.turn]
    }

    /// The next source in turn that has a frame for us.
    pub(crate) fn next_sender(&mut self) -> Option<Peer> {
        (0..self.count_sources()).find_map(|_| {
            let peer = self.next_source();
            self.peek(peer).map(|_| peer)
        })
    }

    #[cold]
    fn discover(&mut self) {
        // Acquire pairs with the release in `prepare`.
        self.discovered = self.inbox.opened.load(Ordering::Acquire);
        self.answer_knocks();
        for (index, &peer) in self.member.seats().iter().enumerate() {
            // Acquire pairs with the release in `prepare`: the channel has its memory.
            if self.inbox.marks[index / 64].load(Ordering::Acquire) >> (index % 64) & 1 == 1
                && !std::mem::replace(&mut self.link_to(Seat(index as u32)).readable, true)
            {
                self.sources.push(peer);
            }
        }
    }

    /// The oldest frame from `peer`, once [`count_sources`](Self::count_sources) has counted that peer.
    #[inline(always)]
    pub(crate) fn peek(&mut self, peer: Peer) -> Option<RingArrival<'_>> {
        let link = self.link(peer).filter(|link| link.readable)?;
        Some(RingArrival { frame: link.duplex.peek()?, bell: link.bell })
    }
}

/// A frame that has arrived. Unless it is consumed, it stays the oldest.
pub(crate) struct RingArrival<'a> {
    frame: Unread<'a>,
    bell: Doorbell<'static>,
}

impl RingArrival<'_> {
    /// Call it first, for a frame that is awaited.
    #[inline(always)]
    pub(crate) fn fetch_answer(&self) {
        self.frame.fetch_answer();
    }

    /// [`Rings::expect_to_send`] for its sender.
    #[inline(always)]
    pub(crate) fn expect_to_answer(&mut self) {
        self.frame.expect_to_answer();
    }

    /// Whether its payload has at most [`INLINE`] bytes.
    #[inline(always)]
    pub(crate) fn is_inline(&self) -> bool {
        self.frame.is_inline()
    }

    #[inline(always)]
    pub(crate) fn contents(&self) -> (&Header, &[u8]) {
        self.frame.contents()
    }

    #[inline(always)]
    pub(crate) fn consume(self) {
        if self.frame.release() {
            self.bell.ring();
        }
    }
}
