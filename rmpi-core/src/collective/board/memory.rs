//! The board's memory: an area for each rank, in which it posts once in every round.
//!
//! A post is a slot of one cache line, with the data in it or in one of the area's chunks. Slots and chunks are
//! used in rotation. Two ranks also trade chunks after each turn of that, since a core writes the lines that it has
//! read last much faster than those that another has.
//!
//! Invariants:
//! - **Own area**: a rank writes only its own slots, and a chunk that is its own in that round.
//! - **Published**: a rank reads another's post only in the same round, and after it has seen that round's stamp.
//! - **Retired**: a rank reads nothing of a round once it has posted the next. So a slot or chunk of round `n`
//!   may be written again when all ranks have posted round `n + 1`.
#![expect(unsafe_code)]

use std::cell::{RefCell, UnsafeCell};
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use zerocopy::FromBytes;

use crate::collective::heading::Heading;
use crate::collective::link::Link;
use crate::datatype::Buffer;
use crate::heap::Lease;
use crate::os::memory::{Shared, page_size, shared_struct};
use crate::stores::Gauge;
use crate::sync::doorbell::Doorbell;
use crate::sync::visits::Visits;

/// The most data that lies in the slot itself.
pub(super) const INLINE: usize = 32;
pub(super) const SLOTS: u64 = 128;
const CHUNKS: u64 = 4;

/// What a rank says about the call that a post belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::collective) struct Label {
    pub(in crate::collective) heading: Heading,
    /// The length of the data in the whole call, or of each of its parts.
    pub(in crate::collective) len: usize,
}

#[derive(FromBytes)]
#[repr(C, align(64))]
struct Slot {
    inline: UnsafeCell<[u8; INLINE]>,
    /// The last round that was posted here.
    stamp: AtomicU64,
    len: AtomicU64,
    heading: AtomicU64,
    past: AtomicU32,
    /// Nobody reads it. A store here takes the line back from its last readers before the next post needs it.
    warmth: AtomicU32,
}

/// The start of an area. The chunks follow.
#[derive(FromBytes)]
#[repr(C, align(128))]
struct Head {
    slots: [Slot; SLOTS as usize],
    /// Not zero once the rank will post no more.
    left: AtomicU32,
    /// Only rank 0's is used.
    visits: VisitsWord,
}

shared_struct! {
    struct VisitsWord {
        word: AtomicU32,
    }
}

// SAFETY: atomics and cells.
unsafe impl Shared for Head {}

/// The bytes of an area whose chunks have this length.
pub(super) fn area_len(chunk: usize) -> usize {
    (size_of::<Head>() + CHUNKS as usize * chunk).next_multiple_of(page_size())
}

/// One rank's hold on a board.
pub(in crate::collective) struct Board {
    /// The round that this rank has posted last.
    round: u64,
    /// A round that all ranks are known to have posted.
    horizon: u64,
    /// A hash of the headings that this rank has posted. A rank that only sends reads nobody's heading, so this is
    /// how a later round finds that ranks have disagreed.
    past: u32,
    rank: usize,
    chunk: usize,
    areas: Box<[Area]>,
    bells: Box<[Doorbell<'static>]>,
    gauge: RefCell<Gauge>,
    _lease: Lease,
}

struct Area {
    /// Valid for [`area_len`] bytes while the lease lasts.
    start: NonNull<u8>,
    /// A round that its rank is known to have posted.
    seen: u64,
}

// SAFETY: the memory belongs to the process, and `&Board` only reads what nobody writes (Published).
unsafe impl Send for Area {}
// SAFETY: as for `Send`.
unsafe impl Sync for Area {}

impl Area {
    #[inline]
    fn head(&self) -> &Head {
        // SAFETY: an area starts on a page, with a head, for which any bytes will do.
        unsafe { self.start.cast().as_ref() }
    }

    #[inline]
    fn slot(&self, round: u64) -> &Slot {
        &self.head().slots[(round % SLOTS) as usize]
    }
}

impl Board {
    /// Every rank of `link` makes one from the same new piece, after each has committed its own area of it.
    pub(super) fn new(lease: Lease, link: Link<'_>, chunk: usize) -> Self {
        let ((mapping, start), len) = (lease.mapping(), area_len(chunk));
        mapping.populate(start + link.rank() * len, len);
        let area = |rank| Area { start: mapping.bytes(start + rank * len, len), seen: 0 };
        let (member, group) = (link.context.engine().member(), link.context.group());
        let others = (1..link.size()).map(|distance| group.peer(link.actual(link.above(distance))));
        Self {
            round: 0,
            horizon: 0,
            past: 0,
            rank: link.rank(),
            chunk,
            areas: (0..link.size()).map(area).collect(),
            bells: others.map(|peer| member.doorbell(peer)).collect(),
            gauge: RefCell::default(),
            _lease: lease,
        }
    }

    /// The ranks' visits to each other's buffers.
    pub(super) fn visits(&self) -> Visits<'_> {
        Visits(&self.areas[0].head().visits.word)
    }

    /// The most that a post holds.
    #[inline]
    pub(super) fn chunk(&self) -> usize {
        self.chunk
    }

    #[inline]
    pub(super) fn round(&self) -> u64 {
        self.round
    }

    /// Whether `rank` has posted `round`, which is not ahead of this rank's.
    #[inline(always)]
    pub(super) fn has_posted(&mut self, rank: usize, round: u64) -> bool {
        let area = &mut self.areas[rank];
        if area.seen < round {
            // Acquire pairs with the release in `post`.
            let stamp = area.slot(round).stamp.load(Ordering::Acquire);
            if stamp < round {
                return false;
            }
            area.seen = stamp;
        }
        true
    }

    /// If so, `rank` has posted all that it ever will.
    pub(super) fn has_left(&self, rank: usize) -> bool {
        // Acquire pairs with the release in `drop`.
        self.areas[rank].head().left.load(Ordering::Acquire) != 0
    }

    /// The round that all must be seen to have posted before this rank posts `len` bytes, if that is not known yet.
    #[inline(always)]
    pub(super) fn obstacle(&self, len: usize) -> Option<u64> {
        // Asking for more than the slots need lets one look serve many rounds.
        let (depth, asked) = if len <= INLINE { (SLOTS, SLOTS / 2) } else { (CHUNKS, CHUNKS) };
        (self.horizon + depth < self.round + 2).then(|| self.round + 2 - asked)
    }

    /// Takes note of what [`has_posted`](Self::has_posted) has found.
    #[inline]
    pub(super) fn update_horizon(&mut self) {
        self.horizon = self.areas.iter().map(|area| area.seen).min().unwrap_or(0);
    }

    /// Where the `len` bytes lie that `rank` posts in `round`.
    #[inline(always)]
    fn place(&self, rank: usize, round: u64, len: usize) -> *mut u8 {
        if len <= INLINE {
            return self.areas[rank].slot(round).inline.get().cast();
        }
        assert!(len <= self.chunk);
        let is_traded = self.areas.len() == 2 && round / CHUNKS % 2 == 1;
        let offset = size_of::<Head>() + (round % CHUNKS) as usize * self.chunk;
        self.areas[rank ^ usize::from(is_traded)].start.as_ptr().wrapping_add(offset)
    }

    /// Packs `data`, from `offset` on, into some of a post.
    #[inline]
    pub(super) fn pack(&self, data: Buffer<'_>, offset: usize, post: &mut [u8]) {
        let mut gauge = self.gauge.borrow_mut();
        data.pack_for_peer(offset, post, gauge.begin(post.len()));
        gauge.end(post.len());
    }

    /// Begins the next round. `fill` writes this rank's `len` bytes, and may read the round that ends.
    #[inline(always)]
    pub(super) fn post(&mut self, label: Label, len: usize, fill: impl FnOnce(&mut [u8], &Self)) {
        assert!(self.obstacle(len).is_none());
        let (round, area) = (self.round + 1, &self.areas[self.rank]);
        self.past = (self.past.rotate_left(5) ^ label.heading.essence()).wrapping_mul(0x9e37_79b1);
        // SAFETY: the place is in bounds and ours (Own area), nobody reads it any more (Retired), and `fill` can
        // reach only the round before, which lies elsewhere.
        fill(unsafe { slice::from_raw_parts_mut(self.place(self.rank, round, len), len) }, self);
        let slot = area.slot(round);
        slot.len.store(label.len as u64, Ordering::Relaxed);
        // Release pairs with the acquire in `heading_at`.
        slot.heading.store(label.heading.0, Ordering::Release);
        slot.past.store(self.past, Ordering::Relaxed);
        // Release pairs with the acquire in `has_posted`. It covers our reading of the round before, too.
        slot.stamp.store(round, Ordering::Release);
        area.slot(round + 1).warmth.store(0, Ordering::Relaxed);
        (self.round, self.areas[self.rank].seen) = (round, round);
        self.ring();
    }

    #[inline(always)]
    fn ring(&self) {
        for bell in &self.bells {
            bell.ring();
        }
    }

    /// The label of a rank that has posted this round.
    #[inline(always)]
    pub(super) fn label(&self, rank: usize) -> Label {
        let slot = self.areas[rank].slot(self.round);
        let heading = Heading(slot.heading.load(Ordering::Relaxed));
        Label { heading, len: slot.len.load(Ordering::Relaxed) as usize }
    }

    /// The heading that a rank has posted in any round, if it has done so and its slot still has that.
    pub(super) fn heading_at(&self, rank: usize, round: u64) -> Option<Heading> {
        let area = &self.areas[rank];
        let stamp = |round| area.slot(round).stamp.load(Ordering::Acquire);
        let is_posted = stamp(round) == round;
        // A newer heading in the slot comes with the stamp of the round before its own.
        let heading = Heading(area.slot(round).heading.load(Ordering::Acquire));
        (is_posted && stamp(round + SLOTS - 1) < round + SLOTS - 1).then_some(heading)
    }

    /// Whether a rank that has posted this round has posted the same headings as this one so far.
    #[inline(always)]
    pub(super) fn shares_past(&self, rank: usize) -> bool {
        self.areas[rank].slot(self.round).past.load(Ordering::Relaxed) == self.past
    }

    /// The `len` bytes of a rank that has posted this round.
    #[inline(always)]
    pub(super) fn data(&self, rank: usize, len: usize) -> &[u8] {
        assert!(self.areas[rank].seen >= self.round);
        // SAFETY: the place is in bounds, written (Published), and left alone until we post again (Retired).
        unsafe { slice::from_raw_parts(self.place(rank, self.round, len), len) }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        // Release pairs with the acquire in `has_left`.
        self.areas[self.rank].head().left.store(1, Ordering::Release);
        self.ring();
    }
}
