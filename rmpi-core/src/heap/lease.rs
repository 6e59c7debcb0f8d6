//! Pieces of the job's shared file that several processes use, and that the last of them frees.
//!
//! A piece starts with a page-sized head that counts its users. Offsets are never used twice, so a piece
//! that has been freed is a hole for good, and touching it by mistake harms nobody.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::atlas::Chart;
use super::legacy;
use crate::ensure;
use crate::error::Result;
use crate::job::Member;
use crate::os::memory::{Mapping, check_room, page_size};
use crate::os::room;

/// No machine has this much memory, and sums of such sizes cannot overflow.
pub(crate) const MAX_BYTES: usize = 1 << 46;

/// Where a piece lies. It means the same to every process of the job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Extent {
    offset: u64,
    /// Without the head.
    len: u64,
}

impl Extent {
    pub(crate) fn len(self) -> usize {
        self.len as usize
    }

    fn whole_len(self) -> usize {
        page_size() + (self.len as usize).next_multiple_of(page_size())
    }
}

/// One user's hold on a piece.
#[derive(Debug)]
pub(crate) struct Lease {
    _chart: Option<Chart>,
    mapping: Mapping,
    /// Declared after the mapping, because discarding pages that are mapped interrupts other cores.
    piece: Piece,
    held: AtomicBool,
}

#[derive(Debug)]
struct Piece {
    member: &'static Member,
    extent: Extent,
    is_garbage: bool,
}

impl Piece {
    /// Takes a step at a time, because other processes may be taking memory too.
    fn commit(&self, start: usize, len: usize) -> Result<()> {
        (0..len).step_by(room::STEP).try_for_each(|done| {
            room::check(len - done)?;
            self.member.file().commit(self.extent.offset + (start + done) as u64, room::STEP.min(len - done))
        })
    }

    fn discard(&self) {
        self.member.file().discard(self.extent.offset, self.extent.whole_len());
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        if self.is_garbage {
            self.discard();
        }
    }
}

fn users(mapping: &Mapping) -> &AtomicU64 {
    mapping.get(0)
}

impl Lease {
    /// A new piece of `len` bytes. The first `committed` have memory, and the others once somebody
    /// [commits](Self::commit) them. A piece that starts with any memory must have room for all of it.
    pub(crate) fn create(member: &'static Member, len: usize, committed: usize) -> Result<Self> {
        ensure!(len <= MAX_BYTES, NoMem, "cannot get {len} bytes of shared memory");
        legacy::settle();
        let needed = if committed > 0 { len } else { 0 };
        check_room(needed).and_then(|()| room::check(needed))?;
        let mut extent = Extent { offset: 0, len: len as u64 };
        extent.offset = member.reserve(extent.whole_len() as u64)?;
        let mapping = member.file().map(extent.offset, extent.whole_len())?;
        let mut piece = Piece { member, extent, is_garbage: true };
        piece.commit(0, page_size() + committed)?;
        piece.is_garbage = false;
        users(&mapping).store(1, Ordering::Relaxed);
        Ok(Self::hold(member, extent, mapping))
    }

    /// Another hold on a piece, which fails if the last has been given up.
    pub(crate) fn join(member: &'static Member, extent: Extent) -> Result<Self> {
        let mapping = member.file().map(extent.offset, extent.whole_len())?;
        let one_more = |users| (users > 0).then_some(users + 1);
        let is_alive = users(&mapping).fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok();
        ensure!(is_alive, NoMem, "shared memory was freed before this rank could join it");
        Ok(Self::hold(member, extent, mapping))
    }

    fn hold(member: &'static Member, extent: Extent, mapping: Mapping) -> Self {
        let piece = Piece { member, extent, is_garbage: false };
        Self { _chart: Chart::of(&mapping, extent.offset), mapping, piece, held: AtomicBool::new(true) }
    }

    pub(crate) fn extent(&self) -> Extent {
        self.piece.extent
    }

    /// The mapping, and the page-aligned offset in it at which the piece's own bytes start.
    #[inline]
    pub(crate) fn mapping(&self) -> (&Mapping, usize) {
        (&self.mapping, page_size())
    }

    /// Gives memory to `len` bytes at `offset`. It starts as zeros, and committing it again changes nothing.
    pub(crate) fn commit(&self, offset: usize, len: usize) -> Result<()> {
        self.piece.commit(page_size() + offset, len)
    }

    /// Gives back the memory of whole pages that nobody uses.
    pub(crate) fn discard(&self, offset: usize, len: usize) {
        self.mapping.discard(page_size() + offset, len);
    }

    /// How many hold the piece. All that earlier holders wrote is visible.
    pub(crate) fn users(&self) -> usize {
        // Acquire pairs with the release in `leave`.
        users(&self.mapping).load(Ordering::Acquire) as usize
    }

    /// Lets go before being dropped. The piece must not be touched through this lease afterwards.
    pub(crate) fn release(&self) {
        if self.leave() {
            self.piece.discard();
        }
    }

    /// Like [`release`](Self::release), if nobody else holds the piece. Then nobody can join it any more.
    pub(crate) fn release_if_alone(&self) -> bool {
        // Acquire pairs with the release in `leave`.
        let is_alone =
            users(&self.mapping).compare_exchange(1, 0, Ordering::Acquire, Ordering::Relaxed).is_ok();
        if is_alone {
            self.held.store(false, Ordering::Relaxed);
            self.piece.discard();
        }
        is_alone
    }

    /// Returns whether this was the last user.
    fn leave(&self) -> bool {
        // Release and acquire order every user's accesses before the last one's discarding.
        self.held.swap(false, Ordering::Relaxed) && users(&self.mapping).fetch_sub(1, Ordering::AcqRel) == 1
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.piece.is_garbage = self.leave();
    }
}
