//! The transport between the ranks of one node: a ring in shared memory for each ordered pair.
//!
//! The region holds a table of inboxes and then all channels. It is sparse: a sender gives a channel
//! memory when it first needs it and then marks it in the receiver's inbox, so a rank polls only the rings
//! that have been used.

mod channel;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use channel::{INLINE, Reader, Shape, Unread, Writer};

use super::Header;
use crate::error::Result;
use crate::ids::Peer;
use crate::job::{MAX_RANKS, Member, TRANSPORT_OFFSET};
use crate::os::memory::{Mapping, page_size, shared_struct};
use crate::sync::doorbell::Doorbell;

shared_struct! {
    /// Who has opened a channel to a rank.
    struct Inbox {
        /// Counts the marks, after each is made.
        opened: AtomicU32,
        marks: [AtomicU64; MAX_RANKS / 64],
    }
}

/// Both channels between this rank and one peer.
struct Link {
    writer: Writer,
    /// Payloads shorter than this have memory to travel in.
    ready_below: usize,
    reader: Reader,
    /// Whether the peer has opened the channel that `reader` reads.
    readable: bool,
    bell: Doorbell<'static>,
}

/// This rank's ends of all channels.
pub(crate) struct Transport {
    member: &'static Member,
    shape: Shape,
    inboxes: &'static [Inbox],
    inbox: &'static Inbox,
    links: Vec<Link>,
    sources: Vec<Peer>,
    /// The index in `sources` of the last answer of [`next_source`](Self::next_source).
    turn: usize,
}

fn table_len(ranks: usize) -> usize {
    (ranks * size_of::<Inbox>()).next_multiple_of(page_size())
}

fn channel_offset(ranks: usize, shape: Shape, from: Peer, to: Peer) -> usize {
    table_len(ranks) + (to.index() * ranks + from.index()) * shape.len()
}

impl Transport {
    /// Maps the region for the rest of the process's life. Call it once.
    pub(crate) fn open(member: &'static Member) -> Result<Self> {
        let (me, ranks) = (member.peer(), member.size());
        let shape = Shape::for_job(ranks);
        member.file().commit(TRANSPORT_OFFSET, table_len(ranks))?;
        let mapping = member.file().map(TRANSPORT_OFFSET, table_len(ranks) + ranks * ranks * shape.len())?;
        let mapping: &'static Mapping = Box::leak(Box::new(mapping));
        let link = |peer| Link {
            writer: Writer::new(mapping, channel_offset(ranks, shape, me, peer), shape),
            ready_below: 0,
            reader: Reader::new(mapping, channel_offset(ranks, shape, peer, me), shape),
            readable: false,
            bell: member.doorbell(peer),
        };
        let links = (0..ranks as u32).map(Peer).map(link).collect();
        let inboxes = mapping.slice(0, ranks);
        Ok(Self { member, shape, inboxes, inbox: &inboxes[me.index()], links, sources: Vec::new(), turn: 0 })
    }

    /// The longest payload of one frame.
    pub(crate) fn max_payload(&self) -> usize {
        self.shape.geometry().max_len()
    }

    /// Gets the memory that frames of up to `len` bytes to `peer` need.
    pub(crate) fn prepare(&mut self, peer: Peer, len: usize) -> Result<()> {
        let len = len.min(self.max_payload());
        let link = &mut self.links[peer.index()];
        if len < link.ready_below {
            return Ok(());
        }
        let me = self.member.peer();
        let offset = TRANSPORT_OFFSET + channel_offset(self.inboxes.len(), self.shape, me, peer) as u64;
        let (needed, ready_below) = if len <= INLINE {
            (self.shape.head, INLINE + 1)
        } else {
            (self.shape.len(), self.shape.geometry().max_len() + 1)
        };
        self.member.file().commit(offset, needed)?;
        if std::mem::replace(&mut link.ready_below, ready_below) == 0 {
            let inbox = &self.inboxes[peer.index()];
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
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        let link = &mut self.links[peer.index()];
        let sent = len < link.ready_below && link.writer.write(header, len, fill);
        if sent {
            link.bell.ring();
        }
        sent
    }

    /// How many peers may have frames for us. [`next_source`](Self::next_source) names them.
    #[inline(always)]
    pub(crate) fn count_sources(&mut self) -> usize {
        // Acquire pairs with the release in `prepare`.
        if self.inbox.opened.load(Ordering::Acquire) as usize > self.sources.len() {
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
        for (index, link) in self.links.iter_mut().enumerate().filter(|(_, link)| !link.readable) {
            // Acquire pairs with the release in `prepare`: the channel has its memory.
            if self.inbox.marks[index / 64].load(Ordering::Acquire) >> (index % 64) & 1 == 1 {
                link.readable = true;
                self.sources.push(Peer(index as u32));
            }
        }
    }

    /// The oldest frame from `peer`, once [`count_sources`](Self::count_sources) has counted that peer.
    #[inline(always)]
    pub(crate) fn peek(&mut self, peer: Peer) -> Option<Arrival<'_>> {
        let link = &mut self.links[peer.index()];
        if !link.readable {
            return None;
        }
        Some(Arrival { frame: link.reader.peek()?, bell: link.bell })
    }

    /// Like [`peek`](Self::peek), but quicker, and blind to a frame whose payload has more than a few words.
    #[inline(always)]
    pub(crate) fn peek_short(&mut self, peer: Peer) -> Option<Arrival<'_>> {
        self.peek(peer).filter(|arrival| arrival.frame.is_inline())
    }
}

/// A frame that has arrived. Unless it is consumed, it stays the oldest.
pub(crate) struct Arrival<'a> {
    frame: Unread<'a>,
    bell: Doorbell<'static>,
}

impl Arrival<'_> {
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
