//! Borrowed memory that is written. Invariant *typed* is the parent module's.
//!
//! Invariant *writable*: any value may be stored in a `BufferMut`'s bytes, but only 0 or 1 where the layout
//! says `bool`. Two of its elements never share a byte.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{fmt, slice};

use super::{Buffer, check_range};
use crate::datatype::copy::{self, Fragment};
use crate::datatype::{Layout, Number, Primitive, Signature};
use crate::error::Result;
use crate::stores::{copy_apart, stream};

/// The bytes that a copy of scattered data stages at a time.
const STAGE_BYTES: usize = 8192;

/// With its source and the peer's two buffers, a message this long fills a large cache.
const UNCACHED_BYTES: usize = 8 << 20;

/// Elements to be written: an origin, a count and a datatype.
pub struct BufferMut<'a> {
    inner: Buffer<'a>,
    exclusive: PhantomData<&'a mut [u8]>,
}

impl<'a> BufferMut<'a> {
    /// `count` elements of `layout`, the first of which has its origin at `origin`.
    ///
    /// # Safety
    /// For `'a`, nothing else reads or writes the bytes that those elements name, and no two elements name the
    /// same byte. Any value may be stored in them, except that what the layout calls `bool` gets only 0 or 1.
    /// They are initialised, unless the buffer is only ever written. [`Layout::packed_len`] succeeds for `count`.
    #[inline]
    pub unsafe fn from_raw(origin: *mut u8, count: usize, layout: &'a Layout) -> Self {
        // SAFETY: the caller promises more than that needs.
        Self::assume_exclusive(unsafe { Buffer::from_raw(origin, count, layout) })
    }

    /// Each caller passes a buffer that it derived from an exclusive borrow of *writable* memory.
    #[inline]
    fn assume_exclusive(inner: Buffer<'a>) -> Self {
        Self { inner, exclusive: PhantomData }
    }

    /// Uninterpreted bytes, which accept a message of any type.
    #[inline]
    pub fn bytes(bytes: &'a mut [u8]) -> Self {
        let layout = Primitive::Byte.layout();
        Self::assume_exclusive(Buffer { count: bytes.len(), origin: bytes.as_mut_ptr(), layout })
    }

    /// A slice of numbers.
    #[inline]
    pub fn of<T: Number>(values: &'a mut [T]) -> Self {
        let layout = T::PRIMITIVE.layout();
        Self::assume_exclusive(Buffer { count: values.len(), origin: values.as_mut_ptr().cast(), layout })
    }

    /// No room.
    #[inline]
    pub fn empty() -> Self {
        Self::bytes(&mut [])
    }

    /// `count` elements of `layout` within `memory`, with the first one's origin `origin` bytes into it.
    ///
    /// # Errors
    /// As for [`Buffer::within`] and [`Layout::check_disjoint`].
    pub fn within(memory: &'a mut [u8], origin: usize, count: usize, layout: &'a Layout) -> Result<Self> {
        layout.check_within(memory.len(), origin, count)?;
        layout.check_disjoint(count)?;
        let origin = memory.as_mut_ptr().wrapping_add(origin);
        Ok(Self::assume_exclusive(Buffer { origin, count, layout }))
    }

    /// The origin of the first element.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.inner.origin.cast_mut()
    }

    /// The number of elements.
    #[inline]
    pub fn count(&self) -> usize {
        self.inner.count
    }

    /// The type of each element.
    #[inline]
    pub fn layout(&self) -> &'a Layout {
        self.inner.layout
    }

    /// The number of packed bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.inner.len()
    }

    /// Whether there are no packed bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.inner.is_empty()
    }

    /// What a message that fills this buffer carries.
    #[inline]
    pub fn signature(&self) -> Signature {
        self.inner.signature()
    }

    /// Whether a message has the right types for this buffer: see [`Layout::accepts`].
    #[inline]
    pub fn accepts(&self, signature: Signature, packed_len: usize) -> bool {
        self.layout().accepts(signature, packed_len)
    }

    /// The same elements, for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> BufferMut<'_> {
        Self::assume_exclusive(self.inner)
    }

    /// The same elements, to be read.
    #[inline]
    pub fn as_buffer(&self) -> Buffer<'_> {
        self.inner
    }

    /// The same elements, to be read for the rest of the borrow.
    #[inline]
    pub fn into_buffer(self) -> Buffer<'a> {
        self.inner
    }

    /// The packed bytes, if memory holds them as they are.
    #[inline]
    pub fn as_bytes(&self) -> Option<&[u8]> {
        self.inner.as_bytes()
    }

    /// The packed bytes, if memory holds them as they are and none is a `bool`.
    #[inline]
    pub(crate) fn as_bytes_mut(&mut self) -> Option<&mut [u8]> {
        let (origin, len) = (self.as_mut_ptr(), self.len());
        // SAFETY: a plain layout names exactly these bytes (*typed*), and they take any value (*writable*).
        self.layout().is_plain().then(|| unsafe { slice::from_raw_parts_mut(origin, len) })
    }

    /// `count` elements, starting with element `first`.
    ///
    /// # Panics
    /// If they are not all in the buffer.
    #[inline]
    #[track_caller]
    pub fn slice(&mut self, first: usize, count: usize) -> BufferMut<'_> {
        self.reborrow().into_slice(first, count)
    }

    /// [`slice`](Self::slice) for the rest of the borrow.
    #[inline]
    #[track_caller]
    pub fn into_slice(self, first: usize, count: usize) -> Self {
        Self::assume_exclusive(self.inner.slice(first, count))
    }

    /// The first `count` elements, and the rest.
    ///
    /// # Panics
    /// If there are fewer.
    #[inline]
    #[track_caller]
    pub fn split_at(self, count: usize) -> (Self, Self) {
        let front = self.inner.slice(0, count);
        // The halves share no byte (*writable*).
        (Self::assume_exclusive(front), Self::assume_exclusive(self.inner.slice(count, self.count() - count)))
    }

    /// Stores `packed` as the packed bytes from `offset` on. Either end may split a primitive. Any byte but
    /// 0 that lands in a `bool` is `true`.
    ///
    /// # Panics
    /// If that range is not within [`len`](Self::len).
    #[inline]
    #[track_caller]
    pub fn unpack(&mut self, offset: usize, packed: &[u8]) {
        // SAFETY: this buffer is exclusive, so the slice is none of its memory.
        unsafe { self.unpack_raw(offset, packed.as_ptr(), packed.len()) }
    }

    /// [`unpack`](Self::unpack) as one of many calls that store `total` bytes. So many that no cache could keep them go
    /// straight to memory.
    #[inline]
    pub(crate) fn unpack_piece(&mut self, offset: usize, packed: &[u8], total: usize) {
        match self.as_bytes_mut().filter(|_| total >= UNCACHED_BYTES) {
            // SAFETY: the slices are equally long, and one is exclusive.
            Some(bytes) => unsafe { stream(packed.as_ptr(), &mut bytes[offset..][..packed.len()]) },
            None => self.unpack(offset, packed),
        }
    }

    /// [`unpack`](Self::unpack) from memory that no reference may be made to. Nothing is decided by the
    /// bytes' values, and a byte that becomes a `bool` is read once.
    ///
    /// # Safety
    /// `packed` is valid for reading `len` initialised bytes, which are none of this buffer's.
    #[inline]
    #[track_caller]
    pub(crate) unsafe fn unpack_raw(&mut self, offset: usize, packed: *const u8, len: usize) {
        check_range("bytes", offset, len, self.len());
        // SAFETY: the range is within the buffer (*typed*), the plan normalises any `bool` (*writable*), and
        // the caller vouches for `packed`, which is only read.
        unsafe {
            if self.layout().is_plain() {
                copy_apart(packed, self.as_mut_ptr().add(offset), len);
            } else {
                let fragment = Fragment { packed: packed.cast_mut(), skip: offset, len };
                copy::elements::<true>(self.layout(), self.inner.origin, fragment);
            }
        }
    }

    /// Stores the packed bytes of `source` as the first of this buffer's. Types are not compared.
    ///
    /// # Panics
    /// If `source` is longer.
    #[inline]
    #[track_caller]
    pub(crate) fn copy_from(&mut self, source: Buffer<'_>) {
        match source.as_bytes() {
            Some(packed) => self.unpack(0, packed),
            None => self.copy_from_scattered(source),
        }
    }

    #[track_caller]
    fn copy_from_scattered(&mut self, source: Buffer<'_>) {
        let len = source.len();
        check_range("bytes", 0, len, self.len());
        if self.layout().is_plain() {
            // SAFETY: this buffer starts with `len` exclusive bytes that take any value (*typed*, *writable*).
            return unsafe { source.pack_raw(0, self.as_mut_ptr(), len) };
        }
        self.copy_by_stage(&source, 0, len);
    }

    /// Stores `len` packed bytes of `source`, from `start` on, as the first of this buffer's.
    #[track_caller]
    pub(super) fn copy_by_stage(&mut self, source: &Buffer<'_>, start: usize, len: usize) {
        let mut stage = MaybeUninit::<[u8; STAGE_BYTES]>::uninit();
        for offset in (0..len).step_by(STAGE_BYTES) {
            let (stage, len) = (stage.as_mut_ptr().cast(), STAGE_BYTES.min(len - offset));
            // SAFETY: the stage is this call's own, and packing initialises what unpacking reads.
            unsafe {
                source.pack_raw(start + offset, stage, len);
                self.unpack_raw(offset, stage, len);
            }
        }
    }
}

impl fmt::Debug for BufferMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
