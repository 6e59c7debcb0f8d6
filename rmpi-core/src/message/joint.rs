//! One rank's side of the copy of a message from buffer to buffer.
//!
//! Where both ranks copy, the lower takes pieces from the front and the higher from the back, whichever of them sends, so
//! that buffers which are used again stay in the same caches. Their [`JointCopy`] lies in a *slot* of the sender's.
//!
//! Invariant **Lent**: a rank names a buffer only if it is contiguous and as long as the message, and if it is to be
//! written, takes any bytes. Its operation keeps that buffer until the copy has ended or it has taken the buffer back.
#![expect(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use zerocopy::FromBytes;

use super::engine::Engine;
use crate::datatype::{Buffer, BufferMut, Layout};
use crate::error::Result;
use crate::heap::{LONGEST_REACH, Place, Whereabouts};
use crate::ids::{Peer, Seat};
use crate::job::{Member, SLOTS_OFFSET};
use crate::os::foreign::Foreign;
use crate::os::memory::{Mapping, Shared, page_size};
use crate::sync::joint_copy::{JointCopy, Progress, Side};

/// How many such messages a rank can have under way. Further ones go through its rings.
const SLOTS: usize = 1024;

#[derive(FromBytes)]
#[repr(C, align(64))]
struct Slot {
    word: AtomicU64,
    /// The sender's buffer: its place if it is in shared memory, and its address.
    place: AtomicU64,
    address: AtomicU64,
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
    /// The one that was taken last.
    latest: usize,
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
            self.latest = (self.latest + 1) % self.used;
            if JointCopy(&slot(self.latest).1.word).is_free() {
                return Some(slot(self.latest));
            }
        }
        let start = (self.used < SLOTS).then(|| start_of(seat, self.used))?;
        if start.is_multiple_of(page_size()) {
            member().file().commit(SLOTS_OFFSET + start as u64, page_size()).ok()?;
        }
        (self.latest, self.used) = (self.used, self.used + 1);
        Some(slot(self.latest))
    }

    /// Whether this rank's latest offer is still under way.
    pub(super) fn is_offering(&self) -> bool {
        let latest = |mapping: &'static Mapping| mapping.get::<Slot>(start_of(member().seat(), self.latest));
        self.used > 0 && self.mapping.is_some_and(|mapping| !JointCopy(&latest(mapping).word).is_free())
    }

    /// The sender's side of a copy of `data`, unless the slots have run out.
    pub(super) fn open(&mut self, peer: Peer, data: &[u8]) -> Option<(SlotId, Joint)> {
        let (id, slot) = self.vacancy()?;
        let joint = Joint::new(slot, peer, data.len());
        slot.place.store(Whereabouts::from(Place::of(data.as_ptr(), data.len())).0, Ordering::Relaxed);
        slot.address.store(data.as_ptr().expose_provenance() as u64, Ordering::Relaxed);
        joint.word().open(joint.pieces());
        Some((id, joint))
    }

    /// The receiver's side of the copy that `peer` has offered.
    pub(super) fn join(&mut self, peer: Peer, id: SlotId, len: usize) -> Option<Joint> {
        Some(Joint::new(self.mapping()?.get(start_of(member().seat_of(peer)?, id.0.into())), peer, len))
    }
}

/// How a receiver gets at its sender's buffer.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Shared(Place),
    /// The two are one process.
    Own(usize),
    Foreign(Foreign),
}

pub(super) struct Joint {
    slot: &'static Slot,
    len: usize,
    peer: Peer,
    /// How many pieces this rank has copied, and how many bytes.
    pieces_copied: u32,
    pub(super) copied: usize,
}

impl Joint {
    fn new(slot: &'static Slot, peer: Peer, len: usize) -> Self {
        Self { slot, len, peer, pieces_copied: 0, copied: 0 }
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

    /// The sender's buffer, if this rank can get at it. `process` is the sender's, if this rank can read that.
    pub(super) fn source(&self, process: Option<i32>) -> Option<Source> {
        let address = self.slot.address.load(Ordering::Relaxed) as usize;
        if self.peer == member().peer() {
            return Some(Source::Own(address));
        }
        let place = Whereabouts(self.slot.place.load(Ordering::Relaxed)).place();
        // SAFETY: the bytes are only read, and during a claim (Lent).
        let foreign = |process| Source::Foreign(unsafe { Foreign::new(process, address, self.len) });
        place.map(Source::Shared).or(process.map(foreign))
    }

    /// Has `copy` move the next piece for this rank, if it can claim one. That is the next from the front if it
    /// `is_alone`. A piece that fails is lost to the copy, which therefore cannot end.
    fn step(
        &mut self,
        side: Side,
        is_alone: bool,
        copy: impl FnOnce(Range<usize>) -> Result<()>,
    ) -> Result<Progress> {
        let (pieces, mut outcome) = (self.pieces() as usize, Ok(()));
        let progress = self.word().claim(side, 1, || {
            let (width, taken) =
                (self.len.div_ceil(pieces).next_multiple_of(64), self.pieces_copied as usize);
            let from_front = is_alone || member().peer().index() < self.peer.index();
            let index = if from_front { taken } else { pieces - 1 - taken };
            let piece = self.len.min(index * width)..self.len.min((index + 1) * width);
            outcome = copy(piece.clone()).map(|()| {
                self.pieces_copied += 1;
                self.copied += piece.len();
            });
        });
        outcome.map(|()| progress)
    }

    /// Copies a piece of the sender's `data` to the receiver's buffer, if one is left.
    pub(super) fn push(&mut self, data: Buffer<'_>, target: Place) -> Result<Progress> {
        self.step(Side::Sender, false, |piece| {
            let theirs = target.reach(member(), piece.start, piece.len())?;
            // SAFETY: the receiver has lent these bytes, and the claim makes them ours to write (Lent).
            unsafe { data.pack_raw(piece.start, theirs.as_ptr().as_ptr(), piece.len()) };
            Ok(())
        })
    }

    /// Copies a piece of the sender's buffer to the receiver's `buffer`, if one can be had.
    pub(super) fn pull(
        &mut self,
        source: Source,
        mut buffer: BufferMut<'_>,
        is_alone: bool,
    ) -> Result<Progress> {
        // SAFETY: it is called during a claim.
        self.step(Side::Receiver, is_alone, |piece| unsafe { source.read(piece, &mut buffer) })
    }

    /// Copies a message that no side has begun and that can be reached at once, if its sender still lends it.
    pub(super) fn pull_all(self, source: Source) -> Option<Vec<u8>> {
        let (mut data, mut is_read) = (vec![0; self.len], false);
        // Claiming no piece leaves the copy as it was, should this fail.
        self.word().claim(Side::Receiver, 0, || {
            // SAFETY: it is called during a claim.
            is_read = unsafe { source.read(0..self.len, &mut BufferMut::bytes(&mut data)) }.is_ok();
        });
        is_read.then_some(data)
    }
}

impl Source {
    /// Whether it can be read into a buffer of this layout.
    pub(super) fn suits(self, layout: &Layout) -> bool {
        layout.is_plain() || !matches!(self, Self::Foreign(_))
    }

    /// Stores a piece of the message in `buffer`, which it [suits](Self::suits).
    ///
    /// # Safety
    /// The receiver is inside a claim, so the sender leaves its bytes alone (Lent).
    unsafe fn read(self, piece: Range<usize>, buffer: &mut BufferMut<'_>) -> Result<()> {
        let reached;
        let first = match self {
            Self::Shared(place) => {
                reached = place.reach(member(), piece.start, piece.len())?;
                reached.as_ptr().as_ptr().cast_const()
            }
            Self::Own(address) => std::ptr::with_exposed_provenance(address + piece.start),
            Self::Foreign(theirs) => {
                let ours = buffer.as_bytes_mut().expect("it suits the buffer");
                return theirs.read(std::slice::from_ref(&piece), &mut ours[piece.clone()]);
            }
        };
        // SAFETY: the caller's promise.
        unsafe { buffer.unpack_raw(piece.start, first, piece.len()) };
        Ok(())
    }
}
