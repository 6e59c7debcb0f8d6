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

/// Where the runs lie in memory.
pub(super) trait Places {
    /// Removes the first `N`, if there are that many.
    fn take<const N: usize>(&mut self) -> Option<[Address; N]>;
}

/// `count` places that lie `stride` apart.
pub(super) struct Evenly {
    pub(super) first: Address,
    pub(super) stride: isize,
    pub(super) count: usize,
}

impl Places for Evenly {
    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Option<[Address; N]> {
        self.count = self.count.checked_sub(N)?;
        let mut places = [self.first; N];
        for (index, place) in places.iter_mut().enumerate() {
            *place = place.step(index, self.stride);
        }
        self.first = self.first.step(N, self.stride);
        Some(places)
    }
}

/// Places at listed offsets from an address.
impl Places for (Address, &[isize]) {
    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Option<[Address; N]> {
        let (offsets, rest) = self.1.split_first_chunk::<N>()?;
        self.1 = rest;
        let mut places = [self.0; N];
        for (place, &offset) in places.iter_mut().zip(offsets) {
            *place = place.offset(offset);
        }
        Some(places)
    }
}

/// Runs of `len` bytes of memory, and where their packed forms lie.
pub(super) struct Runs<P> {
    pub(super) memory: P,
    pub(super) packed: *mut u8,
    pub(super) packed_stride: usize,
    pub(super) len: usize,
}

impl<P: Places> Runs<P> {
    /// Copies every run: into memory if `UNPACK`, else out of it. Unpacked `bools` become 0 or 1.
    ///
    /// # Safety
    /// The invariant *runs*.
    #[inline]
    pub(super) unsafe fn copy<const UNPACK: bool>(self, bools: bool) {
        let len = self.len;
        // SAFETY: each arm touches `len` bytes at the two ends of each run (*runs*).
        unsafe {
            match len {
                1 if UNPACK && bools => self.each::<UNPACK>(|from, to| copy_bools(from, to, 1)),
                _ if UNPACK && bools => self.each::<UNPACK>(|from, to| copy_bools(from, to, len)),
                0 => {}
                1 => self.each::<UNPACK>(|from, to| copy_exactly::<1>(from, to)),
                2 => self.each::<UNPACK>(|from, to| copy_exactly::<2>(from, to)),
                4 => self.each::<UNPACK>(|from, to| copy_exactly::<4>(from, to)),
                8 if !UNPACK && self.packed_stride == 8 => self.pack_words(),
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

    /// Unrolled, because the compiler does not unroll a loop with two unknown strides.
    #[inline(always)]
    fn each<const UNPACK: bool>(self, copy: impl Fn(*const u8, *mut u8)) {
        let Self { mut memory, mut packed, packed_stride, .. } = self;
        let run = |memory: Address, packed: *mut u8| {
            if UNPACK { copy(packed, memory.pointer()) } else { copy(memory.pointer(), packed) }
        };
        while let Some(four) = memory.take::<4>() {
            for index in [0, 1, 2, 3] {
                run(four[index], packed.wrapping_add(index * packed_stride));
            }
            packed = packed.wrapping_add(4 * packed_stride);
        }
        while let Some([address]) = memory.take() {
            run(address, packed);
            packed = packed.wrapping_add(packed_stride);
        }
    }

    /// Packs runs of 8 bytes with one store for every two. Packed bytes mostly go to lines that another core
    /// holds, and fewer stores keep more of those lines in flight.
    #[inline(always)]
    unsafe fn pack_words(self) {
        let Self { mut memory, mut packed, .. } = self;
        // SAFETY: each step touches its runs and their packed bytes, which are adjacent (*runs*).
        unsafe {
            while let Some(eight) = memory.take::<8>() {
                for index in [0, 2, 4, 6] {
                    pack_two_words(eight[index].pointer(), eight[index + 1].pointer(), packed.add(8 * index));
                }
                packed = packed.add(64);
            }
            while let Some([address]) = memory.take() {
                copy_exactly::<8>(address.pointer(), packed);
                packed = packed.add(8);
            }
        }
    }
}

/// Copies one run, as [`Runs::copy`] does.
///
/// # Safety
/// The invariant *runs*.
#[inline(always)]
pub(super) unsafe fn copy_run<const UNPACK: bool>(memory: Address, packed: *mut u8, len: usize, bools: bool) {
    let (from, to) = if UNPACK { (packed, memory.pointer()) } else { (memory.pointer(), packed) };
    // SAFETY: each arm touches `len` bytes at the two ends of the run (*runs*).
    unsafe {
        if UNPACK && bools {
            copy_bools(from, to, len);
        } else if !copy_short(from, to, len) {
            crate::stores::copy_apart(from, to, len);
        }
    }
}

/// Copies up to 32 bytes without a call. For more it does nothing, and returns false.
///
/// # Safety
/// The invariant *runs*.
#[inline(always)]
pub(super) unsafe fn copy_short(from: *const u8, to: *mut u8, len: usize) -> bool {
    // SAFETY: each arm touches `len` bytes at the two ends of the run (*runs*).
    unsafe {
        match len {
            8..=16 => copy_ends::<8>(from, to, len),
            4..8 => copy_ends::<4>(from, to, len),
            17..=32 => copy_ends::<16>(from, to, len),
            0 => {}
            1 => copy_exactly::<1>(from, to),
            2..4 => copy_ends::<2>(from, to, len),
            _ => return false,
        }
    }
    true
}

/// Fills `to` from the start of `from`, and makes no call for a few bytes.
#[inline(always)]
pub(crate) fn copy_bytes(from: &[u8], to: &mut [u8]) {
    let from = &from[..to.len()];
    // SAFETY: both slices have that length, and one is exclusive (*runs*).
    if !unsafe { copy_short(from.as_ptr(), to.as_mut_ptr(), to.len()) } {
        to.copy_from_slice(from);
    }
}

#[inline(always)]
unsafe fn pack_two_words(first: *const u8, second: *const u8, packed: *mut u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: *runs*; SSE2 is part of x86-64, and none of these needs alignment.
    unsafe {
        use std::arch::x86_64::{_mm_loadu_si64, _mm_storeu_si128, _mm_unpacklo_epi64};
        _mm_storeu_si128(packed.cast(), _mm_unpacklo_epi64(_mm_loadu_si64(first), _mm_loadu_si64(second)));
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: *runs*.
    unsafe {
        packed
            .cast::<[[u8; 8]; 2]>()
            .write([first.cast::<[u8; 8]>().read(), second.cast::<[u8; 8]>().read()]);
    }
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
