//! One rank's side of the copy of a message whose two buffers both lie in shared memory.
//!
//! The lower rank copies pieces from the front and the higher from the back, whichever of them sends, so that buffers
//! which are used again stay in the same caches. Their [`JointCopy`] lies in a *slot* of the sender's.
//!
//! Invariant **Lent**: a rank names a buffer only if it is contiguous and as long as the message, and if it is to be
//! written, takes any bytes. Its operation keeps that buffer until the copy has ended or it has taken the buffer back.
#![expect(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use zerocopy::FromBytes;

use super::engine::Engine;
use super::outbound::cannot_reply;
use crate::datatype::{Buffer, BufferMut};
use crate::heap::{LONGEST_REACH, Place, Reached, SINGLE_COPY_BYTES, Whereabouts};
use crate::ids::{Peer, Seat};
use crate::job::{Member, SLOTS_OFFSET};
use crate::os::memory::{Mapping, Shared, page_size};
use crate::sync::joint_copy::{JointCopy, Progress, Side};

/// How many such messages a rank can have under way. Further ones go through its rings.
const SLOTS: usize = 1024;

#[derive(FromBytes)]
#[repr(C, align(64))]
struct Slot {
    word: AtomicU64,
    /// The sender's buffer.
    source: AtomicU64,
}

// SAFETY: atomics.
unsafe impl Shared for Slot {}

/// Names one of a sender's slots.
#[derive(Clone, Copy, Debug)]
pub(super) struct SlotId(pub(super) u16);

/// The slots of all ranks of the node, and which of its own this rank uses.
#[derive(Default)]
pub(super) struct Slots {
    mapping: Option<&'static Mapping>,
    used: usize,
    next: usize,
}

fn member() -> &'static Member {
    Engine::running().member()
}

fn start_of(seat: Seat, index: usize) -> usize {
    (seat.index() * SLOTS + index) * size_of::<Slot>()
}

impl Slots {
    fn mapping(&mut self) -> Option<&'static Mapping> {
        if self.mapping.is_none() {
            let len = member().seats().len() * SLOTS * size_of::<Slot>();
            self.mapping = Some(Box::leak(Box::new(member().file().map_sparse(SLOTS_OFFSET, len).ok()?)));
        }
        self.mapping
    }

    /// A free slot of this rank's. They come free in about the order in which they were taken.
    fn vacancy(&mut self) -> Option<(SlotId, &'static Slot)> {
        let (mapping, seat) = (self.mapping()?, member().seat());
        let slot = |index: usize| (SlotId(index as u16), mapping.get::<Slot>(start_of(seat, index)));
        for _ in 0..self.used.min(2) {
            self.next = (self.next + 1) % self.used;
            if JointCopy(&slot(self.next).1.word).is_free() {
                return Some(slot(self.next));
            }
        }
        let start = (self.used < SLOTS).then(|| start_of(seat, self.used))?;
        if start.is_multiple_of(page_size()) {
            member().file().commit(SLOTS_OFFSET + start as u64, page_size()).ok()?;
        }
        self.used += 1;
        Some(slot(self.used - 1))
    }

    /// The sender's side of a copy of `len` bytes at `source`, unless the slots have run out.
    pub(super) fn open(&mut self, peer: Peer, source: Place, len: usize) -> Option<(SlotId, Joint)> {
        let (id, slot) = self.vacancy()?;
        let joint = Joint::new(slot, peer, len);
        slot.source.store(source.offset(), Ordering::Relaxed);
        joint.word().open(joint.pieces());
        Some((id, joint))
    }

    /// The receiver's side of the copy that `peer` has offered.
    pub(super) fn join(&mut self, peer: Peer, id: SlotId, len: usize) -> Option<Joint> {
        Some(Joint::new(self.mapping()?.get(start_of(member().seat_of(peer)?, id.0.into())), peer, len))
    }
}

/// Where `data` lies, if `peer` could copy it from there and that would pay.
#[inline]
pub(super) fn source_for(peer: Peer, data: Buffer<'_>) -> Option<Place> {
    let bytes = data.as_bytes().filter(|bytes| bytes.len() >= SINGLE_COPY_BYTES)?;
    Place::of(bytes.as_ptr(), bytes.len()).filter(|_| peer != member().peer() && member().is_near(peer))
}

/// Where `buffer` lies, if a peer could copy `len` bytes to there.
pub(super) fn target_in(buffer: Buffer<'_>, len: usize) -> Option<Place> {
    Place::of(buffer.as_ptr(), len).filter(|_| buffer.layout().is_plain() && len <= buffer.len())
}

pub(super) struct Joint {
    slot: &'static Slot,
    len: usize,
    peer: Peer,
    /// How many pieces this rank has copied.
    copied: u32,
}

impl Joint {
    fn new(slot: &'static Slot, peer: Peer, len: usize) -> Self {
        Self { slot, len, peer, copied: 0 }
    }

    pub(super) fn peer(&self) -> Peer {
        self.peer
    }

    pub(super) fn word(&self) -> JointCopy<'static> {
        JointCopy(&self.slot.word)
    }

    /// It is even, so that ranks that are both at hand copy half each.
    fn pieces(&self) -> u32 {
        2 * self.len.div_ceil(2 * LONGEST_REACH) as u32
    }

    /// The bytes of the next piece that this rank would claim.
    fn next_piece(&self) -> Range<usize> {
        let pieces = self.pieces() as usize;
        let width = self.len.div_ceil(pieces).next_multiple_of(64);
        let from_front = member().peer().index() < self.peer.index();
        let index = if from_front { self.copied as usize } else { pieces - 1 - self.copied as usize };
        self.len.min(index * width)..self.len.min((index + 1) * width)
    }

    fn reach(&self, place: Place, piece: &Range<usize>) -> Reached {
        place
            .reach(member(), piece.start, piece.len())
            .unwrap_or_else(|error| cannot_reply(&self.peer, &error))
    }

    fn source(&self) -> Place {
        Whereabouts(self.slot.source.load(Ordering::Relaxed)).place().expect("an offer names its buffer")
    }

    /// Has `copy` move the next piece, given its offset, the peer's bytes and their number. Returns that number too.
    fn step(
        &mut self,
        side: Side,
        theirs: Place,
        copy: impl FnOnce(usize, *mut u8, usize),
    ) -> (Progress, usize) {
        let mut moved = 0;
        let progress = self.word().claim(side, 1, || {
            let piece = self.next_piece();
            copy(piece.start, self.reach(theirs, &piece).as_ptr().as_ptr(), piece.len());
            (self.copied, moved) = (self.copied + 1, piece.len());
        });
        (progress, moved)
    }

    /// Copies a piece of the sender's `data` to the receiver's buffer, if one is left.
    pub(super) fn push(&mut self, data: Buffer<'_>, target: Place) -> (Progress, usize) {
        // SAFETY: the receiver has lent these bytes, and the claim makes them ours to write (Lent).
        self.step(Side::Sender, target, |offset, theirs, len| unsafe { data.pack_raw(offset, theirs, len) })
    }

    /// Copies a piece of the sender's buffer to the receiver's `buffer`, if one can be had.
    pub(super) fn pull(&mut self, mut buffer: BufferMut<'_>) -> (Progress, usize) {
        // SAFETY: the sender has lent these bytes, and leaves them alone during the claim (Lent).
        let copy = |offset, theirs: *mut u8, len| unsafe { buffer.unpack_raw(offset, theirs, len) };
        self.step(Side::Receiver, self.source(), copy)
    }

    /// Copies a message that no side has begun and that can be reached at once, unless its sender has recalled it.
    pub(super) fn pull_all(self) -> Option<Vec<u8>> {
        let mut data = None;
        self.word().claim(Side::Receiver, self.pieces(), || {
            let theirs = self.reach(self.source(), &(0..self.len));
            // SAFETY: as in `pull`.
            data = Some(unsafe { std::slice::from_raw_parts(theirs.as_ptr().as_ptr(), self.len) }.to_vec());
        });
        data
    }
}
