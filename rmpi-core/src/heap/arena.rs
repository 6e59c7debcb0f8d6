//! The part of the job's file that holds this process's large allocations.
//!
//! It is as long as the machine's memory and, like memory from `malloc`, gets its pages when they are touched.
//!
//! Invariant **Claimed**: the mapping lasts as long as the process, and all of it but the live blocks is talc's. Talc
//! keeps its records outside of those, so a block's pages can be discarded until it is handed back.
#![expect(unsafe_code)]

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, OnceLock};

use talc::DefaultBinning;
use talc::base::Talc;
use talc::source::Manual;

use crate::error::Result;
use crate::job::Member;
use crate::mutex::lock;
use crate::os::fork;
use crate::os::memory::{Mapping, machine_bytes, page_size};

/// How many freed bytes keep their pages. Getting a page again costs twenty times as much as copying it.
const RETAINED_BYTES: usize = 64 << 20;
/// Blocks that different cores write stay a pair of cache lines apart.
const ALIGN: usize = 128;

static MEMBER: OnceLock<&'static Member> = OnceLock::new();
static ARENA: OnceLock<Option<Arena>> = OnceLock::new();

/// Lets the arena be opened in this job's file.
pub(crate) fn enrol(member: &'static Member) {
    MEMBER.get_or_init(|| member);
}

pub(crate) struct Arena {
    mapping: &'static Mapping,
    offset: u64,
    blocks: Mutex<Blocks>,
}

struct Blocks {
    talc: Talc<Manual, DefaultBinning>,
    /// The freed bytes that have kept their pages, if new blocks reuse those first.
    retained: usize,
}

fn aligned(layout: Layout) -> Layout {
    layout.align_to(ALIGN).unwrap_or(layout)
}

impl Arena {
    /// The arena, if something has been allocated in it.
    #[inline]
    pub(crate) fn get() -> Option<&'static Self> {
        ARENA.get()?.as_ref()
    }

    /// The arena, once this process has joined a job, and unless a limit forbids mapping it.
    pub(super) fn open() -> Option<&'static Self> {
        let member = MEMBER.get().filter(|_| !fork::is_child())?;
        ARENA.get_or_init(|| Self::new(member).ok()).as_ref()
    }

    /// It allocates nothing large, which would come back here.
    fn new(member: &'static Member) -> Result<Self> {
        let len = usize::try_from(machine_bytes()).unwrap_or(usize::MAX) / page_size() * page_size();
        let offset = member.reserve(len as u64)?;
        // A page beyond the end of the file could not be touched.
        member.file().commit(offset + (len - page_size()) as u64, page_size())?;
        let mapping = &*Box::leak(Box::new(member.file().map_sparse(offset, len)?));
        fork::protect_from_children(mapping)?;
        let mut talc = Talc::new(Manual);
        // SAFETY: Claimed.
        unsafe { talc.claim(mapping.bytes(0, len).as_ptr(), len) };
        Ok(Self { mapping, offset, blocks: Mutex::new(Blocks { talc, retained: 0 }) })
    }

    fn blocks(&self) -> MutexGuard<'_, Blocks> {
        lock(&self.blocks)
    }

    /// Where an address lies in the mapping, if it does.
    #[inline]
    fn index_of(&self, address: *const u8) -> Option<usize> {
        let index = address.addr().wrapping_sub(self.mapping.bytes(0, 0).addr().get());
        (index < self.mapping.len()).then_some(index)
    }

    /// Where an address lies in the job's file, if it is one of the arena's.
    #[inline]
    pub(crate) fn offset_of(&self, address: *const u8) -> Option<u64> {
        self.index_of(address).map(|index| self.offset + index as u64)
    }

    /// Gives back the whole pages among `len` bytes of a live block. Returns which of the bytes now read as zeros.
    fn discard(&self, first: *mut u8, len: usize) -> Range<usize> {
        let index = self.index_of(first).expect("the block is in the arena");
        let start = (index.next_multiple_of(page_size()) - index).min(len);
        let pages = (len - start) / page_size() * page_size();
        if pages > 0 && self.mapping.discard(index + start, pages) { start..start + pages } else { 0..0 }
    }

    /// Accounts for `len` bytes of a live block that are about to be freed.
    fn vacate(&self, first: *mut u8, len: usize) {
        let mut blocks = self.blocks();
        if blocks.retained + len <= RETAINED_BYTES {
            blocks.retained += len;
        } else {
            drop(blocks);
            self.discard(first, len);
        }
    }

    pub(super) fn allocate(&self, layout: Layout) -> Option<NonNull<u8>> {
        assert!(layout.size() > 0);
        let mut blocks = self.blocks();
        // SAFETY: the size is not zero.
        let block = unsafe { blocks.talc.allocate(aligned(layout)) }?;
        blocks.retained = blocks.retained.saturating_sub(layout.size());
        Some(block)
    }

    pub(super) fn allocate_zeroed(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (block, len) = (self.allocate(layout)?, layout.size());
        // So long a block has few pages yet, and may never need them.
        let blank = if len > RETAINED_BYTES { self.discard(block.as_ptr(), len) } else { 0..0 };
        // SAFETY: both ranges are inside the new block.
        unsafe {
            block.write_bytes(0, blank.start);
            block.add(blank.end).write_bytes(0, len - blank.end);
        }
        Some(block)
    }

    /// # Safety
    /// The block is one of the arena's, has this layout and is not used again.
    pub(super) unsafe fn free(&self, block: *mut u8, layout: Layout) {
        if !fork::is_child() {
            self.vacate(block, layout.size());
            // SAFETY: the caller's promise.
            unsafe { self.blocks().talc.deallocate(block, aligned(layout)) };
        }
    }

    /// Gives a block another length where it is. Returns whether there was room.
    ///
    /// # Safety
    /// The block is one of the arena's and has this layout. `len` is not zero.
    pub(super) unsafe fn resize(&self, block: *mut u8, layout: Layout, len: usize) -> bool {
        if fork::is_child() {
            return false;
        }
        if len < layout.size() {
            self.vacate(block.wrapping_add(len), layout.size() - len);
        }
        let mut blocks = self.blocks();
        // SAFETY: the caller's promise. Shrinking always succeeds.
        let is_resized = unsafe { blocks.talc.try_realloc_in_place(block, aligned(layout), len) };
        if is_resized {
            blocks.retained = blocks.retained.saturating_sub(len.saturating_sub(layout.size()));
        }
        is_resized
    }
}
