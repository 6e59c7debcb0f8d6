//! The innermost loops of packing and unpacking: many runs of one length, with the length fixed at compile
//! time wherever a call to `memcpy` would cost more than the copy.
//!
//! Invariant *runs*: the caller of any function here guarantees that each run of memory, and each run of
//! packed bytes, is valid for the access that the direction makes, and that the two kinds do not overlap.
#![expect(unsafe_code)]

use std::mem::MaybeUninit;
use std::ptr;

/// A place in the user's memory. A datatype with absolute displacements spans allocations, so this is an
/// exposed address and no pointer.
#[derive(Clone, Copy)]
pub(super) struct Address(usize);

impl Address {
    #[inline]
    pub(super) fn of(pointer: *const u8) -> Self {
        Self(pointer.expose_provenance())
    }

    #[inline]
    pub(super) fn offset(self, bytes: isize) -> Self {
        Self(self.0.wrapping_add_signed(bytes))
    }

    #[inline]
    pub(super) fn step(self, count: usize, stride: isize) -> Self {
        self.offset(stride.wrapping_mul(count.cast_signed()))
    }

    #[inline]
    fn pointer(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.0)
    }
}

/// Runs of memory, and where their packed forms lie.
#[derive(Clone, Copy)]
pub(super) struct Runs<M> {
    /// Yields the address of each run.
    pub(super) memory: M,
    pub(super) packed: *mut u8,
    pub(super) packed_stride: usize,
    pub(super) len: usize,
}

impl<M: Iterator<Item = Address>> Runs<M> {
    /// Copies every run: into memory if `UNPACK`, else out of it. Unpacked `bools` become 0 or 1.
    ///
    /// # Safety
    /// The invariant *runs*.
    #[inline]
    pub(super) unsafe fn copy<const UNPACK: bool>(self, bools: bool) {
        let len = self.len;
        // SAFETY: each closure touches `len` bytes at the two ends of one run (*runs*).
        unsafe {
            match len {
                _ if UNPACK && bools => self.each::<UNPACK>(|from, to| copy_bools(from, to, len)),
                0 => {}
                1 => self.each::<UNPACK>(|from, to| copy_exactly::<1>(from, to)),
                2 => self.each::<UNPACK>(|from, to| copy_exactly::<2>(from, to)),
                4 => self.each::<UNPACK>(|from, to| copy_exactly::<4>(from, to)),
                8 => self.each::<UNPACK>(|from, to| copy_exactly::<8>(from, to)),
                16 => self.each::<UNPACK>(|from, to| copy_exactly::<16>(from, to)),
                3 => self.each::<UNPACK>(|from, to| copy_ends::<2>(from, to, len)),
                5..8 => self.each::<UNPACK>(|from, to| copy_ends::<4>(from, to, len)),
                9..16 => self.each::<UNPACK>(|from, to| copy_ends::<8>(from, to, len)),
                17..=32 => self.each::<UNPACK>(|from, to| copy_ends::<16>(from, to, len)),
                33..=64 => self.each::<UNPACK>(|from, to| copy_ends::<32>(from, to, len)),
                _ => self.each::<UNPACK>(|from, to| ptr::copy_nonoverlapping(from, to, len)),
            }
        }
    }

    #[inline(always)]
    fn each<const UNPACK: bool>(self, copy: impl Fn(*const u8, *mut u8)) {
        let mut packed = self.packed;
        for memory in self.memory {
            if UNPACK {
                copy(packed, memory.pointer())
            } else {
                copy(memory.pointer(), packed)
            }
            packed = packed.wrapping_add(self.packed_stride);
        }
    }
}

/// Copies one run, as [`Runs::copy`] does.
///
/// # Safety
/// The invariant *runs*.
#[inline]
pub(super) unsafe fn copy_run<const UNPACK: bool>(memory: Address, packed: *mut u8, len: usize, bools: bool) {
    // SAFETY: *runs*.
    unsafe { Runs { memory: std::iter::once(memory), packed, packed_stride: 0, len }.copy::<UNPACK>(bools) }
}

#[inline(always)]
unsafe fn copy_exactly<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the run has `N` bytes (*runs*), and the array has no alignment.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

/// Copies from `N` to `2 * N` bytes as two moves that may overlap.
#[inline(always)]
unsafe fn copy_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both moves lie within the run's `len` bytes (*runs*).
    unsafe {
        copy_exactly::<N>(from, to);
        copy_exactly::<N>(from.add(len - N), to.add(len - N));
    }
}

/// Reads each byte once and stores only 0 or 1, so that a foreign byte is never in a `bool`, even briefly.
#[inline(always)]
unsafe fn copy_bools(from: *const u8, to: *mut u8, len: usize) {
    for index in 0..len {
        // SAFETY: `index` is within the run (*runs*).
        unsafe { to.add(index).write(u8::from(from.add(index).read() != 0)) }
    }
}
