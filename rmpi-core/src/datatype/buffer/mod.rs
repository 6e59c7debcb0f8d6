//! Borrowed memory, seen through a datatype.
//!
//! Invariant *typed*: for the buffer's lifetime, every byte that `count` elements of `layout` name from
//! `origin` may be read (`Buffer`), or read and written by this buffer alone (`BufferMut`). The packed length
//! fits in `isize`, and a dense buffer's origin is not null.
#![expect(unsafe_code)]

mod mutable;

use std::{fmt, ptr, slice};

pub use mutable::BufferMut;

use super::copy::{self, Fragment};
use super::runs::{Address, copy_run};
use super::{Layout, Number, Primitive, Signature};
use crate::ensure;
use crate::error::Result;
use crate::stores::{Stores, copy_apart, stream};

/// Elements to be read: an origin, a count and a datatype.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    origin: *const u8,
    count: usize,
    layout: &'a Layout,
}

// SAFETY: a buffer is a borrow of plain bytes (*typed*). `BufferMut` writes only through `&mut self`.
unsafe impl Send for Buffer<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer<'_> {}

impl<'a> Buffer<'a> {
    /// `count` elements of `layout`, the first of which has its origin at `origin`.
    ///
    /// # Safety
    /// For `'a`, the bytes that those elements name are initialised and nothing writes them.
    /// [`Layout::packed_len`] succeeds for `count`.
    #[inline]
    pub unsafe fn from_raw(origin: *const u8, count: usize, layout: &'a Layout) -> Self {
        let origin = if origin.is_null() && layout.is_dense() { ptr::dangling() } else { origin };
        Self { origin, count, layout }
    }

    /// Uninterpreted bytes, which match a receive of any type.
    #[inline]
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self { origin: bytes.as_ptr(), count: bytes.len(), layout: Primitive::Byte.layout() }
    }

    /// A slice of numbers.
    #[inline]
    pub fn of<T: Number>(values: &'a [T]) -> Self {
        Self { origin: values.as_ptr().cast(), count: values.len(), layout: T::PRIMITIVE.layout() }
    }

    /// No data.
    #[inline]
    pub fn empty() -> Self {
        Self::bytes(&[])
    }

    /// `count` elements of `layout` within `memory`, with the first one's origin `origin` bytes into it.
    ///
    /// # Errors
    /// `Buffer` if they reach outside `memory`, and as for [`Layout::span`].
    pub fn within(memory: &'a [u8], origin: usize, count: usize, layout: &'a Layout) -> Result<Self> {
        layout.check_within(memory.len(), origin, count)?;
        Ok(Self { origin: memory.as_ptr().wrapping_add(origin), count, layout })
    }

    /// The origin of the first element.
    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.origin
    }

    /// The number of elements.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The type of each element.
    #[inline]
    pub fn layout(&self) -> &'a Layout {
        self.layout
    }

    /// The number of packed bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.count * self.layout.size()
    }

    /// Whether there are no packed bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What a message of these elements carries.
    #[inline]
    pub fn signature(&self) -> Signature {
        self.layout.signature(self.count)
    }

    /// The packed bytes, if memory holds them as they are.
    #[inline]
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        // SAFETY: a dense layout names exactly these bytes (*typed*).
        self.layout.is_dense().then(|| unsafe { slice::from_raw_parts(self.origin, self.len()) })
    }

    /// `count` elements, starting with element `first`.
    ///
    /// # Panics
    /// If they are not all in the buffer.
    #[inline]
    #[track_caller]
    pub fn slice(&self, first: usize, count: usize) -> Self {
        check_range("elements", first, count, self.count);
        let origin = self.origin.wrapping_offset(self.layout.extent().wrapping_mul(first.cast_signed()));
        Self { origin, count, layout: self.layout }
    }

    /// Fills `packed` with the packed bytes from `offset` on. Either end may split a primitive.
    ///
    /// # Panics
    /// If that range is not within [`len`](Self::len).
    #[inline]
    #[track_caller]
    pub fn pack(&self, offset: usize, packed: &mut [u8]) {
        // SAFETY: the slice is exclusive, so it is none of this buffer's memory.
        unsafe { self.pack_raw(offset, packed.as_mut_ptr(), packed.len()) }
    }

    /// [`pack`](Self::pack) into memory that another core has read last. A few dense bytes take no call.
    #[inline(always)]
    pub(crate) fn pack_for_peer(&self, offset: usize, packed: &mut [u8], stores: Stores) {
        let len = packed.len();
        if !self.layout.is_dense() {
            return match self.layout.primitive() {
                Some(_) => self.pack(offset, packed),
                // Structs are packed field by field, which would wait for that core's lines one at a time.
                None => BufferMut::bytes(packed).copy_by_stage(self, offset, len),
            };
        }
        check_range("bytes", offset, len, self.len());
        // SAFETY: a dense buffer is `self.len()` bytes (*typed*), and the slice is exclusive.
        unsafe {
            let from = self.origin.add(offset);
            match stores {
                Stores::Cached => copy_run::<false>(Address::of(from), packed.as_mut_ptr(), len, false),
                Stores::Streaming => stream(from, packed),
            }
        }
    }

    /// [`pack`](Self::pack) into memory that no reference may be made to.
    ///
    /// # Safety
    /// `packed` is valid for writing `len` bytes, which are none of this buffer's.
    #[inline]
    #[track_caller]
    pub(crate) unsafe fn pack_raw(&self, offset: usize, packed: *mut u8, len: usize) {
        check_range("bytes", offset, len, self.len());
        // SAFETY: the range is within the buffer (*typed*), and the caller vouches for `packed`.
        unsafe {
            if self.layout.is_dense() {
                copy_apart(self.origin.add(offset), packed, len);
            } else {
                copy::elements::<false>(self.layout, self.origin, Fragment { packed, skip: offset, len });
            }
        }
    }

    /// All the packed bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut packed = Vec::with_capacity(self.len());
        // SAFETY: the new allocation has room for the bytes, and packing initialises them all.
        unsafe {
            self.pack_raw(0, packed.as_mut_ptr(), self.len());
            packed.set_len(self.len());
        }
        packed
    }
}

impl Layout {
    /// Checks that `count` elements, with their origin `origin` bytes into `len` bytes, stay within those.
    ///
    /// # Errors
    /// `Buffer` if they do not, and as for [`span`](Self::span).
    pub fn check_within(&self, len: usize, origin: usize, count: usize) -> Result<()> {
        let span = self.span(count)?;
        let (start, end) = (origin as i128 + span.start as i128, origin as i128 + span.end as i128);
        ensure!(
            origin <= len && start >= 0 && end <= len as i128,
            Buffer,
            "{count} elements of {self} reach bytes {start}..{end} of a buffer of {len} bytes"
        );
        Ok(())
    }

    /// Checks that no two of `count` consecutive elements share a byte, as a buffer that is written needs.
    /// Elements that interleave take time and memory in proportion to their span.
    ///
    /// # Errors
    /// `Type` if two do, and as for [`span`](Self::span).
    pub fn check_disjoint(&self, count: usize) -> Result<()> {
        let (span, len) = (self.span(count)?, self.packed_len(count)?);
        if count <= 1 || self.extent().unsigned_abs() >= self.true_extent() {
            return Ok(());
        }
        let disjoint = len <= span.len() && {
            let (mut marks, ones) = (vec![0u8; span.len()], vec![1u8; len]);
            let origin = marks.as_mut_ptr().wrapping_offset(span.start.wrapping_neg());
            // SAFETY: `marks` is the elements' span, and `ones` has their packed length and is only read.
            unsafe {
                copy::elements::<true>(
                    self,
                    origin,
                    Fragment { packed: ones.as_ptr().cast_mut(), skip: 0, len },
                )
            };
            marks.iter().filter(|&&mark| mark == 1).count() == len
        };
        ensure!(disjoint, Type, "{count} elements of {self} overlap, so they cannot be written");
        Ok(())
    }
}

#[inline]
#[track_caller]
pub(super) fn check_range(unit: &str, start: usize, len: usize, limit: usize) {
    #[cold]
    #[track_caller]
    fn fail(unit: &str, start: usize, len: usize, limit: usize) -> ! {
        panic!("{len} {unit} at offset {start} are outside a buffer of {limit} {unit}")
    }
    if start > limit || len > limit - start {
        fail(unit, start, len, limit);
    }
}

impl fmt::Debug for Buffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} elements of {} at {:p}", self.count, self.layout, self.origin)
    }
}
