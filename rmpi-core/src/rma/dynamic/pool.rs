//! The shared memory that a rank's attached regions lie in.
//!
//! A mapping for each region would run into the kernel's limit. So blocks are cut from chunks that double in size:
//! chunk `k` holds the offsets from `2^(20+k)` up to twice that. A block is a power of two of address space, of
//! which only the region's bytes have memory, and a freed block serves the next region of its size. Up to a
//! limit it keeps its memory, since giving that back and getting it again takes 30 times as long as attaching does.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::ensure;
use crate::error::Result;
use crate::heap::{Lease, MAX_BYTES};
use crate::job::Member;
use crate::os::memory::{Mapping, page_size};

const FIRST_BITS: u32 = 20;
const CHUNKS: usize = (MAX_BYTES.ilog2() - FIRST_BITS) as usize;
/// Regions that differ share no cache line.
const LEAST_BYTES: usize = 64;
/// The most that free blocks of whole pages keep.
const KEPT_BYTES: usize = 8 << 20;

/// Where a rank publishes the extents of its chunks.
pub(super) type Listing = [[AtomicU64; 2]; CHUNKS];

/// The offset of a block in its rank's pool. It is aligned to the block's size, and never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block(pub(super) usize);

impl Block {
    fn chunk(self) -> usize {
        (self.0.ilog2() - FIRST_BITS) as usize
    }

    fn offset_in_chunk(self) -> usize {
        self.0 - (1 << self.0.ilog2())
    }
}

/// This process's leases on one rank's chunks.
#[derive(Default)]
pub(super) struct Chunks([OnceLock<Lease>; CHUNKS]);

impl Chunks {
    /// The mapping that a block in use lies in, and its offset there. The owner must keep its chunks meanwhile.
    #[inline]
    pub(super) fn find(
        &self,
        member: &'static Member,
        listing: &Listing,
        block: Block,
    ) -> Result<(&Mapping, usize)> {
        let lease = self.lease(block, || {
            let words = listing[block.chunk()].each_ref().map(|word| word.load(Ordering::Relaxed));
            Lease::join(member, zerocopy::transmute!(words))
        })?;
        let (mapping, start) = lease.mapping();
        Ok((mapping, start + block.offset_in_chunk()))
    }

    #[inline]
    fn lease(&self, block: Block, get: impl FnOnce() -> Result<Lease>) -> Result<&Lease> {
        let cell = &self.0[block.chunk()];
        cell.get().map_or_else(|| get().map(|lease| cell.get_or_init(|| lease)), Ok)
    }
}

/// The owner's account of which blocks are free.
pub(super) struct Pool {
    untouched: usize,
    /// By the logarithm of their size, each with the number of its first bytes that still have memory.
    free: Vec<Vec<(Block, usize)>>,
    /// The sizes of those of whole pages that have any.
    kept: usize,
}

impl Default for Pool {
    fn default() -> Self {
        Self { untouched: 1 << FIRST_BITS, free: Vec::new(), kept: 0 }
    }
}

fn block_size(len: usize) -> usize {
    len.max(LEAST_BYTES).next_power_of_two()
}

impl Pool {
    fn free_list(&mut self, size: usize) -> &mut Vec<(Block, usize)> {
        let class = size.ilog2() as usize;
        self.free.resize_with(self.free.len().max(class + 1), Vec::new);
        &mut self.free[class]
    }

    /// A block whose first `len` bytes have memory, with any contents.
    pub(super) fn take(
        &mut self,
        member: &'static Member,
        listing: &Listing,
        chunks: &Chunks,
        len: usize,
    ) -> Result<Block> {
        let size = block_size(len.min(MAX_BYTES));
        let reused = self.free_list(size).last().copied();
        let (block, committed) = reused.unwrap_or((Block(self.untouched.next_multiple_of(size)), 0));
        ensure!(block.0 < MAX_BYTES, RmaAttach, "cannot attach {len} more bytes to the window");
        let lease = chunks.lease(block, || {
            let lease = Lease::create(member, 1 << block.0.ilog2(), 0)?;
            let words: [u64; 2] = zerocopy::transmute!(lease.extent());
            // An origin learns of a block in the chunk by an acquire, from the directory or the gate.
            listing[block.chunk()]
                .iter()
                .zip(words)
                .for_each(|(cell, word)| cell.store(word, Ordering::Relaxed));
            Ok(lease)
        })?;
        if len > committed {
            lease.commit(block.offset_in_chunk(), len)?;
        }
        if committed > 0 && size >= page_size() {
            self.kept -= size;
        }
        if self.free_list(size).pop().is_none() {
            self.untouched = block.0 + size;
        }
        Ok(block)
    }

    /// Takes back a block that nobody uses any more.
    pub(super) fn give(&mut self, chunks: &Chunks, block: Block, len: usize) {
        let (size, mut committed) = (block_size(len), len);
        if size >= page_size() {
            if self.kept + size <= KEPT_BYTES {
                self.kept += size;
            } else if let Some(lease) = chunks.0[block.chunk()].get() {
                lease.discard(block.offset_in_chunk(), size);
                committed = 0;
            }
        }
        self.free_list(size).push((block, committed));
    }
}
